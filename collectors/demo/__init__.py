"""The demo: a sample cluster in memory, which the ordinary sync reads, and a made-up past for it."""


def prepare(name: str) -> None:
    """Fills an empty database from the sample cluster of that name."""
    # Imported late, since the sync reaches this package's gateway through `connect`.
    from collectors import options
    from collectors.cluster.connect import gateway_to
    from collectors.demo import past
    from collectors.demo.gateway import SampleCluster
    from collectors.sync import reconcile
    from collectors.sync.cluster import sync_cluster

    gateway = gateway_to(name)
    if not isinstance(gateway, SampleCluster):
        raise TypeError(f"{name} is a real cluster, and must not be given a made-up past.")
    # The sample refuses one VPA on purpose, which is no reason to greet people with a warning.
    reconcile.log.disabled = True
    try:
        cluster = sync_cluster(name)
    finally:
        reconcile.log.disabled = False
    past.seed(cluster, gateway.started, options.current().prices)
    # Advice rests on the earlier OOM kills too.
    sync_cluster(name)
