"""Backing up a running Justright, and restoring it as docs/operations.md says."""

import shutil
import subprocess

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from tests.support.http import api, call
from tests.support.programs import find
from tests.support.waiting import wait_for

SHOP = "clusters/test/namespaces/shop/"


def remembered(process):
    """What no sync could bring back: who changed what."""
    entries = api(process, "activity/")["results"]
    return [(entry["at"], entry["user"], entry["after"]) for entry in entries if entry["user"]]


@pytest.fixture
def survives(spawn, kube):
    """Makes a backup while Justright runs, goes on working, crashes, restores, and starts again."""

    def survives(back_up, restore, **options):
        kube.deployment(kube.namespace("shop"), "web")
        options["kubeconfig"] = kube.kubeconfig()
        first = spawn("serve", **options).ready()
        wait_for(lambda: api(first, SHOP))
        assert call(first, "PATCH", f"/api/v1/{SHOP}", {"enabled": True}).status == 200
        vpa = wait_for(lambda: kube.vpas("shop").get("goldilocks-web"))
        before = remembered(first)
        assert len(before) == 1
        back_up()
        assert call(first, "PATCH", f"/api/v1/{SHOP}", {"min_replicas": 2}).status == 200
        first.kill()

        restore()
        second = spawn("serve", **options).ready()

        assert remembered(second) == before
        # Settings live in the cluster, so one that is newer than the backup is neither lost nor undone.
        wait_for(lambda: api(second, SHOP)["min_replicas"] == 2)
        assert kube.vpas("shop")["goldilocks-web"]["metadata"]["uid"] == vpa["metadata"]["uid"]

    return survives


def test_sqlite_is_restored_from_a_backup_made_while_it_ran(survives, spawn, tmp_path):
    data, file = tmp_path / "data", tmp_path / "it's a backup.sqlite3"

    def back_up():
        to_file, to_output = (spawn("manage", "backup", target, data_dir=data) for target in (file, "-"))
        assert (to_file.wait(), to_output.wait(), file.stat().st_mode & 0o777) == (0, 0, 0o600)
        assert (to_output.folder / "stdout").read_bytes().startswith(b"SQLite format 3\0")
        assert {path.name for path in tmp_path.iterdir()} == {data.name, file.name}

    def restore():
        for path in data.glob("justright.sqlite3*"):
            path.unlink()
        shutil.copy(file, data / "justright.sqlite3")

    survives(back_up, restore, data_dir=data)


def test_postgresql_is_restored_from_a_dump_made_while_it_ran(survives, postgres, tmp_path):
    url, file = postgres.create_database(), tmp_path / "justright.dump"

    def run(program, *args):
        subprocess.run([find("postgres").resolve().with_name(program), *args], check=True, env={})

    def restore():
        run("psql", url, "--command", "DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        run("pg_restore", "--no-owner", "--single-transaction", f"--dbname={url}", file)

    survives(lambda: run("pg_dump", "--format=custom", f"--file={file}", url), restore, env={"DATABASE_URL": url})


@pytest.mark.storage
def test_backup_that_would_be_wrong_is_refused(db, tmp_path, monkeypatch):
    earlier = tmp_path / "earlier"
    earlier.write_text("an earlier backup")

    def refusal(target):
        with pytest.raises(CommandError) as raised:
            call_command("backup", str(target))
        return str(raised.value)

    if connection.vendor == "sqlite":
        assert "exists" in refusal(earlier)
        assert "No such file or directory" in refusal(tmp_path / "missing" / "new")
        monkeypatch.setitem(connection.settings_dict, "NAME", tmp_path / "elsewhere.sqlite3")
        assert "JUSTRIGHT_DATA_DIR" in refusal(tmp_path / "new")
    else:
        assert "pg_dump" in refusal(tmp_path / "new")
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(earlier, "an earlier backup")]
