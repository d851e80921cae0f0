"""The other containers that a change to a shared line reaches."""

from typing import Literal

from sizing.ledger.resizes import Size, described
from sizing.values import Value
from sizing.workloads import Ref

# `advised` has advice that the new value respects. A `hook` runs only with its release, and needs none.
Standing = Literal["advised", "hook", "unadvised"]


class Reached(Value, frozen=True):
    cluster: str | None  # None if only the repository shows the deployment
    namespace: str
    workload: Ref
    container: str
    standing: Standing
    deployment: str  # in words
    before: Size = Size()  # empty where the deployment can't be rendered
    after: Size = Size()

    def __str__(self) -> str:
        if self.before == self.after:
            return f"what can't be checked: {self.deployment}"
        standing = {"advised": "", "hook": ", a hook", "unadvised": ", which has no advice"}[self.standing]
        name = f"{self.workload} ({self.container or 'the pod'}) from {self.deployment}"
        return f"{name}{standing}: {described(self.before, self.after)}"
