"""Work that is waiting or under way."""

from django.db import models


class Job(models.Model):
    """One row for each piece of work, however often it was requested. A broker's message only refers to the row."""

    cluster = models.TextField()
    kind = models.TextField()
    key = models.TextField(default="")
    due = models.DateTimeField(null=True)  # null while it runs, unless it has been asked for again
    # Whether a user is waiting for the next run, and whether one is waiting for the current run or its retry.
    priority = models.BooleanField(default=False)
    run_has_priority = models.BooleanField(default=False)
    sent = models.DateTimeField(null=True)
    leased_until = models.DateTimeField(null=True)
    holder = models.TextField(default="")
    failures = models.IntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "kind", "key"], name="each_job_once")]
