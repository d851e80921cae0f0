"""One gateway for each configured cluster, kept for the life of the process so that connections are reused."""

from functools import cache

from collectors import options
from collectors.cluster.api_server import ApiServer
from collectors.cluster.gateway import Gateway, Unreachable
from collectors.options import Source


def gateway_to(name: str) -> Gateway:
    configured = options.current()
    source = configured.source(name)
    if source is None:
        raise Unreachable(
            f"This process has no context for {name}. Give every role the same --kubeconfig and --context."
        )
    return _gateway(configured.kubeconfig, source, configured.read_only)


@cache
def _gateway(kubeconfig: str | None, source: Source, read_only: bool) -> Gateway:
    if source.sample:
        from collectors.demo.gateway import sample_cluster

        return sample_cluster()
    return ApiServer(kubeconfig, source, read_only=read_only)
