"""What to tell a person about the tool that applies a workload's manifest."""

from sizing.workloads import Manager


def is_helm_release(manager: Manager | None) -> bool:
    """Whether Flux renders the workload in the cluster, from a HelmRelease."""
    return manager is not None and manager.tool == "flux" and manager.helm_release is not None


def managed_by(manager: Manager, thing: str = "workload") -> str:
    if manager.tool == "helm" and not manager.helm_release:
        return f"By its labels, this {thing} was rendered from a Helm chart, as the release {manager.name}."
    flux = "HelmRelease" if manager.helm_release else "object" if manager.from_chart else "Kustomization"
    what = {
        "helm": "The Helm release",
        "flux": f"The Flux {flux}",
        "argocd": "The Argo CD Application",
        "config_sync": "Config Sync's",
        "operator": "The operator of",
    }
    return f"{what[manager.tool]} {manager.name} manages this {thing}."


def warning(manager: Manager | None) -> str:
    """Explains why kubectl is the wrong way to change the workload, and what to do instead. Empty without a manager."""
    if manager is None:
        return ""
    if manager.tool == "operator":
        advice = "It would undo a patch, so set the values in that resource."
    elif manager.tool == "helm" and not manager.helm_release:
        advice = "Applying that chart again would undo kubectl patch. Use the Helm values."
    elif manager.tool == "helm":
        advice = "After kubectl patch, a helm upgrade can fail with a conflict or undo it. Use the Helm values."
    elif is_helm_release(manager):
        advice = "Flux can undo kubectl patch, or fail on it. Put the Helm values under its spec.values."
    elif manager.from_chart:
        advice = "Its next sync would undo kubectl patch. It comes from a chart, so commit the Helm values."
    else:
        advice = "Its next sync would undo kubectl patch. Commit the patch to its repository."
    return f"{managed_by(manager)} {advice}"
