"""Node pools: what their figures mean in sentences, and their section of the Savings page."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from dashboard.access.scope import Scope
from dashboard.filters import Names
from dashboard.ledger.report import SavingsReport
from dashboard.ui.wording import counted
from sizing.ledger.pools import CONTROL_PLANE, Limit, Pool
from sizing.values import listed

_LIMIT_NAMES: dict[Limit | None, str] = {"cpu": "CPU", "memory": "memory", "pods": "the pod limit"}


def notes(pool: Pool) -> list[str]:
    if pool.label == CONTROL_PLANE:
        return ["Nodes of the control plane are never counted as spare."]
    if not pool.schedulable:
        return ["All of its nodes are cordoned, so none is counted as spare."]
    return [_verdict(pool), *_remarks(pool)]


def _verdict(pool: Pool) -> str:
    after = pool.after
    needed = pool.after.nodes
    if not needed:
        return "Nothing runs here but DaemonSets and static pods."
    if pool.missing:
        when = "After the patches, its" if pool.now.nodes <= pool.schedulable else "Its"
        more = counted(pool.missing, "more node")
        return f"{when} pods need at least {more}, because of {_limit_name(pool)}."
    full = () if pool.spare_after else after.full
    if needed == 1 and not full:
        return "Its pods need one node however little they request, so further cuts would free nothing."
    nodes = counted(needed, "node")
    nothing = "no more" if pool.spare_after else "nothing"
    if after.limiting in ("pods", "devices"):
        return f"It needs {nodes} for {_limit_name(pool)}, so cutting CPU or memory would free {nothing}."
    name, other = ("CPU", "memory") if after.limiting == "cpu" else ("Memory", "CPU")
    if "cpu" in full and "memory" in full:
        return "CPU and memory are both full, so cutting only one of them would free nothing."
    if after.limiting in full:
        return f"{name} is full, so cutting {other} would free nothing."
    if after.needed["cpu"] == after.needed["memory"]:
        return f"CPU and memory each need {nodes}, so cutting only one of them would free {nothing}."
    return f"{name} needs {nodes}, so cutting {other} would free {nothing}."


def _limit_name(pool: Pool) -> str:
    return _LIMIT_NAMES.get(pool.after.limiting) or listed(pool.devices)


def _remarks(pool: Pool) -> Iterator[str]:
    if pool.freed < 0:
        yield f"The patches' increases take up {counted(-pool.freed, 'spare node')}."
    if pool.cordoned:
        yield f"Not counted as spare: {counted(pool.cordoned, 'cordoned node')}, whose pods need room on the others."
    if pool.mixed and pool.spare_after:
        yield "Its nodes differ in size, and the spare ones are the smallest."
    if pool.devices and pool.spare_after:
        yield f"Pods that ask for more than one {' or '.join(pool.devices)} may need more nodes."


MOST_POOLS = 30
_LIMITS: dict[Limit | None, str] = {"cpu": "CPU", "memory": "Memory", "pods": "Pod limit", "devices": "Devices"}


class PoolLine(NamedTuple):
    cluster: str
    pool: Pool
    limiting: str | None
    notes: list[str]


class PoolsSection(NamedTuple):
    lines: list[PoolLine]
    total: int  # pools, also those that are not listed
    nodes: int
    spare_now: int
    spare_after: int
    missing: int
    reasons: list[tuple[str, str]]
    as_of: datetime | None


def pools_section(scope: Scope, report: SavingsReport) -> PoolsSection | None:
    """Returns None where the page is about part of a cluster, since nodes belong to no namespace or team."""
    if report.filters.keys() - {"cluster"}:
        return None
    found = scope.node_pools(Names("name").filter(scope.clusters(), "\n".join(report.filters.get("cluster", ()))))
    if not found:
        return None
    pools = [(str(cluster.name), pool) for cluster, its in found.items() for pool in its.pools]
    pools.sort(key=lambda pair: (-pair[1].missing, -pair[1].spare_after, -pair[1].nodes))
    return PoolsSection(
        lines=[
            PoolLine(cluster, pool, _LIMITS.get(pool.after.limiting), notes(pool))
            for cluster, pool in pools[:MOST_POOLS]
        ],
        total=len(pools),
        nodes=sum(pool.nodes for _, pool in pools),
        spare_now=sum(pool.spare_now for _, pool in pools),
        spare_after=sum(pool.spare_after for _, pool in pools),
        missing=sum(pool.missing for _, pool in pools),
        reasons=[(str(cluster.name), its.reason) for cluster, its in found.items() if its.reason],
        as_of=min((one.last_deep_sync for one, its in found.items() if its.pools and one.last_deep_sync), default=None),
    )
