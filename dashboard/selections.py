"""Reads a selection of changes from a query, for every export and proposal."""

from collections.abc import Callable, Mapping
from typing import Any

from django.http import QueryDict

from sizing import selection
from sizing.selection import Selection
from sizing.values import InvalidValue

_READERS: Mapping[str, Callable[[str], Any]] = {
    "resource": selection.read_resource,
    "min_saving": selection.read_min_saving,
    "hpa": selection.read_hpa,
    "sidecars": selection.read_sidecars,
    "shared": selection.read_shared,
    "preset": selection.read_preset,
}


class BadParameter(ValueError):
    def __init__(self, name: str, reason: object) -> None:
        super().__init__(f"{name}: {reason}.")
        self.name, self.reason = name, str(reason)


def selection_in(query: QueryDict) -> Selection:
    """An empty value, as a form sends for a field that was left alone, is the same as none."""
    chosen: dict[str, Any] = {}
    for name, read in {"workload": selection.read_workloads, **_READERS}.items():
        texts = [text for text in query.getlist(name) if text.strip()]
        if texts and name in ("workload", "resource"):
            texts = [",".join(texts)]
        try:
            values = set(map(read, texts))
        except InvalidValue as error:
            raise BadParameter(name, error) from None
        if len(values) > 1:
            raise BadParameter(name, "is given more than once, with different values")
        if values:
            chosen[name] = values.pop()
    return Selection(chosen.pop("workload", ()), **chosen)
