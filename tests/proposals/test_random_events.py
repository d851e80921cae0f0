"""Whatever happens, in whatever order, the proposals end up saying what Gitea has.

JUSTRIGHT_TEST_SEEDS=50 tries more sequences.
"""

import os
import random
import re
from contextlib import suppress

import pytest
from django.utils import timezone

from collectors.gitops.forges.api import Api
from collectors.gitops.git import Git
from collectors.models import Activity, Job, Proposal
from tests.proposals.shop import BRANCH, changed
from tests.resizes.rollouts import roll_out
from tests.support.workloads import container

WORKLOADS = ("web", "api")


class World:
    """Only CPU is proposed. The model knows what people did, and reads everything else from Gitea."""

    def __init__(self, seed, app, kube, shop, deploy):
        self.random, self.app, self.kube, self.shop, self.deploy = random.Random(seed), app, kube, shop, deploy
        self.story = []
        self.merges = {}  # what each merge changed on the base
        self.notes = {}  # a file that a person has added to an open pull request
        self.asked = None  # the last request, until the proposals have settled
        self.calls_until_crash = None

    def pulls(self, state="all"):
        found = []
        while page := self.deploy.call("GET", f"pulls?state={state}&page={len(found) // 2 + 1}")[len(found) % 2 :]:
            found += page
        return found

    def step(self):
        events = [self.ask, self.advise, self.outage, self.restart, self.tick, self.settle]
        if self.pulls("open"):
            events += [self.close, self.merge, self.push, self.update_branch] * 2
        else:
            events += [self.ask] * 3 + [self.reopen] * 3 * bool(self.closed())
        event = self.random.choice(events)
        self.story.append(event.__name__)
        event()

    def closed(self):
        return [pull["number"] for pull in self.pulls("closed") if not pull["merged"]]

    def open_number(self):
        return self.pulls("open")[0]["number"]

    def ask(self):
        self.asked = self.random.choice([["web"], ["api"], list(WORKLOADS)])
        self.shop.post(workload=self.asked, resource="cpu")
        if self.random.random() < 0.8:
            self.work()

    def advise(self):
        self.asked = None
        self.shop.advise(self.random.choice(["50m", "100m", "200m"]), names=[self.random.choice(WORKLOADS)])

    def close(self):
        self.asked = None
        self.deploy.set_state(self.open_number(), "closed")

    def reopen(self):
        self.asked = None
        self.deploy.tries("PATCH", f"pulls/{self.random.choice(self.closed())}", {"state": "open"})

    def merge(self):
        self.asked = None
        number, before = self.open_number(), self.deploy.cpu("main")
        if not self.deploy.merge(number, self.random.choice(["merge", "squash", "rebase"])):
            return
        self.merges[number] = {name: cpu for name, cpu in self.deploy.cpu("main").items() if cpu != before[name]}
        self.notes.pop(number, None)
        # The team goes back to large requests in the end, so that there is something to propose again.
        self.deploy.git("checkout", self.deploy.git("rev-list", "--max-parents=0", "HEAD"), "--", "apps/shop")
        if self.random.random() < 0.5:
            for name, cpu in self.merges[number].items():
                for value in (cpu, 500):
                    roll_out(
                        self.app, self.kube, getattr(self.shop, name), [container(cpu=f"{value}m", memory="512Mi")]
                    )
        self.deploy.push()

    def push(self):
        self.asked = None
        self.deploy.switch(BRANCH)
        file = self.deploy.folder / f"apps/shop/{self.random.choice(WORKLOADS)}.yaml"
        file.write_text(re.sub(r"cpu: \d+m", f"cpu: {self.random.choice([150, 450, 500])}m", file.read_text()))
        self.notes[self.open_number()] = note = f"note-{len(self.story)}.txt"
        self.deploy.write({note: "Reviewed."})
        self.deploy.push(BRANCH, amend=self.random.random() < 0.3)

    def update_branch(self):
        self.deploy.update_branch(self.open_number(), self.random.choice(["merge", "rebase"]))

    def outage(self):
        self.deploy.relay.is_down = True
        self.tick()

    def restart(self):
        """The process dies just after one of its next calls to Git or the forge."""
        self.calls_until_crash = self.random.randrange(5)

    def tick(self):
        with suppress(SystemExit):
            self.shop.after(minutes=self.random.choice([1, 11, 1500]))

    def work(self):
        Job.objects.update(due=timezone.now(), leased_until=None)
        with suppress(SystemExit):
            self.shop.work()

    def crashing(self, call):
        def wrapped(*arguments, **options):
            result = call(*arguments, **options)
            if self.calls_until_crash is not None:
                self.calls_until_crash = self.calls_until_crash - 1 if self.calls_until_crash else None
                if self.calls_until_crash is None:
                    raise SystemExit
            return result

        return wrapped

    def branch_changes(self):
        self.deploy.switch("main")
        base = self.deploy.git("rev-parse", "HEAD")
        after = self.deploy.cpu(BRANCH)
        before = self.deploy.cpu_at(self.deploy.git("merge-base", base, "HEAD"))
        return {name: cpu for name, cpu in after.items() if cpu != before[name]}

    def settle(self):
        self.deploy.relay.is_down, self.calls_until_crash = False, None
        self.work()
        self.shop.sync()
        proposals = self.shop.all()
        pulls = {pull["number"]: pull for pull in self.pulls()}
        assert sorted(proposal["number"] for proposal in proposals if proposal["number"]) == sorted(pulls)
        for proposal in proposals:
            assert proposal["state"] != "queued"
            assert "Justright failed" not in (proposal["reason"] or "")
            if proposal["number"]:
                self.check(proposal, pulls[proposal["number"]])
        assert not Activity.objects.filter(after_json__contains="proposal").exclude(outcome__in=("applied", "refused"))
        if self.asked:
            self.check_request()

    def check(self, proposal, pull):
        number = pull["number"]
        if pull["merged"]:
            assert (proposal["state"], changed(proposal)) == ("merged", self.merges[number])
        elif pull["state"] == "closed":
            assert proposal["state"] in ("closed", "empty")
        else:
            assert (proposal["state"], changed(proposal)) == ("open", self.branch_changes())
            notes = {file.name for file in self.deploy.folder.glob("note-*")}
            assert number not in self.notes or (self.notes[number] in notes and proposal["is_amended"])
            if not self.notes:
                assert not proposal["is_amended"]
                assert all(f"**{cpu}m**" in pull["body"] for cpu in changed(proposal).values()) or proposal["reason"]

    def check_request(self):
        """It is in the pull request, or each workload is left out with a cause, or it is shown as not done."""
        entry = Activity.objects.filter(after_json__contains="proposal").first()
        proposal = Proposal.objects.get(pk=entry.after["proposal"]["id"])
        if entry.outcome == "refused":
            assert entry.reason in (proposal.not_done, proposal.reason)
        else:
            assert {item.workload.name for item in (*proposal.changes, *proposal.skipped)} == set(self.asked)


@pytest.mark.parametrize("seed", range(int(os.environ.get("JUSTRIGHT_TEST_SEEDS", 1))))
def test_the_proposals_say_what_the_forge_has_after_random_events(app, kube, shop, deploy, monkeypatch, seed):
    world = World(seed, app, kube, shop, deploy)
    monkeypatch.setattr(Api, "call", world.crashing(Api.call))
    monkeypatch.setattr(Git, "push", world.crashing(Git.push))
    try:
        world.ask()
        for _ in range(20):
            world.step()
        world.settle()
    finally:
        print(*world.story)
    assert world.pulls()
