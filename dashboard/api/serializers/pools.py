"""A cluster's node pools."""

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers as s

from dashboard.rest.serializers import Serializer, names, one_of, text
from dashboard.ui.pools import notes
from sizing.pools import Limit, Pool


class PoolAmounts(Serializer):
    cpu_millicores = s.IntegerField(source="cpu")
    memory_bytes = s.IntegerField(source="memory")
    pods = s.IntegerField()


class NodePool(Serializer):
    name = s.CharField()
    label = text(help_text="The node label that names it.")  # type: ignore[assignment]
    nodes = s.IntegerField()
    cordoned_nodes = s.IntegerField(source="cordoned", help_text="These offer no room, and never count as spare.")
    allocatable = PoolAmounts()
    requested = PoolAmounts(source="now.requested")
    requested_after = PoolAmounts(source="after.requested", help_text="After the safe patches.")
    limiting = one_of(
        Limit, source="after.limiting", allow_null=True, help_text="What needs most nodes after the patches."
    )
    limiting_now = one_of(Limit, source="now.limiting", allow_null=True)
    spare_nodes = s.IntegerField(
        source="spare_after", help_text="An upper bound on the nodes that could go after the safe patches."
    )
    spare_nodes_now = s.IntegerField(source="spare_now", help_text="The same without the patches.")
    missing_nodes = s.IntegerField(source="missing", help_text="The fewest nodes to add for the patched pods to fit.")
    notes = s.SerializerMethodField()

    @extend_schema_field(names())
    def get_notes(self, pool: Pool) -> list[str]:
        return notes(pool)
