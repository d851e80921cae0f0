"""Temporary folders that don't outlive a killed process for long.

A process locks each of its folders. The kernel drops the lock however the process ends, so a folder whose lock can be
taken is abandoned. Unlike a process ID, this also holds for containers that share a volume.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "justright-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yields an empty, private folder."""
    clear_abandoned()
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        top = Path(name).resolve()
        # The lock gets its name only once it is held, so that nobody takes a new folder for an abandoned one.
        with (top / "new-lock").open("w") as lock:
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
                (top / "new-lock").rename(top / "lock")
            (top / "files").mkdir()
            yield top / "files"


def clear_abandoned() -> None:
    # There may be no temporary folder at all, as on a read-only file system.
    with suppress(OSError):
        for top in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            with suppress(OSError):
                _clear(top)


def _clear(top: Path) -> None:
    """Raises OSError if the folder is in use. The lock goes last, so that a failed attempt is repeated."""
    if top.is_symlink() or top.stat().st_uid != os.getuid():
        return
    with (top / "lock").open("r+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if (top / "files").exists():
            shutil.rmtree(top / "files")
        shutil.rmtree(top)
