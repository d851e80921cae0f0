"""Another commit of Justright, with its own dependencies, to measure beside this one."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAST_RELEASE = "ac7a6fc"


def checkout(commit: str, parent: Path) -> Path:
    folder = parent / commit
    if not folder.exists():
        archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, stdout=subprocess.PIPE).stdout
        folder.mkdir(parents=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run(["make", "--silent", "-C", folder, ".venv/.runtime"], check=True, stdout=subprocess.DEVNULL)
    return folder
