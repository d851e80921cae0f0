"""How the routes of the pages and of the API spell a cluster, a namespace and a workload."""

from functools import lru_cache

from django.urls import reverse

CLUSTER = "clusters/<str:cluster>/"
NAMESPACE = f"{CLUSTER}namespaces/<str:namespace>/"
WORKLOAD = f"{NAMESPACE}workloads/<str:kind>/<str:name>/"


@lru_cache(maxsize=2000)
def namespace_url(cluster: str, namespace: str) -> str:
    """Cached, since a table has a link in each row and reverse() is slow."""
    return reverse("namespace", args=(cluster, namespace))
