"""Running a Celery worker that ends promptly."""

import os
import threading
from contextlib import suppress

import click
from celery import signals

from collectors.jobs import lease
from collectors.jobs.dispatch import places
from dashboard.celery import app

GRACE_SECONDS = 3


def work() -> None:
    signals.worker_ready.connect(_announce)
    signals.worker_shutting_down.connect(_leave_soon)
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.start(["--quiet", "worker", "--pool=threads", f"--concurrency={places()}", *alone])


def _announce(**_: object) -> None:
    click.echo("The worker is ready.")


def _leave_soon(**_: object) -> None:
    """Celery would wait for a full sync to end. Any job may be cut short, so another worker gets it instead."""

    def leave() -> None:
        with suppress(*lease.OUTAGES):
            lease.release_all()
        os._exit(0)

    timer = threading.Timer(GRACE_SECONDS, leave)
    timer.daemon = True
    timer.start()
