"""Writing VPA statuses until a deadline, the most urgent first. The next round works out the rest again."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from collectors.kube import kinds
from collectors.kube.gateway import ClusterError, Conflict, Gateway, NotFound, NotPermitted, Unreachable
from collectors.priority import in_thread
from collectors.usage.metrics import ServedVpa
from sizing.builtin.status import StatusReport
from sizing.values import Json, Value

WRITERS = 4
MAX_FAILURES = 20


class Write(Value, frozen=True):
    served: ServedVpa
    report: StatusReport
    patch: Json

    @property
    def rank(self) -> int:
        """An increase of memory, as after an OOM kill, is written first, and a VPA's first answer second."""
        vpa, wanted = self.served.vpa, self.report.containers
        if vpa.signature is None:
            return 1
        had = ((old.target.memory, wanted.get(name)) for name, old in vpa.recommendations.items())
        return 0 if any(new and (new.target.memory or 0) > (memory or 0) for memory, new in had) else 2


@dataclass
class Written:
    done: list[ServedVpa] = field(default_factory=list)
    failed: list[tuple[ServedVpa, ClusterError]] = field(default_factory=list)


def write(gateway: Gateway, writes: Sequence[Write], seconds: float) -> Written:
    written, deadline = Written(), time.monotonic() + seconds
    denied: set[str] = set()
    unanswered: list[Write] = []

    def attempt(pending: Write) -> None:
        if time.monotonic() > deadline or len(unanswered) >= MAX_FAILURES or pending.served.namespace in denied:
            return
        try:
            _send(gateway, pending)
            written.done.append(pending.served)
        except (Conflict, NotFound):
            return  # it has changed since it was read, perhaps to another recommender
        except ClusterError as error:
            written.failed.append((pending.served, error))
            if isinstance(error, NotPermitted):
                denied.add(pending.served.namespace)
            elif isinstance(error, Unreachable):
                unanswered.append(pending)

    waiting = iter(sorted(writes, key=lambda pending: pending.rank))
    for writer in [in_thread(lambda: list(map(attempt, waiting))) for _ in range(WRITERS)]:
        writer.result()
    return written


def _send(gateway: Gateway, pending: Write) -> None:
    vpa = pending.served.vpa
    path = kinds.VPAS.path(pending.served.namespace, vpa.name)
    patch = {"metadata": {"uid": vpa.uid, "resourceVersion": vpa.version}, "status": pending.patch}
    try:
        gateway.patch(f"{path}/status", patch)
    except NotFound:
        # Before VPA 1.0 the status is part of the object.
        gateway.patch(path, patch)
