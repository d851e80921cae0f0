"""The objects of Argo CD, Flux and Config Sync, as their controllers leave them."""

from collectors.kube.kinds import DEPLOYERS

PLATFORM = "https://git.example.com/platform/deploy.git"
TEAM = "https://git.example.com/shop/deploy.git"
LIST_APPLICATIONS = {"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["list"]}


def install(kube, *names):
    for kind in map(DEPLOYERS.get, names):
        version = kind.api_version.rpartition("/")[2]
        kube.custom_kind(kind.group, kind.kind, scale=False, version=version, plural=kind.plural)


def entry(obj):
    meta = obj["metadata"]
    group = obj["apiVersion"].rpartition("/")[0]
    return {"namespace": meta["namespace"], "name": meta["name"], "group": group, "kind": obj["kind"]}


def tracking_id(instance):
    return {"annotations": {"argocd.argoproj.io/tracking-id": f"{instance}:apps/Deployment:shop/web"}}


def flux_labels(namespace, name, tool="kustomize"):
    return {"labels": {f"{tool}.toolkit.fluxcd.io/name": name, f"{tool}.toolkit.fluxcd.io/namespace": namespace}}


def application(kube, name, objects, spec=None, *, namespace="argocd", state=None, **meta):
    source = {"repoURL": PLATFORM, "path": f"apps/{name}", "targetRevision": "HEAD"}
    spec = {"destination": {"server": "https://kubernetes.default.svc"}, "source": source} | (spec or {})
    resources = [entry(obj) | ({"status": "Synced"} if state is None else state) for obj in objects]
    status = {"resources": resources, "controllerNamespace": "argocd"}
    return kube.custom("Application", kube.namespace(namespace), name, spec, status=status, **meta)


def git_repository(kube, namespace="flux-system", name="git", url=PLATFORM, **meta):
    spec = {"url": url, "ref": {"branch": "main"}}
    return kube.custom("GitRepository", kube.namespace(namespace), name, spec, **meta)


def kustomization(kube, name, objects, spec=None, *, namespace="flux-system", **meta):
    spec = {"path": f"./{name}", "sourceRef": {"kind": "GitRepository", "name": "git"}} | (spec or {})
    status = {"inventory": {"entries": [{"id": "_".join(entry(obj).values()), "v": "v1"} for obj in objects]}}
    return kube.custom("Kustomization", kube.namespace(namespace), name, spec, status=status, **meta)
