"""Config Sync's RootSync and RepoSync."""

from collections.abc import Iterator

from collectors.gitops.deployers.live import Lead, LiveDeployer, LiveObject, LiveObjects, NoSource, ObjectId, text
from collectors.gitops.deployers.locations import location_at
from collectors.gitops.editor.checkout import Checkout
from collectors.gitops.editor.environments import Link
from collectors.gitops.editor.formats.kustomize import Folder
from collectors.gitops.editor.objects import Key, Objects, text_at
from collectors.gitops.editor.rendering import Recipe
from collectors.gitops.values import GitLocation
from sizing.values import Json


class RootSync(LiveDeployer):
    group = "configsync.gke.io"
    kind = "RootSync"
    sign = r"kind\W+RootSync\b"

    def applies(self, cluster: LiveObjects, deployer: LiveObject, subject: ObjectId, release: str | None) -> bool:
        groups = cluster.named("ResourceGroup", deployer.namespace, deployer.name)
        is_in_reach = self.target_namespace(deployer) in ("", subject.namespace)
        return is_in_reach and any(subject in group.inventory for group in groups)

    def lead(self, cluster: LiveObjects, deployer: LiveObject, *, from_chart: bool = False) -> Lead:
        if (source_type := text(deployer.spec, "sourceType") or "git") != "git":
            raise NoSource(f"The {deployer} takes its files from {source_type}, and not from Git.")
        git = deployer.spec.get("git")
        revision = "" if text(git, "revision") == "HEAD" else text(git, "revision")
        revision = revision or text(git, "branch") or "master"
        return Lead(location_at(deployer, text(git, "repo"), text(git, "dir"), revision))

    def written_paths(self, manifest: Json) -> list[str]:
        return [folder] if (folder := text_at(manifest, "spec", "git", "dir")).strip("./") else []

    def applied(
        self, key: Key, objects: Objects, checkout: Checkout, live: GitLocation | None = None
    ) -> Iterator[tuple[Link, Recipe]]:
        path = checkout.find(".", (live.path if live else text_at(objects[key], "spec", "git", "dir")).lstrip("/"))
        # Every repository has a top folder, so that path does not show that it means this one.
        if path and (live or path != "."):
            yield Link(deployer=key), Folder(path=path, namespace=key.namespace if self.kind == "RepoSync" else "")


class RepoSync(RootSync):
    kind = "RepoSync"
    sign = r"kind\W+RepoSync\b"

    def target_namespace(self, deployer: LiveObject) -> str:
        return deployer.namespace
