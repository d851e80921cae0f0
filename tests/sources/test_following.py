"""From a live workload to its repository. Defining a kind is slow, so each test covers one tool."""

import pytest
from django.utils import timezone

from collectors.gitops import surveying
from collectors.gitops.deployers.following import SourceFinder
from collectors.kube.connect import gateway_to
from collectors.kube.reading.discovery import served_groups
from collectors.kube.reading.snapshot import ClusterSnapshot
from tests.sources.deployers import (
    PLATFORM,
    TEAM,
    application,
    entry,
    flux_labels,
    git_repository,
    install,
    kustomization,
    tracking_id,
)
from tests.support.waiting import wait_for

CHART = {"repoURL": "https://charts.example.com", "chart": "cache", "targetRevision": "1.2.3"}


def workloads_in(namespace):
    return next(ClusterSnapshot(gateway_to("test"), timezone.now(), namespace=namespace).states()).workloads


def sources_of(namespace, workloads):
    finder = SourceFinder(surveying.live_clusters())
    return {workload.ref: source for workload in workloads if (source := finder.find("test", namespace, workload))}


def found_in(namespace="shop"):
    found = sources_of(namespace, workloads_in(namespace))
    return {
        ref.name: one if isinstance(one, str) else (one.url, one.path, one.revision, one.name)
        for ref, one in found.items()
    }


@pytest.fixture
def deploy(app, kube):
    kube.namespace("shop")
    return lambda name, **meta: kube.deployment("shop", name, replicas=0, **meta)


def test_argo_cd_is_followed_where_it_confirms_the_workload(app, kube, deploy):
    install(kube, "Application")
    web = deploy("web", **tracking_id("web"))
    secret = {"repoURL": "https://bot:s3cret@git.example.com/shop/deploy.git", "path": "./web/", "targetRevision": "v2"}
    application(kube, "web", [web], {"source": secret})
    application(kube, "old", [deploy("old", labels={"app.kubernetes.io/instance": "old"})])
    deploy("chart", labels={"app.kubernetes.io/instance": "web"})
    values = [CHART | {"helm": {"valueFiles": ["$values/prod/cache.yaml"]}}, {"repoURL": TEAM, "ref": "values"}]
    application(kube, "values", [deploy("values", **tracking_id("values"))], {"sources": values})
    child = application(kube, "inline", [deploy("inline", **tracking_id("inline"))], {"source": CHART})
    override = {"source": {"repoURL": TEAM, "path": "chart", "helm": {"valuesObject": {"resources": {}}}}}
    overriding = application(kube, "override", [deploy("override", **tracking_id("override"))], override)
    tenant = application(kube, "tenant", [deploy("tenant", **tracking_id("shop_tenant"))], namespace="shop")
    for one in (child, overriding, tenant):
        kube.annotate(one, tracking_id("root")["annotations"])
    application(kube, "root", [child, overriding, tenant])
    dry = {"sourceHydrator": {"drySource": {"repoURL": TEAM, "path": "dry"}}}
    application(kube, "hydrated", [deploy("hydrated", **tracking_id("hydrated"))], dry)

    followed = {
        "web": (TEAM, "web", "v2", "web"),
        "old": (PLATFORM, "apps/old", "", "old"),
        "values": (TEAM, "prod", "", "values"),
        "inline": (PLATFORM, "apps/root", "", "root"),
        "override": (PLATFORM, "apps/root", "", "root"),
        "tenant": (PLATFORM, "apps/tenant", "", "tenant"),
        "hydrated": (TEAM, "dry", "", "hydrated"),
    }
    assert found_in() == followed

    deploy("unlisted", **tracking_id("web"))
    deploy("missing", **tracking_id("gone"))
    for name, spec, options in (
        ("pruned", {}, {"state": {"status": "OutOfSync", "requiresPruning": True}}),
        ("hook", {}, {"state": {"hook": True}}),
        ("remote", {"destination": {"name": "production"}}, {}),
        ("orphan", {"source": CHART}, {}),
        ("outside", {"source": {"repoURL": TEAM, "path": "a/../../b"}}, {}),
        ("odd", {"source": {"repoURL": "https://bot:s3/cret@git.example.com/a.git", "path": "a"}}, {}),
        ("two", {"sources": [{"repoURL": TEAM, "path": "a"}, {"repoURL": PLATFORM, "path": "b"}]}, {}),
    ):
        application(kube, name, [deploy(name, **tracking_id(name))], spec, **options)
    application(kube, "own", [deploy("own", **tracking_id("shop_own"))], namespace="shop")
    found = found_in()
    causes = dict.fromkeys(("unlisted", "pruned", "hook"), "does not confirm") | {
        "missing": "is in no cluster that Justright reads",
        "remote": "deploys to another cluster",
        "orphan": "nothing applies from Git",
        "outside": "leads out of its repository",
        "odd": "address that can't be read",
        "two": "several repositories",
        "own": "add shop to --deployer-namespaces",
    }
    assert found.keys() - followed.keys() == causes.keys()
    assert {name: found[name] for name, cause in causes.items() if cause not in found[name]} == {}
    app.configure(deployer_namespaces=("sh*",))
    assert found_in()["own"] == (PLATFORM, "apps/own", "", "own")

    app.configure(kubeconfig=kube.restricted({"Application": "*"}))
    found = found_in()
    assert found["web"] == "Justright may not list applications.argoproj.io. Grant it that permission."
    assert "old" not in found


def test_flux_is_followed_through_releases_generators_and_tenants(kube, deploy):
    install(kube, "Kustomization", "HelmRelease", "GitRepository", "ArtifactGenerator")
    git_repository(kube)
    apps = flux_labels("flux-system", "apps")

    def released(name, release, of="cache"):
        return deploy(name, **flux_labels("shop", of, "helm"), annotations={"meta.helm.sh/release-name": release})

    released("cache", "cache")
    released("other-release", "mine")
    released("other-namespace", "bank-vault", of="vault")
    releases = [
        kube.custom("HelmRelease", "shop", "cache", **apps),
        kube.custom("HelmRelease", "shop", "vault", {"targetNamespace": "bank"}, **apps),
    ]
    deploy("unlisted", **apps)

    copies = [{"from": f"@repo/apps/{name}/**", "to": f"@artifact/{name}/"} for name in ("base", "production")]
    mixed = [{"from": f"@repo/{name}/**", "to": "@artifact/"} for name in ("one", "two")]
    artifacts = {"split": copies, "whole": [{"from": "@repo/infra/", "to": "@artifact/"}], "mixed": mixed}
    sources = [{"alias": "repo", "kind": "GitRepository", "name": "git"}]
    spec = {"sources": sources, "artifacts": [{"name": name, "copy": copy} for name, copy in artifacts.items()]}
    kube.custom("ArtifactGenerator", "flux-system", "generator", spec)
    for name, kind, path in (
        ("split", "ExternalArtifact", "./production"),
        ("whole", "ExternalArtifact", "./infra/dns"),
        ("mixed", "ExternalArtifact", "./"),
        ("image", "OCIRepository", "./"),
    ):
        spec = {"path": path, "sourceRef": {"kind": kind, "name": name}}
        kustomization(kube, name, [deploy(name, **flux_labels("flux-system", name))], spec)

    def of_team(name, objects=(), spec=None, **meta):
        workload = deploy(name, **flux_labels("shop", name))
        return kustomization(kube, name, [workload, *objects], spec, namespace="shop", **meta)

    platforms = {"sourceRef": {"kind": "GitRepository", "name": "git", "namespace": "flux-system"}}
    nested = of_team("nested", **flux_labels("shop", "tenant"))
    reaching = of_team("reaching", spec=platforms, **flux_labels("shop", "tenant"))
    of_team("by-hand", spec=platforms)
    tenant = [of_team("tenant", [nested, reaching], **apps), git_repository(kube, "shop", url=TEAM, **apps)]
    kustomization(kube, "apps", [deploy("web", **apps), *releases, *tenant])

    found = found_in()
    causes = dict.fromkeys(("other-release", "other-namespace", "unlisted"), "does not confirm")
    causes |= dict.fromkeys(("reaching", "by-hand"), "is not trusted")
    causes |= {"mixed": "single folder", "image": "from OCIRepository"}
    assert {name: found[name] for name, cause in causes.items() if cause not in found[name]} == {}
    assert {name: found[name] for name in found.keys() - causes.keys()} == {
        "web": (PLATFORM, "apps", "main", "apps"),
        "cache": (PLATFORM, "apps", "main", "apps"),
        "split": (PLATFORM, "apps/production", "main", "split"),
        "whole": (PLATFORM, "infra/dns", "main", "whole"),
        "tenant": (TEAM, "tenant", "main", "tenant"),
        "nested": (TEAM, "nested", "main", "nested"),
    }


def test_config_sync_is_followed_by_its_resource_group(kube, deploy):
    install(kube, "RootSync", "RepoSync", "ResourceGroup")
    system = kube.namespace("config-management-system")

    def managed(manager):
        return {"annotations": {"configmanagement.gke.io/managed": "enabled", "configsync.gke.io/manager": manager}}

    kube.custom("RootSync", system, "root-sync", {"git": {"repo": PLATFORM, "dir": "/prod", "branch": "main"}})
    repo_sync = kube.custom("RepoSync", "shop", "team", {"git": {"repo": TEAM, "revision": "HEAD"}}, **managed(":root"))
    applied = {(system, "root-sync"): [deploy("web", **managed(":root")), repo_sync]}
    applied["shop", "team"] = [deploy("cart", **managed("shop_team"))]
    for (namespace, name), objects in applied.items():
        kube.custom("ResourceGroup", namespace, name, {"resources": list(map(entry, objects))})
    deploy("unlisted", **managed(":root"))
    for name, served in {"ns": ("RepoSync", "shop", "team"), "root": ("RootSync", system, "root-sync")}.items():
        keys = (f"configsync.gke.io/sync-{part}" for part in ("kind", "namespace", "name"))
        kube.deployment(system, name, replicas=0, labels=dict(zip(keys, served, strict=True)))

    assert found_in() == {
        "web": (PLATFORM, "prod", "main", "root-sync"),
        "cart": (TEAM, "", "master", "team"),
        "unlisted": f"The Deployment unlisted names the RootSync {system}/root-sync, "
        "which does not confirm that it applies it.",
    }
    assert found_in(system) == {
        "ns": (PLATFORM, "prod", "main", "root-sync"),
        "root": f"Its values are in the RootSync {system}/root-sync, which nothing applies from Git.",
    }


def test_cluster_is_asked_only_about_tracked_workloads_and_needs_no_crd(kube, deploy):
    deploy("plain")
    workloads = workloads_in("shop")
    with kube.requests() as seen:
        assert sources_of("shop", workloads) == {}
    assert not seen

    deploy("web", **tracking_id("web"))
    assert found_in() == {
        "web": "The Deployment web names the Application web, which is in no cluster that Justright reads. "
        "Name a central Argo CD with --argocd-context."
    }


def test_applications_are_found_although_the_operator_serves_a_newer_version_of_their_group(kube, deploy):
    install(kube, "Application")
    kube.custom_kind("argoproj.io", "ArgoCD", scale=False, version="v1beta1")
    wait_for(lambda: served_groups(gateway_to("test"))["argoproj.io"] == "argoproj.io/v1beta1", what="the new version")
    application(kube, "web", [deploy("web", **tracking_id("web"))])
    assert found_in() == {"web": (PLATFORM, "apps/web", "", "web")}
