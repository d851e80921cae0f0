"""For each workload, the first candidate edit that rendering proves right is taken."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import Any

from collectors.gitops.editor import probing, proof, splicing, targets
from collectors.gitops.editor.environments import Environments
from collectors.gitops.editor.errors import NotRendered, SkipWorkload
from collectors.gitops.editor.finding import Found
from collectors.gitops.editor.nodes import BadYaml, Step
from collectors.gitops.editor.objects import is_same
from collectors.gitops.editor.proof import Leaf, Objection
from collectors.gitops.editor.sharing import Sharing, mentions_of
from collectors.gitops.editor.suggesting import CandidateEdit, Format, Suggester, YamlEdit
from collectors.gitops.editor.tasks import Task
from collectors.gitops.values import Change
from sizing.advice.presets import ContainerPatch
from sizing.changes import Skip
from sizing.ledger.resizes import FIELDS, Size
from sizing.mentions import Mention
from sizing.patches.blocks import unset_by

MOST_CANDIDATES = 12


class Editor:
    """After `run`, `texts` has the new text of each file, `changes` what that does, and `skipped` what was left."""

    def __init__(
        self,
        environments: Environments,
        sharing: Sharing,
        formats: Sequence[Format],
        tasks: Sequence[Task],
        may_write: Callable[[str], bool],
    ) -> None:
        self._environments = environments
        self._checkout = environments.checkout
        self._sharing = sharing
        self._tasks = tasks
        self._may_write = may_write
        intended = {leaf: value for task in tasks for leaf, value in task.intended.items()}
        self._origins = probing.origins(environments, {leaf.environment for leaf in intended})
        self._suggester = Suggester(environments, formats, intended)
        self._proved: list[Task] = []
        self._shared: dict[Task, dict[str, list[Mention]]] = defaultdict(dict)
        self.texts: dict[str, str] = {}
        self.skipped: list[Skip] = []

    @property
    def changes(self) -> list[Change]:
        return [
            _change(task, proposal)
            for task in self._proved
            for proposal in task.wanted.proposals
            if task.by_container.get(proposal.container)
        ]

    def run(self) -> None:
        for task in self._tasks:
            for container in list(task.by_container):
                if reason := self._why_protected(task.found, task.by_container.get(container, {})):
                    self.skipped.append(task.leave(container, reason))
        pending = [self._started(task) for task in self._tasks if task.intended]
        while pending := [part for task in pending for part in self._advanced(task)]:
            pending = self._prove(_joined(pending))

    def _why_protected(self, found: Found, intended: Mapping[Leaf, Any]) -> SkipWorkload | None:
        for origin in (self._origins[leaf] for leaf in intended if leaf in self._origins):
            if "$" in origin.text:
                variable = targets.variable_in(origin.text)
                return SkipWorkload(
                    "variable", f"Its value in {origin.place.file} is {variable}. Change it where that is set."
                )
        for file in self._files_of(found, intended):
            if code := self._checkout.protection(file):
                advice = "Change it with sops." if code == "encrypted" else "Change what it is generated from."
                return SkipWorkload(code, f"Its values are in {file}, which is {code}. {advice}")
        return None

    def _files_of(self, found: Found, intended: Mapping[Leaf, Any]) -> list[str]:
        """Returns where the values stand or, if none is set yet, where the object is defined."""
        files = [self._origins[leaf].place.file for leaf in intended if leaf in self._origins]
        definition = self._suggester.definition(*found) if intended and not files else None
        return [definition.file] if definition else files

    def _started(self, task: Task) -> Task:
        allowed = (candidate for candidate in self._candidates(task) if self._is_allowed(task, candidate))
        task.candidates = islice(allowed, MOST_CANDIDATES)
        return task

    def _is_allowed(self, task: Task, candidate: CandidateEdit) -> bool:
        """The proof can't speak for a deployment that is not rendered."""
        for file in sorted({edit.file for edit in candidate}):
            if self._checkout.protection(file) or not self._may_write(file):
                return False
            if others := self._sharing.of_file(task.found.environment, file, task.wanted):
                self._shared[task].setdefault(file, others)
                return False
        return True

    def _candidates(self, task: Task) -> Iterator[CandidateEdit]:
        """A value is best changed where it stands, then beside its container's others, and last by an override."""
        intended = task.intended
        in_place = {leaf: edit for leaf in intended if (edit := self._in_place(leaf, intended))}
        rest = {leaf: value for leaf, value in intended.items() if leaf not in in_place}
        beside = [edit for leaf, value in rest.items() if (edit := self._beside(leaf, value))]
        if len(beside) == len(rest):
            yield [*in_place.values(), *beside]
        if rest:
            yield from ([*in_place.values(), *override] for override in self._overrides(task, rest))
        if in_place:
            yield from self._overrides(task, intended)

    def _in_place(self, leaf: Leaf, intended: Mapping[Leaf, Any]) -> YamlEdit | None:
        value = intended[leaf]
        origin = self._origins.get(leaf)
        if origin and all(other in intended and is_same(intended[other], value) for other in origin.reach):
            return YamlEdit(*origin.place, splicing.REMOVE if value is None else value, alone=False)
        return None

    def _beside(self, leaf: Leaf, value: Any) -> YamlEdit | None:
        """A new value belongs in the block that already has this container's others."""
        if value is None or leaf.pointer[-2:] not in FIELDS:
            return None
        block = _block_of(leaf)
        for field in FIELDS:
            origin = self._origins.get(leaf._replace(pointer=(*block.pointer, *field)))
            if origin and origin.place.path[-2:] in FIELDS and all(_block_of(other) == block for other in origin.reach):
                return YamlEdit(origin.place.file, (*origin.place.path[:-2], *leaf.pointer[-2:]), value)
        return None

    def _overrides(self, task: Task, values: Mapping[Leaf, Any]) -> Iterator[CandidateEdit]:
        by_object = defaultdict(list)
        for leaf, value in values.items():
            by_object[Found(leaf.environment, leaf.key or task.found.key)].append((leaf.pointer, value))
        candidates = [self._suggester.candidates(*found, own) for found, own in by_object.items()]
        if len(candidates) == 1:
            yield from candidates[0]
        else:
            yield from ([edit for part in parts for edit in part] for parts in product(*candidates))

    def _advanced(self, task: Task) -> Iterator[Task]:
        """Yields the task with its next candidate. If it has none, its containers are tried one by one."""
        try:
            task.candidate = next(task.candidates)
        except SkipWorkload as error:
            reason = error
        except (StopIteration, BadYaml, NotRendered):
            reason = self._why_left(task)
        else:
            yield task
            return
        if len(task.by_container) == 1 or not task.is_divisible:
            self.skipped.append(task.leave(next(iter(task.by_container)), reason))
        for container, intended in task.by_container.items():
            if intended:
                yield from self._advanced(self._started(Task(task.wanted, task.found, {container: intended})))

    def _why_left(self, task: Task) -> SkipWorkload:
        environment = task.found.environment
        leaf = task.objection.leaf if task.objection else None
        is_foreign = leaf and (leaf.environment is not environment or _namespace(leaf) != task.found.key.namespace)
        if task.objection and not is_foreign:
            return SkipWorkload("side_effects", f"No edit changes only this: {task.objection.clause}.")
        files = self._files_of(task.found, task.intended) or list(self._shared[task])
        others = [mention for mentions in self._shared[task].values() for mention in mentions]
        others += [mention for file in files for mention in self._sharing.other_users(environment, file)]
        if task.objection and leaf:
            others += mentions_of(leaf.environment) if leaf.environment is not environment else []
            others.append(Mention(f"The first edit was refused: {task.objection.clause}."))
        if not others:
            return SkipWorkload("side_effects", "No file of its own can take the new values.")
        place = f"are in {files[0]}, which is" if files else "come from a chart that is"
        cause = f"Its values {place} shared, and nothing of its own can override them."
        return SkipWorkload("shared", cause, others, is_unchecked=bool(leaf and leaf.key is None))

    def _prove(self, groups: Sequence[list[Task]]) -> list[Task]:
        """Tries them all at once, and halves them until the culprits are found. Returns those."""
        tasks = [task for group in groups for task in group]
        texts = dict(self.texts)
        objection = self._splice(texts, [edit for task in tasks for edit in task.candidate])
        if objection is None:
            intended = {leaf: value for task in (*self._proved, *tasks) for leaf, value in task.intended.items()}
            objection = proof.objection(self._environments, texts, intended)
        if objection is None:
            self.texts = texts
            self._proved += tasks
            return []
        if len(groups) > 1:
            half = len(groups) // 2
            return self._prove(groups[:half]) + self._prove(groups[half:])
        for task in tasks:
            task.objection = task.objection or objection
        return tasks

    def _splice(self, texts: dict[str, str], edits: Sequence[YamlEdit]) -> Objection | None:
        for edit in edits:
            text = texts.get(edit.file) or self._checkout.original(edit.file)
            try:
                texts[edit.file] = splicing.put(text, edit.path, edit.value, alone=edit.alone)
            except BadYaml as error:
                return Objection(f"{edit.file} can't be edited, since {error}")
        return None


def _block_of(leaf: Leaf) -> Leaf:
    return leaf._replace(pointer=leaf.pointer[:-2])


def _namespace(leaf: Leaf) -> str | None:
    return leaf.key.namespace if leaf.key else None


def _joined(tasks: Sequence[Task]) -> list[list[Task]]:
    """Workloads that share a chart's key can be proved only together."""
    groups: dict[object, list[Task]] = defaultdict(list)
    for task in tasks:
        appends = any(Step.APPEND in edit.path for edit in task.candidate)
        places = frozenset((edit.file, edit.path) for edit in task.candidate)
        groups[task if appends else places].append(task)
    return list(groups.values())


def _change(task: Task, proposal: ContainerPatch) -> Change:
    workload = task.wanted.workload
    before = targets.size_of(workload, proposal.container)
    if proposal.annotations:
        running = (pods.container(proposal.container) for pods in workload.pods or ())
        before = Size.of(next(filter(None, running), None))
    new = Size(proposal.requests, proposal.limits)
    after = before.taking([field for field in FIELDS if new[field] is not None or field in unset_by(proposal)], new)
    files = tuple(sorted({edit.file for edit in task.candidate}))
    return Change(task.wanted.namespace, workload.ref, proposal.container, files, before, after)
