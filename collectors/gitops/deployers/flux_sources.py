"""Following a reference to one of Flux's sources, to a folder of a Git repository."""

import posixpath
import re

from collectors.gitops.deployers.live import Lead, LiveObject, LiveObjects, NoSource, text
from collectors.gitops.deployers.locations import inside, location_at
from collectors.gitops.editor.checkout import Checkout
from collectors.gitops.editor.objects import Objects, at, key_of, list_at, map_at, text_at
from collectors.gitops.values import GitLocation
from sizing.values import Json
from sizing.vpas.model import mappings


def follow(cluster: LiveObjects, deployer: LiveObject, reference: Json, path: str) -> Lead:
    """Raises NoSource."""
    holder = deployer
    through = []
    path = inside(deployer, path)
    if reference.get("kind") == "ExternalArtifact":
        holder, artifact = _generator(cluster, text(reference, "namespace") or deployer.namespace, reference)
        reference, path = _copied_from(holder, artifact, path)
        through.append(holder)
    if (kind := text(reference, "kind")) != "GitRepository":
        raise NoSource(f"The {deployer} takes its files from {kind or 'no source'}, and not from a GitRepository.")
    repository = cluster.get(kind, text(reference, "namespace") or holder.namespace, text(reference, "name"))
    for included in mappings(repository.spec.get("include")):
        folder = inside(repository, text(included, "toPath") or text(included, "repository", "name"))
        if _below(path, folder) is not None:
            raise NoSource(f"The {repository} includes the files of the {deployer} from another repository.")
    location = location_at(deployer, text(repository.spec, "url"), path, _revision(repository))
    return Lead(location, (*through, repository))


def locate(cluster: LiveObjects, deployer: LiveObject, reference: Json, path: str) -> GitLocation:
    """An image or a bucket may be built from any repository, so then only the path is known."""
    try:
        if location := follow(cluster, deployer, reference, path).location:
            return location
    except NoSource:
        pass
    return GitLocation("", inside(deployer, path), "", deployer.kind, deployer.namespace, deployer.name, deployer.spec)


def written(reference: Json, objects: Objects, checkout: Checkout) -> Json:
    """Returns the source's manifest, from the same rendering or else from anywhere in the checkout."""
    kind = text_at(reference, "kind")
    manifests = (obj for obj in (*objects.values(), *checkout.of_kind(kind)) if obj.get("kind") == kind)
    return next((obj for obj in manifests if key_of(obj).ref.name == text_at(reference, "name")), {})


def path_in_checkout(spec: Json, objects: Objects, checkout: Checkout) -> str | None:
    """Returns the folder that a Kustomization's manifest seems to mean."""
    path = posixpath.normpath(text_at(spec, "path").lstrip("/") or ".")
    source = map_at(spec, "sourceRef")
    if source.get("kind") != "ExternalArtifact":
        # Every repository has a top folder, so that path does not show that it means this one.
        return path if path != "." or source.get("name") == "flux-system" else None
    generators = (*objects.values(), *checkout.of_kind("ArtifactGenerator"))
    artifacts = [artifact for generator in generators for artifact in list_at(generator, "spec", "artifacts")]
    copies = [
        copy
        for artifact in artifacts
        if at(artifact, "name") == source.get("name")
        for copy in list_at(artifact, "copy")
    ]
    for copy in copies:
        origin, target = (text_at(copy, end).partition("/")[2].removesuffix("**").strip("/") for end in ("from", "to"))
        if (rest := _below(path, target)) is not None:
            return posixpath.join(origin, rest)
    return None


def _revision(repository: LiveObject) -> str:
    ref = map_at(repository.spec, "ref")
    # A range of versions, or no ref at all, has to be resolved. The artifact's revision is name@sha1:commit.
    fetched = text(repository.status, "revision").partition("@")[0]
    named = (fetched or text(ref, "semver")) if ref.get("semver") else text(ref, "tag") or text(ref, "branch")
    return text(ref, "commit") or text(ref, "name") or named or fetched


def _generator(cluster: LiveObjects, namespace: str, reference: Json) -> tuple[LiveObject, Json]:
    name = text(reference, "name")
    for generator in cluster.all("ArtifactGenerator", namespace):
        for artifact in mappings(generator.spec.get("artifacts")):
            if artifact.get("name") == name:
                return generator, artifact
    raise NoSource(f"No ArtifactGenerator names the ExternalArtifact {namespace}/{name}.")


def _copied_from(generator: LiveObject, artifact: Json, path: str) -> tuple[Json, str]:
    """Returns the source and the folder in it that the artifact's folder is a copy of."""
    sources = {f"@{text(source, 'alias')}": source for source in mappings(generator.spec.get("sources"))}
    origins: set[tuple[str, str] | None] = set()
    for copy in mappings(artifact.get("copy")):
        alias, _, pattern = text(copy, "from").partition("/")
        folder = inside(generator, pattern.removesuffix("**"))
        target = inside(generator, text(copy, "to").partition("/")[2])
        # As with cp, dir/ is copied into the target, and dir/** is copied as the target.
        if not pattern.endswith("**") and (pattern.endswith("/") or text(copy, "to").endswith("/")):
            target = posixpath.join(target, posixpath.basename(folder)).rstrip("/")
        if (rest := _below(path, target)) is not None and alias in sources and not re.search(r"[*?\[{]", folder):
            origins.add((alias, posixpath.join(folder, rest).rstrip("/")))
        elif (deeper := _below(target, path)) is not None:
            # A part of the folder. It is harmless if it stands in the same place in the source.
            same = folder == deeper or folder.endswith(f"/{deeper}")
            origins.add((alias, folder.removesuffix(deeper).rstrip("/")) if same and alias in sources else None)
    if len(origins) != 1 or (origin := origins.pop()) is None:
        raise NoSource(f"The {generator} does not copy ./{path} from a single folder of one repository.")
    return sources[origin[0]], origin[1]


def _below(path: str, folder: str) -> str | None:
    """Returns the path relative to the folder, or None if it is not in it."""
    if path == folder:
        return ""
    return path.removeprefix(f"{folder}/") if not folder or path.startswith(f"{folder}/") else None
