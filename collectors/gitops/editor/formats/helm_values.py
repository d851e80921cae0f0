"""Setting a value in what a chart renders: under which key, and in which layer of its values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any, cast

from msgspec.structs import replace

from collectors.gitops.editor.environments import Environment
from collectors.gitops.editor.errors import NotRendered, SkipWorkload
from collectors.gitops.editor.formats import helm, parent_charts, patches
from collectors.gitops.editor.formats.helm import Chart
from collectors.gitops.editor.nodes import Path, Step
from collectors.gitops.editor.objects import Key, Pointer, at, differences, is_same, leaves, list_at
from collectors.gitops.editor.probing import FIRST_MARK, mark_in
from collectors.gitops.editor.proof import Leaf, is_hook
from collectors.gitops.editor.rendering import Renderer
from collectors.gitops.editor.suggesting import CandidateEdit, Format, Reach, Suggester, Values, YamlEdit
from sizing.values import Json

_IN_TEMPLATE = re.compile(r"\.Values((?:\.\w+)*\.\w*[rR]esources)\b")
_NO_KEY = "Its chart has no value that sets this alone, and only a HelmRelease can patch a chart's output."


def suggest(suggester: Suggester, environment: Environment, key: Key, values: Values) -> Iterator[CandidateEdit]:
    """Sets what it can in the values, and the rest in a post-renderer."""
    if any(child.deployer == key for child in environment.children):
        yield from parent_charts.suggest(suggester, environment, key, values)
        return
    by_leaf = {Leaf(environment, key, cast(Pointer, path)): value for path, value in values}
    seen = {_seen_key(suggester, leaf): value for leaf, value in by_leaf.items()}
    if not all(_is_alone_on_its_line(suggester, leaf) for leaf in by_leaf):
        yield from _without_a_key(suggester, environment, key, values)
    elif None in seen or len(seen) < len(values):
        yield from _by_probed_keys(suggester, environment, key, values)
    else:
        yield from _in_layers(suggester, environment, cast(Values, list(seen.items())))
        if _can_patch(environment):
            yield from _in_post_renderer(suggester, environment, key, values)


def _can_patch(environment: Environment) -> bool:
    return bool(environment.parent and environment.link and environment.link.post_renderers)


def _without_a_key(suggester: Suggester, environment: Environment, key: Key, values: Values) -> Iterator[CandidateEdit]:
    if not _can_patch(environment):
        raise SkipWorkload("no_key", _NO_KEY)
    return _in_post_renderer(suggester, environment, key, values)


def _is_alone_on_its_line(suggester: Suggester, leaf: Leaf) -> bool:
    """Containers that share an anchor in the values may still have a key each."""
    origin = suggester.origins.get(leaf)
    if origin is None or origin.has_aliases:
        return True
    return _may_share(
        suggester, leaf.block, [other.block for other in origin.reach if other.environment is leaf.environment]
    )


def _seen_key(suggester: Suggester, leaf: Leaf) -> Path | None:
    """A value that stands in the chart's own values shows its key, whatever shape those have."""
    chart = cast(Chart, leaf.environment.recipe)
    origin = suggester.origins.get(leaf)
    files = (*chart.value_files, None if chart.repository else suggester.checkout.find(chart.path, "values.yaml"))
    if origin is None or origin.has_aliases or origin.place.file not in files:
        return None
    path = origin.place.path[1:]
    return path if all(isinstance(step, str) for step in path) else None


def _by_probed_keys(
    suggester: Suggester, environment: Environment, key: Key, values: Values
) -> Iterator[CandidateEdit]:
    rendered = suggester.environments.render(environment)[key]
    blocks = {path[:-2] for path, _ in values}
    keys = {block: _key_for(suggester, Leaf(environment, key, cast(Pointer, block))) for block in blocks}
    keyed = {(*prefix, *path[-2:]): value for path, value in values if (prefix := keys[path[:-2]])}
    rest = [(path, value) for path, value in values if not keys[path[:-2]]]
    if rest and not _can_patch(environment):
        raise SkipWorkload("no_key", _NO_KEY)
    for chosen in with_presets(rendered, keys, keyed):
        layers = _in_layers(suggester, environment, chosen) if chosen else [[]]
        patched = _in_post_renderer(suggester, environment, key, rest) if rest else [[]]
        yield from (layer + patch for layer, patch in product(layers, patched))
    if keyed and _can_patch(environment):
        yield from _in_post_renderer(suggester, environment, key, values)


def with_presets(rendered: Json, keys: Mapping[Path, Path | None], values: dict[Path, Any]) -> Iterator[Values]:
    """A chart with presets drops the whole preset once one amount is given, so a second try writes all of them."""
    yield list(values.items())
    whole: dict[Path, Any] = {
        (*prefix, *pointer): value
        for block, prefix in keys.items()
        if prefix
        for pointer, value in leaves(at(rendered, *block))
    }
    if whole.keys() - values.keys():
        yield list((whole | values).items())


def _in_layers(suggester: Suggester, environment: Environment, values: Values) -> Iterator[CandidateEdit]:
    """The later a layer of values applies, the more it belongs to this environment."""
    chart = cast(Chart, environment.recipe)
    defaults = None if chart.repository or chart.value_files else suggester.checkout.find(chart.path, "values.yaml")
    files = [file for file in (*reversed(chart.value_files), defaults) if file and suggester.is_own(file)]
    in_files = [[YamlEdit(file, (0, *path), value) for path, value in values] for file in files]
    inline: list[CandidateEdit] = []
    if environment.link and (holder := environment.link.values):
        inline = list(suggester.in_deployer(environment, [((*holder, *path), value) for path, value in values]))
    yield from [*inline, *in_files] if chart.values else [*in_files, *inline]


def _in_post_renderer(
    suggester: Suggester, environment: Environment, key: Key, values: Values
) -> Iterator[CandidateEdit]:
    rendered = suggester.environments.render(environment)[key]
    existing = list(patches.of_deployer(suggester, environment))
    related, _ = patches.in_existing(suggester.checkout, existing, key, rendered, values)
    yield from related
    if environment.link and (holder := environment.link.post_renderers):
        for entry in patches.new_entries(key, key.ref.name, rendered, values):
            yield from suggester.in_deployer(
                environment, [((*holder, Step.APPEND), {"kustomize": {"patches": [entry]}})]
            )


def _key_for(suggester: Suggester, block: Leaf) -> Pointer | None:
    if block.pointer[-1:] != ("resources",):
        return None
    environment = block.environment
    for guessing in (False, True):
        probed = suggester.environments.renderer.once(probe_keys, environment.recipe, guessing)
        keys = {Leaf(environment, key, pointer): prefix for (key, pointer), prefix in probed.items()}
        sharers = [other for other in keys if keys[other] == keys.get(block)]
        if sharers and _may_share(suggester, block, sharers):
            return keys[block]
    return None


def _may_share(suggester: Suggester, block: Leaf, sharers: Sequence[Leaf]) -> bool:
    """A key that several containers show is the container's own only if they all want the same, or are hooks."""
    return suggester.reach > Reach.OWN or all(
        _want_the_same(suggester.intended, block, other) or is_hook(suggester.environments, other) for other in sharers
    )


def _want_the_same(intended: Mapping[Leaf, Any], block: Leaf, other: Leaf) -> bool:
    def wanted_in(holder: Leaf) -> dict[Pointer, Any]:
        inside = (leaf for leaf in intended if leaf.block == holder)
        return {leaf.pointer[-2:]: intended[leaf] for leaf in inside}

    own = wanted_in(block)
    others = wanted_in(other)
    return own.keys() == others.keys() and all(is_same(own[field], others[field]) for field in own)


def probe_keys(renderer: Renderer, chart: Chart, guessing: bool) -> dict[tuple[Key, Pointer], Pointer]:
    """Returns the key of the values that each `resources` in the output comes from.

    `guessing` also tries the keys that the chart's defaults don't have.
    """
    try:
        values = chart.merged_values(renderer)
        keys = [*_keys(values, (), guessing), *(_named_in_templates(renderer, chart) if guessing else ())]
        marks = dict(enumerate(dict.fromkeys(keys), FIRST_MARK))
        for number, key in marks.items():
            _mark(values, key, f"{number}m")
        marked = {str(key[0]): values[str(key[0])] for key in marks.values()}
        before = renderer.render(replace(chart, post_renderers=()))
        after = renderer.render(replace(chart, values=(*chart.values, marked), post_renderers=()))
    except (NotRendered, ValueError):
        return {}
    final = renderer.render(chart)
    return {
        (key, moved(pointer[:-2], after[key], final.get(key, {}))): marks[mark_in(value)]
        for key, pointer, value in differences(before, after)
        if pointer[-3:] == ("resources", "requests", "cpu") and mark_in(value) in marks
    }


def moved(pointer: Pointer, old: Json, new: Json) -> Pointer:
    """Returns where a container's field is after a post-renderer, which can change the order of the containers."""
    if len(pointer) < 3 or not isinstance(pointer[-2], int):
        return pointer
    name = at(old, *pointer[:-1], "name")
    names = [at(container, "name") for container in list_at(new, *pointer[:-2])]
    return (*pointer[:-2], names.index(name), pointer[-1]) if name in names else pointer


def _keys(value: Any, pointer: Pointer, guessing: bool) -> Iterator[Pointer]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _keys(item, (*pointer, index), guessing)
    if not isinstance(value, dict):
        return
    is_container = "image" in value or not pointer or pointer[-2:-1] in (("containers",), ("initContainers",))
    if guessing and is_container and "resources" not in value:
        yield (*pointer, "resources")
    for name, child in value.items():
        is_amounts = child is None or (isinstance(child, dict) and child.keys() <= {"requests", "limits", "claims"})
        if name.endswith(("resources", "Resources")) and is_amounts:
            yield (*pointer, name)
        else:
            yield from _keys(child, (*pointer, name), guessing)


def _named_in_templates(renderer: Renderer, chart: Chart) -> Iterator[Pointer]:
    folder = renderer.checkout.root / chart.folder(renderer) / "templates"
    for file in sorted(path for path in folder.rglob("*") if path.is_file()):
        yield from (tuple(key.split(".")[1:]) for key in _IN_TEMPLATE.findall(file.read_text(errors="replace")))


def _mark(values: Json, key: Pointer, mark: str) -> None:
    node: Any = values
    with suppress(AttributeError, TypeError):
        for step in (*key, "requests"):
            if isinstance(step, str) and node.get(step) is None:
                node[step] = {}
            node = node[step]
        node["cpu"] = mark


FORMAT = Format(Chart, helm.discover, suggest)
