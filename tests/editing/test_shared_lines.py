"""A line that several containers share is sized for the neediest of them."""

import pytest
from msgspec.structs import replace

from collectors.gitops.values import Neighbours
from tests.editing.repository import CHART, deployment, wanted
from tests.editing.test_other_deployments import FOLDER, application_set, entry, flux, live, of

BOTH = [entry("web"), entry("web", cluster="other")]


def asking(deployment, change):
    return replace(wanted(namespace="shop", app=change), source=deployment.location, cluster=deployment.cluster)


def neighbours(change, *, cluster="other", **options):
    other = replace(wanted(app=change), cluster=cluster, advised=frozenset({"app"}))
    return Neighbours(lambda name, namespace: [other] * (name == cluster), **options)


def reached(change):
    return [
        (one.cluster, one.workload.name, one.container, one.standing, one.after.requests.cpu) for one in change.also
    ]


@pytest.mark.parametrize(
    "known", [BOTH, [flux("web", "web"), flux("web", "web", cluster="other")]], ids=["paths", "flux"]
)
def test_each_value_is_the_highest_that_any_cluster_needs(repository, known):
    repository.write(FOLDER, "web")
    own = asking(known[0], "500m 512Mi -> 100m 300Mi")
    [change] = repository.edit(own, deployments=known, neighbours=neighbours("500m 512Mi -> 400m 200Mi")).changes
    assert repository.containers("web") == [("app", {"cpu": "400m", "memory": "300Mi"})]
    assert (change.after.requests.cpu, reached(change)) == (400, [("other", "web", "app", "advised", 400)])


def test_both_clusters_asked_at_once_get_the_same_edit_as_each_alone(repository):
    repository.write(FOLDER, "web")
    edited = repository.edit(asking(BOTH[0], "500m 512Mi -> 100m"), asking(BOTH[1], "500m 512Mi -> 400m"))
    assert [(change.cluster, change.after.requests.cpu) for change in edited.changes] == [("other", 400), ("test", 400)]


def test_held_request_counts_as_it_stands(repository):
    repository.write(FOLDER, "web")
    own = asking(BOTH[0], "500m 512Mi -> 100m 300Mi")
    code, cause = repository.left(own, deployments=BOTH, neighbours=neighbours("500m 512Mi ->"))
    assert (code, "stays for the neediest" in cause, "on other, needs it as it is" in cause) == ("shared", True, True)
    assert repository.lines(own, deployments=BOTH, neighbours=neighbours("500m 512Mi -> - 200Mi")) == {
        "web/web.yaml": ["-memory: 512Mi", "+memory: 300Mi"]
    }


@pytest.mark.parametrize(
    ("others", "words"),
    [
        (Neighbours(), "shared=include"),
        (neighbours("2 512Mi -> 100m"), "has no advice"),
        (neighbours("500m 512Mi -> 100m", may_change=lambda cluster, namespace: cluster == "test"), "may not propose"),
        (Neighbours(may_change=lambda cluster, namespace: cluster == "test", include=True), "may not propose"),
    ],
    ids=["no advice", "runs other values", "no right", "no right, included"],
)
def test_line_stays_without_advice_or_the_right_for_all(repository, others, words):
    repository.write(FOLDER, "web")
    code, cause = repository.left(of(BOTH[0]), deployments=BOTH, neighbours=others)
    assert (code, words in cause) == ("shared", True), cause


def test_included_users_without_advice_are_listed(repository):
    repository.write(FOLDER | {"../set.yaml": application_set("{{name}}", {"path": "web"})}, "web")
    [change] = repository.edit(of(BOTH[0]), deployments=BOTH, neighbours=Neighbours(include=True)).changes
    assert reached(change) == [("other", "web", "app", "unadvised", 100), (None, "web", "app", "unadvised", None)]
    assert "The ApplicationSet all" in change.also[1].deployment


def test_narrowest_shared_file_is_taken_once_a_hub_lists_the_sets_applications(repository):
    def source(environment):
        return {"path": "chart", "helm": {"valueFiles": [f"/envs/{environment}.yaml"]}}

    repository.write(CHART, "chart")
    repository.write({"envs/prod.yaml": "a: 1\n", "envs/staging.yaml": "a: 2\n"})
    repository.write({"set.yaml": application_set("{{name}}", source("{{metadata.labels.env}}"))})
    places = {"test": "prod", "other": "prod", "staging": "staging"}
    known = [replace(live(source(env), cluster=name), generated_by="all") for name, env in places.items()]
    lines = repository.lines(of(known[0]), deployments=known, neighbours=neighbours("500m 512Mi -> 400m"))
    assert lines == {"envs/prod.yaml": ["+server:", "+resources:", "+requests:", "+cpu: 400m"]}
    assert list(repository.lines(of(known[2]), deployments=known)) == ["envs/staging.yaml"]


def test_request_does_not_rise_above_another_users_own_limit(repository):
    repository.write(CHART, "chart")
    limited = {"path": "chart", "helm": {"valuesObject": {"server": {"resources": {"limits": {"cpu": "600m"}}}}}}
    known = [live({"path": "chart"}), live(limited, cluster="other")]
    others = neighbours("500m 512Mi / 600m ->")
    code, cause = repository.left(asking(known[0], "500m 512Mi -> 2"), deployments=known, neighbours=others)
    assert (code, "has a lower limit" in cause) == ("shared", True), cause


HOOK = """\
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {containers: [{name: job, resources: {{ toJson .Values.server.resources }} }]}}}
"""


@pytest.mark.parametrize("values", [[], ["own.yaml"]], ids=["in place", "override"])
def test_hook_follows_its_releases_key_and_is_listed(repository, values):
    repository.write(CHART | {"templates/hook.yaml": HOOK}, "web")
    repository.write(dict.fromkeys(values, "a: 1\n"))
    [change] = repository.edit(path="web", values=values).changes
    assert reached(change) == [("test", "migrate", "job", "hook", 100)]


def test_job_that_is_no_hook_is_a_user_of_the_key(repository):
    repository.write(CHART | {"templates/job.yaml": HOOK.replace("helm.sh/hook", "a")}, "web")
    code, cause = repository.left(path="web")
    assert (code, "job/migrate (job)" in cause) == ("shared", True), cause


def test_never_edit_keeps_a_file_but_allows_an_overlay(repository):
    repository.write({"vendor/deploy.yaml": deployment()})
    assert repository.left(never_edit=["**/deploy.yaml"])[0] == "never_edit"
    repository.write({"kustomization.yaml": "resources: [vendor/deploy.yaml]\n"})
    assert list(repository.lines(never_edit=["**/deploy.yaml"])) == ["kustomization.yaml"]
