"""Merging a person's edit of a resource policy with what someone else saved while the form was open."""

from collections import Counter

from sizing.values import Json
from sizing.vpas.model import policy_entries


class Clash(Exception):
    """Both changed the entry of one container, which is the argument."""


def merged(original: Json, mine: Json, theirs: Json | None) -> Json:
    """Merges whole entries, since two edits of one entry can each be valid and make no sense together."""
    was, edited, saved = map(_by_name, (original, mine, theirs))
    entries = []
    for key in edited | saved | was:
        if edited.get(key) == was.get(key):
            entries.append(saved.get(key))
        elif saved.get(key) in (was.get(key), edited.get(key)):
            entries.append(edited.get(key))
        else:
            raise Clash(key[0])
    return {"containerPolicies": [entry for entry in entries if entry is not None]}


def _by_name(policy: Json | None) -> dict[tuple[str, int], Json]:
    """A policy that was written elsewhere may name a container twice."""
    entries, count = {}, Counter[str]()
    for entry in policy_entries(policy):
        name = str(entry.get("containerName")).lower()
        count[name] += 1
        entries[name, count[name]] = entry
    return entries
