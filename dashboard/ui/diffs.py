"""A masked diff, split into files and lines for a page."""

from dataclasses import dataclass, field

MOST_LINES = 3000
_STYLES = {"+": "added", "-": "removed", "@": "hunk", "\\": "muted"}


@dataclass
class DiffFile:
    path: str
    is_new: bool
    lines: list[tuple[str, str]] = field(default_factory=list)  # each with its CSS class


def files_of(diff: str) -> tuple[list[DiffFile], int]:
    """Also returns how many lines were left off."""
    lines = diff.removesuffix("\n").split("\n")
    files: list[DiffFile] = []
    is_new = False
    for line in lines[:MOST_LINES]:
        if line.startswith("--- "):
            is_new = line == "--- /dev/null"
        elif line.startswith("+++ "):
            files.append(DiffFile(line.removeprefix("+++ b/"), is_new))
        elif files:
            files[-1].lines.append((_STYLES.get(line[:1], ""), line.removeprefix("\\ ")))
    return files, max(len(lines) - MOST_LINES, 0)
