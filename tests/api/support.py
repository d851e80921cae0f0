"""A client that holds every answer against the OpenAPI schema, and rows for tests that need no cluster."""

import functools
import json
import re

import jsonschema
import yaml
from django.utils import timezone
from drf_spectacular.generators import SchemaGenerator

from collectors import options
from collectors.advice.snapshots import SyncContext
from collectors.kube.reading.cluster_info import ClusterInfo
from collectors.models import Cluster, Namespace, workload_key
from collectors.store import write
from collectors.store.updates import Read, Update

SHOP = "clusters/test/namespaces/shop/"
WEB = f"{SHOP}workloads/deployment/web/"


def stored(namespace, *snapshots, cluster="test"):
    now = timezone.now()
    row, _ = Cluster.objects.get_or_create(name=cluster, uid=cluster, defaults={"status": "ok", "last_sync": now})
    update = Update(Namespace.objects.get_or_create(cluster=row, name=namespace)[0], changed=True)
    for snapshot in snapshots:
        update.put(
            workload_key(row, namespace, snapshot.workload.ref),
            snapshot,
            None,
            SyncContext(options.current(), ClusterInfo(), now),
        )
    assert write.commit(row, [update], Read(0))


@functools.cache
def schema():
    return _as_json_schema(json.loads(json.dumps(SchemaGenerator().get_schema(public=True))))


def _as_json_schema(node):
    if isinstance(node, list):
        return [_as_json_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    converted = {key: _as_json_schema(value) for key, value in node.items()}
    return {"anyOf": [{"type": "null"}, converted]} if node.get("nullable") is True else converted


class Api:
    """Paths start after /api/v1/."""

    def __init__(self, client):
        self.client = client

    def get(self, path, status=200):
        return self.call("GET", path, status=status)

    def patch(self, path, body, status=200):
        return self.call("PATCH", path, body if isinstance(body, str | bytes) else json.dumps(body), status=status)

    def call(self, method, path, body="", *, status, content_type="application/json"):
        """The decoded answer if it is JSON or YAML, else the response."""
        response = self.client.generic(method, f"/api/v1/{path}", body, content_type)
        assert response.status_code == status, response.getvalue()
        media_type = response["Content-Type"].partition(";")[0]
        [route] = [
            operations
            for template, operations in schema()["paths"].items()
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", template), f"/api/v1/{path.partition('?')[0]}")
        ]
        shape = route[method.lower()]["responses"][str(status)]["content"][media_type]["schema"]
        decode = {"application/json": json.loads, "application/yaml": yaml.safe_load}.get(media_type)
        if decode is None:
            assert shape["type"] == "string"
            return response
        answer = decode(response.content)
        jsonschema.Draft7Validator(shape | {"components": schema()["components"]}).validate(answer)
        return answer
