"""One gateway for each configured cluster, kept for the life of the process so that connections are reused."""

from functools import cache

from collectors import options
from collectors.kube.api_server import ApiServer
from collectors.kube.gateway import Gateway, Unreachable
from collectors.options import ClusterConfig

# In-memory clusters by name. The demo puts its cluster here.
IN_MEMORY: dict[str, Gateway] = {}


def gateway_to(name: str) -> Gateway:
    configured = options.current()
    source = configured.source(name)
    if source is None:
        raise Unreachable(
            f"This process has no context for {name}. Give every role the same --kubeconfig and --context."
        )
    return IN_MEMORY[name] if source.sample else _gateway(configured.kubeconfig, source, configured.read_only)


def gateway_to_hub(name: str) -> Gateway:
    """Also takes a cluster's name, since any cluster may be a hub."""
    configured = options.current()
    return (
        gateway_to(name) if configured.source(name) else _gateway(configured.kubeconfig, configured.reach(name), True)
    )


@cache
def _gateway(kubeconfig: str | None, source: ClusterConfig, read_only: bool) -> Gateway:
    return ApiServer(kubeconfig, source, read_only=read_only)
