"""A workload's history, and the usage behind its advice."""

from typing import Any

from rest_framework import serializers as s

from collectors.store.history import read
from dashboard.advice.evidence.usage import Agreement
from dashboard.rest.serializers import Amounts, Serializer, amount, one_of, text
from sizing.values import Json, Resource


class PointFigures(Serializer):
    """One resource at one time."""

    request = amount()
    limit = amount()
    target = amount()
    lower = amount()
    upper = amount()

    def __init__(self, resource: Resource = "cpu", **more: Any) -> None:
        super().__init__(**more)
        self._resource = resource

    def get_attribute(self, point: read.Point) -> Json:
        return {name: getattr(point, name)[self._resource] for name in self._declared_fields}


class Point(Serializer):
    """A container's values, which hold until the next point."""

    at = s.DateTimeField()
    cpu_millicores = PointFigures(resource="cpu")
    memory_bytes = PointFigures(resource="memory")


class OomKill(Serializer):
    at = s.DateTimeField()
    pod = s.CharField()
    request_bytes = amount(source="request")
    limit_bytes = amount(source="limit")


class Previous(Serializer):
    """What the template gave the container before it last changed."""

    requests = Amounts()
    limits = Amounts()
    until = s.DateTimeField(allow_null=True)


class ContainerHistory(Serializer):
    container = s.CharField(source="name")
    points = Point(many=True)
    oom_kills = OomKill(many=True, source="kills")
    previous = Previous(allow_null=True)


class SettingsChange(Serializer):
    at = s.DateTimeField()
    user = text()
    on = s.ChoiceField(["namespace", "workload"])
    before = s.DictField()
    after = s.DictField()


class History(Serializer):
    """All lists are oldest first."""

    containers = ContainerHistory(many=True)
    changes = SettingsChange(many=True)


class Bucket(Serializer):
    start = s.IntegerField()
    end = amount(help_text="Null for the last bucket, which has no end.")
    share = s.FloatField()


class Distribution(Serializer):
    """CPU's shares are of samples, and memory's of daily peaks. Recent ones weigh more."""

    checkpoint = one_of(Agreement, help_text="Whether the checkpoint agrees with the VPA's status.")
    note = text(help_text="Why the checkpoint lags or is missing.")
    request = amount(help_text="The request in force.")
    limit = amount()
    target = amount(help_text="From the VPA's status.")
    checkpoint_target = amount(help_text="What the checkpoint alone gives, before any cap.")
    above_request = s.FloatField(allow_null=True, help_text="The share of usage above the request.")
    p50 = amount()
    p90 = amount()
    p95 = amount()
    p99 = amount()
    buckets = Bucket(many=True)


class HourOfUsage(Serializer):
    """The mean is over all pods. A peak is that of the busiest pod, and for CPU over five minutes."""

    start = s.DateTimeField()
    cpu_mean_millicores = amount()
    cpu_peak_millicores = amount()
    memory_peak_bytes = amount()


class ContainerUsage(Serializer):
    container = s.CharField()
    days = s.FloatField(allow_null=True)
    samples = amount()
    first_sample = s.DateTimeField(allow_null=True)
    last_sample = s.DateTimeField(allow_null=True)
    cpu_millicores = Distribution()
    memory_bytes = Distribution()
    hours = HourOfUsage(many=True, help_text="From Prometheus, oldest first. Hours without samples are left out.")


class Usage(Serializer):
    containers = ContainerUsage(many=True)
