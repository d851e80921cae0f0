"""What the processes' clocks have shown."""

from django.db import models


class ClockReading(models.Model):
    """One row, which all processes share."""

    latest = models.DateTimeField()
    # The last leap forward: a pause of Justright, or a clock that went wrong. Only what follows can tell which.
    leapt_from = models.DateTimeField(null=True)
    leapt_to = models.DateTimeField(null=True)
