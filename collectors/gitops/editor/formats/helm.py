"""A Helm chart with its values: finding and rendering it."""

import base64
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from collectors.gitops.editor import nodes
from collectors.gitops.editor.checkout import Checkout, folder_of, is_within, name_of
from collectors.gitops.editor.copying import FETCHED
from collectors.gitops.editor.errors import NotRendered
from collectors.gitops.editor.objects import Key, Objects, at, list_at, map_at, read, text_at
from collectors.gitops.editor.rendering import Likelihood, Recipe, Renderer, Tree
from collectors.gitops.values import Capabilities
from sizing.values import Json, digest

ANY_RELEASE = "release"
_YAML = (".yaml", ".yml")
_NAMED_LIKE_VALUES = re.compile(r"\bvalues\b|_values|values_|\b(?:envs?|environments)/")
_NO_VARIANT = re.compile(
    r"(?:values|Chart|requirements|questions|ct|artifacthub-\w+)\.ya?ml|helmfile|\."
    r"|(?:templates|charts|crds|ci|\w*tests?|examples?|docs?)/"
)
# Some charts refuse to render a ServiceMonitor unless they are told that the cluster knows the kind.
_APIS = ("monitoring.coreos.com/v1", "monitoring.coreos.com/v1/ServiceMonitor", "monitoring.coreos.com/v1/PodMonitor")
_READS_FILES = re.compile(r"\.Files\b[^}\n]*")
_SHOW_VALUES = "apiVersion: justright/v1\nkind: Values\nvalues: {{ toJson .Values | b64enc }}\n"


class Chart(Recipe, frozen=True, kw_only=True):
    """Its path is the chart's name if it comes from a chart repository."""

    release: str = ANY_RELEASE
    repository: str = ""
    version: str = ""
    is_in_git: bool = False  # `repository` is another Git repository
    value_files: tuple[str, ...] = ()  # in the checkout
    fetched_value_files: tuple[str, ...] = ()  # in a fetched chart
    replaces_defaults: bool = False  # the value files stand in for the chart's values.yaml
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    values: tuple[Json, ...] = ()
    parameters: tuple[tuple[str, str], ...] = ()  # each a flag of helm's, and its value
    post_renderers: tuple[Json, ...] = ()

    @property
    def inputs(self) -> object:
        return self.repository, self.value_files, self.replaces_defaults

    @property
    def is_fetched(self) -> bool:
        return bool(self.repository)

    @property
    def takes_values(self) -> bool:
        return True

    @property
    def has_own_values(self) -> bool:
        return any(file != f"{self.path}/values.yaml".removeprefix("./") for file in self.value_files)

    def __str__(self) -> str:
        return f"the chart {self.path}" + (f" with {self.value_files[-1]}" if self.value_files else "")

    def tree(self, renderer: Renderer, *, fetch: bool) -> Tree:
        checkout = renderer.checkout
        files = set() if self.repository else set(chart_files(checkout, self.path))
        defaults = defaults_among(files)
        layers = [file for file in self.value_files if file not in defaults]
        if self.replaces_defaults:
            defaults -= {checkout.find(self.path, "values.yaml")} - {*self.value_files}
        sources = {*defaults, *layers}
        # A chart's folder often holds the values of its other environments too, which only .Files could read.
        templates = set(filter(_is_template, files))
        reads = [line for file in templates for line in _READS_FILES.findall(checkout.original(file))]
        files = templates | {file for file in files if reads and (_may_read(reads, file) or not file.endswith(_YAML))}
        return Tree(
            entry=layers[-1] if layers else checkout.find(self.path, "Chart.yaml") or "",
            files=files | sources,
            sources=sources,
            inherited=sources - {*layers[-1:]},
            parsed=sources,
        )

    def render(self, renderer: Renderer) -> Objects:
        return read(self.manifests(renderer), self.namespace)

    def manifests(self, renderer: Renderer) -> str:
        output = self._helm(renderer)
        for post_renderer in self.post_renderers:
            output = _post_rendered(renderer, post_renderer, output)
        return output

    def likelihood(self, renderer: Renderer, key: Key, releases: Collection[str]) -> Likelihood:
        if self.release in releases:
            return Likelihood.LIKELY
        if self.namespace not in ("", key.namespace):
            return Likelihood.UNLIKELY
        return Likelihood.LIKELY if self.release in key.ref.name else Likelihood.POSSIBLE

    def as_release(self, checkout: Checkout, name: str, namespace: str, values: Sequence[str]) -> list[Recipe]:
        # The defaults always apply, so naming them adds no layer.
        given = tuple(file for file in values if file != checkout.find(self.path, "values.yaml"))
        sets = [given] if values else [self.value_files, ()]
        return [replace(self, release=name, namespace=namespace, value_files=files) for files in sets]

    def may_take(self, renderer: Renderer, file: str) -> bool:
        checkout = renderer.checkout
        if "apiVersion" in checkout.original(file)[:2000] or name_of(file).startswith("helmfile"):
            return False
        if folder_of(file) in map(folder_of, self.value_files):
            return True
        if self.repository:
            return False
        if _NAMED_LIKE_VALUES.search(file) and (name_of(self.path) in file or len(renderer.once(_charts, ".")) == 1):
            return True
        keys = set(re.findall(r"^([A-Za-z_][\w-]*):", checkout.original(file), re.MULTILINE))
        return len(keys & renderer.once(_top_keys, self.path)) > len(keys) / 2

    def folder(self, renderer: Renderer) -> str:
        """Returns where the chart is in the copy of the checkout, and fetches it if need be."""
        if self.is_in_git:
            folder = renderer.checkout.find(renderer.fetcher.repository(self.repository, self.version), self.path)
            if not (folder and is_within(folder, FETCHED)):
                raise NotRendered(f"the repository of its chart has no folder {self.path}")
            return folder
        return renderer.fetcher.chart(self.repository, self.path, self.version) if self.repository else self.path

    def merged_values(self, renderer: Renderer) -> Json:
        """Has helm merge the values with the defaults of the chart and its subcharts."""
        template = renderer.checkout.root / self.folder(renderer) / "templates" / f"{digest(self)}.yaml"
        template.parent.mkdir(exist_ok=True)
        template.write_text(_SHOW_VALUES)
        try:
            [shown] = read(self._helm(renderer, f"--show-only=templates/{template.name}"), "").values()
        finally:
            template.unlink()
        values: Json = json.loads(base64.b64decode(shown["values"]))
        return values

    def _helm(self, renderer: Renderer, *flags: str) -> str:
        """A chart that fails on the edited cluster may be for another one, and what it deploys must still be known."""
        if renderer.capabilities.version and not self.kube_version:
            with suppress(NotRendered):
                return self._template(renderer, renderer.capabilities, flags)
        return self._template(renderer, replace(renderer.capabilities, version=()), flags)

    def _template(self, renderer: Renderer, cluster: Capabilities, flags: Sequence[str]) -> str:
        version = self.kube_version or ".".join(map(str, cluster.version))
        checkout = renderer.checkout
        path = self.folder(renderer)
        with renderer.lock:
            _add_dependencies(renderer, path, set())
        fetched = filter(None, (checkout.find(path, file) for file in self.fetched_value_files))
        layers = [checkout.encoded(file, checkout.text(file)) for file in (*fetched, *self.value_files)]
        layers += [json.dumps(values).encode() for values in self.values]
        with renderer.scratch() as folder:
            # A comma in a name would split the flag's value, so helm gets copies.
            for index, layer in enumerate(layers):
                (folder / f"{index}.yaml").write_bytes(layer)
            chart = checkout.root / path
            return renderer.tools.helm(
                "template",
                "--skip-tests",
                "--skip-schema-validation",
                f"--namespace={self.namespace or 'default'}",
                *(f"--api-versions={api}" for api in self.api_versions or (*_APIS, *cluster.api_versions)),
                *([f"--kube-version={version}"] if version else []),
                *(f"--values={folder}/{index}.yaml" for index in range(len(layers))),
                *(f"{flag}={value}" for flag, value in self.parameters),
                *flags,
                "--",
                self.release,
                str(_without_defaults(chart, folder / "chart") if self.replaces_defaults else chart),
            )


def _without_defaults(chart: Path, copy: Path) -> Path:
    """Other renderings read the chart at the same time, so helm gets a folder of links."""
    copy.mkdir()
    for entry in chart.iterdir():
        if entry.name != "values.yaml":
            (copy / entry.name).symlink_to(entry)
    return copy


def _post_rendered(renderer: Renderer, post_renderer: Json, manifests: str) -> str:
    fields = {
        "resources": ["manifests.yaml"],
        "patches": inline_patches(post_renderer),
        "images": list_at(post_renderer, "images"),
    }
    with renderer.scratch() as folder:
        (folder / "manifests.yaml").write_text(manifests)
        (folder / "kustomization.yaml").write_text(json.dumps(fields))
        return renderer.tools.kustomize(folder)


def inline_patches(holder: Json) -> list[Json]:
    """Flux's patches have only these fields, and so can name no file."""
    return [{key: patch[key] for key in ("patch", "target") if at(patch, key)} for patch in list_at(holder, "patches")]


def parameter(name: object, value: str, *, as_string: bool = False) -> tuple[str, str]:
    escaped = value if value.startswith("{") else value.replace(",", "\\,")
    return "--set-string" if as_string else "--set", f"{name}={escaped}"


def values_in(text: object) -> Json:
    """Reads values that a deployer holds as text."""
    with suppress(nodes.BadYaml):
        return map_at(nodes.documents(text), 0) if isinstance(text, str) else {}
    return {}


def chart_files(checkout: Checkout, path: str, above: frozenset[str] = frozenset()) -> Iterator[str]:
    yield from checkout.under(path)
    for _, folder in _dependencies(checkout, path):
        if folder and folder != path and folder not in above:
            yield from chart_files(checkout, folder, above | {path})


def defaults_among(files: Collection[str]) -> set[str]:
    """Returns the Chart.yaml and values.yaml of each chart and subchart."""
    folders = {folder_of(file) for file in files if name_of(file) == "Chart.yaml"}
    return {file for file in files if name_of(file) in ("Chart.yaml", "values.yaml") and folder_of(file) in folders}


def discover(renderer: Renderer, folder: str, accounted_for: set[str]) -> Iterator[Recipe]:
    """Yields each chart once for each set of values in its folder."""
    checkout = renderer.checkout
    for chart in _charts(renderer, folder):
        files = checkout.under(chart)
        accounted_for.update(files)
        variants = [file for file in files if _is_variant(checkout, chart, file, files)]
        yield from (Chart(path=chart, value_files=(file,)) for file in variants)
        if not variants:
            yield Chart(path=chart)


def _charts(renderer: Renderer, folder: str) -> list[str]:
    """Leaves out subcharts."""
    charts = {folder_of(file) for file in renderer.checkout.named("Chart.yaml") if is_within(file, folder)}
    return sorted(
        chart
        for chart in charts
        if not (name_of(folder_of(chart)) == "charts" and folder_of(folder_of(chart)) in charts)
    )


def _is_variant(checkout: Checkout, chart: str, file: str, files: Sequence[str]) -> bool:
    name = file.removeprefix(f"{chart}/")
    if not name.endswith(_YAML) or _NO_VARIANT.match(name):
        return False
    if _NAMED_LIKE_VALUES.search(name):
        return True
    if "/" in name or "kind" in checkout.first_object(file):
        return False
    return not any(f'"{name}"' in checkout.original(other) for other in files if _is_template(other))


def _may_read(reads: Sequence[str], file: str) -> bool:
    """Takes the templates' uses of .Files. One that starts with a fixed name or folder can read only what has that."""
    starts = [re.search(r'"([^"%*{?\[]*)', line) for line in reads]
    return any(not start or not start[1] or f"/{start[1]}" in f"/{file}" for start in starts)


def _is_template(file: str) -> bool:
    return "/templates/" in f"/{file}"


def _top_keys(renderer: Renderer, path: str) -> set[str]:
    """Returns the keys at the top of the values that a chart has, or that its templates ask for."""
    checkout = renderer.checkout
    keys = {*checkout.first_object(checkout.find(path, "values.yaml"))}
    keys |= {text_at(entry, "alias") or text_at(entry, "name") for entry, _ in _dependencies(checkout, path)}
    for template in filter(_is_template, checkout.under(path)):
        keys.update(re.findall(r"\.Values\.(\w+)", checkout.original(template)))
    return keys


def _dependencies(checkout: Checkout, path: str) -> Iterator[tuple[Any, str | None]]:
    """Yields each with its folder, if it is a `file://` one."""
    files = [checkout.first_object(checkout.find(path, name)) for name in ("Chart.yaml", "requirements.yaml")]
    for entry in (entry for file in files for entry in list_at(file, "dependencies")):
        url = text_at(entry, "repository")
        yield entry, checkout.find(path, url.removeprefix("file://")) if url.startswith("file://") else None


def _add_dependencies(renderer: Renderer, path: str, above: set[str]) -> None:
    checkout = renderer.checkout
    charts = checkout.root / path / "charts"
    lock = checkout.first_object(checkout.find(path, "Chart.lock") or checkout.find(path, "requirements.lock"))
    locked = {at(entry, "name"): entry for entry in list_at(lock, "dependencies")}
    for entry, local in _dependencies(checkout, path):
        name = text_at(entry, "name")
        url = text_at(entry, "repository")
        if not (url and re.fullmatch(r"\w[\w.-]*", name)) or local in above | {path}:
            continue
        version = text_at(locked.get(name, entry), "version")
        # Git usually ignores the archives of `helm dependency build`, and this copies one that is there.
        checkout.find(path, f"charts/{name}-{version}.tgz")
        if not ((charts / name).exists() or any(charts.glob(f"{name}-[0-9v]*.tgz"))):
            folder = local or renderer.fetcher.chart(url, name, version)
            _add_dependencies(renderer, folder, above | {path})
            charts.mkdir(exist_ok=True)
            (charts / name).symlink_to(checkout.root / folder)
