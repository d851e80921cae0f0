"""Files as people save them, and writing an edit without losing anything."""

import codecs
import resource
import subprocess

import pytest
from msgspec.structs import replace

from collectors.gitops.editor import copying
from collectors.gitops.edits import ByHand, edit
from collectors.gitops.values import CannotEdit, Fleet, GitLocation
from collectors.gitops.worktree import WorkTree
from sizing.advice.hpa import Offer
from sizing.workloads import Hpa
from tests.editing.repository import CHART, deployment, wanted
from tests.editing.test_manifests import HPA

KUSTOMIZATION = {"kustomization.yaml": "resources: [web.yaml]\n"}


def prepared(repository, *changes, folder="."):
    tree = WorkTree(repository.root / folder)
    by_hand = ByHand(None if folder == "." else folder, within=tree.within, is_left_out=tree.is_left_out)
    return tree, tree.from_folder(edit(tree.top, changes or [wanted()], repository.remotes, Fleet(), by_hand))


def git(repository, *arguments):
    subprocess.run(["git", *arguments], cwd=repository.root, check=True, capture_output=True)


def test_file_that_is_saved_meanwhile_is_left_with_the_other_half_of_its_change(repository):
    repository.write({"web.yaml": deployment(), "hpa.yaml": HPA, "cart.yaml": deployment("cart")})
    both = replace(wanted(), retargets=(Offer(Hpa("web", "cpu", 20), {"app": 100}, 100),))
    tree, edited = prepared(repository, both, wanted("cart"))
    repository.write({"hpa.yaml": HPA + "# saved\n"})

    written = tree.write(edited)
    assert (repository.read("hpa.yaml"), repository.read("web.yaml")) == (HPA + "# saved\n", deployment())
    assert repository.read("cart.yaml") == deployment("cart").replace("500m", "100m")
    [change], [skip] = written.changes, written.skipped
    assert (change.workload.name, skip.workload.name, skip.code) == ("cart", "web", "file_changed")
    assert skip.cause.startswith("hpa.yaml changed")
    assert sorted(path.name for path in repository.root.iterdir()) == ["cart.yaml", "hpa.yaml", "web.yaml"]


def test_full_disk_leaves_every_file_as_it_was(repository):
    files = {"cart.yaml": deployment("cart"), "web.yaml": deployment() + "# more\n" * 1000}
    repository.write(files)
    tree, edited = prepared(repository, wanted(), wanted("cart"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"web\.yaml can't be written, so no file was changed"):
            tree.write(edited)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_text() for path in repository.root.iterdir()} == files


def test_written_file_keeps_its_mode(repository):
    repository.write({"web.yaml": deployment()})
    (repository.root / "web.yaml").chmod(0o640)
    tree, edited = prepared(repository)
    tree.write(edited)
    assert ("100m" in repository.read("web.yaml"), (repository.root / "web.yaml").stat().st_mode & 0o777) == (
        True,
        0o640,
    )


@pytest.mark.parametrize(("mark", "encoding"), [(codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")])
def test_utf_16_is_read_and_stays(repository, mark, encoding):
    text = ("# é\n" + deployment()).replace("\n", "\r\n")
    repository.write({"web.yaml": ""})
    (repository.root / "web.yaml").write_bytes(mark + text.encode(encoding))
    assert "cpu: 100m" in repository.edit().diff
    assert (repository.root / "web.yaml").read_bytes() == mark + text.replace("500m", "100m").encode(encoding)


@pytest.mark.parametrize("more", [{}, KUSTOMIZATION], ids=["plain", "kustomize"])
@pytest.mark.parametrize(
    ("end", "words"),
    [(b"a: [\n", "not valid YAML"), (b"# caf\xe9\n", "line 15 is not UTF-8"), (b"#" * (17 << 20), "limit of 16 MiB")],
    ids=["invalid", "latin-1", "large"],
)
def test_manifest_that_cannot_be_read_is_named(repository, more, end, words):
    repository.write({"web.yaml": "", "cart.yaml": deployment("cart")} | more)
    (repository.root / "web.yaml").write_bytes(deployment().encode() + end)
    code, cause = repository.left()
    assert (code, "web.yaml" in cause, words in cause) == ("unreadable", True, True), cause


@pytest.mark.parametrize("file", ["kustomization.yaml", "chart/values.yaml"])
def test_kustomization_or_values_that_cannot_be_read_are_named(repository, file):
    repository.write(CHART, "chart") if "chart" in file else repository.write(
        KUSTOMIZATION | {"web.yaml": deployment()}
    )
    repository.write({file: repository.read(file) + "a: [\n"})
    code, cause = repository.left()
    assert (code, f"{file} can't be read" in cause) == ("unreadable", True), cause


def test_ignored_files_do_not_count_but_serve_what_names_them(repository, monkeypatch):
    monkeypatch.setattr(copying, "MAX_BYTES", 5000)
    secret = "secretGenerator: [{name: a, envs: [local.env]}]\n"
    repository.write({"kustomization.yaml": KUSTOMIZATION["kustomization.yaml"] + secret, "web.yaml": deployment()})
    repository.write({"local.env": "A=1\n", "build/data": "x" * 6000, "build/web.yaml": deployment()})
    with pytest.raises(CannotEdit, match="above the limit"):
        prepared(repository)

    repository.write({".gitignore": "build\n*.env\n"})
    git(repository, "init")
    assert list(prepared(repository)[1].files) == ["web.yaml"]


def test_folder_of_a_repository_is_edited_with_the_rest_in_view(repository):
    repository.write(KUSTOMIZATION | {"web.yaml": deployment(namespace=None)}, "base")
    repository.write({"shop/kustomization.yaml": "namespace: shop\nresources: [../base]\n"})
    git(repository, "init")
    git(repository, "add", ".")
    assert [skip.code for skip in prepared(repository, folder="base")[1].skipped] == ["shared"]
    assert list(prepared(repository, folder="shop")[1].files) == ["kustomization.yaml"]


@pytest.mark.parametrize(
    ("broken", "is_shown"),
    [("teams/billing/kustomization.yaml", False), ("teams/shop/kustomization.yaml", True)],
)
@pytest.mark.parametrize("fault", ["images: [\n", "components: [../payroll]\n", "patches: [{patch: 'hunter2: ['}]\n"])
def test_server_keeps_other_teams_files_out_of_a_cause(repository, broken, is_shown, fault):
    for team in ("shop", "billing"):
        repository.write(KUSTOMIZATION | {"web.yaml": deployment(namespace=team)}, f"teams/{team}")
    repository.write(
        {"teams/kustomization.yaml": "resources: [shop, billing]\n", broken: repository.read(broken) + fault}
    )
    asked = wanted(source=GitLocation("https://example.com/a", "teams", kind="Kustomization", name="teams"))
    [skip] = edit(repository.root, [asked], repository.remotes, Fleet()).skipped
    everything = " ".join([skip.cause, *(mention.text for mention in skip.mentions)])
    folder = broken.rpartition("/")[0]
    assert (folder in skip.cause, folder in everything, "hunter2" in everything) == (is_shown, True, False), skip
    assert all(mention.cluster is None for mention in skip.mentions)
