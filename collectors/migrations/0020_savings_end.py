"""Ends the savings that no longer exist, and has each resize say what it takes back.

Until now a deleted workload kept its saving, and a template that went back in several steps could keep a part of it.
The corrections are booked on the cluster's last day in the ledger, so that reports on earlier days stay as they were.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from django.db import migrations

RESOURCES = ("cpu", "memory")
CAUSES = ("resizes", "reverts", "replicas", "workloads", "switched", "vpa", "other")
Details = dict[str, Any]


def amount(details: Details, field: str, resource: str) -> int:
    return details.get(field, {}).get(resource) or 0


def realised(details: Details, resource: str) -> int:
    return amount(details, "saving", resource) - amount(details, "uncounted", resource)


def request(size: Details, resource: str) -> int:
    return amount(size, "requests", resource) or amount(size, "limits", resource)


def add_new_fields(details: Details) -> None:
    takes_back = details.get("takes_back", {})
    details["new_pod_saving"] = {r: amount(details, "pod_saving", r) for r in RESOURCES if takes_back.get(r) is None}
    if not details.get("is_counted", True):
        details["uncounted"] = dict(details.get("saving", {}))
        details["takes_back_uncounted"] = dict(takes_back)


def first_in_force(history: list[Details], exists: bool) -> int:
    """Returns the index of the first resize since the container was last made anew."""
    if not exists:
        return len(history)
    breaks = (index for index in range(1, len(history)) if history[index - 1]["after"] != history[index]["before"])
    return max(breaks, default=0)


def end(details: Details, at: str) -> None:
    if any(amount(details, "saving", resource) for resource in RESOURCES):
        details |= {"saving": dict.fromkeys(RESOURCES, 0), "uncounted": {}, "ended_at": at}


def settle_returns(history: list[Details], resource: str) -> None:
    """Has each resize that returns to the first request take back all that was saved until then."""
    for index, details in enumerate(history):
        if request(details["after"], resource) != request(history[0]["before"], resource):
            continue
        details["new_pod_saving"][resource] = 0
        for field, takes_back in (("saving", "takes_back"), ("uncounted", "takes_back_uncounted")):
            saved = sum(amount(earlier, field, resource) for earlier in history[:index])
            if saved != amount(details, takes_back, resource):
                details.setdefault(takes_back, {})[resource] = saved
            if not details.get("rolling_out") and -saved != amount(details, field, resource):
                details.setdefault(field, {})[resource] = -saved


def corrected(rows: list[Any], exists: bool, at: str) -> Iterator[tuple[Any, str, str, int]]:
    """Corrects one container's resizes. Yields each with a resource, and the cause that its realised amount moves to."""
    history = [json.loads(row.details_json) for row in rows]
    for details in history:
        add_new_fields(details)
    before = [{resource: realised(details, resource) for resource in RESOURCES} for details in history]
    first = first_in_force(history, exists)
    for details in history[:first]:
        end(details, at)
    for resource in RESOURCES:
        settle_returns(history[first:], resource)
    for index, (row, details) in enumerate(zip(rows, history, strict=True)):
        row.details_json = json.dumps(details, separators=(",", ":"), ensure_ascii=False)
        for resource in RESOURCES:
            if excess := before[index][resource] - realised(details, resource):
                yield row, resource, "workloads" if index < first else "replicas", excess


def book(apps: Any, account: Any, excesses: Counter[tuple[str, str]]) -> None:
    balances = apps.get_model("collectors", "Balance").objects
    days = [account.opened, *balances.filter(account=account).order_by("-day").values_list("day", flat=True)[:1]]
    days += [account.cluster.last_sync.date()] if account.cluster.last_sync else []
    sums = {f"{r}_{cause}": getattr(account, f"{r}_{cause}") for r in RESOURCES for cause in CAUSES}
    balance, _ = balances.get_or_create(account=account, day=max(days), defaults=sums)
    balance.cpu_saved = balance.cpu_saved or 0
    balance.memory_saved = balance.memory_saved or 0
    for (resource, cause), excess in excesses.items():
        vars(account)[f"{resource}_resizes"] += excess
        vars(account)[f"{resource}_{cause}"] -= excess
        vars(balance)[f"{resource}_saved"] -= excess
    account.save()
    balance.save()


def correct_cluster(apps: Any, cluster: Any) -> None:
    resizes = apps.get_model("collectors", "Resize").objects
    workloads = apps.get_model("collectors", "Workload").objects.filter(namespace__cluster=cluster)
    sizes = {key: json.loads(text or "{}").get("sizes", {}) for key, text in workloads.values_list("key", "position_json")}
    rows = list(resizes.filter(cluster=cluster).order_by("workload_key", "container", "pk"))
    at = (cluster.last_sync or max(row.at for row in rows)).isoformat()
    excesses: dict[tuple[str, str], Counter[tuple[str, str]]] = defaultdict(Counter)
    for (key, container), group in groupby(rows, lambda row: (row.workload_key, row.container)):
        history = list(group)
        exists = sizes.get(key, {}).get(container) == json.loads(history[-1].details_json)["after"]
        for row, resource, cause, excess in corrected(history, exists, at):
            excesses[row.namespace, row.team or ""][resource, cause] += excess
    resizes.bulk_update(rows, ["details_json"], batch_size=100)
    for account in apps.get_model("collectors", "Account").objects.filter(cluster=cluster):
        if (account.namespace, account.team) in excesses:
            book(apps, account, excesses[account.namespace, account.team])


def correct_savings(apps: Any, schema_editor: Any) -> None:
    with_resizes = apps.get_model("collectors", "Resize").objects.values("cluster")
    for cluster in apps.get_model("collectors", "Cluster").objects.filter(pk__in=with_resizes):
        correct_cluster(apps, cluster)


class Migration(migrations.Migration):
    dependencies = [("collectors", "0019_server_options")]
    operations = [migrations.RunPython(correct_savings, migrations.RunPython.noop)]
