import json
import time

from click.testing import CliRunner

from collectors.options import Prometheus
from dashboard.cli.scan import scan
from tests.fixtures import ENABLED
from tests.support.series import MI, container_usage

DAY, HOUR = 86_400, 3600


class Shop:
    """The namespace `shop`, and a store with its history."""

    def __init__(self, app, kube, store):
        self.app, self.kube, self.store = app, kube, store
        self.now = int(time.time()) // 60 * 60
        kube.namespace("shop", labels=ENABLED)

    def ago(self, days):
        return self.now - round(days * DAY)

    def used(self, pod, cpu=100, memory=200 * MI, days=8.1, until=0, container="app", namespace="shop", **options):
        options.setdefault("scrape", 120)
        return container_usage(namespace, pod, container, self.ago(days), self.ago(until) + 1, cpu, memory, **options)

    def pods(self, workload):
        return [pod["metadata"]["name"] for pod in self.kube.pods(workload)]

    def deploy(self, name="web", containers=None, **usage):
        """A Deployment of one pod, by default with requests of 500m and 512Mi. Returns the pod's name."""
        [pod] = self.pods(self.kube.deployment(usage.get("namespace", "shop"), name, containers))
        self.store.write(self.used(pod, **usage))
        return pod

    def run(self, *flags, url=None, kubeconfig=None):
        address = [] if url == "" else ["--prometheus-url", url or self.store.url]
        arguments = ["--kubeconfig", str(kubeconfig or self.app.options.kubeconfig), *address, *flags]
        return CliRunner().invoke(scan, arguments, catch_exceptions=False)

    def scan(self, *flags, **options):
        """The rows by workload, and by `workload/container` unless the container is `app`."""
        result = self.run("--format", "json", *flags, **options)
        assert result.exit_code == 0, result.stderr
        rows = json.loads(result.stdout)["results"]
        return {f"{row['workload']}/{row['container']}".removesuffix("/app"): row for row in rows}

    def refusal(self, *flags, **options):
        result = self.run(*flags, **options)
        assert (result.exit_code != 0, result.stdout) == (True, "")
        return result.stderr

    def connect(self, url=None, **settings):
        self.app.configure(prometheus={"test": Prometheus(url or self.store.url, **settings)})

    def sync(self):
        """What follows `Sync now`: the sync, reading Prometheus, a round of the recommenders, and storing all that."""
        self.app.sync()
        self.app.run("prometheus", "everything")
        self.app.work()
        self.app.sync()


def peaks(row):
    return row["cpu_millicores"]["peak"], row["memory_bytes"]["peak"] and row["memory_bytes"]["peak"] / MI


def codes(row):
    return [finding["code"] for finding in row["findings"]]
