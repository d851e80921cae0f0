"""What a repository holds beside the changed values reaches no table, page, pull request or log."""

from collectors.models import Proposal
from tests.proposals.checkouts import FILES
from tests.proposals.shop import BRANCH, WEB_FILE, causes

SECRET = "hunter2"


def test_password_beside_the_resources_stays_in_git(shop, forge, checkout, client, caplog):
    checkout.write({WEB_FILE: f"{FILES[WEB_FILE]}          args: [--password={SECRET}]\n"})
    checkout.push()

    proposal = shop.propose()

    assert "+              cpu: 100m\n" in proposal["diff"]
    assert SECRET in checkout.read(BRANCH, WEB_FILE)
    page = client.get(f"/proposals/{proposal['id']}/").text
    assert SECRET not in f"{proposal}{page}{list(Proposal.objects.values())}{vars(forge)}{caplog.text}"


def test_error_of_kustomize_is_not_quoted(shop, forge, checkout):
    patch = f"patches: [{{patch: 'password={SECRET}'}}]"
    checkout.write({"apps/shop/kustomization.yaml": f"resources: [web.yaml, api.yaml]\n{patch}\n"})
    checkout.push()

    proposal = shop.propose()

    assert causes(proposal) == {"web": "not_rendered", "api": "not_rendered"}
    assert SECRET not in str(list(Proposal.objects.values()))
