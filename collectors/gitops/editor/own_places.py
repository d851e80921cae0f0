"""Writing each value to a place that only its own deployment reads."""

from collections.abc import Iterator, Sequence
from itertools import islice

from collectors.gitops.editor import targets
from collectors.gitops.editor.candidates import candidates
from collectors.gitops.editor.errors import NotRendered, SkipWorkload
from collectors.gitops.editor.generated import Protection
from collectors.gitops.editor.nodes import BadYaml
from collectors.gitops.editor.prover import Prover
from collectors.gitops.editor.sharing import Sharing, mentions_of
from collectors.gitops.editor.suggesting import CandidateEdit, Suggester
from collectors.gitops.editor.tasks import Task
from sizing.mentions import Mention

MOST_CANDIDATES = 12


class OwnPlaces:
    def __init__(self, suggester: Suggester, sharing: Sharing, protection: Protection, prover: Prover) -> None:
        self._suggester = suggester
        self._sharing = sharing
        self._protection = protection
        self._prover = prover
        self.left: dict[Task, SkipWorkload] = {}

    def edit(self, tasks: Sequence[Task]) -> None:
        """For each task, the first candidate that rendering proves right is taken."""
        pending = list(map(self._started, tasks))
        while pending := [part for task in pending for part in self._advanced(task)]:
            pending = self._prover.prove(pending)

    def why_untouchable(self, task: Task) -> SkipWorkload | None:
        """An override would hide a value that its owner sets in another way."""
        origins = self._suggester.origins
        for origin in (origins[leaf] for leaf in task.intended if leaf in origins):
            if "$" in origin.text:
                variable = targets.variable_in(origin.text)
                cause = f"Its value in {origin.place.file} is {variable}. Change it where that is set."
                return SkipWorkload("variable", cause)
        reasons = filter(None, map(self._protection.of, self._files_of(task)))
        return next((reason for reason in reasons if reason.code != "never_edit"), None)

    def _files_of(self, task: Task) -> list[str]:
        """Returns where the values stand or, if none is set yet, where the object is defined."""
        origins = self._suggester.origins
        files = [origins[leaf].place.file for leaf in task.intended if leaf in origins]
        definition = None if files else self._suggester.definition(*task.found)
        return [definition.file] if definition else files

    def _started(self, task: Task) -> Task:
        allowed = (edits for edits in candidates(self._suggester, task.intended) if self._is_own(task, edits))
        task.candidates = islice(allowed, MOST_CANDIDATES)
        return task

    def _is_own(self, task: Task, candidate: CandidateEdit) -> bool:
        """The proof can't speak for a deployment that is not rendered."""
        environment = task.found.environment
        for file in sorted({edit.file for edit in candidate}):
            if self._protection.of(file):
                return False
            others = self._sharing.unknown_users(environment, file, task.wanted)
            if others or self._sharing.is_inherited_by_others(environment, file):
                task.shared_files.setdefault(file, others)
                return False
        return True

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
        if len(parts := task.parts()) == 1:
            self.left[task] = reason
        else:
            yield from (advanced for part in parts for advanced in self._advanced(self._started(part)))

    def _why_left(self, task: Task) -> SkipWorkload:
        environment, key = task.found
        leaf = task.objection.leaf if task.objection else None
        is_foreign = leaf and (
            leaf.environment is not environment or not leaf.key or leaf.key.namespace != key.namespace
        )
        if task.objection and not is_foreign:
            return SkipWorkload("side_effects", f"No edit changes only this: {task.objection.clause}.")
        files = self._files_of(task) or list(task.shared_files)
        if reason := next(filter(None, map(self._protection.of, files)), None):
            return reason
        if not environment.parent and environment.link and (clause := environment.link.ignores_files):
            return SkipWorkload("no_source", f"The {environment.deployer} is not in the checkout, and {clause}.")
        others = [mention for mentions in task.shared_files.values() for mention in mentions]
        others += [mention for file in files for mention in self._sharing.other_users(environment, file)]
        if task.objection and leaf:
            others += mentions_of(leaf.environment) if leaf.environment is not environment else []
            others.append(Mention(f"The first edit was refused: {task.objection.clause}."))
        if not others:
            return SkipWorkload("side_effects", "No file of its own can take the new values.")
        place = f"are in {files[0]}, which is" if files else "come from a chart that is"
        cause = f"Its values {place} shared, and nothing of its own can override them."
        return SkipWorkload("shared", cause, others, is_unchecked=bool(leaf and leaf.key is None))
