"""The edits that may give some rendered values, best first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from collectors.gitops.editor import splicing
from collectors.gitops.editor.environments import Found
from collectors.gitops.editor.objects import is_same
from collectors.gitops.editor.proof import Leaf, is_hook
from collectors.gitops.editor.suggesting import CandidateEdit, Reach, Suggester, YamlEdit
from sizing.ledger.resizes import FIELDS


def candidates(suggester: Suggester, intended: Mapping[Leaf, Any]) -> Iterator[CandidateEdit]:
    """Leaves out those that a deployer would never apply."""
    why_unnoticed = suggester.environments.why_unnoticed
    environments = {leaf.environment for leaf in intended}
    for candidate in _candidates(suggester, intended):
        if not any(why_unnoticed(environment, edit.file) for environment in environments for edit in candidate):
            yield candidate


def _candidates(suggester: Suggester, intended: Mapping[Leaf, Any]) -> Iterator[CandidateEdit]:
    """A value is best changed where it stands, then beside its container's others, and last by an override."""
    in_place = {leaf: edit for leaf in intended if (edit := _in_place(suggester, leaf, intended))}
    rest = {leaf: value for leaf, value in intended.items() if leaf not in in_place}
    beside = [edit for leaf, value in rest.items() if (edit := _beside(suggester, leaf, value))]
    if len(beside) == len(rest):
        yield [*in_place.values(), *beside]
    if rest:
        yield from ([*in_place.values(), *override] for override in _overrides(suggester, rest))
    if in_place:
        yield from _overrides(suggester, intended)


def _may_follow(suggester: Suggester, leaf: Leaf, other: Leaf) -> bool:
    if suggester.reach is Reach.SHARED:
        return True
    is_same_deployment = other.environment is leaf.environment
    return is_same_deployment and (suggester.reach is Reach.DEPLOYMENT or is_hook(suggester.environments, other))


def _in_place(suggester: Suggester, leaf: Leaf, intended: Mapping[Leaf, Any]) -> YamlEdit | None:
    value = intended[leaf]
    if (origin := suggester.origins.get(leaf)) is None:
        return None
    for other in origin.reach:
        # The same line may be a container's request and its limit, which must then change alike.
        is_alike = other in intended and (is_same(intended[other], value) or suggester.reach > Reach.OWN)
        if not (is_alike or (other.block != leaf.block and _may_follow(suggester, leaf, other))):
            return None
    return YamlEdit(*origin.place, splicing.REMOVE if value is None else value, alone=False)


def _beside(suggester: Suggester, leaf: Leaf, value: Any) -> YamlEdit | None:
    """A new value belongs in the block that already has this container's others."""
    if value is None or leaf.pointer[-2:] not in FIELDS:
        return None
    for field in FIELDS:
        origin = suggester.origins.get(leaf._replace(pointer=(*leaf.block.pointer, *field)))
        if not origin or origin.place.path[-2:] not in FIELDS:
            continue
        if all(other.block == leaf.block or _may_follow(suggester, leaf, other) for other in origin.reach):
            return YamlEdit(origin.place.file, (*origin.place.path[:-2], *leaf.pointer[-2:]), value)
    return None


def _overrides(suggester: Suggester, values: Mapping[Leaf, Any]) -> Iterator[CandidateEdit]:
    by_object = defaultdict(list)
    for leaf, value in values.items():
        if leaf.key:
            by_object[Found(leaf.environment, leaf.key)].append((leaf.pointer, value))
    ways = [suggester.candidates(*found, own) for found, own in by_object.items()]
    if len(ways) == 1:
        yield from ways[0]
    else:
        yield from ([edit for part in parts for edit in part] for parts in product(*ways))
