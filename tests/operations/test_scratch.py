import subprocess
import sys
import tempfile
from pathlib import Path

from collectors import scratch

HOLDER = """
from collectors.scratch import scratch_folder
with scratch_folder() as folder:
    (folder / "secret.yaml").write_text("a")
    print(folder, flush=True)
    input()
"""


def test_folder_is_cleared_once_its_process_is_killed_and_no_sooner(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as holder, scratch.scratch_folder() as own:
        theirs = Path(holder.stdout.readline().strip())
        scratch.clear_abandoned()
        assert (theirs / "secret.yaml").exists()

        holder.kill()
        holder.wait()
        scratch.clear_abandoned()
        assert (list(tmp_path.iterdir()), own.is_dir()) == ([own.parent], True)
    assert list(tmp_path.iterdir()) == []
