"""Work that is waiting or under way."""

from django.db import models


class Job(models.Model):
    """One row for each thing to do, however often it was asked for. A broker's message only points at it."""

    cluster = models.TextField()
    task = models.TextField()
    namespace = models.TextField(default="")
    due = models.DateTimeField(null=True)  # null while it runs, unless it has been asked for again
    urgent = models.BooleanField(default=False)  # a person is waiting for it
    hurried = models.BooleanField(default=False)  # or for the run that is under way, or has failed
    sent = models.DateTimeField(null=True)
    leased_until = models.DateTimeField(null=True)
    holder = models.TextField(default="")
    failures = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "task", "namespace"], name="each_job_once")]
