"""The reconcilers of Config Sync take their strategy from the object that they serve."""

import pytest

from collectors.errors import Conflicting
from tests.fixtures import ENABLED

SYSTEM = "config-management-system"
STRATEGY = "configsync.gke.io/reconciler-autoscaling-strategy"


def reconciler(kube, kind, namespace, name, deployment, strategy):
    kube.custom_kind("configsync.gke.io", kind, scale=False, version="v1beta1")
    served = kube.custom(kind, kube.namespace(namespace), name, annotations={STRATEGY: strategy} if strategy else None)
    labels = {
        f"configsync.gke.io/sync-{key}": v for key, v in (("kind", kind), ("namespace", namespace), ("name", name))
    }
    kube.deployment(kube.namespace(SYSTEM), deployment, labels=labels)
    return served


def policies(kube):
    return {name: vpa["spec"]["updatePolicy"] for name, vpa in kube.vpas(SYSTEM).items()}


def test_annotation_governs_the_reconcilers_vpa(app, kube):
    root = reconciler(kube, "RootSync", SYSTEM, "root-sync", "root-reconciler", "Auto")
    reconciler(kube, "RepoSync", "shop", "repo-sync", "ns-reconciler-shop", "recommend")
    app.sync()
    assert policies(kube) == {
        "goldilocks-root-reconciler": {"updateMode": "Recreate", "minReplicas": 1},
        "goldilocks-ns-reconciler-shop": {"updateMode": "Off", "minReplicas": 1},
    }
    with pytest.raises(Conflicting, match=f"RootSync {SYSTEM}/root-sync"):
        app.change(SYSTEM, "root-reconciler", strategy="Recommend")

    kube.annotate(root, {STRATEGY: "Sometimes"})
    app.sync()
    assert policies(kube)["goldilocks-root-reconciler"]["updateMode"] == "Off"
    assert STRATEGY in app.findings(SYSTEM, "root-reconciler")["bad_setting"]

    kube.annotate(root, {STRATEGY: "Disabled"})
    app.sync()
    assert list(policies(kube)) == ["goldilocks-ns-reconciler-shop"]


def test_reconciler_without_the_annotation_is_an_ordinary_workload(app, kube):
    reconciler(kube, "RootSync", SYSTEM, "root-sync", "root-reconciler", None)
    app.sync()
    assert policies(kube) == {}
    app.change(SYSTEM, "root-reconciler", strategy="Recommend")
    assert policies(kube) == {"goldilocks-root-reconciler": {"updateMode": "Off"}}


def test_unreadable_root_sync_changes_nothing(app, kube):
    reconciler(kube, "RootSync", SYSTEM, "root-sync", "root-reconciler", "Auto")
    app.sync()
    app.configure(kubeconfig=kube.restricted({"RootSync": "*"}))
    with kube.requests() as seen:
        app.sync()
    assert not seen.writes
    assert "rootsyncs" in app.problems["forbidden"].message


def test_cluster_without_config_sync_is_not_asked_about_it(app, kube):
    kube.deployment(kube.namespace("shop", labels=ENABLED), "web")
    with kube.requests() as seen:
        app.sync()
    assert seen.of("list", "deployments")
    assert not [request for request in seen if "configsync" in request.uri]
