"""Keeping the edits that rendering proves right."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from collectors.gitops.editor import proof, splicing
from collectors.gitops.editor.environments import Environments
from collectors.gitops.editor.nodes import BadYaml, Step
from collectors.gitops.editor.proof import Leaf, Objection
from collectors.gitops.editor.suggesting import YamlEdit
from collectors.gitops.editor.tasks import Task

BATCH = 50  # so that what was proved is kept if the time runs out


class Prover:
    def __init__(self, environments: Environments) -> None:
        self._environments = environments
        self.texts: dict[str, str] = {}  # of each file that the proved edits change
        self.proved: list[Task] = []
        self.effects: dict[Leaf, Any] = {}

    def prove(self, tasks: Sequence[Task]) -> list[Task]:
        """Tries each task's candidate. Returns the tasks whose candidates failed."""
        groups = _joined(tasks)
        return [task for start in range(0, len(groups), BATCH) for task in self._prove(groups[start : start + BATCH])]

    def _prove(self, groups: Sequence[list[Task]]) -> list[Task]:
        """Tries them all at once, and halves them until the culprits are found."""
        tasks = [task for group in groups for task in group]
        objection = self._try(tasks)
        if objection is None:
            return []
        if len(groups) > 1:
            suspects = [
                group for group in groups if objection.leaf and objection.leaf.environment is group[0].found.environment
            ]
            first = suspects if 0 < len(suspects) < len(groups) else list(groups[len(groups) // 2 :])
            return self._prove([group for group in groups if group not in first]) + self._prove(first)
        for task in tasks:
            task.objection = task.objection or objection
        return tasks

    def _try(self, tasks: Sequence[Task]) -> Objection | None:
        try:
            texts = self.spliced(edit for task in tasks for edit in task.candidate)
        except BadYaml as error:
            return Objection(str(error))
        intended = {
            leaf: value for task in (*self.proved, *tasks) for leaf, value in (task.followers | task.intended).items()
        }
        effects = dict(proof.effects(self._environments, texts))
        objection = proof.objection(self._environments, effects, intended)
        if objection is None:
            self.texts = texts
            self.effects = effects
            self.proved += tasks
        return objection

    def spliced(self, edits: Iterable[YamlEdit]) -> dict[str, str]:
        """Returns the proved texts with the edits too. Raises BadYaml."""
        texts = dict(self.texts)
        by_file = defaultdict(list)
        for edit in edits:
            by_file[edit.file].append((edit.path, edit.value, edit.alone))
        for file, own in by_file.items():
            try:
                texts[file] = splicing.put_all(texts.get(file) or self._environments.checkout.original(file), own)
            except BadYaml as error:
                raise BadYaml(f"{file} can't be edited, since {error}") from None
        return texts


def _joined(tasks: Sequence[Task]) -> list[list[Task]]:
    """Workloads that share a chart's key can be proved only together."""
    groups: dict[object, list[Task]] = defaultdict(list)
    for task in tasks:
        appends = any(Step.APPEND in edit.path for edit in task.candidate)
        places = frozenset((edit.file, edit.path) for edit in task.candidate)
        groups[task if appends else places].append(task)
    return list(groups.values())
