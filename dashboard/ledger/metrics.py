"""The ledger's metrics, by namespace."""

from collections.abc import Sequence

from django.db.models import Count, F, Q, Sum

from collectors.models import Account, Cluster, Resize
from dashboard.formats.exposition import Metric, labels
from sizing.advice.cost import Prices


def of_ledger(clusters: Sequence[Cluster], prices: Prices) -> list[Metric]:
    """A namespace keeps its series after it is gone, so that their sum is the figure on the Savings page."""
    names = {cluster.pk: str(cluster.name) for cluster in clusters}
    accounts = Account.objects.filter(cluster__in=clusters).values_list("cluster", "namespace")
    added = accounts.annotate(
        cpu=Sum(F("cpu_resizes") + F("cpu_reverts")), memory=Sum(F("memory_resizes") + F("memory_reverts"))
    )
    realised = {labels(cluster=names[pk], namespace=name): (0 - cpu, 0 - memory) for pk, name, cpu, memory in added}
    active = Resize.objects.filter(cluster__in=clusters, is_active=True).order_by().values_list("cluster", "namespace")
    counted = active.annotate(
        watching=Count("pk", filter=Q(outcome="watching")), regressed=Count("pk", filter=Q(needs_attention=True))
    )
    counts = dict.fromkeys(realised, (0, 0))
    counts |= {
        labels(cluster=names[pk], namespace=name): (watching, regressed) for pk, name, watching, regressed in counted
    }
    money = labels(currency=prices.currency)
    since = "that resizes have saved since the ledger began."
    return [
        Metric(
            "namespace_watched_resizes", "Resizes that are being watched.", [(s, n) for s, (n, _) in counts.items()]
        ),
        Metric(
            "namespace_open_regressions",
            "Resizes that regressed, and that nobody has changed or dismissed.",
            [(series, regressed) for series, (_, regressed) in counts.items()],
        ),
        Metric(
            "namespace_realised_cpu_cores",
            f"CPU requests {since}",
            [(s, cpu / 1000) for s, (cpu, _) in realised.items()],
        ),
        Metric(
            "namespace_realised_memory_bytes", f"Memory requests {since}", [(s, n) for s, (_, n) in realised.items()]
        ),
        Metric(
            "namespace_realised_saving",
            "What those requests would cost a month.",
            [(f"{series},{money}", round(prices.monthly(*amounts), 2) + 0.0) for series, amounts in realised.items()],
        ),
    ]
