"""Cross-validates the built-in recommenders' margins by job: `python -m benchmarks.crossvalidate TRACE`.

Margins are chosen on some jobs and scored on the others. The shape of the rule is not part of that choice.
"""

from collections.abc import Mapping, Sequence
from itertools import cycle, product
from random import Random
from typing import IO, NamedTuple

import click
from msgspec.structs import replace

from dashboard.cli.backtest import load, table
from sizing.backtest.replay import Score, combined, replay
from sizing.backtest.rules import BuiltIn, Krr, Vpa
from sizing.builtin.profiles import BALANCED, PROFILES, SAFE, Profile
from sizing.values import InvalidValue

FOLDS, HALVES = 8, 200
SPARE_SLACK = 0.005  # kept in hand when margins are chosen
Days = Mapping[str, Mapping[str, Sequence[Score]]]  # by job and rule


class Goal(NamedTuple):
    cpu_slack: float
    cpu_above: float
    memory_slack: float
    overruns_a_day: float

    def met(self, score: Score) -> tuple[bool, ...]:
        return (
            score.cpu_slack < self.cpu_slack,
            score.cpu_above < self.cpu_above,
            score.memory_slack < self.memory_slack,
            score.memory_overruns / score.job_days <= self.overruns_a_day,
        )


GOALS = {BALANCED.name: Goal(0.27, 0.0145, 0.255, 8 / 448), SAFE.name: Goal(0.30, 0.007, 0.285, 2 / 448)}
# CPU and memory don't affect each other, so one candidate tries a value for each.
CANDIDATES = [
    Profile(f"candidate-{index}", index / 200, least, most)
    for index, (least, most) in enumerate(product((0.05, 0.07, 0.09, 0.11), (0.12, 0.16, 0.2, 0.25, 0.3)))
]


@click.command()
@click.argument("trace", type=click.File("rb"))
def main(trace: IO[bytes]) -> None:
    try:
        jobs = load(trace)
    except InvalidValue as error:
        raise click.ClickException(str(error)) from None
    profiles = [*PROFILES.values(), *CANDIDATES]
    days = {job: found for job in jobs if (found := replay(jobs[job], [Vpa(), Krr(), BuiltIn(profiles)]))}
    if len(days) < FOLDS:
        raise click.ClickException(f"It takes {FOLDS} jobs with over three days each, and there are {len(days)}.")
    names, chance = sorted(days), Random(0)
    chance.shuffle(names)
    scores = {rule: _score(days, names, rule) for rule in ("vpa", "krr", *PROFILES)}
    scores |= {f"{rule}, held out": _held_out(days, names, goal) for rule, goal in GOALS.items()}
    click.echo(table(scores))

    click.echo(f"\nShare of {HALVES} random halves of the jobs on which the shipped margins meet each goal:")
    halves = [chance.sample(names, len(names) // 2) for _ in range(HALVES)]
    for rule, goal in GOALS.items():
        met = zip(*(goal.met(_score(days, half, rule)) for half in halves), strict=True)
        shares = (f"{field} {sum(found) / HALVES:.0%}" for field, found in zip(Goal._fields, met, strict=True))
        click.echo(f"{rule}: {', '.join(shares)}")


def _score(days: Days, jobs: Sequence[str], rule: str) -> Score:
    return combined(day for job in jobs for day in days[job][rule])


def _held_out(days: Days, jobs: Sequence[str], goal: Goal) -> Score:
    """Each fold gets the margins that were safest on the other folds, within the goal's slack."""
    folds, scored = dict(zip(jobs, cycle(range(FOLDS)))), []
    for fold in range(FOLDS):
        tried = {c.name: _score(days, [job for job in jobs if folds[job] != fold], c.name) for c in CANDIDATES}
        _, _, cpu = min(
            (max(s.cpu_slack + SPARE_SLACK - goal.cpu_slack, 0), s.cpu_above, name) for name, s in tried.items()
        )
        *_, memory = min(
            (max(s.memory_slack + SPARE_SLACK - goal.memory_slack, 0), s.memory_overruns, -s.memory_slack, name)
            for name, s in tried.items()
        )
        scored += [
            replace(by_memory, cpu_slack=by_cpu.cpu_slack, cpu_above=by_cpu.cpu_above, evictions=None)
            for job in jobs
            if folds[job] == fold
            for by_cpu, by_memory in zip(days[job][cpu], days[job][memory], strict=True)
        ]
    return combined(scored)


if __name__ == "__main__":
    main()
