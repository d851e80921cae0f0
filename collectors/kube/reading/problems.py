"""What is wrong with a cluster, or with Justright's access to it, and how to put it right."""

from collections.abc import Iterator
from typing import Literal

from collectors.kube import kinds
from collectors.kube.gateway import ClusterError, Forbidden, Gateway, Kind, NotFound
from collectors.kube.reading.cluster_info import ClusterInfo
from collectors.kube.reading.lists import Lister
from collectors.kube.reading.objects import NamedObject
from collectors.kube.reading.snapshot import ClusterSnapshot
from sizing.builtin.profiles import PROFILES
from sizing.values import Json, Value, listed
from sizing.vpas.model import mappings

ProblemCode = Literal[
    "unreachable",
    "vpa_crd_missing",
    "forbidden",
    "metrics_unavailable",
    "no_recommender",
    "webhook_missing",
    "webhook_reviews_updates",
    "standing_by",
    "unreadable_object",
    "sync_failed",
    "prometheus_unavailable",
    "notification_failed",
    "repository_unavailable",
    "argocd_unavailable",
]
WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations")


class Problem(Value, frozen=True):
    code: ProblemCode
    message: str
    fix: str = ""
    source: Literal["lists", "checkpoints", "hubs", "jobs", "failure"] = "lists"  # the check that reported it

    @property
    def hinders_sync(self) -> bool:
        return self.code in ("unreachable", "vpa_crd_missing", "forbidden", "sync_failed")


class _WebhookConfiguration(NamedObject):
    webhooks: list[Json] = []


def of_error(error: Exception) -> Problem:
    if not isinstance(error, ClusterError):
        # The exception's text could quote any object that was read, so it goes only to the log.
        message = f"A sync failed with an unexpected {type(error).__name__}, so some data may be old."
        return Problem("sync_failed", message, "Justright's log has the details. Please report it.")
    if isinstance(error, Forbidden):
        return Problem(
            "forbidden", f"{error}.", "Grant that permission; `justright doctor` lists all that are missing."
        )
    if isinstance(error, NotFound):
        return Problem("unreachable", f"The server does not answer as Kubernetes does ({error}).", "Check its address.")
    return Problem("unreachable", str(error))


def of_cluster(
    gateway: Gateway, snapshot: ClusterSnapshot, info: ClusterInfo, *, has_prometheus: bool = False
) -> list[Problem]:
    """With a Prometheus to advise, the VPA's parts are needed only by VPAs that set pods."""
    problems = [*_failed_lists(snapshot), *_failed_optional_lists(snapshot), *_unreadable_objects(snapshot)]
    needs_vpa = not has_prometheus or any(vpa.active and vpa.recommender not in PROFILES for vpa in snapshot.vpas)
    if kinds.VPAS in snapshot.absent and needs_vpa:
        # Every other problem would only be a consequence of the missing CRD.
        message = "The VerticalPodAutoscaler is not installed, so workloads are listed without advice."
        return [
            *problems,
            Problem("vpa_crd_missing", message, "Install its CRDs and recommender. Justright notices by itself."),
        ]
    if info.standby:
        fix = (
            f"To move over, scale the Deployment {info.standby.name} to zero and start Justright with --adopt."
            if info.standby.manager == "goldilocks"
            else "Use that installation or, if it is gone, start this one with an --instance name and --adopt."
        )
        problems.append(Problem("standing_by", info.standby.reason, fix))
    if needs_vpa:
        problems += [*of_metrics(gateway), *_recommender(snapshot, info)]
    return [*problems, *_webhook(gateway, snapshot)]


def _failed_lists(snapshot: ClusterSnapshot) -> Iterator[Problem]:
    for kind in sorted(snapshot.failed.keys() - kinds.OPTIONAL.keys(), key=lambda kind: kind.resource):
        error = snapshot.failed[kind]
        effect = "Their data may be old, and none of it is deleted."
        if isinstance(error, Forbidden):
            yield Problem(
                "forbidden", f"Justright may not list {kind.resource}. {effect}", "Grant get, list and watch on them."
            )
        else:
            yield Problem("unreachable", f"Listing {kind.resource} failed: {error} {effect}")


def _failed_optional_lists(snapshot: ClusterSnapshot) -> Iterator[Problem]:
    if missing := [kind.resource for kind in kinds.OPTIONAL if kind in snapshot.failed]:
        message = f"Justright may not list {listed(missing)}, so its advice is not checked against them."
        yield Problem("forbidden", message, "Upgrade the Helm chart, or add the rules that `justright doctor` prints.")


def _unreadable_objects(snapshot: ClusterSnapshot) -> Iterator[Problem]:
    if names := snapshot.cache.unreadable():
        more = [f"{len(names) - 3:,} more"] if len(names) > 3 else []
        message = f"Justright can't read {listed(names[:3] + more)}. What is shown of them may be missing or old."
        yield Problem("unreadable_object", message, "Everything else is synced. Run with -v 4 to log the cause.")


def of_metrics(gateway: Gateway) -> Iterator[Problem]:
    effect = "so a recommender has no samples, and publishes only its minimum."
    try:
        gateway.get("/apis/metrics.k8s.io/v1beta1")
    except NotFound:
        yield Problem("metrics_unavailable", f"The cluster has no metrics API, {effect}", "Install metrics-server.")
    except Forbidden:
        return
    except ClusterError:
        fix = "Repair metrics-server. The conditions of the APIService v1beta1.metrics.k8s.io say what is wrong."
        yield Problem("metrics_unavailable", f"The metrics API is down, {effect}", fix)


def _recommender(snapshot: ClusterSnapshot, info: ClusterInfo) -> Iterator[Problem]:
    deployed = [r for r in info.recommenders if r.source in ("deployment", "flag")]
    # If no recommender is deployed but VPAs have recommendations, the cloud provider runs one.
    vpas = snapshot.vpas
    external_vpas = [vpa for vpa in vpas if vpa.recommender not in PROFILES]
    answered = not deployed and any(vpa.recommendations for vpa in external_vpas)
    needed = external_vpas or not vpas
    if info.deployments_read and needed and not answered and not any(recommender.running for recommender in deployed):
        fix = (
            "Install or scale up the VPA's recommender, or choose a built-in one. "
            "If your provider runs it, this clears with its first answer."
        )
        yield Problem("no_recommender", "No VPA recommender was found running.", fix)


def _webhook(gateway: Gateway, snapshot: ClusterSnapshot) -> Iterator[Problem]:
    try:
        configurations = Lister(gateway).all(WEBHOOKS, _WebhookConfiguration, lambda obj: obj)
    except ClusterError:
        return
    pod_rules = [
        (configuration.metadata.name, rule.get("operations", []))
        for configuration in configurations
        for webhook in configuration.webhooks
        if webhook.get("name") == "vpa.k8s.io"
        for rule in mappings(webhook.get("rules"))
        if {"pods", "*", "*/*"} & set(rule.get("resources", []))
    ]
    if name := next((name for name, operations in pod_rules if {"UPDATE", "*"} & set(operations)), None):
        message = "The VPA's webhook is called for every update of every pod, which is needless work."
        yield Problem("webhook_reviews_updates", message, f"In {name}, leave only CREATE in the rule for pods.")
    active = any(vpa.active for vpa in snapshot.vpas)
    if active and not any({"CREATE", "*"} & set(operations) for _, operations in pod_rules):
        message = "Some VPAs are active, but the VPA's webhook is not registered, so no new pod gets their values."
        yield Problem("webhook_missing", message, "Install the VPA's admission controller, or set those VPAs to Off.")
