"""Which file changes for a cluster whose Application is in a hub, and has a third party's chart."""

import pytest
import yaml
from msgspec.structs import replace

from collectors.gitops.edits import edit
from collectors.gitops.values import Deployment, Destinations, Fleet, GitLocation
from tests.editing.conftest import repository, tools
from tests.editing.repository import wanted
from tests.editing.test_helm import charts
from tests.sources.deployers import PLATFORM

__all__ = ["charts", "repository", "tools"]
EU = "https://eu.example.com"
US = "https://us.example.com"


def live(name, path, spec, *, hub="hub", target="hub"):
    location = GitLocation(PLATFORM, path, "", "Application", "argocd", name, spec, cluster=hub, target=target)
    return Deployment(target, "argocd" if target == hub else "shop", location)


def root(path, hub="hub"):
    return live("root", path, {"source": {"repoURL": PLATFORM, "path": path}}, hub=hub, target=hub)


def spec(url, server, **helm):
    chart = {"repoURL": url, "chart": "web", "targetRevision": "1.0.0", "helm": {"releaseName": "web", **helm}}
    values = [{"repoURL": PLATFORM, "ref": "values"}] if "valueFiles" in helm else []
    return {"sources": [chart, *values], "destination": {"server": server, "namespace": "shop"}}


def manifest(name, spec):
    meta = {"name": name, "namespace": "argocd"}
    return yaml.safe_dump({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": meta, "spec": spec})


def result(repository, source, deployments, destinations=None):
    fleet = Fleet(tuple(deployments), destinations=Destinations(destinations or {EU: "eu"}))
    edited = edit(repository.root, [wanted(source=source.location, cluster="eu")], repository.remotes, fleet)
    return [*edited.files, *(skip.code for skip in edited.skipped)]


@pytest.mark.parametrize(("files", "expected"), [(("all", "{}"), "values/eu.yaml"), (("all",), "shared")])
def test_value_file_changes_only_if_it_is_the_clusters_own(repository, charts, files, expected):
    repository.write({"all.yaml": "a: 1\n"}, "values")
    deployments = []
    for name, server, target in (("eu", EU, "eu"), ("us", US, US)):
        names = [f"$values/values/{file.format(name)}.yaml" for file in files]
        written = spec(charts[0], server, valueFiles=names, ignoreMissingValueFiles=True)
        deployments.append(live(f"web-{name}", "", written, target=target))
    assert result(repository, deployments[0], deployments) == [expected]


def test_inline_values_change_in_the_application_for_the_cluster_and_in_no_other(repository, charts):
    for name, server in {"web-us": US, "frontend": EU, "web": "https://kubernetes.default.svc"}.items():
        repository.write({f"apps/{name}.yaml": manifest(name, spec(charts[0], server))})
    assert result(repository, root("apps"), [root("apps")]) == ["apps/frontend.yaml"]

    (repository.root / "apps/frontend.yaml").unlink()
    assert result(repository, root("apps"), [root("apps")]) == ["no_source"]


def test_applications_of_one_name_in_two_hubs_are_told_apart(repository, charts):
    repository.write({"all.yaml": "a: 1\n"}, "values")
    written = spec(charts[0], "workloads", valueFiles=["$values/values/all.yaml"])
    known = []
    for hub, target in (("west", "us"), ("east", "eu")):
        repository.write({f"{hub}/web.yaml": manifest("web", written)})
        known += [root(hub, hub), live("web", "", written, hub=hub, target=target)]
    destinations = {"west/workloads": "us", "east/workloads": "eu"}
    assert result(repository, known[-1], known, destinations) == ["east/web.yaml"]


def test_parent_that_two_hubs_apply_leaves_no_place_for_one(repository, charts):
    repository.write({"apps/web.yaml": manifest("web", spec(charts[0], "workloads"))})
    known = [root("apps", "east"), root("apps", "west")]
    assert result(repository, known[0], known, {"east/workloads": "eu"}) == ["shared"]


def test_parent_that_is_pinned_to_another_revision_counts_too(repository, charts):
    """The change would reach its cluster with the next promotion."""
    values = {"server": {"resources": {"requests": {"cpu": "500m", "memory": "512Mi"}}}}
    template = manifest("web", spec(charts[0], "{{ .Values.server }}", valuesObject="VALUES"))
    files = {
        "Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
        "values.yaml": yaml.safe_dump({"web": values}),
        "templates/web.yaml": template.replace("VALUES", "{{ toJson .Values.web }}"),
    }
    repository.write(files, "apps")
    known = []
    for name, server, revision in (("eu", EU, ""), ("us", US, "v1")):
        source = {"repoURL": PLATFORM, "path": "apps", "helm": {"valuesObject": {"server": server}}}
        location = replace(live(name, "apps", {"source": source}).location, revision=revision)
        known.append(Deployment("hub", "", location))
    assert result(repository, known[0], known[:1]) == ["apps/values.yaml"]
    assert result(repository, known[0], known) == ["shared"]
