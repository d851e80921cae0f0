"""What Justright keeps about people, beside Django's users."""

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone


class Identity(models.Model):
    """What the identity provider or the proxy last said of a user."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="identity")
    groups = models.JSONField(default=list)
    seen = models.DateTimeField()


class ApiToken(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    can_write = models.BooleanField(default=False)
    created = models.DateTimeField(default=timezone.now)
    expires = models.DateTimeField()
    last_used = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created"]

    @property
    def expired(self) -> bool:
        return self.expires <= timezone.now()
