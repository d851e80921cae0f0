"""Turning the wanted changes into rendered values that must change, and leaving out those that can't."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from collectors.gitops.editor import targets
from collectors.gitops.editor.environments import Environments
from collectors.gitops.editor.errors import SkipWorkload
from collectors.gitops.editor.finding import Finder, Found
from collectors.gitops.editor.proof import Leaf, Objection
from collectors.gitops.editor.sharing import Sharing
from collectors.gitops.editor.suggesting import CandidateEdit
from collectors.gitops.values import Wanted
from sizing.advice.presets import ContainerPatch
from sizing.changes import Skip
from sizing.mentions import Mention
from sizing.patches import autoscalers


@dataclass(eq=False)
class Task:
    """Changes that are made together or not at all."""

    wanted: Wanted
    found: Found
    by_container: dict[str, dict[Leaf, Any]]
    candidates: Iterator[CandidateEdit] = field(default_factory=lambda: iter(()))
    candidate: CandidateEdit = field(default_factory=list)  # the one that is being tried, or was proved
    objection: Objection | None = None  # to the first that was tried

    @property
    def intended(self) -> dict[Leaf, Any]:
        return {leaf: value for values in self.by_container.values() for leaf, value in values.items()}

    @property
    def is_divisible(self) -> bool:
        """A pod's resources must cover its containers', a proxy may get what another frees, and an HPA sums them."""
        has_annotations = any(proposal.annotations for proposal in self.wanted.proposals)
        return not (self.wanted.workload.pod_level or self.wanted.retargets or has_annotations)

    def leave(self, container: str, reason: SkipWorkload) -> Skip:
        """Gives up the container, or all of them if they can't be divided."""
        if self.is_divisible:
            del self.by_container[container]
            return skip(self.wanted, container, reason)
        self.by_container.clear()
        return skip(self.wanted, None, reason)


def skip(wanted: Wanted, container: str | None, reason: SkipWorkload) -> Skip:
    own = [m for m in reason.mentions if (m.cluster, m.namespace) == (wanted.cluster, wanted.namespace)]
    cause = " ".join([str(reason), *(mention.text for mention in own)])
    others = tuple(mention for mention in reason.mentions if mention not in own)
    return Skip(
        wanted.namespace, wanted.workload.ref, container, reason.code, cause, others, is_unchecked=reason.is_unchecked
    )


class Planner:
    def __init__(self, environments: Environments, finder: Finder, sharing: Sharing) -> None:
        self._environments = environments
        self._finder = finder
        self._sharing = sharing
        self.skipped: list[Skip] = []

    def tasks(self, all_wanted: Sequence[Wanted]) -> list[Task]:
        claims: dict[Found, list[Wanted]] = defaultdict(list)
        for wanted in all_wanted:
            try:
                claims[self._finder.find(wanted)].append(wanted)
            except SkipWorkload as reason:
                self.skipped.append(skip(wanted, None, reason))
        tasks = []
        for found, claimants in claims.items():
            for wanted in claimants:
                others = self._sharing.of_environment(found.environment, found.key, wanted)
                others += [_mention(other) for other in claimants if other is not wanted]
                if others:
                    cause = (
                        f"It comes from {found.environment}, which is deployed elsewhere too, with nothing of its own."
                    )
                    self.skipped.append(skip(wanted, None, SkipWorkload("shared", cause, others)))
                else:
                    tasks.append(self._task(wanted, found))
        return tasks

    def _task(self, wanted: Wanted, found: Found) -> Task:
        task = Task(wanted, found, {proposal.container: {} for proposal in wanted.proposals})
        for proposal in wanted.proposals:
            if proposal.container in task.by_container:
                try:
                    task.by_container[proposal.container] = dict(self._intended(wanted, proposal, found))
                except SkipWorkload as reason:
                    self.skipped.append(task.leave(proposal.container, _blaming_unread_values(reason, found)))
        return task

    def _intended(self, wanted: Wanted, proposal: ContainerPatch, found: Found) -> Iterator[tuple[Leaf, Any]]:
        holder = self._environments.render(found.environment)[found.key]
        for pointer, value in targets.of_proposal(wanted.workload, proposal, found.key, holder).items():
            yield Leaf(*found, pointer), value
        for offer in wanted.retargets:
            environment, key = self._finder.beside(found, autoscalers.target_of(offer.hpa))
            for pointer, value in targets.of_retarget(offer, key, self._environments.render(environment)[key]).items():
                yield Leaf(environment, key, pointer), value


def _mention(other: Wanted) -> Mention:
    return Mention(f"It also gives {other.workload.ref} in {other.namespace}.", other.cluster, other.namespace)


def _blaming_unread_values(reason: SkipWorkload, found: Found) -> SkipWorkload:
    link = found.environment.link
    if reason.code == "git_differs" and link and link.unread:
        return SkipWorkload("encrypted", f"Its values may be in {link.unread}, which is encrypted or not in Git.")
    return reason
