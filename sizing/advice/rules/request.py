"""What a rule is asked about, and what it answers."""

from dataclasses import dataclass

from sizing.advice import oom
from sizing.advice.containers import ContainerState
from sizing.advice.presets import HoldCode
from sizing.advice.snapshot import WorkloadSnapshot
from sizing.derived import DerivedValue
from sizing.rounding import round_up
from sizing.values import Resource, Value


@dataclass(frozen=True, slots=True)
class Request:
    """One container's request for one resource, with all that a rule may consult."""

    snapshot: WorkloadSnapshot
    container: ContainerState
    resource: Resource
    present: int  # in the template; 0 if there is none
    limit: int | None
    wanted: int  # the new request if no rule applied
    guaranteed: bool  # the pod's QoS class is Guaranteed, and must stay so
    retarget: bool  # the patch changes the HPA's target too

    @property
    def limit_may_fall(self) -> bool:
        """A pod's own limits also bind its init containers, which are never measured, so in such a pod none falls."""
        is_chosen = self.snapshot.settings.lower_limits in (self.resource, "all")
        return is_chosen and 0 < self.present == self.limit and not self.snapshot.workload.pod_level

    @property
    def equals_limit(self) -> bool:
        """Whether the request and the limit are to stay equal."""
        is_equal = self.present == self.limit and self.container.share[self.resource] is None
        return self.limit_may_fall or (self.guaranteed and is_equal)

    @property
    def derived(self) -> list[DerivedValue]:
        """The running pods also show what an injected container derives."""
        template, running = self.container.template, self.container.running
        values = dict.fromkeys(template.derived + (running.derived if running else ()))
        return [value for value in values if value.resource == self.resource]


class Reason(Value, frozen=True):
    code: HoldCode
    because: str  # a clause
    release: str  # a sentence on what would end the hold


class Floor(Value, frozen=True):
    """The request is at least this."""

    amount: int
    reason: Reason


class Ceiling(Value, frozen=True):
    """Neither the request nor the limit rises above this."""

    amount: int
    reason: Reason


class Hold(Value, frozen=True):
    """The request stays as it is, and so does the limit, unless it may rise after an OOM kill."""

    reason: Reason
    limit_may_rise: bool = False


def needed_limit(request: Request) -> int | None:
    """The OOM bump counts from what the container had when it was killed, so a second patch adds nothing more."""
    kills = request.snapshot.kills.get(request.container.name) if request.resource == "memory" else None
    had = kills and (kills.last.limit or kills.last.request)
    if not (request.limit and had):
        return request.limit
    bumped = oom.asked_bump(request.snapshot, request.container.name).after(had)
    return round_up("memory", bumped) if bumped > request.limit else request.limit


def no_decrease(request: Request, reason: Reason) -> Floor:
    """Running pods may request more than the template. A rollout would lower them, unless a VPA sets the new pods."""
    running = 0 if request.snapshot.vpa_sets_pods else request.container.in_force[request.resource] or 0
    return Floor(max(request.present, running), reason)
