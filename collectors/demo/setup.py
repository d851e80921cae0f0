"""Starting the demo."""

from collectors import options
from collectors.demo import past
from collectors.demo.gateway import sample_cluster
from collectors.kube import connect
from collectors.sync import reconcile
from collectors.sync.cluster import sync_cluster


def prepare(name: str) -> None:
    """Makes the sample cluster of that name, and fills an empty database from it."""
    if not ((source := options.current().source(name)) and source.sample):
        raise TypeError(f"{name} is a real cluster, and must not be given a made-up past.")
    connect.IN_MEMORY[name] = gateway = sample_cluster()
    # The sample refuses one VPA on purpose, which is no reason to greet people with a warning.
    reconcile.log.disabled = True
    try:
        cluster = sync_cluster(name)
    finally:
        reconcile.log.disabled = False
    past.seed(cluster, gateway.started, options.current().prices)
    # Advice rests on the earlier OOM kills too.
    sync_cluster(name)
