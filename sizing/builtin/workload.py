"""What has been learned of one workload, and what each of its VPAs is told."""

from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec

from sizing.advice.case import Case
from sizing.builtin.rule import advise
from sizing.builtin.seen import DAY, Seen
from sizing.builtin.status import STALE_AFTER, Report
from sizing.values import NOTHING, Resource, Resources
from sizing.vpas.model import Vpa
from sizing.workloads import Workload

KEPT_DAYS = 35  # a little more than the time between two runs of a monthly job


class Learned(msgspec.Struct, array_like=True, gc=False):
    containers: dict[str, Seen] = {}
    kills_until: int = 0  # the number of the last OOM kill that was counted

    @property
    def last(self) -> float:
        return max([seen.last for seen in self.containers.values()], default=0.0)

    def current(self, workload: Workload) -> dict[str, Seen]:
        """The containers that the workload has now. Without pods, injected ones are those that were seen last."""
        specs = [workload.containers, *(pods.containers for pods in workload.pods or ())]
        roles = {container.name: container.role for containers in specs for container in containers}
        lately = self.last - STALE_AFTER.total_seconds()
        return {
            name: seen
            for name, seen in self.containers.items()
            if (roles[name] != "init" if name in roles else not workload.pods and seen.last > lately)
        }

    def forget_old(self) -> None:
        since = self.last - KEPT_DAYS * DAY
        self.containers = {name: seen for name, seen in self.containers.items() if not 0 < seen.last < since}


def report(containers: Mapping[str, Seen], case: Case, vpa: Vpa, instance: str, stale_before: datetime) -> Report:
    recommender, advice, young = vpa.recommender, {}, []
    for name, seen in containers.items():
        policy = vpa.policy(name)
        is_young = any(map(seen.is_young, policy.controlled))
        if found := advise(seen, recommender, _requests(case, name) if is_young else NOTHING, policy):
            advice[name] = found
            young += [name] if is_young else []
    last = max([seen.last for seen in containers.values()], default=0.0)
    stale_since = datetime.fromtimestamp(last, UTC) if 0 < last < stale_before.timestamp() else None
    return Report(recommender, instance, advice, tuple(young), case.workload.pods == (), stale_since)


def _requests(case: Case, name: str) -> Resources:
    """The most that a running pod has, or else what the template gives."""
    running = [(pods.boosted, found) for pods in case.workload.running if (found := pods.container(name))]
    written = next((container for container in case.workload.containers if container.name == name), None)

    def request(resource: Resource) -> int | None:
        # A boost multiplies the target, so holding the target at a boosted request would raise it without end.
        amounts = [found.requests[resource] or 0 for boosted, found in running if not (boosted and resource == "cpu")]
        return max(amounts, default=0) or (case.limit_range.defaulted(written).requests[resource] if written else None)

    return Resources.each(request)
