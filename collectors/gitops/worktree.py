"""A person's own checkout: what Git knows of it, and writing an edit to it without losing anything."""

import difflib
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from collectors.gitops.values import Change, Edited
from sizing.changes import Skip

# Of the rest of a repository, only what can deploy the folder's files is searched.
_MAY_DEPLOY = ("/", ".yaml", ".yml", ".tpl", ".gotmpl", ".lock", ".tgz", "Kustomization")


class WorkTree:
    """The folder may be a part of a repository, whose other parts may use its files too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        top = _git(self.folder, "rev-parse", "--show-toplevel").rstrip("\n")
        is_in_repository = bool(top) and (Path(top) == self.folder or bool(_git(self.folder, "ls-files")))
        self.top = Path(top) if is_in_repository else self.folder
        self.within = self.folder.relative_to(self.top).as_posix()
        self.urls: list[str] = []
        self._ignored: set[str] = set()
        if is_in_repository:
            self.urls = [line.split()[1] for line in _git(self.top, "remote", "-v").splitlines() if " " in line]
            ignored = _git(self.top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
            self._ignored = set(ignored.split("\0"))

    def is_left_out(self, path: str) -> bool:
        is_inside = self.within == "." or path.startswith(f"{self.within}/")
        return path in self._ignored or not (is_inside or path.endswith(_MAY_DEPLOY))

    def from_folder(self, edited: Edited) -> Edited:
        """Names the files from the folder, and not from the top of the repository."""

        def renamed(file: str) -> str:
            return file.removeprefix(f"{self.within}/")

        return replace(
            edited,
            files={renamed(file): content for file, content in edited.files.items()},
            originals={renamed(file): content for file, content in edited.originals.items()},
            changes=tuple(replace(change, files=tuple(map(renamed, change.files))) for change in edited.changes),
        )

    def write(self, edited: Edited) -> Edited:
        """Returns what was written. Every file stays whole, and none changes unless all could be. Raises OSError."""
        drafts: dict[str, Path] = {}
        try:
            for file, content in edited.files.items():
                drafts[file] = _draft(self.folder / file, content)
            saved = [file for file in edited.files if _content(self.folder / file) != edited.originals[file]]
            edited = _without(edited, saved)
            for file in edited.files:
                drafts[file].replace(self.folder / file)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
        return edited


def diff(edited: Edited) -> bytes:
    """Returns the edit as `git apply` takes it, in any encoding."""
    return b"".join(line for file in edited.files for line in _diff(file, edited.originals[file], edited.files[file]))


def _diff(file: str, before: bytes | None, after: bytes) -> Iterator[bytes]:
    def lines(content: bytes) -> list[bytes]:
        *whole, last = content.split(b"\n")
        return [line + b"\n" for line in whole] + ([last + b"\n\\ No newline at end of file\n"] if last else [])

    old_name = b"/dev/null" if before is None else os.fsencode(f"a/{file}")
    return difflib.diff_bytes(
        difflib.unified_diff, lines(before or b""), lines(after), old_name, os.fsencode(f"b/{file}")
    )


def _git(folder: Path, *arguments: str) -> str:
    """Returns nothing where there is no repository, or no git."""
    environment = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    with suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-c", "core.fsmonitor=false", *arguments]
        return os.fsdecode(subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True).stdout)
    return ""


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def _draft(path: Path, content: bytes) -> Path:
    """Writes the content beside the file, so that a rename can put it in place at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".justright-{os.urandom(6).hex()}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                _take_over_rights(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, f"{path} can't be written, so no file was changed: {error.strerror}") from None
    return draft


def _take_over_rights(path: Path, draft: Path) -> None:
    # A rename would replace a file that its owner has made read-only.
    path.open("ab").close()
    shutil.copymode(path, draft)
    with suppress(OSError):
        os.chown(draft, path.stat().st_uid, path.stat().st_gid)


def _without(edited: Edited, saved: list[str]) -> Edited:
    """Leaves out these files, and any other that has a part of a change to them."""
    causes = {file: file for file in saved}
    dropped: dict[Change, str] = {}
    while touched := [change for change in edited.changes if change not in dropped and causes.keys() & {*change.files}]:
        for change in touched:
            dropped[change] = next(causes[file] for file in change.files if file in causes)
            causes = dict.fromkeys(change.files, dropped[change]) | causes
    skipped = [
        Skip(
            change.namespace,
            change.workload,
            change.container,
            "file_changed",
            f"{file} changed while it was being edited. Run this again.",
            cluster=change.cluster,
        )
        for change, file in dropped.items()
    ]
    return replace(
        edited,
        files={file: content for file, content in edited.files.items() if file not in causes},
        changes=tuple(change for change in edited.changes if change not in dropped),
        skipped=(*edited.skipped, *skipped),
    )
