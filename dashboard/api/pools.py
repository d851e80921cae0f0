"""The route of a cluster's node pools."""

from rest_framework.request import Request
from rest_framework.response import Response

from collectors.actions.errors import NotAllowed
from dashboard.api.serializers.pools import NodePool
from dashboard.rest import inputs
from dashboard.rest.base import ListRoute, operation
from sizing.values import Json


class _PoolPages(inputs.Pages):
    def get_paginated_response_schema(self, schema: Json) -> Json:
        page = super().get_paginated_response_schema(schema)
        reason = "Why there are no pools, or what their figures leave out."
        page["properties"] |= {
            "reason": {"type": "string", "nullable": True, "description": reason},
            "stale": {"type": "boolean", "description": "Whether the cluster's data is older than it should be."},
        }
        page["required"] += ["reason", "stale"]
        return page


class NodePools(ListRoute):
    serializer_class = NodePool
    pagination_class = _PoolPages
    filter_backends = []

    @operation("list_node_pools", "clusters", {200: NodePool(many=True)}, summary="The nodes that patches could free")
    def get(self, request: Request, cluster: str) -> Response:
        row = self.scope.cluster(cluster)
        if (found := self.scope.node_pools([row]).get(row)) is None:
            raise NotAllowed("Seeing node pools takes a grant for all namespaces of the cluster.")
        response = self.get_paginated_response(NodePool(self.paginate_queryset(found.pools), many=True).data)
        response.data |= {"reason": found.reason, "stale": row.stale}
        return response
