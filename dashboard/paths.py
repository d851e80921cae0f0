"""How the routes of the pages and of the API spell a cluster, a namespace and a workload."""

CLUSTER = "clusters/<str:cluster>/"
NAMESPACE = f"{CLUSTER}namespaces/<str:namespace>/"
WORKLOAD = f"{NAMESPACE}workloads/<str:kind>/<str:name>/"
