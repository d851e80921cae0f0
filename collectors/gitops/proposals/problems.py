"""The repositories that fail, as problems for the pages and the API."""

from collectors import options
from collectors.kube.reading.problems import Problem
from collectors.models import RepositoryStatus

FIX = "Until that is mended, no pull request is opened or updated there. Justright checks again each interval."
WITHOUT_NAMES = Problem(
    "repository_unavailable", "A Git repository or its forge can't be used just now.", "Ask whoever runs Justright."
)


def of_repositories() -> list[Problem]:
    if not (urls := [repository.url for repository in options.current().repositories.git]):
        return []
    failing = RepositoryStatus.objects.filter(url__in=urls).exclude(fault=None).order_by("url")
    return [Problem("repository_unavailable", f"{status.url} can't be used. {status.fault}", FIX) for status in failing]
