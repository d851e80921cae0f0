"""Argo CD's Application."""

import posixpath
from collections.abc import Iterator

from msgspec.structs import replace

from collectors.gitops.deployers import argocd_overrides
from collectors.gitops.deployers.live import Lead, LiveDeployer, LiveObject, LiveObjects, NoSource, text
from collectors.gitops.deployers.locations import is_same_repository, location_at
from collectors.gitops.editor import globs, nodes
from collectors.gitops.editor.checkout import Checkout
from collectors.gitops.editor.environments import Link
from collectors.gitops.editor.errors import NotRendered
from collectors.gitops.editor.formats import helm, kustomizations
from collectors.gitops.editor.formats.directories import Scan
from collectors.gitops.editor.formats.helm import Chart
from collectors.gitops.editor.formats.kustomize import Folder
from collectors.gitops.editor.objects import Key, Objects, Pointer, at, list_at, map_at, text_at
from collectors.gitops.editor.rendering import Recipe, Unrenderable
from collectors.gitops.values import GitLocation
from sizing.values import Json, digest

_OWN_CLUSTER = ("", "in-cluster", "https://kubernetes.default.svc", "https://kubernetes.default.svc.cluster.local")
_INLINE = (("helm", "values"), ("helm", "valuesObject"), ("helm", "parameters"), ("kustomize", "patches"))
_OVERLAY = ("namePrefix", "nameSuffix", "patches", "components", "namespace")


class Application(LiveDeployer):
    group = "argoproj.io"
    kind = "Application"
    sign = r"kind\W+Application\b"

    def destination(self, spec: Json) -> str:
        destination = text(spec, "destination", "server") or text(spec, "destination", "name")
        destination = destination.rstrip("/").removesuffix(":443")
        return "" if destination in _OWN_CLUSTER else destination

    def target_namespace(self, deployer: LiveObject) -> str:
        return text(deployer.spec, "destination", "namespace")

    def lead(self, cluster: LiveObjects, deployer: LiveObject, *, from_chart: bool = False) -> Lead:
        sources = list(sources_in(deployer.spec).values())
        is_overridden = "resources" in repr([at(source, *inline) for source in sources for inline in _INLINE])
        if value_files := _value_files(deployer, sources):
            # The last one wins in Helm.
            return Lead(value_files[-1], is_overridden=is_overridden)
        in_git = [source for source in sources if text(source, "path") and not _is_remote(source)]
        if any(map(_is_remote, sources)) and (from_chart or not in_git):
            return Lead(None)
        first, *others = (_location(deployer, source, text(source, "path")) for source in in_git or sources)
        if not all(is_same_repository(other.url, first.url) and other.revision == first.revision for other in others):
            raise NoSource(f"The {deployer} has manifests in several repositories or revisions.")
        return Lead(first, is_overridden=is_overridden)

    def locations(self, cluster: LiveObjects, deployer: LiveObject) -> Iterator[GitLocation]:
        for source in sources_in(deployer.spec).values():
            if not _is_remote(source):
                yield _location(deployer, source, text(source, "path"))

    def written_paths(self, manifest: Json) -> list[str]:
        return [path for source in sources_in(map_at(manifest, "spec")).values() for path in paths_in(source)]

    def applied(
        self, key: Key, objects: Objects, checkout: Checkout, live: GitLocation | None = None
    ) -> Iterator[tuple[Link, Recipe]]:
        spec = map_at(objects[key], "spec")
        for pointer, source in sources_in(spec).items():
            if at(source, "chart") or at(source, "path") or not at(source, "ref"):
                link = Link(
                    deployer=key,
                    pointer=pointer,
                    destination=self.destination(spec),
                    patches=(*pointer, "kustomize", "patches"),
                    values=(*pointer, "helm", *_inline_values(map_at(source, "helm"))),
                    passed_on=((*pointer, "helm"), (*pointer, "kustomize")),
                )
                yield link, _Source(key, spec, source, checkout, live).recipe()


def sources_in(spec: Json) -> dict[Pointer, Json]:
    if "sourceHydrator" in spec:
        # What it syncs is generated from this.
        return {("spec", "sourceHydrator", "drySource"): map_at(spec, "sourceHydrator", "drySource")}
    sources: dict[Pointer, Json] = {
        ("spec", "sources", index): map_at(source) for index, source in enumerate(list_at(spec, "sources"))
    }
    return sources or {("spec", "source"): map_at(spec, "source")}


def paths_in(source: Json) -> Iterator[str]:
    """Yields its folder and its value files, from the repository's top."""
    path = "" if _is_remote(source) else text_at(source, "path")
    if path:
        yield path
    for name in map(str, list_at(source, "helm", "valueFiles")):
        if name.startswith(("$", "/")):
            yield name.partition("/")[2]
        elif path:
            yield posixpath.join(path, name)


def _is_remote(source: Json) -> bool:
    return bool(source.get("chart")) or text(source, "repoURL").startswith("oci://")


def _location(application: LiveObject, source: Json, path: str) -> GitLocation:
    return location_at(application, text(source, "repoURL"), path, text(source, "targetRevision"))


def _value_files(application: LiveObject, sources: list[Json]) -> list[GitLocation]:
    """Returns the folders of the files that are given as $ref/path."""
    refs = {f"${text(source, 'ref')}": source for source in sources if text(source, "ref")}
    files = [str(file).partition("/") for source in sources for file in list_at(source, "helm", "valueFiles")]
    return [_location(application, refs[ref], posixpath.dirname(path)) for ref, _, path in files if ref in refs]


def _inline_values(options: Json) -> nodes.Path:
    is_text = text(options, "values").strip() and not options.get("valuesObject")
    return ("values", nodes.Step.INSIDE, 0) if is_text else ("valuesObject",)


class _Source:
    """One of an Application's sources, as far as this checkout can render it."""

    def __init__(self, key: Key, spec: Json, source: Json, checkout: Checkout, live: GitLocation | None) -> None:
        self._name = key.ref.name
        self._spec = spec
        self._source = source
        self._checkout = checkout
        self._live = live
        self._namespace = text_at(spec, "destination", "namespace")
        self._variables = argocd_overrides.variables(self._name, spec, source)
        self._path = self._local_path()
        self._overrides = argocd_overrides.files_in(checkout, self._path, key) if self._path else ()

    @property
    def _helm(self) -> Json:
        return map_at(self._source, "helm")

    def recipe(self) -> Recipe:
        try:
            self._source = argocd_overrides.overridden(self._source, self._checkout, self._overrides)
        except NotRendered:
            return self._unrenderable("has an .argocd-source file that can't be read", [self._path or "."])
        return replace(self._recipe(), deployer_files=self._overrides)

    def _recipe(self) -> Recipe:
        """The options that a source has tell its tool. Without any, a kustomization comes before a chart."""
        path = self._path
        if at(self._source, "plugin") is not None:
            return self._unrenderable("needs a plugin, and Justright runs none", [path] if path else [])
        if not (path or self._helm or _is_remote(self._source)):
            return self._unrenderable("is from another repository", [])
        if path is None:
            return self._chart()
        has_options = {tool: any(map_at(self._source, tool).values()) for tool in ("helm", "kustomize", "directory")}
        is_chart = self._checkout.find(path, "Chart.yaml")
        if is_chart and has_options["helm"]:
            return self._chart()
        if has_options["kustomize"]:
            return self._kustomization(path)
        if has_options["directory"]:
            return self._directory(path)
        if kustomizations.file_in(self._checkout, path):
            return self._kustomization(path)
        return self._chart() if is_chart else self._directory(path)

    def _kustomization(self, path: str) -> Folder:
        options = dict(map_at(self._source, "kustomize"))
        components = list_at(options, "components")
        if options.get("ignoreMissingComponents"):
            components = [component for component in components if self._checkout.find(path, component)]
        options |= {"components": components, "patches": list_at(options, "patches")}
        overlay = {field: options[field] for field in _OVERLAY if options.get(field)}
        return Folder(path=path, namespace=self._namespace, scan=Scan(is_deep=False), overlay=overlay)

    def _directory(self, path: str) -> Folder:
        options = map_at(self._source, "directory")
        scan = Scan(
            is_plain=True,
            is_deep=bool(options.get("recurse")),
            include=text_at(options, "include"),
            exclude=text_at(options, "exclude"),
        )
        return Folder(path=path, namespace=self._namespace, scan=scan)

    def _is_here(self, source: Json) -> bool:
        """A manifest in the checkout may spell the repository in any way, so there only the paths tell."""
        url = text(source, "repoURL")
        return not (self._live and self._live.url and url) or is_same_repository(url, self._live.url)

    def _local_path(self) -> str | None:
        if _is_remote(self._source) or not self._is_here(self._source):
            return None
        path = self._checkout.find(".", text_at(self._source, "path").lstrip("/"))
        # Every repository has a top folder, so that path does not show that it means this one.
        return None if path == "." and not self._live else path

    def _unrenderable(self, predicate: str, uses: list[str]) -> Unrenderable:
        return Unrenderable(
            path=self._path or "",
            namespace=self._namespace,
            reason=f"the Application {self._name} {predicate}",
            fingerprint=digest(self._source),
            uses=tuple(uses),
        )

    def _chart(self) -> Recipe:
        names = [self._substituted(str(name)) for name in list_at(self._helm, "valueFiles")]
        in_checkout = [name for name in names if self._path or name.startswith("$") or "://" in name]
        matches = self._value_files(in_checkout)
        files = list(dict.fromkeys(file for name in in_checkout for file in matches[name]))
        # A file that is elsewhere may well exist, and may override any of the others.
        is_elsewhere = not all(map(self._place_of, in_checkout))
        is_missing = any(not matches[name] and not globs.is_glob(name) for name in in_checkout)
        if is_elsewhere or (is_missing and not self._helm.get("ignoreMissingValueFiles")):
            defaults = helm.defaults_among(set(helm.chart_files(self._checkout, self._path))) if self._path else ()
            return self._unrenderable("has a value file that is not in the checkout", [*sorted(defaults), *files])
        inline = map_at(self._helm, "valuesObject") or helm.values_in(self._helm.get("values"))
        repository, name = self._remote_chart()
        return Chart(
            path=self._path or name or text_at(self._source, "path"),
            release=text_at(self._helm, "releaseName") or self._name,
            namespace=text_at(self._helm, "namespace") or self._namespace,
            repository="" if self._path else repository,
            version="" if self._path else text_at(self._source, "targetRevision"),
            is_in_git=not (self._path or name),
            value_files=tuple(files),
            fetched_value_files=tuple(name for name in names if name not in in_checkout),
            kube_version=text_at(self._helm, "kubeVersion"),
            api_versions=tuple(map(str, list_at(self._helm, "apiVersions"))),
            values=(inline,) if inline else (),
            parameters=tuple(
                helm.parameter(
                    at(entry, "name"),
                    self._substituted(text_at(entry, "value")),
                    as_string=bool(at(entry, "forceString")),
                )
                for entry in list_at(self._helm, "parameters")
            ),
        )

    def _remote_chart(self) -> tuple[str, str]:
        """Returns the repository and the chart's name, which is empty for a chart in Git."""
        url = text_at(self._source, "repoURL")
        name = text_at(self._source, "chart")
        if name:
            return url if "://" in url else f"oci://{url}", name
        repository, _, name = url.rpartition("/")
        return (repository, name) if url.startswith("oci://") else (url, "")

    def _substituted(self, text: str) -> str:
        return argocd_overrides.substituted(text, self._variables)

    def _value_files(self, names: list[str]) -> dict[str, list[str]]:
        """Returns the files for each name. One that is named by itself keeps its place, though a pattern matches it."""
        places = {name: place for name in names if (place := self._place_of(name))}
        files: dict[str, list[str]] = {name: [] for name in names}
        for name, place in places.items():
            if not globs.is_glob(name) and (file := self._checkout.find(*place)):
                files[name] = [file]
        named = {file for own in files.values() for file in own}
        for name in filter(globs.is_glob, places):
            pattern = posixpath.normpath(posixpath.join(*places[name]))
            files[name] = [file for file in globs.expand(self._checkout, pattern) if file not in named]
        if names and self._helm.get("ignoreMissingValueFiles") and not files[names[-1]]:
            files[names[-1]] = self._reserved(names[-1], files)
        return files

    def _reserved(self, name: str, files: dict[str, list[str]]) -> list[str]:
        """A last file that may be missing, and is, is the place that was made for this Application's own values."""
        ref = name.partition("/")[0]
        is_here = self._live or not ref.startswith("$") or any(files[other] for other in files if other.startswith(ref))
        place = self._place_of(name)
        if not (is_here and place) or any(sign in place[1] for sign in "$*?[:"):
            return []
        return list(filter(None, [self._checkout.reserve(*place)]))

    def _place_of(self, name: str) -> tuple[str, str] | None:
        """Returns a folder, and the file's path from there."""
        if "://" in name:
            return None
        first, _, rest = name.partition("/")
        if not first.startswith("$"):
            return (self._path or ".", name) if first else (".", rest)
        refs = [source for source in sources_in(self._spec).values() if f"${text(source, 'ref')}" == first]
        return (".", rest) if all(map(self._is_here, refs)) else None
