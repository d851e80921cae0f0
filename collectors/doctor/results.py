"""The outcome of one check."""

from typing import Literal

from collectors.kube.reading.problems import Problem, ProblemCode
from sizing.values import Value

NOTES: tuple[ProblemCode, ...] = ("standing_by", "webhook_reviews_updates")


class Result(Value, frozen=True):
    level: Literal["ok", "note", "fault"]
    message: str
    fix: str = ""
    code: ProblemCode | None = None


def result_of(problem: Problem) -> Result:
    return Result("note" if problem.code in NOTES else "fault", problem.message, problem.fix, problem.code)
