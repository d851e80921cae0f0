"""What is realised, by the rules alone."""

import random

import pytest

from sizing.values import Resources, total
from tests.ledger.simulation import SimulatedStory
from tests.ledger.story import LESS_CPU, LESS_MEMORY, USUAL, sized
from tests.support.workloads import container

SIDECAR = sized("100m", "64Mi", name="sidecar")


def test_deleted_workload_has_realised_nothing_however_often_it_comes_back(story):
    story.look()
    for _ in range(3):
        story.deploy(sized("1"))
        story.resize(sized("200m"))
        assert story.realised().cpu == 1600
        story.delete()
        assert story.changes() == {}
    assert [(resize.saving.cpu, bool(resize.ended_at)) for resize in story.resizes()] == [(0, True)] * 3


def test_saving_ends_on_the_day_of_the_deletion(story):
    story.deploy(sized("1"))
    story.resize(sized("200m"))
    first_day = story.now.date()
    story.passes(days=2)
    story.delete()
    by_resizes = [(delta.day, delta.amounts.cpu) for delta in story.deltas if delta.cause == "resizes"]
    assert by_resizes == [(first_day, -1600), (story.now.date(), 1600)]


@pytest.mark.parametrize(("again", "then", "realised"), [("200m", "1", 0), ("200m", "100m", 200), ("2", "200m", 3600)])
def test_workload_that_comes_back_counts_only_what_is_new(story, again, then, realised):
    story.deploy(sized("1"))
    story.resize(sized("200m"))
    story.delete()
    story.deploy(sized(again))
    story.resize(sized(then))
    assert story.realised().cpu == realised


@pytest.mark.parametrize("replicas", [0, 1, 10])
def test_each_step_back_takes_back_its_share_however_many_replicas_there_are(story, replicas):
    story.deploy(sized("1"), replicas=6)
    story.resize(sized("200m"))
    story.scale(replicas)
    realised = []
    for cpu in ("500m", "1", "1500m", "1"):
        story.edit(sized(cpu))
        story.finish()
        realised.append(story.realised().cpu)
    assert realised == [3000, 0, -500 * replicas, 0]


def test_revert_takes_back_its_own_resize_and_not_an_average(story):
    story.deploy(sized("1"))
    story.resize(sized("800m"))
    story.scale(10)
    story.resize(sized("200m"))
    assert story.realised().cpu == 6400
    story.resize(sized("800m"))
    assert (story.realised().cpu, story.changes()["reverts"]) == (400, (6000, 0))


def test_removed_container_takes_its_saving_with_it(story):
    story.deploy(USUAL, SIDECAR)
    story.resize(USUAL, sized("20m", "64Mi", name="sidecar"))
    story.resize(USUAL)
    assert story.changes() == {"other": (-200, -128)}


def test_saving_is_that_of_the_pods_effective_request(story):
    story.deploy()
    story.patch({"template": {"spec": {"initContainers": [container("setup", "400m", "64Mi")]}}})
    story.finish()
    story.resize(LESS_CPU)
    assert (len(story.resizes()), story.changes()) == (1, {"resizes": (-200, 0)})
    story.resize(sized("400m"))
    assert story.changes() == {"resizes": (-200, 0)}


def test_rollout_that_is_taken_back_before_a_pod_ran_saves_and_costs_nothing(story):
    story.deploy()
    story.begin(LESS_MEMORY)
    story.resize(USUAL)
    assert (story.changes(), [resize.outcome for resize in story.resizes()]) == ({}, ["reverted", "watching"])


def test_resize_that_is_made_again_after_its_revert_saves_once(story):
    story.deploy()
    for size in (LESS_CPU, USUAL, LESS_CPU):
        story.resize(size)
    assert story.changes() == {"resizes": (-1200, 0), "reverts": (600, 0)}
    kinds = [(resize.is_revert, resize.lowered) for resize in story.resizes()]
    assert kinds == [(False, ("cpu",)), (True, ()), (False, ("cpu",))]


def test_second_try_counts_by_its_own_pods(story):
    story.deploy()
    story.begin(LESS_CPU)
    story.resize(USUAL)
    story.scale(3)
    story.resize(LESS_CPU)
    assert story.realised().cpu == 900


def test_steps_that_not_all_pods_took_count_as_one(story):
    story.deploy()
    for cpu in ("200m", "300m"):
        story.edit(sized(cpu))
        story.look()
    assert story.changes() == {}
    story.replace_one_pod()
    assert story.changes() == {"resizes": (-200, 0)}
    story.resize(sized("200m"))
    assert story.changes() == {"resizes": (-600, 0)}


@pytest.mark.parametrize("replicas", [0, 1])
def test_revert_takes_back_the_whole_saving_also_after_it_has_held(story, replicas):
    story.deploy(replicas=3)
    story.resize(LESS_CPU)
    for _ in range(3):
        story.passes(days=2.5)
    story.scale(replicas)
    story.edit(USUAL)
    story.finish()
    assert (story.outcomes()[0], story.realised().cpu, story.changes()["reverts"]) == (("held",), 0, (900, 0))


def test_revert_of_what_was_not_counted_costs_nothing(story):
    story.deploy()
    story.switch(False)
    story.resize(LESS_CPU)
    story.switch(True)
    story.resize(USUAL)
    assert story.changes() == {}


class RandomStory(SimulatedStory):
    """`first` has the values with which each of the template's containers was made."""

    def __init__(self, seed):
        super().__init__()
        self.chance = random.Random(seed)
        self.first = {"app": self._size("app"), "sidecar": self._size("sidecar")}
        self.template = dict(self.first)
        self.deploy(*self.template.values(), replicas=self.chance.randint(1, 4))

    def step(self):
        steps = [self._edit] * 3 + [self.finish, self.finish, self.replace_one_pod, self._scale, self._wait]
        steps += [self._recreate, self._switch, self._toggle_sidecar, self._change_init_container]
        self.is_looking = self.chance.random() < 0.85
        self.chance.choice(steps)()

    def _size(self, name):
        cpu = self.chance.choice([None, "100m", "200m", "333m", "500m", "1", "2"])
        return container(name, cpu, self.chance.choice(["64Mi", "100M", "1Gi"]), self.chance.choice([None, "3"]))

    def _edit(self):
        for name in self.chance.sample(sorted(self.template), self.chance.randint(1, len(self.template))):
            self.template[name] = self.chance.choice([self._size(name), self._size(name), self.first[name]])
        self.edit(*self.template.values())
        self.look()

    def _scale(self):
        self.scale(self.chance.randint(0, 7))

    def _wait(self):
        self.passes(days=2.9)

    def _switch(self):
        self.switch(not self.is_enabled)

    def _recreate(self):
        was_looking, self.is_looking = self.is_looking, True
        self.look()
        self.is_looking = was_looking
        self.delete()
        self.template = {name: self.chance.choice([size, self.first[name]]) for name, size in self.template.items()}
        self.deploy(*self.template.values(), replicas=self.chance.randint(0, 4))

    def _toggle_sidecar(self):
        self.is_looking = True
        if self.template.pop("sidecar", None) is None:
            self.template["sidecar"] = self.first["sidecar"]
        self.edit(*self.template.values())
        self.look()

    def _change_init_container(self):
        init_containers = self.chance.choice([[], [container("setup", "800m", "512Mi")]])
        self.patch({"template": {"spec": {"initContainers": init_containers}}})
        self.look()


@pytest.mark.parametrize("seed", range(60))
def test_causes_add_up_and_a_template_at_its_first_values_has_realised_nothing(seed):
    story = RandomStory(seed)
    for _ in range(25):
        story.step()
        requests = story.requests.get("web")
        requested = requests.requested if requests and requests.counted else Resources(0, 0)
        assert total(delta.amounts for delta in story.deltas) == requested
        assert total(resize.realised for resize in story.resizes()) == story.realised()

    story.is_looking = True
    if seed % 4:
        story.edit(*(story.first[name] for name in story.template))
        story.finish()
    else:
        story.look()
        story.delete()
    assert story.realised() == total(resize.saving for resize in story.resizes()) == Resources(0, 0)
