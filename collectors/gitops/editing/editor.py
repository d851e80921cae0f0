"""Editing a checkout. For each workload, the first way that rendering proves right is taken."""

import difflib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from typing import Any

from collectors.gitops.editing import objects, probing, proof, splicing, targets
from collectors.gitops.editing.checkout import Checkout, NotRendered
from collectors.gitops.editing.environments import Environments
from collectors.gitops.editing.finding import Finder, Found, Left
from collectors.gitops.editing.nodes import BadYaml, Step
from collectors.gitops.editing.overrides import Overrides, Put, Way
from collectors.gitops.editing.proof import Leaf
from collectors.gitops.editing.recipes import Chart
from collectors.gitops.editing.remotes import Remotes
from collectors.gitops.editing.rendering import Renderer
from collectors.gitops.editing.tools import Tools
from collectors.gitops.values import CannotEdit, Change, Edited, Skip, Wanted
from collectors.scratch import scratch_folder
from sizing.advice.presets import Proposal
from sizing.outcomes.resizes import FIELDS, Size
from sizing.patches import autoscalers
from sizing.patches.blocks import unset_by

MOST_WAYS = 12


def edit(
    checkout: Path,
    wanted: Sequence[Wanted],
    remotes: Remotes,
    *,
    path: str | None = None,
    values: Sequence[str] = (),
    seconds: float = 600,
    quote_tools: bool = True,
) -> Edited:
    """Writes nothing to the checkout. `path` and `values` are relative to it. Raises CannotEdit."""
    if not any(one.proposals for one in wanted):
        return Edited()
    with scratch_folder() as scratch:
        copy = Checkout(checkout, Path(scratch, "checkout"))
        named = {name: copy.find(".", name) or "" for name in (path or ".", *values)}
        for name in (name for name, found in named.items() if not found):
            raise CannotEdit(f"{name} is not in the checkout.")
        try:
            environments = Environments(Renderer(copy, Tools(copy.root.parent, seconds, quote_tools), remotes))
            finder = Finder(environments, path and named[path], [named[name] for name in values])
            return _Editor(environments).run(finder, [one for one in wanted if one.proposals])
        finally:
            objects.forget()


@dataclass(eq=False)
class _Task:
    """Changes that are made together or not at all."""

    wanted: Wanted
    found: Found
    by_container: dict[str, dict[Leaf, Any]]
    ways: Iterator[Way] = field(default_factory=lambda: iter(()))
    way: Way = field(default_factory=list)
    objection: str = ""

    @property
    def intended(self) -> dict[Leaf, Any]:
        return {leaf: value for one in self.by_container.values() for leaf, value in one.items()}

    @property
    def is_divisible(self) -> bool:
        """A pod's resources must cover its containers', a proxy may get what another frees, and an HPA sums them."""
        wanted = self.wanted
        return not (wanted.workload.pod_level or wanted.retargets or any(one.annotations for one in wanted.proposals))


class _Editor:
    def __init__(self, environments: Environments) -> None:
        self._all, self._checkout = environments, environments.checkout
        self._texts: dict[str, str] = {}
        self._proved: list[_Task] = []
        self._skipped: list[Skip] = []

    def run(self, finder: Finder, wanted: Sequence[Wanted]) -> Edited:
        tasks = self._tasks(finder, wanted)
        self._origins = probing.origins(self._all, {leaf.environment for task in tasks for leaf in task.intended})
        self._overrides = Overrides(self._all, {leaf: value for task in tasks for leaf, value in task.intended.items()})
        for task in tasks:
            for name, intended in list(task.by_container.items()):
                try:
                    self._check_origins(task.found, intended)
                except Left as left:
                    self._leave(task, left, name)
        pending = [task for task in tasks if task.intended]
        for task in pending:
            task.ways = islice(self._ways(task), MOST_WAYS)
        while pending := [one for task in pending for one in self._advanced(task)]:
            pending = self._prove(_joined(pending))
        return self._result()

    def _tasks(self, finder: Finder, wanted: Sequence[Wanted]) -> list[_Task]:
        claims: dict[Found, list[Wanted]] = defaultdict(list)
        for one in wanted:
            try:
                claims[finder.find(one)].append(one)
            except Left as left:
                self._skip(one, None, left)
        tasks = []
        for found, claimants in claims.items():
            for one in claimants if len(claimants) > 1 else ():
                other = next(other for other in claimants if other is not one)
                cause = f"The same manifest in {found.environment} gives {other.workload.ref} in {other.namespace}."
                self._skip(
                    one, None, Left("ambiguous", f"{cause} Edit one of them at a time, if they may change together.")
                )
            if len(claimants) == 1:
                tasks.append(self._task(claimants[0], found, finder))
        return tasks

    def _task(self, wanted: Wanted, found: Found, finder: Finder) -> _Task:
        task = _Task(wanted, found, {proposal.container: {} for proposal in wanted.proposals})
        rendered = self._all.render(found.environment)
        for proposal in wanted.proposals:
            try:
                own = [(found.environment, one) for one in targets.of_proposal(wanted, proposal, found, rendered)]
                for offer in wanted.retargets:
                    scaler = finder.beside(found, autoscalers.target_of(offer.hpa))
                    changes = targets.of_retarget(offer, scaler.key, self._all.render(scaler.environment))
                    own += [(scaler.environment, one) for one in changes]
            except Left as left:
                recipe = found.environment.recipe
                if left.code == "git_differs" and isinstance(recipe, Chart) and recipe.unread:
                    left = Left("encrypted", f"Its values may be in {recipe.unread}, which is encrypted or not in Git.")
                self._leave(task, left, proposal.container)
            else:
                if proposal.container in task.by_container:
                    task.by_container[proposal.container] = {
                        Leaf(environment, one.key, one.pointer): one.value for environment, one in own
                    }
        return task

    def _check_origins(self, found: Found, intended: Mapping[Leaf, Any]) -> None:
        origins = [self._origins[leaf] for leaf in intended if leaf in self._origins]
        for origin in (origin for origin in origins if "$" in origin.text):
            raise Left(
                "variable",
                f"Its value in {origin.place.file} is the variable {origin.text[:100]}. Change it where that is set.",
            )
        definition = None if origins else self._overrides.definition(*found)
        for file in [definition.file] if definition else [origin.place.file for origin in origins]:
            if code := self._checkout.protection(file):
                advice = "Change it with sops." if code == "encrypted" else "Change what it is generated from."
                raise Left(code, f"Its values are in {file}, which is {code}. {advice}")

    def _ways(self, task: _Task) -> Iterator[Way]:
        intended, standing = task.intended, dict[Leaf, Put]()
        for leaf, value in intended.items():
            origin = self._origins.get(leaf)
            if origin and all(other in intended and targets.is_same(intended[other], value) for other in origin.reach):
                standing[leaf] = Put(*origin.place, splicing.REMOVE if value is None else value, alone=False)
        rest = {leaf: value for leaf, value in intended.items() if leaf not in standing}
        beside = [put for leaf, value in rest.items() for put in islice(self._beside(leaf, value), 1)]
        if len(beside) == len(rest):
            yield [*standing.values(), *beside]
        if rest:
            yield from ([*standing.values(), *way] for way in self._overriding(task, rest))
        if standing:
            yield from self._overriding(task, intended)

    def _beside(self, leaf: Leaf, value: Any) -> Iterator[Put]:
        """A new value belongs in the block that already has this container's others."""
        for other in (leaf._replace(pointer=(*leaf.pointer[:-2], *one)) for one in FIELDS):
            origin = self._origins.get(other) if leaf.pointer[-2:] in FIELDS and value is not None else None
            is_own = origin and all(
                one[:2] == leaf[:2] and one.pointer[:-2] == leaf.pointer[:-2] for one in origin.reach
            )
            if (
                origin
                and is_own
                and origin.place.path[-2:] in FIELDS
                and not self._checkout.protection(origin.place.file)
            ):
                yield Put(origin.place.file, (*origin.place.path[:-2], *leaf.pointer[-2:]), value)

    def _overriding(self, task: _Task, values: Mapping[Leaf, Any]) -> Iterator[Way]:
        by_key = defaultdict(list)
        for leaf, value in values.items():
            by_key[Found(leaf.environment, leaf.key or task.found.key)].append((leaf.pointer, value))
        ways = [self._overrides.ways(*found, own) for found, own in by_key.items()]
        yield from ways[0] if len(ways) == 1 else ([put for way in some for put in way] for some in product(*ways))

    def _advanced(self, task: _Task) -> Iterator[_Task]:
        """Yields the task with its next way. If it has none, its containers are tried one by one."""
        try:
            task.way = next(task.ways)
            yield task
            return
        except Left as error:
            left = error
        except (StopIteration, BadYaml, NotRendered):
            shared = "Its values are shared with others, and nothing of its own can override them."
            left = Left("side_effects", f"No edit changes only this: {task.objection}." if task.objection else shared)
        if len(task.by_container) == 1 or not task.is_divisible:
            self._leave(task, left, next(iter(task.by_container)))
        for name, intended in task.by_container.items():
            part = _Task(task.wanted, task.found, {name: intended})
            part.ways = islice(self._ways(part), MOST_WAYS)
            yield from self._advanced(part) if intended else ()

    def _prove(self, groups: Sequence[list[_Task]]) -> list[_Task]:
        """Tries them all at once, and halves them until the culprits are found. Returns those."""
        tasks, texts = [task for group in groups for task in group], dict(self._texts)
        try:
            for put in (put for task in tasks for put in task.way):
                text = texts.get(put.file) or self._checkout.original(put.file)
                texts[put.file] = splicing.put(text, put.path, put.value, alone=put.alone)
            intended = {leaf: value for task in (*self._proved, *tasks) for leaf, value in task.intended.items()}
            objection = proof.objection(self._all, texts, intended)
        except BadYaml as error:
            objection = f"{put.file} can't be edited, since {error}"
        if objection is None:
            self._texts = texts
            self._proved += tasks
            return []
        if len(groups) > 1:
            return self._prove(groups[: len(groups) // 2]) + self._prove(groups[len(groups) // 2 :])
        for task in tasks:
            task.objection = task.objection or objection
        return tasks

    def _leave(self, task: _Task, left: Left, container: str) -> None:
        if container in task.by_container:
            self._skip(task.wanted, container if task.is_divisible else None, left)
            task.by_container = {
                name: one for name, one in task.by_container.items() if task.is_divisible and name != container
            }

    def _skip(self, wanted: Wanted, container: str | None, left: Left) -> None:
        self._skipped.append(Skip(wanted.namespace, wanted.workload.ref, container, left.code, str(left)))

    def _result(self) -> Edited:
        texts = {file: text for file, text in sorted(self._texts.items()) if text != self._checkout.original(file)}
        changes = [
            _change(task, proposal)
            for task in self._proved
            for proposal in task.wanted.proposals
            if task.by_container.get(proposal.container)
        ]
        return Edited(
            {file: text.encode() for file, text in texts.items()},
            "".join(_diff(file, self._checkout.original(file), text) for file, text in texts.items()),
            tuple(sorted(changes, key=lambda one: (one.namespace, one.workload, one.container))),
            tuple(sorted(self._skipped, key=lambda one: (one.namespace, one.workload, one.container or ""))),
        )


def _joined(tasks: Sequence[_Task]) -> list[list[_Task]]:
    """Workloads that share a chart's key can be proved only together."""
    groups: dict[object, list[_Task]] = defaultdict(list)
    for task in tasks:
        groups[
            task if any(Step.APPEND in put.path for put in task.way) else frozenset(put[:2] for put in task.way)
        ].append(task)
    return list(groups.values())


def _change(task: _Task, proposal: Proposal) -> Change:
    before, new = targets.size_of(task.wanted.workload, proposal.container), Size(proposal.requests, proposal.limits)
    if proposal.annotations:
        running = (pods.container(proposal.container) for pods in task.wanted.workload.pods or ())
        before = Size.of(next(filter(None, running), None))
    after = before.taking([one for one in FIELDS if new[one] is not None or one in unset_by(proposal)], new)
    files = tuple(sorted({put.file for put in task.way}))
    return Change(task.wanted.namespace, task.wanted.workload.ref, proposal.container, files, before, after)


def _diff(file: str, before: str, after: str) -> str:
    def lines(text: str) -> list[str]:
        *whole, last = text.split("\n")
        return [f"{line}\n" for line in whole] + ([f"{last}\n\\ No newline at end of file\n"] if last else [])

    return "".join(difflib.unified_diff(lines(before), lines(after), f"a/{file}", f"b/{file}"))
