"""Setting the scene for a Justright that runs as a process, and reading what it has made of it."""

from tests.support.http import api, call

NAMES = ["goldilocks-web-0", "goldilocks-web-1", "goldilocks-web-2"]


def fill(kube, *namespaces, labels=None):
    for namespace in namespaces:
        kube.namespace(namespace, labels=labels)
        for number in range(3):
            kube.deployment(namespace, f"web-{number}")


def switch(process, namespace, enabled=True):
    return call(process, "PATCH", f"/api/v1/clusters/test/namespaces/{namespace}/", {"enabled": enabled}).status


def status(process):
    return (api(process, "clusters/test/") or {}).get("status")


def has_vpas(process, kube, namespace):
    rows = api(process, f"recommendations/?namespace={namespace}")
    return rows and sorted(kube.vpas(namespace)) == sorted(str(row["vpa"]) for row in rows["results"]) == NAMES


def activity(process):
    return sorted(entry["namespace"] for entry in api(process, "activity/")["results"])


def shows_old_data(process, namespace):
    page = call(process, "GET", f"/clusters/test/namespaces/{namespace}/").data.decode()
    return "This data is not being updated. The last sync was" in page and "web-2" in page
