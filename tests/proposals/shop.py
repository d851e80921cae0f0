"""A namespace with two Deployments, and what people do with its proposals."""

import json
from datetime import timedelta

import yaml
from django.db.models import F
from django.utils import timezone

from collectors.gitops.repositories import read_repositories
from collectors.models import Job, Proposal
from tests.api.support import SHOP
from tests.fixtures import ENABLED
from tests.support.workloads import container

BRANCH, WEB_FILE = "justright/test/shop", "apps/shop/web.yaml"
ADVISED = container(cpu="100m", memory="256Mi")


class Shop:
    """Both request 500m and 512Mi, and are advised 100m and 256Mi."""

    def __init__(self, app, kube, api, folder):
        self._app, self._kube, self._api, self.file = app, kube, api, folder / "repositories.yaml"
        self._measured = set()
        kube.namespace("shop", labels=ENABLED)
        self.web = kube.deployment("shop", "web", replicas=2, labels={"team": "retail"})
        self.api = kube.deployment("shop", "api")
        app.sync()
        self.advise("100m", "256Mi", ["web", "api"])

    def advise(self, cpu, memory="256Mi", names=("web",)):
        for name in names:
            self._kube.recommend("shop", f"goldilocks-{name}", {"app": (cpu, memory)})
            if name not in self._measured:
                self._measured.add(name)
                self._kube.checkpoint("shop", f"goldilocks-{name}", days=9)
        self._app.sync()

    def list_repository(self, url, **entry):
        self.file.write_text(yaml.safe_dump([{"url": str(url), "paths": {"shop": "apps/shop"}, **entry}]))
        self._app.configure(repositories=read_repositories(self.file))

    def post(self, path=f"{SHOP}proposals/", status=202, **body):
        return self._api.call("POST", path, json.dumps(body), status=status)

    def propose(self, **body):
        [queued] = self.post(**body)
        self.work()
        return self.get(queued)

    def get(self, proposal):
        return self._api.get(f"proposals/{proposal['id']}/")

    def all(self):
        return self._api.get("proposals/")["results"]

    def work(self):
        while Job.objects.filter(due__lte=timezone.now()).exists():
            self._app.work()

    def retry(self):
        assert Job.objects.filter(kind="proposal").update(due=timezone.now(), leased_until=None)
        self.work()

    def sync(self):
        """As a person asks for it."""
        self._api.call("POST", "clusters/test/sync/", status=202)
        self.work()

    def after(self, **time):
        """Makes the proposals that much older, and runs what the controller runs each interval."""
        names = ("edited_at", "scheduled_at", "checked_at", "ended_at")
        Proposal.objects.update(**{name: F(name) - timedelta(**time) for name in names})
        self._app.run("proposals")
        self.work()


def changed(proposal):
    return {change["workload"]: change["after"]["requests"]["cpu_millicores"] for change in proposal["changes"]}


def causes(proposal):
    return {skipped["workload"]: skipped["code"] for skipped in proposal["skipped"]}
