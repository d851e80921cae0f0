"""One enabled namespace on the real API server, and its advice as the API gives it."""

import yaml

from sizing.quantities import MI
from tests.fixtures import ENABLED
from tests.support.workloads import container

API = "/api/v1/clusters/test/namespaces/shop/workloads"


def guaranteed(name="app", cpu="1", memory="1Gi", **fields):
    return container(name, cpu, memory, cpu, memory, **fields)


def env(**variables):
    return [
        {"name": name} | ({"value": v} if isinstance(v, str) else {"valueFrom": v}) for name, v in variables.items()
    ]


class Shop:
    def __init__(self, app, kube, client):
        self.app, self.kube, self.client = app, kube, client
        kube.namespace("shop", labels=ENABLED)

    def advise(self, *, days=9, upper=None, **targets):
        """Takes each workload's target for `app`, or its targets by container."""
        self.app.sync()
        for name, target in targets.items():
            target = target if isinstance(target, dict) else {"app": target}
            self.kube.recommend("shop", f"goldilocks-{name}", target, upper=upper and dict.fromkeys(target, upper))
            for one in target:
                self.kube.checkpoint("shop", f"goldilocks-{name}", one, days=days)
        self.app.sync()

    def row(self, name="web", container="app"):
        return self.app.row("shop", name, container)

    def findings(self, name="web", container="app"):
        return self.app.findings("shop", name, container)

    def suggested(self, name="web", container="app"):
        """The requests in millicores and Mi, and what held them back."""
        row = self.row(name, container)
        return row.cpu_suggested, row.memory_suggested and row.memory_suggested / MI, row.held_back_by

    def answer(self, name="web", kind="deployment"):
        return self.client.get(f"{API}/{kind}/{name}/patch/")

    def patch(self, name="web", kind="deployment"):
        """What the patch writes, by container, and under "" for the pod."""
        answer = self.answer(name, kind)
        assert answer.status_code == 200, answer.content
        spec = (yaml.safe_load(answer.content) or {}).get("spec", {}).get("template", {}).get("spec", {})
        written = {one["name"]: one["resources"] for one in spec.get("containers", []) + spec.get("initContainers", [])}
        return written | ({"": spec["resources"]} if "resources" in spec else {})
