"""Flux's Kustomization and HelmRelease."""

import base64
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from collectors.gitops.deployers import flux_sources
from collectors.gitops.deployers.live import Lead, LiveDeployer, LiveObject, LiveObjects, ObjectId, text
from collectors.gitops.editor.checkout import Checkout
from collectors.gitops.editor.environments import Link
from collectors.gitops.editor.formats import helm
from collectors.gitops.editor.formats.directories import Scan
from collectors.gitops.editor.formats.helm import Chart
from collectors.gitops.editor.formats.kustomize import Folder
from collectors.gitops.editor.objects import Key, Objects, at, key_of, list_at, map_at, text_at
from collectors.gitops.editor.rendering import Recipe, Unrenderable
from collectors.gitops.values import GitLocation
from sizing.values import Json, digest
from sizing.workloads import Ref

_SCAN = Scan(include="*.{yaml,yml}", ignore_file=".sourceignore")
# The first that a source's `ref` has decides.
_REVISIONS = ("digest", "commit", "name", "semver", "tag", "branch")
_NOT_REBUILT = "Flux takes a chart's changed files only with a new version, unless reconcileStrategy is Revision"


class _FluxDeployer(LiveDeployer):
    def destination(self, spec: Json) -> str:
        if not spec.get("kubeConfig"):
            return ""
        return text(spec, "kubeConfig", "secretRef", "name") or text(spec, "kubeConfig", "configMapRef", "name") or "?"


class Kustomization(_FluxDeployer):
    group = "kustomize.toolkit.fluxcd.io"
    kind = "Kustomization"
    sign = r"kustomize\.toolkit\.fluxcd\.io/v"

    def target_namespace(self, deployer: LiveObject) -> str:
        return text(deployer.spec, "targetNamespace")

    def lead(self, cluster: LiveObjects, deployer: LiveObject, *, from_chart: bool = False) -> Lead:
        return flux_sources.follow(cluster, deployer, map_at(deployer.spec, "sourceRef"), text(deployer.spec, "path"))

    def locations(self, cluster: LiveObjects, deployer: LiveObject) -> Iterator[GitLocation]:
        yield flux_sources.locate(cluster, deployer, map_at(deployer.spec, "sourceRef"), text(deployer.spec, "path"))

    def written_paths(self, manifest: Json) -> list[str]:
        return [text_at(manifest, "spec", "path")] if text_at(manifest, "spec", "path").strip("./") else []

    def applied(
        self, key: Key, objects: Objects, checkout: Checkout, live: GitLocation | None = None
    ) -> Iterator[tuple[Link, Recipe]]:
        spec = map_at(objects[key], "spec")
        patches = ("spec", "patches")
        link = Link(deployer=key, destination=self.destination(spec), patches=patches, passed_on=(patches,))
        written = live.path if live else flux_sources.path_in_checkout(spec, objects, checkout)
        if written is None or (path := checkout.find(".", written.lstrip("/"))) is None:
            reason = f"the path of the {key} is from another repository"
            yield link, Unrenderable(path="", reason=reason, fingerprint=digest(spec))
            return
        variables = {name: str(value) for name, value in map_at(spec, "postBuild", "substitute").items()}
        yield link, Folder(path=path, scan=_SCAN, overlay=_overlay(spec, checkout, path), variables=variables)


def _overlay(spec: Json, checkout: Checkout, path: str) -> Json:
    components = list_at(spec, "components")
    if spec.get("ignoreMissingComponents"):
        components = [component for component in components if checkout.find(path, component)]
    fields = {
        "namespace": text_at(spec, "targetNamespace"),
        "namePrefix": text_at(spec, "namePrefix"),
        "nameSuffix": text_at(spec, "nameSuffix"),
        "patches": helm.inline_patches(spec),
        "components": components,
    }
    return {name: value for name, value in fields.items() if value}


class HelmRelease(_FluxDeployer):
    group = "helm.toolkit.fluxcd.io"
    kind = "HelmRelease"
    sign = r"kind\W+HelmRelease\b"

    def target_namespace(self, deployer: LiveObject) -> str:
        return text(deployer.spec, "targetNamespace") or deployer.namespace

    def applies(self, cluster: LiveObjects, deployer: LiveObject, subject: ObjectId, release: str | None) -> bool:
        """Only newer versions of Flux keep an inventory of a HelmRelease."""
        if deployer.inventory:
            return subject in deployer.inventory
        # Flux shortens a long name, and the history has the result.
        names = (None, _release_name(deployer.name, deployer.spec), *deployer.status["releases"])
        return subject.namespace == self.target_namespace(deployer) and release in names

    def lead(self, cluster: LiveObjects, deployer: LiveObject, *, from_chart: bool = False) -> Lead:
        return Lead(None)

    def locations(self, cluster: LiveObjects, deployer: LiveObject) -> Iterator[GitLocation]:
        chart = map_at(deployer.spec, "chart", "spec")
        if at(chart, "sourceRef", "kind") == "GitRepository":
            yield flux_sources.locate(cluster, deployer, map_at(chart, "sourceRef"), text(chart, "chart"))

    def written_paths(self, manifest: Json) -> list[str]:
        chart = map_at(manifest, "spec", "chart", "spec")
        is_in_git = at(chart, "sourceRef", "kind") == "GitRepository"
        return [text_at(chart, "chart"), *map(str, list_at(chart, "valuesFiles"))] if is_in_git else []

    def applied(
        self, key: Key, objects: Objects, checkout: Checkout, live: GitLocation | None = None
    ) -> Iterator[tuple[Link, Recipe]]:
        spec = map_at(objects[key], "spec")
        references = [_ValuesFrom(key, entry, objects, checkout) for entry in list_at(spec, "valuesFrom")]
        origin = _Origin(spec, objects, checkout)
        link = Link(
            deployer=key,
            destination=self.destination(spec),
            ignores_files=origin.why_files_are_ignored(),
            values=("spec", "values"),
            post_renderers=("spec", "postRenderers"),
            passed_on=(("spec", "values"), ("spec", "valuesFrom"), ("spec", "postRenderers")),
            value_objects=tuple(reference.key for reference in references),
            unread=next((str(reference.key) for reference in references if reference.is_missing), ""),
        )
        yield link, _chart(key, spec, references, origin)


def _release_name(name: str, spec: Json) -> str:
    target = text_at(spec, "targetNamespace")
    return text_at(spec, "releaseName") or (f"{target}-{name}" if target else name)


class _ValuesFrom:
    """An entry of a HelmRelease's valuesFrom. `text` is None if it is encrypted, or is not in the checkout."""

    def __init__(self, release: Key, entry: Any, objects: Objects, checkout: Checkout) -> None:
        self.key = Key(Ref("", text_at(entry, "kind"), text_at(entry, "name")), release.namespace)
        self.target_path = at(entry, "targetPath")
        self.text = _text_of(self._holder(objects, checkout), text_at(entry, "valuesKey") or "values.yaml")
        self.is_missing = self.text is None and not at(entry, "optional")

    def _holder(self, objects: Objects, checkout: Checkout) -> Json:
        if self.key in objects:
            return objects[self.key]
        written = [obj for obj in checkout.of_kind(self.key.ref.kind) if key_of(obj, self.key.namespace) == self.key]
        return written[0] if len(written) == 1 else {}


def _text_of(holder: Json, field: str) -> str | None:
    if "sops" in holder:
        return None
    if holder.get("kind") == "Secret" and (encoded := text_at(holder, "data", field)):
        with suppress(ValueError):
            return base64.b64decode(encoded).decode()
        return None
    return text_at(holder, "stringData", field) or text_at(holder, "data", field) or None


def _chart(key: Key, spec: Json, references: list[_ValuesFrom], source: "_Origin") -> Recipe:
    namespace = text_at(spec, "targetNamespace") or key.namespace
    origin = source.chart()
    if origin is None:
        reason = f"the source of the chart of {key} is not in the checkout"
        return Unrenderable(path="", namespace=namespace, reason=reason, fingerprint=digest(spec))
    layers = [helm.values_in(reference.text) for reference in references if not reference.target_path]
    return replace(
        origin,
        release=_release_name(key.ref.name, spec),
        namespace=namespace,
        values=tuple(filter(None, (*layers, map_at(spec, "values")))),
        parameters=tuple(
            helm.parameter(one.target_path, one.text) for one in references if one.text and one.target_path
        ),
        post_renderers=tuple(map_at(entry, "kustomize") for entry in list_at(spec, "postRenderers")),
    )


class _Origin:
    """Where a HelmRelease's chart comes from."""

    def __init__(self, spec: Json, objects: Objects, checkout: Checkout) -> None:
        self._checkout = checkout
        self._template = map_at(spec, "chart", "spec")
        reference = map_at(spec, "chartRef") or map_at(self._template, "sourceRef")
        self._source = flux_sources.written(reference, objects, checkout)
        if at(self._source, "kind") == "HelmChart":
            self._template = map_at(self._source, "spec")
            self._source = flux_sources.written(map_at(self._template, "sourceRef"), objects, checkout)
        self._name = text_at(self._template, "chart")
        self._files = [str(file) for file in list_at(self._template, "valuesFiles")]
        self._is_in_git = at(self._template, "sourceRef", "kind") == "GitRepository"
        is_local = self._is_in_git and checkout.find(self._name, "Chart.yaml")
        self._path = checkout.find(".", self._name) if is_local else None
        ref = map_at(self._source, "spec", "ref")
        field = next((field for field in _REVISIONS if ref.get(field)), "branch")
        self._revision = text_at(ref, field)
        self._is_pinned = field != "branch" and not self._revision.startswith("refs/heads/")

    def why_files_are_ignored(self) -> str:
        if self._path and self._is_pinned:
            return "its chart comes from a tag or a commit"
        return _NOT_REBUILT if self._path and self._template.get("reconcileStrategy") != "Revision" else ""

    def chart(self) -> Chart | None:
        """Returns the chart and its value files, without what the release adds."""
        if self._path is None:
            return self._fetched()
        files = tuple(filter(None, (self._checkout.find(".", file) for file in self._files)))
        if not self._is_pinned:
            return Chart(path=self._path, value_files=files, replaces_defaults=bool(self._files))
        # The checkout's files reach it with a later version, so it counts among their users.
        defaults = helm.defaults_among(set(helm.chart_files(self._checkout, self._path)))
        fetched = self._fetched()
        return fetched and replace(fetched, deployer_files=tuple(sorted({*defaults, *files})))

    def _fetched(self) -> Chart | None:
        if not (url := text_at(self._source, "spec", "url")):
            return None
        name = self._name
        files = self._files
        if self._is_in_git:
            files = [posixpath.relpath(file, name or ".") for file in files]
        elif at(self._source, "kind") == "OCIRepository":
            url, _, name = url.rpartition("/")
        has_versions = at(self._source, "kind") == "HelmRepository"
        return Chart(
            path=name,
            repository=url,
            version=text_at(self._template, "version") if has_versions else self._revision,
            is_in_git=self._is_in_git,
            fetched_value_files=tuple(files),
            replaces_defaults=bool(files),
        )
