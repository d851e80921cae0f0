"""A database with the first schema opens, whole, in this version."""

import psycopg
import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from collectors.models import Activity, Cluster, DailyTotal
from collectors.store import presence

FIRST = ("collectors", "0001_initial")


@pytest.mark.storage
@pytest.mark.django_db(transaction=True)
def test_rows_of_the_first_schema_are_kept():
    try:
        old = MigrationExecutor(connection).migrate([FIRST]).apps
        cluster = old.get_model("collectors", "Cluster").objects.create(name="prod", uid="u", tickets=7)
        cluster.namespaces.create(name="shop", ticket=7, workloads=3)
        totals = old.get_model("collectors", "DailyTotal").objects
        totals.create(cluster=cluster, namespace="shop", day="2030-06-12", safe_saving=1.5)
        for outcome in ("applied", "unconfirmed"):
            old.get_model("collectors", "Activity").objects.create(cluster=cluster, namespace="shop", outcome=outcome)
    finally:
        call_command("migrate", verbosity=0)

    cluster = Cluster.objects.get(name="prod", uid="u", info_sequence=0)
    assert presence.rows_for(cluster, ["shop"], cluster.next_read_sequence())["shop"].workloads == 3
    assert list(DailyTotal.objects.values_list("cluster__name", "safe_saving")) == [("prod", 1.5)]
    assert dict(Activity.objects.values_list("outcome", "seen")) == {"applied": True, "unconfirmed": False}


def test_migration_waits_until_the_old_version_has_left_postgresql(spawn, postgres):
    env = {"DATABASE_URL": postgres.create_database(), "DJANGO_SUPERUSER_PASSWORD": "correct horse"}
    assert spawn("manage", "migrate", *FIRST, env=env).wait() == 0

    with psycopg.connect(env["DATABASE_URL"], autocommit=True) as old_version:
        new_version = spawn("manage", "ensure_admin", env=env).says("for the old version to stop")
        assert old_version.execute("SELECT tickets FROM collectors_cluster").fetchall() == []

    assert (new_version.wait(), "Created the user admin" in new_version.stdout) == (0, True)
