"""An entry of the activity log."""

from rest_framework import serializers as s

from collectors import models
from dashboard.rest.serializers import Serializer, text


class Activity(Serializer):
    at = s.DateTimeField()
    user = text(help_text="Null for a change that was made in the cluster.")
    cluster = s.CharField(source="cluster.name")
    namespace = s.CharField()
    kind = text(source="slug", help_text="As in routes; null for a namespace's own settings.")
    workload = text()
    before = s.DictField()
    after = s.DictField()
    outcome = s.ChoiceField(models.Activity.Outcome.values)
    reason = text()
