"""Pages, API, scan, summary, edit and proposals give the same advice from the same facts, whatever is selected."""

import csv
import io
import json
from datetime import timedelta
from random import Random

import pytest
import yaml
from click.testing import CliRunner
from django.utils import timezone

from collectors.models import Usage
from collectors.options import Prometheus
from collectors.usage import rounds
from dashboard.cli.edit import edit
from dashboard.cli.scan import scan
from dashboard.cli.summary import summary
from tests.api.support import SHOP
from tests.prometheus.shop import DAY
from tests.proposals.checkouts import Checkout
from tests.proposals.conftest import api, origin, shop
from tests.support.series import MI, container_usage, pod_owner, replicaset_owner
from tests.support.workloads import container, timestamp

__all__ = ["api", "origin", "shop"]
# Each seed has a workload for each of these, and gives it a second one by chance.
TRAITS = (
    "plain",
    "killed",
    "lowered",
    "scaled",
    "held",
    "deleting",
    "young",
    "stopped",
    "handed",
    "built-in",
    "lapsed",
)
ROW_COLUMNS = ("state", "confidence", "held_back_by", "safe_saving", "source")
ROW_COLUMNS += tuple(
    f"{r}_{part}_{unit}" for r, unit in (("cpu", "millicores"), ("memory", "bytes")) for part in ("target", "suggested")
)


class World:
    """Random workloads with a past that only the database knows, and their manifests."""

    def __init__(self, app, kube, seed):
        self.app, self.kube, self.chance = app, kube, Random(seed)
        self.traits = {
            trait: {trait, self.chance.choice(TRAITS[1:5])}
            if trait != "plain" and self.chance.random() < 0.3
            else {trait}
            for trait in TRAITS
        }
        app.configure(exclude_containers=("logger",))
        for name, traits in self.traits.items():
            self._deploy(name, traits)
        app.sync()

    def having(self, *traits):
        return [name for name, own in self.traits.items() if own.intersection(traits)]

    def _deploy(self, name, traits):
        choose = self.chance.choice
        sizes = choose(["700m", "1", "2"]), choose(["1Gi", "2Gi"])
        containers = [container("app", *sizes, memory_limit=choose([None, "2Gi"]))]
        containers += choose([[], [container(choose(["proxy", "logger"]), "300m", "256Mi")]])
        labels = {"justright/hold": choose(["cpu", "memory"]) if name != "held" else "all"} if "held" in traits else {}
        labels |= {"justright/recommender": "justright-balanced"} if traits & {"built-in", "lapsed"} else {}
        make = choose([self.kube.deployment, self.kube.statefulset])
        made = make("shop", name, containers, choose([1, 3]), labels=labels)
        self.kube.patch(made["kind"], "shop", name, {"metadata": {"finalizers": ["example.com/wait"]}})
        if "scaled" in traits:
            self.kube.hpa("shop", name, made, cpu=60)

    def workload(self, name):
        return self.kube.get("Deployment", "shop", name) or self.kube.get("StatefulSet", "shop", name)

    def containers(self, name):
        return self.workload(name)["spec"]["template"]["spec"]["containers"]

    def recommend(self):
        self.kube.install_metrics()
        for name in self.traits:
            vpa = f"goldilocks-{name}"
            targets = {
                c["name"]: (f"{self.chance.randint(30, 400)}m", f"{self.chance.randint(260, 700)}Mi")
                for c in self.containers(name)
            }
            if name not in self.having("built-in", "lapsed"):
                self.kube.recommend("shop", vpa, targets)
            stopped = {"lastUpdateTime": timestamp(timedelta(60))} if name == "stopped" else None
            days = self.chance.choice([0.5, 3]) if name == "young" else 8
            for each in targets:
                self.kube.checkpoint("shop", vpa, each, days=days, cpu={10: 100}, memory={20: 100}, status=stopped)
        self.app.sync()
        rounds.run(self.app.cluster)
        Usage.objects.filter(vpa="goldilocks-lapsed").update(last_sample=timezone.now() - timedelta(10))
        self.app.sync(deep=False)
        self.app.change("shop", "handed", recommender="frugal")

    def record(self, store):
        now = int(timezone.now().timestamp())
        for name in self.traits:
            end = now - 5 * DAY if name in ("stopped", "lapsed") else now
            start = end - (2 if name == "young" else 8.1) * DAY
            metadata = self.kube.pods(self.workload(name))[0]["metadata"]
            pod, [owner] = metadata["name"], metadata["ownerReferences"]
            store.write(pod_owner("shop", pod, owner["kind"], owner["name"], int(start), end, scrape=3600))
            if owner["kind"] == "ReplicaSet":
                store.write(replicaset_owner("shop", owner["name"], "Deployment", name, int(start), end, scrape=3600))
            for each in self.containers(name):
                levels = self.chance.randint(30, 400), self.chance.randint(100, 700) * MI
                store.write(container_usage("shop", pod, each["name"], int(start), end, *levels, scrape=120))

    def live(self):
        for name in self.having("killed"):
            pod = self.kube.pods(self.workload(name))[0]
            self.kube.oom_kill(pod, at=timedelta(days=1))
            self.app.sync(deep=False)
            self.kube.delete(pod)
        for name in self.having("lowered"):
            path = "/spec/template/spec/containers/0/resources/requests/memory"
            self.kube.patch(self.workload(name), [{"op": "replace", "path": path, "value": "900Mi"}])
        self.kube.delete(self.workload("deleting"))
        self.app.sync(deep=False)

    def files(self):
        objects = [*map(self.workload, self.traits), *self.kube.list("hpa", "shop")]
        for obj in objects:
            obj["metadata"] = {"name": obj["metadata"]["name"], "namespace": "shop"}
            obj.pop("status", None)
        return {f"apps/shop/{o['kind']}-{o['metadata']['name']}.yaml": yaml.safe_dump(o) for o in objects}

    def selections(self):
        choose = self.chance.choice
        yield {}
        yield {
            "workload": ",".join(self.chance.sample(TRAITS, 8)),
            "resource": choose(["cpu", "memory"]),
            "min_saving": choose(["0", "3"]),
            "hpa": choose(["keep", "retarget"]),
        }


def rows_in(text):
    rows = csv.DictReader(io.StringIO(text))
    return {(row["workload"], row["container"]): [row[column] for column in ROW_COLUMNS] for row in rows}


def changes_in(answer):
    """The new requests and the saving of each container, from `edit` or from a proposal."""
    return {
        (change["workload"], change["container"]): (change["after"]["requests"], change["monthly_saving"])
        for change in answer["changes"]
    }


def changed_rows(text):
    """The same from rows."""
    changes = {}
    for row in csv.DictReader(io.StringIO(text)):
        before, after = (
            {
                f"{r}_{unit}": int(row[f"{r}_{part}_{unit}"] or 0)
                for r, unit in (("cpu", "millicores"), ("memory", "bytes"))
            }
            for part in ("request", "suggested")
        )
        raises_limit = row["memory_suggested_limit_bytes"] not in ("", row["memory_limit_bytes"])
        if any(after.values()) and (after != before or raises_limit):
            changes[row["workload"], row["container"]] = after, float(row["safe_saving"])
    return changes


@pytest.mark.parametrize(("seed", "source"), [(0, "vpa"), (1, "prometheus"), (2, "both")])
def test_every_way_of_asking_agrees(request, shop, app, kube, client, origin, tmp_path, seed, source):
    for workload in (shop.web, shop.api):
        kube.delete(workload)
    if source == "prometheus":
        kube.remove_vpa_crd()
    world = World(app, kube, seed)
    if source != "prometheus":
        world.recommend()
    if source != "vpa":
        store = request.getfixturevalue("prometheus")
        world.record(store)
        app.configure(prometheus={"test": Prometheus(store.url)})
    world.live()
    app.run("prometheus", "everything")
    app.sync(deep=False)
    checkout = Checkout(tmp_path / "checkout", origin, world.files())
    shop.list_repository(origin)
    # With a database's file there, the commands use the connection that this process has.
    (tmp_path / "justright.sqlite3").touch()

    def run(command, *flags):
        common = ["--kubeconfig", app.options.kubeconfig, "--data-dir", str(tmp_path)]
        result = CliRunner().invoke(command, [*flags, *common], catch_exceptions=False)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    served = b"".join(client.get("/api/v1/recommendations/?format=csv&namespace=shop").streaming_content).decode()
    assert rows_in(run(summary, "-n", "shop", "--format", "csv")) == rows_in(served)
    codes = {code for row in csv.DictReader(io.StringIO(served)) for code in row["held_back_by"].split()}
    assert codes >= {"oom_killed", "watching", "unmeasured", "hold"}
    assert not [name for name, _ in changed_rows(served) if name == "deleting"]

    for selection in world.selections():
        flags = ["-n", "shop", *(f"--{name.replace('_', '-')}={value}" for name, value in selection.items())]
        rows = run(summary, *flags, "--format", "csv")
        expected = changed_rows(rows)
        assert expected
        assert changes_in(json.loads(run(edit, str(checkout.folder), *flags, "--dry-run", "--format=json"))) == expected
        asked = selection | ({"workload": selection["workload"].split(",")} if selection else {})
        assert changes_in(shop.propose(push=False, **asked)) == expected

        reports = [
            run(summary, *flags, "--format", "markdown"),
            client.get(f"/api/v1/{SHOP}report/", selection).text,
            client.get(f"/{SHOP}export/", selection | {"file": "report"}).text,
        ]
        if source == "prometheus":
            flags += ["--prometheus-url", store.url, "--exclude-containers", "logger"]
            assert changed_rows(run(scan, *flags, "--format", "csv")) == expected
            reports.append(run(scan, *flags, "--format", "markdown"))
        tables = {report.partition("## Changes")[2].partition("\n## ")[0] for report in reports}
        assert [table.count("\n| `") for table in tables] == [len(expected)]
