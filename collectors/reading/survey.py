"""What holds for a cluster as a whole. A full read finds it out, and syncs of one namespace rely on it."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from msgspec.structs import replace

from collectors.cluster import kinds
from collectors.cluster.gateway import Gateway, Kind
from collectors.options import Options
from collectors.reading import discovery
from collectors.reading.autoscalers import vpa_of
from collectors.reading.controllers import Node, node_of
from collectors.reading.lists import Lister
from collectors.reading.objects import Controller, Loose
from collectors.reading.read import Reading
from sizing.builtin.profiles import PROFILES
from sizing.recommenders import Recommender
from sizing.settings.effective import LOCAL
from sizing.values import Value
from sizing.vpas.support import Support


class Standby(Value, frozen=True):
    """Who else manages the cluster's VPAs."""

    manager: Literal["goldilocks", "justright"]
    name: str

    @property
    def reason(self) -> str:
        if self.manager == "goldilocks":
            return "Goldilocks' controller is running, so Justright stands by and writes no VPA."
        return f"The Justright installation {self.name} manages VPAs here, so this one stands by and writes none."


class Survey(Value, frozen=True):
    support: Support = Support()
    custom_kinds: tuple[Kind, ...] = ()
    sync_kinds: tuple[str, ...] = ()  # those of RootSync and RepoSync that have reconcilers
    recommenders: tuple[Recommender, ...] = ()
    deployments_read: bool = False
    standby: Standby | None = None

    def recommender(self, name: str) -> Recommender:
        """A provider may run `default` out of sight, so only another name is known not to run."""
        if found := next((recommender for recommender in self.recommenders if recommender.name == name), None):
            return found
        if name in PROFILES:
            return PROFILES[name].recommender(Options().oom_bump)
        return Recommender(name, running=False if self.deployments_read and name != "default" else None)


def standby_for(reading: Reading, options: Options) -> Standby | None:
    return _standby(reading.nodes, {vpa.instance for vpa in reading.vpas}, options)


def with_standby_afresh(gateway: Gateway, previous: Survey, options: Options) -> Survey:
    """From the Deployments and the VPAs' labels alone. What may not be listed is taken to be as it was."""
    lister = Lister(gateway)
    nodes = lister.attempt(kinds.DEPLOYMENTS, Controller, partial(node_of, kinds.DEPLOYMENTS))
    instances = lister.attempt(kinds.VPAS, Loose, lambda found: vpa_of(found).instance, metadata_only=True)
    found = _standby(nodes, instances, options)
    return replace(previous, standby=found or (previous.standby if lister.failed else None))


def _standby(nodes: Iterable[Node], instances: Iterable[str | None], options: Options) -> Standby | None:
    if controller := min((f"{node.namespace}/{node.ref.name}" for node in nodes if node.runs_goldilocks), default=None):
        return Standby("goldilocks", controller)
    named = {instance for instance in instances if instance} - {LOCAL}
    return Standby("justright", min(named)) if named and options.flags.instance == LOCAL else None


def survey(gateway: Gateway, reading: Reading, options: Options, previous: Survey) -> Survey:
    deployed = sorted(
        (node.recommender for node in reading.nodes if node.recommender), key=lambda one: str(one.location)
    )
    standby = standby_for(reading, options)
    if kinds.DEPLOYMENTS in reading.failed:
        deployed = [recommender for recommender in previous.recommenders if recommender.source == "deployment"]
        standby = previous.standby if previous.standby and previous.standby.manager == "goldilocks" else standby

    found = {name: Recommender(name, "flag", running=True) for name in options.known_recommenders}
    found |= {r.name: r for r in sorted(deployed, key=lambda r: bool(r.running)) if r.running or r.name not in found}
    found |= {name: profile.recommender(options.oom_bump) for name, profile in PROFILES.items()}
    result = Survey(
        support=Support() if kinds.VPAS in reading.absent else discovery.vpa_support(gateway) or previous.support,
        custom_kinds=tuple(reading.custom_kinds.values()),
        sync_kinds=reading.sync_kinds,
        recommenders=tuple(found.values()),
        deployments_read=kinds.DEPLOYMENTS not in reading.failed,
        standby=standby,
    )
    names = sorted(
        {"default", *found, *(vpa.recommender for vpa in reading.vpas)}, key=lambda name: (name != "default", name)
    )
    return replace(result, recommenders=tuple(map(result.recommender, names)))
