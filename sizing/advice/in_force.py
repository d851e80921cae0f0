"""Where a workload's VPAs differ from its settings. What the VPAs have is what is in force."""

from sizing.advice.snapshot import WorkloadSnapshot
from sizing.settings.effective import LOCAL, Effective
from sizing.values import Finding, Json
from sizing.vpas.support import Support
from sizing.vpas.wanted import main_vpa

REFUSAL_CODES = ("vpa_rejected", "field_unsupported")
_MODE = {"strategy", "update_mode"}
_OF_A_VPA = {"enabled", "recommender", "min_replicas", "resource_policy", "compare_with", *_MODE}


def refusals_of(snapshot: WorkloadSnapshot) -> list[Finding]:
    return [finding for finding in snapshot.findings if finding.code in REFUSAL_CODES]


def differences(snapshot: WorkloadSnapshot) -> Json:
    """Returns the values in force, for the settings that are configured otherwise."""
    vpa, settings = snapshot.vpa, snapshot.settings
    if vpa is None:
        return _without_vpa(snapshot)
    on_vpa: Json = {
        "recommender": vpa.recommender,
        "update_mode": vpa.mode,
        "min_replicas": vpa.update_policy.get("minReplicas"),
        "resource_policy": vpa.spec.get("resourcePolicy"),
    }
    differing = {field: value for field, value in on_vpa.items() if value != getattr(settings, field)}
    wanted = main_vpa(vpa, snapshot.workload, settings, Support(), LOCAL).vpa
    if settings.resource_policy and wanted.spec.get("resourcePolicy") == on_vpa["resource_policy"]:
        # The two differ at most in how they spell their amounts.
        differing.pop("resource_policy", None)
    strategy = "Recommend" if vpa.mode == "Off" else "Auto"
    if "update_mode" in differing and strategy != settings.strategy:
        differing["strategy"] = strategy
    compared = [comparison.recommender for comparison in snapshot.comparisons]
    if set(compared) != set(settings.compare_with) - {vpa.recommender}:
        differing["compare_with"] = compared
    return differing


def inert_without_vpa(settings: Effective) -> Json:
    """Returns the values in force, for the settings that ask for what only a VPA can do."""
    values: Json = {field: None for field in ("min_replicas", "compare_with") if getattr(settings, field)}
    if settings.strategy == "Auto":
        values["strategy"] = "Recommend"
    if settings.update_mode not in (None, "Off"):
        values["update_mode"] = "Off"
    return values


def refused_fields(snapshot: WorkloadSnapshot) -> set[str]:
    """The settings that the cluster keeps from taking effect."""
    codes = {finding.code for finding in refusals_of(snapshot)}
    if not codes:
        return set()
    if snapshot.settings.wish == "no":
        return {"enabled", *_MODE}
    if snapshot.vpa is None and "vpa_rejected" in codes:
        return set(_OF_A_VPA)
    if snapshot.vpa is None:
        return _with_whole_mode(set(inert_without_vpa(snapshot.settings)))
    return _with_whole_mode(set(differences(snapshot)))


def _with_whole_mode(fields: set[str]) -> set[str]:
    """The strategy and the update mode are one setting."""
    return fields | _MODE if fields & _MODE else fields


def _without_vpa(snapshot: WorkloadSnapshot) -> Json:
    values = inert_without_vpa(snapshot.settings)
    if snapshot.prometheus and snapshot.prometheus.recommender.name != snapshot.settings.recommender:
        values["recommender"] = snapshot.prometheus.recommender.name
    return values
