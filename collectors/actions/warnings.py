"""A change that names a recommender which won't answer is allowed, since that one may be about to start."""

import difflib
from collections.abc import Iterator, Sequence

from collectors.reading.survey import Survey
from sizing.values import Json
from sizing.vpas.plan import Change


def recommender_warnings(after: Json, changes: Sequence[Change], survey: Survey) -> Iterator[str]:
    # Clearing a workload's recommender switches it to the namespace's.
    switched = [change.vpa.recommender for change in changes if change.action == "change" and change.loses_history]
    named = [after["recommender"], *switched] if "recommender" in after else []
    for name in dict.fromkeys(filter(None, [*named, *(after.get("compare_with") or ())])):
        recommender = survey.recommender(name)
        if recommender.source == "vpa" and name != "default":
            known = ["default", *(one.name for one in survey.recommenders if one.source != "vpa")]
            hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, known, n=1))
            yield f"No recommender called {name} was found in this cluster. No advice comes until one runs.{hint}"
        elif recommender.running is False:
            yield f"The recommender {name} is not running. No advice comes from it until it runs."
