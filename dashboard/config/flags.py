"""Every flag, declared once. Each is also JUSTRIGHT_<FLAG> in the environment, where Django and Celery find it."""

from collections.abc import Callable
from typing import Any

import click
from platformdirs import user_data_dir

from dashboard.config import types
from dashboard.config.types import Parsed
from sizing.advice.cost import Prices
from sizing.settings import words
from sizing.settings.effective import LOCAL


def flag(*names: str, help: str, **settings: Any) -> click.Option:
    variable = "JUSTRIGHT_" + names[0].removeprefix("--").replace("-", "_").upper()
    return click.Option(names, envvar=variable, help=help, show_default=bool(settings.get("default")), **settings)


def switch(name: str, help: str, *, default: bool = False) -> click.Option:
    """Takes `--name=false` too, as Goldilocks does."""
    return flag(name, help=help, type=click.BOOL, is_flag=False, flag_value=True, default=default, metavar="[BOOL]")


def names(*flags: str, help: str, read: Callable[[str], str] = str) -> click.Option:
    """Comma-separated, repeatable, or both."""
    kind = Parsed("names", lambda text: tuple(map(read, words.names(text))))
    return flag(*flags, help=help, type=kind, multiple=True, callback=types.flattened)


FLAGS = [
    flag("--kubeconfig", metavar="FILE", help="The kubeconfig; by default the one that kubectl uses."),
    flag("--context", type=Parsed("[name=]context", str.strip), multiple=True, help="A cluster to sync; repeatable."),
    flag("--data-dir", metavar="DIR", default=lambda: user_data_dir("justright"), help="Holds the SQLite database."),
    flag("--host", default="127.0.0.1", help="The address to serve on."),
    flag("--port", "-p", type=Parsed("port", types.port), help="The port to serve on.  [default: 8080]"),
    flag("--base-path", type=Parsed("path", types.base_path), default="/", help="Serve under this prefix."),
    names("--allowed-hosts", help="Host names to answer to; by default loopback's on loopback, else any."),
    flag(
        "--auth",
        type=click.Choice(["none", "password"], case_sensitive=False),
        help="How people log in; by default none on loopback, else password.",
    ),
    switch("--read-only", "Write nothing to any cluster."),
    switch("--dry-run", "Log the VPA writes instead of making them."),
    flag("--instance", type=Parsed("name", types.label_value), default=LOCAL, help="This installation's name."),
    switch("--adopt", "Take over Goldilocks' VPAs, and another installation's, in enabled namespaces."),
    flag("--sync-interval", type=Parsed("seconds", types.seconds), default="60", help="The time between syncs."),
    switch("--on-by-default", "Enable namespaces that have no label."),
    names("--include-namespaces", read=types.namespace, help="Enable these unless their label says otherwise."),
    names("--exclude-namespaces", read=types.namespace, help="Leave these out unless their label says otherwise."),
    names("--ignore-controller-kind", read=str.lower, help="Make no VPAs for these kinds."),
    names("--exclude-containers", "-e", read=words.container_name, help="Hide these containers."),
    names("--known-recommenders", read=words.recommender, help="Recommenders that run outside the cluster."),
    flag(
        "--oom-bump-up-ratio", type=Parsed("ratio", types.ratio), default="1.2", help="For the built-in recommenders."
    ),
    flag(
        "--oom-min-bump-up", type=Parsed("size", types.memory), default="100Mi", help="For the built-in recommenders."
    ),
    switch("--show-all", "Put every VPA into Goldilocks' JSON, not only those with its labels."),
    switch("--enable-cost", "Show money on the pages.", default=True),
    flag("--cpu-price", type=Parsed("price", types.price), default=Prices().cpu, help="For a core and an hour."),
    flag("--memory-price", type=Parsed("price", types.price), default=Prices().memory, help="For a GiB and an hour."),
    flag("--currency", type=Parsed("code", types.currency), default=Prices().currency, help="Of those prices."),
    flag("--verbosity", "-v", type=click.IntRange(0), default=2, help="0 logs only faults, and 4 or more everything."),
]
