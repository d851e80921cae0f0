"""Editing a checkout, and proving each edit by rendering. It needs no database and no cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from collectors.gitops.deployers.registry import DEPLOYERS
from collectors.gitops.editor import deployments, objects, proof
from collectors.gitops.editor.checkout import Checkout, is_within
from collectors.gitops.editor.editor import Editor
from collectors.gitops.editor.environments import Environments
from collectors.gitops.editor.finding import Finder
from collectors.gitops.editor.formats import FORMATS
from collectors.gitops.editor.reading import InGit, read_workload
from collectors.gitops.editor.remotes import Remotes
from collectors.gitops.editor.rendering import Renderer
from collectors.gitops.editor.sharing import Sharing
from collectors.gitops.editor.tasks import Planner
from collectors.gitops.editor.tools import Tools
from collectors.gitops.masking import masked_diff
from collectors.gitops.values import CannotEdit, Deployment, Edited, Fleet, GitLocation, Wanted
from collectors.scratch import scratch_folder
from sizing.changes import Skip

SECONDS = 600


@dataclass(frozen=True)
class ByHand:
    """What a person who has the checkout adds. Its paths are relative to the checkout."""

    path: str | None = None  # what renders the workloads, whatever the cluster says
    values: Sequence[str] = ()
    within: str = "."  # the only folder that may change
    is_left_out: Callable[[str], bool] = lambda path: False


def edit(
    folder: Path, wanted: Sequence[Wanted], remotes: Remotes, fleet: Fleet, by_hand: ByHand | None = None
) -> Edited:
    """Writes nothing to the folder. Only with `by_hand` do the causes quote helm and kustomize. Raises CannotEdit."""
    wanted = [workload for workload in wanted if workload.proposals]
    if not wanted:
        return Edited()
    with _renderer(folder, remotes, by_hand) as renderer:
        return _edit(renderer, wanted, fleet, by_hand or ByHand())


def read(folder: Path, workloads: Sequence[Wanted], remotes: Remotes) -> list[InGit | Skip]:
    """Returns each workload as the folder has it, in the same order. Proposals play no part. Raises CannotEdit."""
    with _renderer(folder, remotes, None) as renderer:
        environments = _environments(renderer, Fleet(), workloads)
        finder = Finder(environments, Sharing(environments), None, ())
        return [read_workload(environments, finder, wanted) for wanted in workloads]


@contextmanager
def _renderer(folder: Path, remotes: Remotes, by_hand: ByHand | None) -> Iterator[Renderer]:
    with scratch_folder() as scratch:
        checkout = Checkout(folder, Path(scratch, "checkout"), (by_hand or ByHand()).is_left_out)
        try:
            yield Renderer(checkout, Tools(checkout.root.parent, SECONDS, quote_errors=by_hand is not None), remotes)
        finally:
            objects.forget()


def _environments(renderer: Renderer, fleet: Fleet, all_wanted: Sequence[Wanted]) -> Environments:
    environments = Environments(renderer, [format.discover for format in FORMATS], DEPLOYERS)
    deployments.bind(environments, _known(fleet, all_wanted))
    return environments


def _edit(renderer: Renderer, all_wanted: Sequence[Wanted], fleet: Fleet, choices: ByHand) -> Edited:
    checkout = renderer.checkout
    path = _existing(checkout, choices.path) if choices.path else None
    values = [_existing(checkout, file) for file in choices.values]
    if path:
        all_wanted = [replace(wanted, source=GitLocation("", path)) for wanted in all_wanted]

    environments = _environments(renderer, fleet, all_wanted)
    sharing = Sharing(environments)
    planner = Planner(environments, Finder(environments, sharing, path, values), sharing)
    tasks = planner.tasks(all_wanted)
    editor = Editor(environments, sharing, FORMATS, tasks, may_write=lambda file: is_within(file, choices.within))
    editor.run()

    texts = {file: text for file, text in sorted(editor.texts.items()) if text != checkout.original(file)}
    files = {file: checkout.encoded(file, text) for file, text in texts.items()}
    originals = {file: checkout.original_bytes(file) for file in texts}
    skipped = [*planner.skipped, *editor.skipped]
    return Edited(
        files=files,
        originals=originals,
        diff="".join(masked_diff(file, originals[file], files[file]) for file in files),
        changes=tuple(sorted(editor.changes, key=lambda change: (change.namespace, change.workload, change.container))),
        skipped=tuple(sorted(skipped, key=lambda skip: (skip.namespace, skip.workload, skip.container or ""))),
        proof=proof.coverage(environments, texts, fleet) if texts else "",
    )


def _known(fleet: Fleet, all_wanted: Sequence[Wanted]) -> list[Deployment]:
    """A workload's own source has been checked, so it comes before the same deployer among the fleet's."""
    own = {deployment.id: deployment for wanted in all_wanted if (deployment := wanted.deployment)}
    others = [other for other in fleet.deployments if not any(_is_other_revision(other, d) for d in own.values())]
    return list(({other.id: other for other in others} | own).values())


def _is_other_revision(other: Deployment, own: Deployment) -> bool:
    """Elsewhere, another revision counts too, since a change usually reaches it when the next version is promoted."""
    is_same_place = other.cluster == own.cluster and other.namespace in ("", own.namespace)
    return (
        is_same_place and other.location.path == own.location.path and other.location.revision != own.location.revision
    )


def _existing(checkout: Checkout, name: str) -> str:
    if (path := checkout.find(".", name)) is None:
        raise CannotEdit(f"{name} is not in the checkout.")
    return path
