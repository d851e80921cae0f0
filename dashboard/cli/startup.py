"""What every command does first: settle the flags, start Django, and bring the database up to date."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click
import django
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, connection
from filelock import FileLock
from msgspec.structs import replace

from collectors.kube.kubeconfig import choose_sources
from dashboard.config import choice
from dashboard.config.choice import Choice
from dashboard.config.flags import FLAGS

_MIGRATION_LOCK = 0x6A757374


def command(name: str, *own: click.Parameter) -> Callable[[Callable[..., None]], click.Command]:
    """A command that takes the common flags, after its own."""
    return lambda function: click.Command(name, callback=function, params=[*own, *FLAGS], help=function.__doc__)


def chosen(flags: Mapping[str, Any]) -> Choice:
    return choice.from_flags(flags, choose_sources(flags["kubeconfig"], flags["context"]))


def start(made: Choice, *, with_broker: bool = False) -> None:
    choice.make(made if with_broker else replace(made, redis_url=None))
    django.setup()
    # A sync makes many objects and hardly a cycle. At Python's default, looking for cycles takes a seventh of its time.
    gc.set_threshold(50_000, 10, 10)
    try:
        migrate()
    except DatabaseError as error:
        if connection.vendor != "sqlite":
            raise
        path = connection.settings_dict["NAME"]
        raise click.ClickException(f"{path} can't be used: {error}. Restore it, or name another --data-dir.") from None


def migrate() -> None:
    """Every role does this, one at a time, so that they may start in any order."""
    from django.db.migrations.executor import MigrationExecutor

    with _alone():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "lock"):
            yield
    else:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
        yield
    # This also ends the advisory lock.
    connection.close()
