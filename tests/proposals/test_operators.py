"""A workload that an operator owns is proposed, followed and reverted in the operator's resource."""

import yaml

from tests.pages.browsing import Page
from tests.proposals.shop import BRANCH, changed
from tests.resizes.rollouts import roll_out
from tests.support.workloads import container

FILE = "apps/shop/database.yaml"
DATABASE = """\
apiVersion: example.com/v1
kind: Database
metadata: {name: main, namespace: shop}
spec:
  engine:
    resources:
      requests:
        cpu: 500m
        memory: 512Mi
"""


def test_operators_resource_is_offered_read_back_followed_and_reverted(app, kube, shop, forge, checkout, client):
    kube.custom_kind("example.com", "Database", scale=False)
    owner = kube.custom("Database", "shop", "main", yaml.safe_load(DATABASE)["spec"])
    database = kube.statefulset("shop", "db", owner=owner)
    app.sync()
    shop.advise("100m", names=["db"])
    checkout.write({FILE: DATABASE})
    checkout.push()
    panel = Page(client, client.get("/clusters/test/namespaces/shop/workloads/statefulset/db/")).one(id="patch").text
    assert ("Show the diff" in panel, "would undo a patch" in panel) == (True, True)

    proposal = shop.propose(workload=["db"])
    assert (changed(proposal), "only the rollout confirms" in proposal["proof"]) == ({"db": 100}, True)
    checkout.change(BRANCH, FILE, "100m", "150m")
    forge.end(1, "merged")
    shop.sync()
    assert (changed(shop.get(proposal)), shop.get(proposal)["running"]) == ({"db": 150}, False)
    checkout.change("main", "apps/shop/web.yaml", "load test", "last load test")
    shop.sync()
    assert [change["outcome"] for change in shop.get(proposal)["changes"]] == ["not_applied"]

    resize = roll_out(app, kube, database, [container(cpu="150m", memory="256Mi")], killed=["app"])
    shop.sync()
    assert [change["outcome"] for change in shop.get(proposal)["changes"]] == ["regressed"]
    assert "Open a revert pull request" in client.get(f"/savings/resizes/{resize.pk}/revert/").text

    revert = shop.post(f"resizes/{resize.pk}/revert/")
    shop.work()
    assert (shop.get(revert)["state"], checkout.read(f"{BRANCH}.revert", FILE)) == ("open", DATABASE)
