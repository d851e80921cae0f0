"""The flags that choose which changes an export holds. They are the API's parameters."""

from collections.abc import Iterable
from typing import Any

import click

from collectors.advice.facts import ClusterFacts
from dashboard.config import types
from sizing import selection
from sizing.selection import Selection
from sizing.values import InvalidValue

OPTIONS = (
    click.Option(
        ["--workload", "workloads"],
        type=types.Parsed("names", selection.read_workloads),
        multiple=True,
        callback=types.flattened,
        help="Only these workloads, each as name or kind/name.",
    ),
    click.Option(
        ["--resource"], type=types.Parsed("cpu|memory", selection.read_resource), help="Change only this resource."
    ),
    click.Option(
        ["--min-saving"],
        type=types.Parsed("amount", selection.read_min_saving),
        default="0",
        help="Leave out a workload that saves less a month. Increases are always included.",
    ),
    click.Option(
        ["--hpa"],
        type=types.Parsed("keep|retarget", selection.read_hpa),
        default="keep",
        help="With retarget, a request changes together with its HPA's target.",
    ),
    click.Option(
        ["--sidecars"],
        type=types.Parsed("keep|annotate", selection.read_sidecars),
        default="keep",
        help="With annotate, Istio's and Linkerd's injected proxies change too, through the pod's annotations.",
    ),
)


def take_selection(flags: dict[str, Any]) -> Selection:
    """Builds the selection, and removes its values from `flags`."""
    return Selection(**{str(option.name): flags.pop(str(option.name)) for option in OPTIONS})


def check_workloads(chosen: Selection, clusters: Iterable[ClusterFacts]) -> None:
    namespaces = [namespace for facts in clusters for namespace in facts.namespaces.values()]
    try:
        chosen.check_workloads([workload.ref for namespace in namespaces for workload in namespace.state.workloads])
    except InvalidValue as error:
        raise click.BadParameter(f"{error}.", param_hint="--workload") from None
