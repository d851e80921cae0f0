"""The values that every export shares, as `resources` blocks that say why a value was held back."""

from collections.abc import Sequence

from sizing.advice import recommended
from sizing.advice.case import Case
from sizing.advice.containers import subjects
from sizing.advice.presets import Preset, Proposal
from sizing.patches.yaml_text import comment, fields, under
from sizing.quantities import texts


class NoPatch(Exception):
    """No file can be right. The message says why; `values` holds the blocks to set by hand, if there is advice."""

    def __init__(self, reason: str, proposals: Sequence[Proposal] = ()) -> None:
        super().__init__(reason)
        self.values = "".join(under([p.container], resources_block(p)) for p in proposals) or None


def proposals_of(case: Case, preset: Preset) -> list[Proposal]:
    """At least one, or NoPatch."""
    everyone = subjects(case)
    if found := recommended.proposals(case, everyone, preset):
        return found
    shown = (s for s in everyone if s.written and s.name not in case.settings.exclude_containers)
    reason = next((s.reason for s in shown if s.reason), "Only containers that a patch leaves out have advice.")
    raise NoPatch(f"There is no advice to apply. {reason}")


def remarks(proposal: Proposal) -> str:
    return comment(*(f"{n.resource}: {n.message}{f' ({n.code})' if n.code else ''}" for n in proposal.notes))


def sections(proposal: Proposal) -> dict[str, dict[str, str]]:
    both = {"requests": texts(proposal.requests), "limits": texts(proposal.limits)}
    return {name: values for name, values in both.items() if values}


def amounts(proposal: Proposal) -> str:
    """What stands under `resources`. An empty mapping changes nothing, where a null would remove all."""
    body = "".join(under([name], fields(values)) for name, values in sections(proposal).items())
    return remarks(proposal) + (body or "{}\n")


def resources_block(proposal: Proposal) -> str:
    return under(["resources"], amounts(proposal))


def heading(case: Case, namespace: str, preset: Preset) -> str:
    caution = ["This preset heeds no HPA, OOM kill, LimitRange or lack of samples."] if preset != "recommended" else []
    return comment(f"The {preset} resources for {case.workload.ref} in {namespace}, from Justright.", *caution)
