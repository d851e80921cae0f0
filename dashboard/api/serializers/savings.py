"""A row of the savings report."""

from datetime import date

from rest_framework import serializers as s

from collectors import options
from collectors.ledger import savings
from dashboard.rest.serializers import Serializer


class _Rounded(s.IntegerField):
    def to_representation(self, value: float) -> int:
        return round(value)


class PricedAmounts(Serializer):
    cpu_millicores = _Rounded(source="cpu")
    memory_bytes = _Rounded(source="memory")
    monthly = s.FloatField(help_text="What that costs a month. It is a rate, not a sum over the period.")


class RequestChanges(Serializer):
    """How much each cause changed the requests. A fall is negative."""

    resizes = PricedAmounts()
    reverts = PricedAmounts()
    replicas = PricedAmounts()
    workloads = PricedAmounts(help_text="Workloads that came, went, or moved to another team.")
    switched = PricedAmounts(help_text="Namespaces or workloads that were switched on or off.")
    vpa = PricedAmounts(help_text="VPAs in an active mode.")
    other = PricedAmounts(help_text="Such as an injected sidecar or an added container.")


class Savings(Serializer):
    name = s.SerializerMethodField(help_text="Null for the workloads that name no team.")
    cluster = s.SerializerMethodField(help_text="Null for a team.")
    realised = PricedAmounts(help_text="What resizes saved, net of increases and reverts.")
    proposed = PricedAmounts(help_text="What open pull requests would save.")
    available = PricedAmounts(help_text="What the recommended patches would save now.")
    reverted = PricedAmounts(help_text="What reverts took back. It is already left out of realised.")
    held_back = s.DictField(child=PricedAmounts(), help_text="What the patches hold back now, by reason.")
    regressions = s.IntegerField()
    requested_at_start = PricedAmounts()
    changes = RequestChanges()
    requested = PricedAmounts(help_text="Now: requested_at_start plus all changes.")
    since = s.SerializerMethodField(help_text="The day that was asked for or, if later, the ledger's first.")
    currency = s.SerializerMethodField()

    def get_name(self, row: savings.Savings) -> str | None:
        return getattr(row, self.context["report"].group_by) or None

    def get_cluster(self, row: savings.Savings) -> str | None:
        return row.cluster or None

    def get_since(self, row: savings.Savings) -> date:
        since: date = self.context["report"].start
        return since

    def get_currency(self, row: savings.Savings) -> str:
        return options.current().prices.currency
