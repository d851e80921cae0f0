"""Setting a deployer's inline values, where a chart renders that deployer from an entry of its own values."""

import re
from collections.abc import Iterator
from typing import Any, cast

from collectors.gitops.editor.environments import Environment
from collectors.gitops.editor.formats.helm import Chart
from collectors.gitops.editor.nodes import Path
from collectors.gitops.editor.objects import Key, at
from collectors.gitops.editor.rendering import Renderer
from collectors.gitops.editor.suggesting import CandidateEdit, Suggester, Values, YamlEdit

_DEEPEST_ENTRY = 4
_IN_TEMPLATE = re.compile(r"(?:\$\w+|[\s(])\.((?:\w+\.)?\w*[vV]alues\w*)\b(?!\.)")


def suggest(suggester: Suggester, parent: Environment, deployer: Key, values: Values) -> Iterator[CandidateEdit]:
    """Tries the entry with the deployer's name: under each key that the templates take values from, and by itself."""
    chart = cast(Chart, parent.recipe)
    holders = [child.link.values for child in parent.children if child.link and child.link.deployer == deployer]
    holder = next(
        (holder for holder in holders if holder and all(path[: len(holder)] == holder for path, _ in values)), None
    )
    if holder is None or chart.repository:
        return
    names = {
        deployer.ref.name,
        *(
            cast(Chart, child.recipe).release
            for child in parent.children
            if child.deployer == deployer and child.recipe.takes_values
        ),
    }
    keys = suggester.environments.renderer.once(_keys_in_templates, chart.path)
    for file in filter(None, (*reversed(chart.value_files), suggester.checkout.find(chart.path, "values.yaml"))):
        written = suggester.checkout.first_object(file) if suggester.is_own(file) else {}
        for entry in _entries(written, names, (0,)):
            there = [key for key in keys if isinstance(at([written], *entry, *key), dict)]
            absent = [key for key in keys if at([written], *entry, *key) is None]
            for key in (*there, *absent, ()):
                yield [YamlEdit(file, (*entry, *key, *path[len(holder) :]), value) for path, value in values]


def _entries(value: Any, names: set[str], path: Path) -> list[Path]:
    """Returns the maps that are named like the deployer, or like a part of its name, the closest match first."""
    found: list[tuple[int, Path]] = []

    def search(node: Any, here: Path) -> None:
        if isinstance(node, dict):
            own = [str(name) for name in (node.get("name"), here[-1]) if isinstance(name, str) and name]
            lengths = [len(name) for name in own if any(f"-{name}-" in f"-{wanted}-" for wanted in names)]
            found.extend((length, here) for length in lengths[:1])
        if isinstance(node, dict | list) and len(here) <= _DEEPEST_ENTRY:
            for step, child in node.items() if isinstance(node, dict) else enumerate(node):
                search(child, (*here, step))

    search(value, path)
    return [entry for _, entry in sorted(found, key=lambda match: -match[0])[:2]]


def _keys_in_templates(renderer: Renderer, path: str) -> list[tuple[str, ...]]:
    checkout = renderer.checkout
    texts = [checkout.original(file) for file in checkout.under(path) if "/templates/" in f"/{file}"]
    keys = [
        key for text in texts for key in _IN_TEMPLATE.findall(text) if key != "Values" and not key.startswith("Values.")
    ]
    return [tuple(key.split(".")) for key in sorted(set(keys), key=lambda key: (-keys.count(key), key))[:4]]
