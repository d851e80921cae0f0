"""Facts about a cluster as a whole. A full sync reads them, and syncs of one namespace reuse them."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from msgspec.structs import replace

from collectors.kube import kinds
from collectors.kube.gateway import Gateway, Kind
from collectors.kube.reading import discovery
from collectors.kube.reading.autoscalers import vpa_of
from collectors.kube.reading.controllers import PodOwner, pod_owner_of
from collectors.kube.reading.lists import Lister
from collectors.kube.reading.objects import Controller, Unstructured
from collectors.kube.reading.snapshot import ClusterSnapshot
from collectors.options import Options
from sizing.builtin.profiles import PROFILES
from sizing.recommenders import Recommender
from sizing.settings.effective import LOCAL
from sizing.values import Value
from sizing.vpas.support import Support


class Standby(Value, frozen=True):
    """Another controller that manages the cluster's VPAs, so that Justright must not write them."""

    manager: Literal["goldilocks", "justright"]
    name: str

    @property
    def reason(self) -> str:
        if self.manager == "goldilocks":
            return "Goldilocks' controller is running, so Justright stands by and writes no VPA."
        return f"The Justright installation {self.name} manages VPAs here, so this one stands by and writes none."


class ClusterInfo(Value, frozen=True):
    support: Support = Support()
    custom_kinds: tuple[Kind, ...] = ()
    sync_kinds: tuple[str, ...] = ()  # RootSync and RepoSync, each if a reconciler for it is deployed
    recommenders: tuple[Recommender, ...] = ()
    deployments_read: bool = False
    standby: Standby | None = None

    def recommender(self, name: str) -> Recommender:
        """A cloud provider may run `default` outside the cluster, so only other names can be known not to run."""
        if known := next((recommender for recommender in self.recommenders if recommender.name == name), None):
            return known
        if name in PROFILES:
            return PROFILES[name].recommender(Options().oom_bump)
        return Recommender(name, running=False if self.deployments_read and name != "default" else None)


def standby_for(snapshot: ClusterSnapshot, options: Options) -> Standby | None:
    return _standby(snapshot.pod_owners, {vpa.instance for vpa in snapshot.vpas}, options)


def with_standby_afresh(gateway: Gateway, previous: ClusterInfo, options: Options) -> ClusterInfo:
    """Rechecks the standby from Deployments and VPA labels only. If a list fails, an earlier standby stays."""
    lister = Lister(gateway)
    pod_owners = lister.attempt(kinds.DEPLOYMENTS, Controller, partial(pod_owner_of, kinds.DEPLOYMENTS))
    instances = lister.attempt(kinds.VPAS, Unstructured, lambda obj: vpa_of(obj).instance, metadata_only=True)
    standby = _standby(pod_owners, instances, options)
    return replace(previous, standby=standby or (previous.standby if lister.failed else None))


def _standby(pod_owners: Iterable[PodOwner], instances: Iterable[str | None], options: Options) -> Standby | None:
    if controller := min(
        (f"{pod_owner.namespace}/{pod_owner.ref.name}" for pod_owner in pod_owners if pod_owner.runs_goldilocks),
        default=None,
    ):
        return Standby("goldilocks", controller)
    named_instances = {instance for instance in instances if instance} - {LOCAL}
    return Standby("justright", min(named_instances)) if named_instances and options.flags.instance == LOCAL else None


def read_cluster_info(
    gateway: Gateway, snapshot: ClusterSnapshot, options: Options, previous: ClusterInfo
) -> ClusterInfo:
    deployed = sorted(
        (pod_owner.recommender for pod_owner in snapshot.pod_owners if pod_owner.recommender),
        key=lambda recommender: str(recommender.location),
    )
    standby = standby_for(snapshot, options)
    if kinds.DEPLOYMENTS in snapshot.failed:
        deployed = [recommender for recommender in previous.recommenders if recommender.source == "deployment"]
        standby = previous.standby if previous.standby and previous.standby.manager == "goldilocks" else standby

    by_name = {name: Recommender(name, "flag", running=True) for name in options.known_recommenders}
    by_name |= {
        r.name: r for r in sorted(deployed, key=lambda r: bool(r.running)) if r.running or r.name not in by_name
    }
    by_name |= {name: profile.recommender(options.oom_bump) for name, profile in PROFILES.items()}
    info = ClusterInfo(
        support=_vpa_support(gateway, snapshot, previous.support),
        custom_kinds=tuple(snapshot.custom_kinds.values()),
        sync_kinds=snapshot.sync_kinds,
        recommenders=tuple(by_name.values()),
        deployments_read=kinds.DEPLOYMENTS not in snapshot.failed,
        standby=standby,
    )
    names = sorted(
        {"default", *by_name, *(vpa.recommender for vpa in snapshot.vpas)}, key=lambda name: (name != "default", name)
    )
    return replace(info, recommenders=tuple(map(info.recommender, names)))


def _vpa_support(gateway: Gateway, snapshot: ClusterSnapshot, previous: Support) -> Support:
    if kinds.VPAS in snapshot.absent:
        return Support(is_installed=False)
    return discovery.vpa_support(gateway) or replace(previous, is_installed=True)
