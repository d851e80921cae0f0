"""Plays Istio's and Linkerd's injectors, after their templates and apart from the code under test."""

KEYS = {
    "istio": {
        "sidecar.istio.io/proxyCPU": ("requests", "cpu"),
        "sidecar.istio.io/proxyMemory": ("requests", "memory"),
        "sidecar.istio.io/proxyCPULimit": ("limits", "cpu"),
        "sidecar.istio.io/proxyMemoryLimit": ("limits", "memory"),
    },
    "linkerd": {
        f"config.linkerd.io/proxy-{resource}-{side}": (f"{side}s", resource)
        for side in ("request", "limit")
        for resource in ("cpu", "memory")
    },
}


def proxy_resources(mesh, defaults, annotations):
    """What the proxy and the mesh's init container get."""
    given = {place: annotations[key] for key, place in KEYS[mesh].items() if key in annotations}
    start = {} if given and mesh == "istio" else defaults
    resources = {side: dict(start.get(side, {})) for side in ("requests", "limits")}
    for (side, resource), text in given.items():
        resources[side][resource] = text
    return resources
