"""The database's settings, and the key that signs sessions."""

import os
import secrets
from typing import Any

import dj_database_url
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

from dashboard.config.choice import Choice


def database(choice: Choice) -> dict[str, Any]:
    config: dict[str, Any] = {"ENGINE": "django.db.backends.sqlite3", "NAME": choice.data_dir / "justright.sqlite3"}
    if choice.database_url:
        try:
            config = dict(dj_database_url.parse(choice.database_url))
        except ValueError:
            config = {}
    if config.get("ENGINE") == "django.db.backends.sqlite3":
        # A transaction that starts by reading can't wait for the write lock later, so each takes it up front.
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL"
        options = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": pragmas}
    elif config.get("ENGINE") == "django.db.backends.postgresql":
        options = {"connect_timeout": 5}
    else:
        raise ImproperlyConfigured(
            "DATABASE_URL must be like postgres://user:password@host:5432/name, with symbols percent-encoded."
        )
    return config | {"OPTIONS": options | config.get("OPTIONS", {}), "CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}


def secret_key(choice: Choice) -> str:
    """Without JUSTRIGHT_SECRET_KEY, one is made at random and kept in the data folder."""
    given, path = os.environ.get("JUSTRIGHT_SECRET_KEY"), choice.data_dir / "secret-key"
    if given and choice.database_url:
        return given
    try:
        choice.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(choice.data_dir / "lock"):
            if not given and not (path.exists() and path.read_text()):
                path.touch(mode=0o600)
                path.write_text(secrets.token_urlsafe(50))
            return given or path.read_text()
    except OSError as error:
        raise ImproperlyConfigured(
            f"The data folder {choice.data_dir} can't be written ({error.strerror}). Name another with --data-dir."
        ) from None
