"""The `git` command, on repositories that are not trusted.

Git runs with the user's own configuration, so that SSH keys and proxies work, but with nothing that a repository's
content can set off: no hooks, filters, submodules or templates. A token reaches it through the environment alone.
"""

import base64
import hashlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from collectors.gitops.repositories import shown
from collectors.gitops.values import CannotEdit
from collectors.options import Author
from collectors.scratch import scratch_folder
from sizing.quantities import MI
from sizing.values import digest, quoted

SECONDS = 300  # for one command
LARGEST_DOWNLOAD, LARGEST_CHECKOUT, MOST_FILES = 256 * MI, 512 * MI, 100_000
_LARGEST_OUTPUT = 64 * MI
_DEPTHS = (16, 256, 4096)
_SEAL = "Justright-Seal: "
_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.autocrlf": "false",
    "core.sparseCheckout": "false",
    "submodule.recurse": "false",
    "fetch.recurseSubmodules": "false",
    "fetch.unpackLimit": "1",
    "push.recurseSubmodules": "no",
    "push.followTags": "false",
    "push.gpgSign": "false",
    "commit.gpgSign": "false",
    "gpg.format": "ssh",
    "gpg.ssh.program": "ssh-keygen",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# This file outranks a repository's .gitattributes, so files are checked out byte for byte.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff\n"
# Git's other variables could point it at another repository, or make it trace a token.
_KEPT_VARIABLES = ("GIT_SSH", "GIT_SSL", "GIT_PROXY", "GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_ASKPASS")
_REVISION = re.compile(r"(?![-+])[^\x00-\x20\x7f~^:?*\[\\]{1,255}")
_TRANSIENT = re.compile(
    r"stale info|cannot lock ref|could not resolve|failed to connect|connection (refused|reset|closed)|timed out"
    r"|empty reply|(recv|send) failure|hung up unexpectedly|early EOF|error: (429|5\d\d)",
    re.IGNORECASE,
)
_REDIRECT = re.compile(r"returned error: 30[12378]")


class GitError(CannotEdit):
    @property
    def is_transient(self) -> bool:
        return bool(_TRANSIENT.search(str(self)))


class Remote(NamedTuple):
    url: str
    token: str | None = None
    user: str = "x-access-token"
    follows_redirects: bool = False

    def __repr__(self) -> str:
        return f"Remote({shown(self.url)})"


class Committer(NamedTuple):
    author: Author = Author()
    signing_key: str | None = None  # the text of a private SSH key

    def __repr__(self) -> str:
        return f"Committer({self.author.email})"


class Refs(NamedTuple):
    default: str | None  # the default branch; None in an empty repository
    commits: dict[str, str]  # by full name


class Branch(NamedTuple):
    fork: str  # the last commit that it has in common with its base
    head: str


def clone(url: str, revision: str, into: Path) -> None:
    """Puts the files at a branch, a tag or a commit into a new folder, without `.git`. Raises CannotEdit."""
    download(Remote(url, follows_redirects=True), revision, into)


def download(remote: Remote, revision: str, into: Path) -> None:
    with opened(remote) as git:
        git.check_out(git.fetch(revision), into)


@contextmanager
def opened(remote: Remote) -> Iterator["Git"]:
    with scratch_folder() as folder:
        yield Git(remote, folder)


class Git:
    """An empty local repository, and the one remote that it talks to. Every method raises GitError."""

    def __init__(self, remote: Remote, folder: Path) -> None:
        self._remote, self._folder = remote, folder
        self._login = base64.b64encode(f"{remote.user}:{remote.token}".encode()).decode() if remote.token else None
        self._run("init", "--quiet", "--bare", "--template=")
        (folder / "info").mkdir(exist_ok=True)
        (folder / "info" / "attributes").write_text(_ATTRIBUTES)

    def refs(self, *names: str) -> Refs:
        """Asks the remote for its default branch, and for the refs with these full names."""
        wanted = ["HEAD", *filter(_REVISION.fullmatch, names)]
        default, commits = None, {}
        for line in self._contact(["ls-remote", "--symref"], *wanted).splitlines():
            target, _, name = line.partition("\t")
            if not target.startswith("ref: "):
                commits[name] = target
            elif name == "HEAD":
                default = target.removeprefix("ref: refs/heads/")
        return Refs(default if "HEAD" in commits else None, commits)

    def fetch(self, revision: str, *, depth: int = 1) -> str:
        """Returns the commit."""
        if revision and not _REVISION.fullmatch(revision):
            raise GitError(f"{quoted(revision)} is not the name of a branch, a tag or a commit.")
        fetch = ["fetch", "--quiet", "--no-tags"]
        found = "FETCH_HEAD"
        try:
            self._contact([*fetch, f"--depth={depth}"], revision or "HEAD")
        except GitError:
            if not re.fullmatch(r"[0-9a-f]{7,40}", revision):
                raise
            # No server takes an abbreviated commit, and some take no commit at all.
            self._contact(fetch, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            found = revision
        return self._run("rev-parse", "--verify", f"{found}^{{commit}}").strip()

    def check_out(self, commit: str, into: Path) -> None:
        """Leaves out any link that leads out of the folder."""
        files = self._files(commit)
        if len(files) > MOST_FILES or sum(size for _, size in files.values()) > LARGEST_CHECKOUT:
            limit = f"{MOST_FILES:,} files and {LARGEST_CHECKOUT // MI} MiB"
            raise GitError(f"{shown(self._remote.url)} is above the limit of {limit}.")
        into.mkdir(parents=True, exist_ok=True)
        root = into.resolve()
        self._run("read-tree", commit)
        self._run("checkout-index", "--all", "--force", tree=root)
        links = [root / path for path, (mode, _) in files.items() if mode == "120000"]
        for link in [link for link in links if not Path(os.path.realpath(link)).is_relative_to(root)]:
            link.unlink(missing_ok=True)

    def commit(self, parent: str, files: Mapping[str, bytes], message: str, owner: str, by: Committer) -> str:
        """Makes a commit that `is_own` recognises for this owner, whoever its author is."""
        modes, entries = {path: mode for path, (mode, _) in self._files(parent).items()}, []
        for path, content in files.items():
            if (mode := modes.get(path, "100644")) not in ("100644", "100755"):
                raise GitError(f"{quoted(path)} is a link or a submodule, and is not edited.")
            blob = self._run("hash-object", "-w", "--no-filters", "--stdin", given=content).strip()
            entries.append(f"{mode} {blob}\t{path}\0")
        self._run("read-tree", parent)
        self._run("update-index", "-z", "--index-info", given=os.fsencode("".join(entries)))
        tree = self._run("write-tree").strip()
        text = f"{message}\n\n{_SEAL}{_seal(owner, message, self.change_id(parent, tree))}\n"
        return self._commit_tree(by, text, "-p", parent, tree)

    def branch(self, revision: str, base: str) -> Branch:
        """Fetches as much history of both as it takes to find where the branch forked."""
        for depth in _DEPTHS:
            head = self.fetch(revision, depth=depth)
            tip = self.fetch(base, depth=depth)
            with suppress(GitError):
                fork = self._run("merge-base", head, tip).strip()
                if not self._is_cut_off_after(fork, head, tip):
                    return Branch(fork, head)
        raise GitError(f"{quoted(revision)} has nothing in common with the last {_DEPTHS[-1]:,} commits of its base.")

    def is_own(self, branch: Branch, owner: str) -> bool:
        """Whether it holds one commit from this owner and no other change. Updating it from its base is no change.

        This needs no record, which a crash could lose.
        """
        commits = self._run("rev-list", "--no-merges", f"{branch.fork}..{branch.head}").split()
        if len(commits) != 1:
            return False
        headers, _, text = self._run("cat-file", "commit", commits[0]).partition("\n\n")
        message, _, seal = text.strip().rpartition(_SEAL)
        change = self.change_id(branch.fork, branch.head)
        if seal == _seal(owner, message, change):
            return True
        # Branches that were pushed before the seal covered the change have one over the tree and the parent.
        made = re.match(r"tree (\w+)\nparent (\w+)\nauthor .*\ncommitter Justright <justright@localhost> ", headers)
        return bool(made and seal == digest((owner, made[1], made[2])) and change == self.change_id(made[2], made[1]))

    def parents(self, commit: str) -> list[str]:
        headers = self._run("cat-file", "commit", commit).partition("\n\n")[0]
        return re.findall(r"(?m)^parent (\w+)$", headers)

    def before_copies(self, commit: str, branch: Branch) -> str:
        """The commit onto which a branch was squashed or rebased, given the last commit that this made."""
        log = ("log", "--no-show-signature", "--format=%H %ae %at")
        originals = self._run(*log, "--no-merges", f"{branch.fork}..{branch.head}").splitlines()
        # A rebase keeps each commit's author and date.
        authorships = [line.partition(" ")[2] for line in originals]
        oldest = commit
        for line in self._run(*log, "--first-parent", f"{branch.fork}..{commit}").splitlines():
            copy, _, authorship = line.partition(" ")
            if authorship not in authorships:
                break
            authorships.remove(authorship)
            oldest = copy
        return self.parents(oldest)[0]

    def change_id(self, start: str, end: str) -> str:
        """Is the same for two changes that remove and add the same lines in the same files."""
        patch = re.sub(r"(?m)^(index |@@ ).*", "", self._patch(start, end, "--unified=0"))
        return hashlib.sha256(os.fsencode(patch)).hexdigest()

    def changed_files(self, start: str, end: str) -> set[str]:
        return set(filter(None, self._run("diff-tree", "-r", "--name-only", "-z", start, end).split("\0")))

    def applies_to(self, branch: Branch, base: str) -> bool:
        """Whether the branch's change still fits another commit of its base."""
        patch = self._patch(branch.fork, branch.head)
        self._run("read-tree", base)
        with suppress(GitError):
            self._run("apply", "--cached", "--check", "--whitespace=nowarn", given=os.fsencode(patch))
            return True
        return False

    def push(self, commit: str, branch: str, replacing: str | None) -> None:
        """Fails unless the branch is still at `replacing`, or still absent."""
        ref = f"refs/heads/{branch}"
        lease = f"--force-with-lease={ref}:{replacing or ''}"
        self._contact(["push", "--quiet", "--no-verify", lease], f"{commit}:{ref}")

    def try_push(self, by: Committer) -> None:
        """Makes a commit, and logs in to push it, but sends nothing. So the server's push rules are not tried."""
        commit = self._commit_tree(by, "Check", self._run("mktree").strip())
        try:
            self._contact(["push", "--quiet", "--no-verify", "--dry-run"], f"+{commit}:refs/heads/justright/check")
        except GitError as error:
            raise GitError(f"The repository can be read, but in a dry run {error}") from None

    def _commit_tree(self, by: Committer, message: str, *arguments: str) -> str:
        variables = {"SSH_ASKPASS_REQUIRE": "never"}
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": by.author.name, f"GIT_{role}_EMAIL": by.author.email}
        run = partial(self._run, "commit-tree", *arguments, given=message.encode(), variables=variables)
        if by.signing_key is None:
            return run().strip()
        # ssh-keygen refuses a key that others may read, as they may one that is mounted from a Secret.
        with tempfile.NamedTemporaryFile("w", dir=self._folder) as private_copy:
            private_copy.write(by.signing_key)
            private_copy.flush()
            try:
                return run(f"--gpg-sign={private_copy.name}").strip()
            except GitError as error:
                needs = "That takes git 2.34, ssh-keygen, and in signing_key_file an SSH key without a passphrase."
                said = str(error).replace(private_copy.name, "signing_key_file")
                raise GitError(f"The commit can't be signed. {needs} {said}") from None

    def _contact(self, command: list[str], *refs: str) -> str:
        """GitLab redirects an address to the same with `.git`. That is tried, whatever place a redirect names."""
        try:
            return self._run(*command, "--", self._remote.url, *refs)
        except GitError as error:
            url = self._remote.url.rstrip("/")
            if url.endswith(".git") or not _REDIRECT.search(str(error)):
                raise
        self._remote = self._remote._replace(url=f"{url}.git")
        return self._run(*command, "--", self._remote.url, *refs)

    def _patch(self, start: str, end: str, *flags: str) -> str:
        return self._run("diff-tree", "-p", "--no-ext-diff", "--no-textconv", *flags, start, end)

    def _is_cut_off_after(self, fork: str, *tips: str) -> bool:
        """Whether history that was not fetched could hold a later commit in common."""
        shallow = self._folder / "shallow"
        ends = set(shallow.read_text().split()) if shallow.exists() else set()
        time_of_fork = self._run("rev-list", "--timestamp", "--max-count=1", fork).split()[0]
        return not ends.isdisjoint(self._run("rev-list", f"--max-age={time_of_fork}", *tips, f"^{fork}").split())

    def _files(self, commit: str) -> dict[str, tuple[str, int]]:
        """The mode and the size of each file."""
        files = {}
        for line in filter(None, self._run("ls-tree", "-r", "-l", "-z", commit).split("\0")):
            about, _, path = line.partition("\t")
            mode, _, _, size = about.split()
            files[path] = mode, int(size) if size.isdigit() else 0
        return files

    def _run(
        self, *arguments: str, given: bytes = b"", tree: Path | None = None, variables: dict[str, str] | None = None
    ) -> str:
        environment = _environment(self._remote, self._login) | {"GIT_DIR": str(self._folder)} | (variables or {})
        if tree:
            environment["GIT_WORK_TREE"] = str(tree)
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
            source.write(given)
            source.seek(0)
            try:
                # In a session of its own, it can ask no terminal for a password, and can be ended with its children.
                process = subprocess.Popen(
                    ["git", *arguments],
                    stdin=source,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    env=environment,
                    cwd=tree or self._folder,
                    start_new_session=True,
                )
            except OSError as error:
                raise GitError(f"git can't be run: {error.strerror}. Install it, and put it on PATH.") from None
            with process:
                said = self._wait(process, output.fileno())
            if process.returncode:
                raise GitError(f"git {arguments[0]} failed for {shown(self._remote.url)}: {self._plain(said)}")
            output.seek(0)
            return os.fsdecode(output.read())

    def _wait(self, process: "subprocess.Popen[bytes]", output: int) -> bytes:
        deadline, url = time.monotonic() + SECONDS, shown(self._remote.url)
        try:
            while True:
                said = None
                with suppress(subprocess.TimeoutExpired):
                    said = process.communicate(timeout=0.2)[1]
                if self._downloaded() > LARGEST_DOWNLOAD or os.fstat(output).st_size > _LARGEST_OUTPUT:
                    raise GitError(f"{url} is above the limit of {LARGEST_DOWNLOAD // MI} MiB for a download.")
                if said is not None:
                    return said
                if time.monotonic() > deadline:
                    raise GitError(f"git took more than the limit of {SECONDS} seconds for {url}.")
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)

    def _downloaded(self) -> int:
        size = 0
        for pack in (self._folder / "objects" / "pack").glob("*"):
            with suppress(FileNotFoundError):
                size += pack.stat().st_size
        return size

    def _plain(self, said: bytes) -> str:
        text = said.decode(errors="replace").replace(self._remote.url, shown(self._remote.url))
        for secret in filter(None, (self._login, self._remote.token)):
            text = text.replace(secret, "…")
        if re.search(r"could not read (Username|Password)|Authentication failed|error: 40[13]", text):
            text = f"the login was refused. Check that the token is valid, and has the rights. {text}"
        if _REDIRECT.search(text):
            text = f"Justright follows no redirect. List the new address. {text}"
        lines = (line for line in text.splitlines() if not line.startswith("hint:"))
        return "".join(filter(str.isprintable, " ".join(" ".join(lines).split())))[:600]


def _seal(owner: str, message: str, change_id: str) -> str:
    return digest((owner, os.fsencode(message).split(), change_id))


def _environment(remote: Remote, login: str | None) -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_KEPT_VARIABLES) or not name.startswith("GIT_")
    }
    environment.pop("GIT_CONFIG_PARAMETERS", None)
    config = _CONFIG | ({} if remote.follows_redirects else {"http.followRedirects": "false"})
    if login and remote.url.startswith("http"):
        config |= {f"http.{remote.url}.extraHeader": f"Authorization: Basic {login}", "credential.helper": ""}
    first = int(count) if (count := environment.get("GIT_CONFIG_COUNT", "")).isdigit() else 0
    for number, (key, value) in enumerate(config.items(), first):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment | {
        "GIT_CONFIG_COUNT": str(first + len(config)),
        "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }
