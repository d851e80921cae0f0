"""The kinds of job. Each feature registers its own, and the queue knows none of them."""

from collections.abc import Callable
from typing import NamedTuple


class Group(NamedTuple):
    """A concurrency group: for each cluster, at most `limit` of its jobs run at once. It waits for no other group."""

    name: str
    limit: int


class Run(NamedTuple):
    cluster: str
    key: str  # what it concerns within the cluster, such as a namespace; each kind gives it a meaning
    priority: bool  # a person is waiting for it
    failures: int  # in a row, before this run


class JobKind(NamedTuple):
    name: str
    handler: Callable[[Run], object]
    group: Group
    priority_group: Group | None = None  # takes the place of `group` while a person is waiting
    in_controller: bool = False  # it uses the controller's cache, and goes to a worker only if there is no controller


KINDS: dict[str, JobKind] = {}


def register(*kinds: JobKind) -> None:
    KINDS.update((kind.name, kind) for kind in kinds)


def groups() -> set[Group]:
    return {group for kind in KINDS.values() for group in (kind.group, kind.priority_group) if group}
