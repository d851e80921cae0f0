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
from collectors.gitops.editor.formats.helm import Chart
from collectors.gitops.editor.formats.kustomize import Folder
from collectors.gitops.editor.objects import Key, Objects, at, key_of, list_at, map_at, text_at
from collectors.gitops.editor.rendering import Recipe, Unrenderable
from collectors.gitops.values import GitLocation
from sizing.values import Json, digest
from sizing.workloads import Ref

_OVERLAY = ("namePrefix", "nameSuffix", "patches", "components")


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
        overlay = {field: spec[field] for field in _OVERLAY if spec.get(field)}
        if spec.get("targetNamespace"):
            overlay["namespace"] = spec["targetNamespace"]
        variables = {name: str(value) for name, value in map_at(spec, "postBuild", "substitute").items()}
        yield link, Folder(path=path, overlay=overlay, variables=variables)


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

    def applied(
        self, key: Key, objects: Objects, checkout: Checkout, live: GitLocation | None = None
    ) -> Iterator[tuple[Link, Recipe]]:
        spec = map_at(objects[key], "spec")
        references = [_ValuesFrom(key, entry, objects, checkout) for entry in list_at(spec, "valuesFrom")]
        link = Link(
            deployer=key,
            destination=self.destination(spec),
            values=("spec", "values"),
            post_renderers=("spec", "postRenderers"),
            passed_on=(("spec", "values"), ("spec", "valuesFrom"), ("spec", "postRenderers")),
            value_objects=tuple(reference.key for reference in references),
            unread=next((str(reference.key) for reference in references if reference.is_missing), ""),
        )
        yield link, _chart(key, spec, references, objects, checkout)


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


def _chart(key: Key, spec: Json, references: list[_ValuesFrom], objects: Objects, checkout: Checkout) -> Recipe:
    namespace = text_at(spec, "targetNamespace") or key.namespace
    origin = _origin(spec, objects, checkout)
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


def _origin(spec: Json, objects: Objects, checkout: Checkout) -> Chart | None:
    """Returns the chart and its value files, without what the release adds."""
    chart = map_at(spec, "chart", "spec")
    source = flux_sources.written(map_at(spec, "chartRef") or map_at(chart, "sourceRef"), objects, checkout)
    if at(source, "kind") == "HelmChart":
        chart = map_at(source, "spec")
        source = flux_sources.written(map_at(chart, "sourceRef"), objects, checkout)
    name = text_at(chart, "chart")
    files = [str(file) for file in list_at(chart, "valuesFiles")]
    is_in_git = at(chart, "sourceRef", "kind") == "GitRepository"
    if is_in_git and checkout.find(name, "Chart.yaml") and (path := checkout.find(".", name)):
        return Chart(path=path, value_files=tuple(filter(None, (checkout.find(".", file) for file in files))))
    if not (url := text_at(source, "spec", "url")):
        return None
    if is_in_git:
        files = [posixpath.relpath(file, name or ".") for file in files]
    elif at(source, "kind") == "OCIRepository":
        url, _, name = url.rpartition("/")
    pins = (text_at(source, "spec", "ref", field) for field in ("commit", "semver", "tag", "branch"))
    version = text_at(chart, "version") if at(source, "kind") == "HelmRepository" else next(filter(None, pins), "")
    return Chart(path=name, repository=url, version=version, is_in_git=is_in_git, fetched_value_files=tuple(files))
