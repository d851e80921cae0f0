"""GitHub, and Gitea and Forgejo, whose API is modelled on it."""

from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile

import msgspec
from msgspec.structs import replace

from collectors.gitops.forges.api import Api, ForgeError
from collectors.gitops.forges.forge import PullRequest
from collectors.gitops.repositories import Location
from collectors.options import Repository
from sizing.values import Json


class _Repository(msgspec.Struct):
    id: int
    archived: bool = False
    permissions: dict[str, bool] = {}


class _Branch(msgspec.Struct):
    ref: str
    label: str = ""  # here Gitea keeps the name of a branch that was deleted
    sha: str | None = None
    repo: _Repository | None = None


class _Pull(msgspec.Struct):
    number: int
    html_url: str
    state: str
    head: _Branch
    base: _Branch
    created_at: datetime
    merged_at: datetime | None = None
    closed_at: datetime | None = None
    merge_commit_sha: str | None = None  # on GitHub, that of a test merge until it is merged
    merge_base: str | None = None  # only Gitea has it; its `base.sha` moves on after the merge

    def is_from(self, branch: str) -> bool:
        is_own = self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id
        return bool(is_own) and branch in (self.head.ref, self.head.label)

    def value(self) -> PullRequest:
        pull = PullRequest(self.number, self.html_url, "open", self.base.ref, self.head.sha)
        if self.merged_at:
            return replace(
                pull,
                state="merged",
                ended_at=self.merged_at,
                merge_commit=self.merge_commit_sha or None,
                base_commit=self.merge_base or self.base.sha,
            )
        return pull if self.state == "open" else replace(pull, state="closed", ended_at=self.closed_at)


class GitHub:
    def __init__(self, repository: Repository, place: Location, token: str) -> None:
        *_, self._owner, name = place.project.split("/")
        self._api = self.api(repository, place, token)
        self._repository = repository
        self._path = f"/repos/{self._owner}/{name}"

    @classmethod
    def api(cls, repository: Repository, place: Location, token: str) -> Api:
        root = "/".join([place.origin, *place.project.split("/")[:-2]])
        return Api(repository.api_url or cls._api_url(place, root), token, cls._headers(token))

    def may_push(self) -> bool:
        found = self._api.call("GET", self._path, _Repository)
        # The answer to an app's token has no permissions, or none that is true.
        return not found.archived and (found.permissions.get("push", False) or not any(found.permissions.values()))

    def find(self, branch: str) -> PullRequest | None:
        return next((pull.value() for pull in self._pulls(branch, "open") if pull.is_from(branch)), None)

    def latest(self, branch: str, since: datetime) -> PullRequest | None:
        recent = takewhile(lambda pull: pull.created_at >= since, self._pulls(branch, "all"))
        return next((pull.value() for pull in recent if pull.is_from(branch)), None)

    def get(self, number: int) -> PullRequest:
        return self._api.call("GET", f"{self._path}/pulls/{number}", _Pull).value()

    def create(self, branch: str, base: str, title: str, description: str) -> PullRequest:
        body = {"head": branch, "base": base, "body": description} | self._titled(title)
        return self._api.call("POST", f"{self._path}/pulls", _Pull, body).value()

    def add_labels(self, number: int) -> None:
        self._api.call("POST", f"{self._path}/issues/{number}/labels", object, {"labels": self._repository.labels})

    def add_reviewers(self, number: int) -> None:
        names = self._repository.reviewers
        body = {
            "reviewers": [name for name in names if "/" not in name],
            "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
        }
        self._api.call("POST", f"{self._path}/pulls/{number}/requested_reviewers", object, body)

    def describe(self, number: int, description: str) -> None:
        self._api.call("PATCH", f"{self._path}/pulls/{number}", object, {"body": description})

    def comment(self, number: int, text: str) -> None:
        self._api.call("POST", f"{self._path}/issues/{number}/comments", object, {"body": text})

    def close(self, number: int) -> None:
        self._api.call("PATCH", f"{self._path}/pulls/{number}", object, {"state": "closed"})

    def merged_head(self, pull: PullRequest) -> str:
        return f"refs/pull/{pull.number}/head"

    @staticmethod
    def _api_url(place: Location, root: str) -> str:
        is_hosted = place.host == "github.com" or place.host.endswith(".ghe.com")
        return f"https://api.{place.host}" if is_hosted else f"{root}/api/v3"

    @staticmethod
    def _headers(token: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}

    def _pulls(self, branch: str, state: str) -> Iterator[_Pull]:
        """The newest come first."""
        head = f"{self._owner}:{branch}"
        return self._api.pages(f"{self._path}/pulls", list[_Pull], state=state, head=head, per_page=100)

    def _titled(self, title: str) -> Json:
        return {"title": title, "draft": self._repository.draft}


class Gitea(GitHub):
    def comment(self, number: int, text: str) -> None:
        try:
            super().comment(number, text)
        except ForgeError as error:
            if error.status != 403:
                raise
            # A token without the scope write:issue may still comment in a review.
            self._api.call("POST", f"{self._path}/pulls/{number}/reviews", object, {"event": "COMMENT", "body": text})

    @staticmethod
    def _api_url(place: Location, root: str) -> str:
        return f"{root}/api/v1"

    @staticmethod
    def _headers(token: str) -> dict[str, str]:
        return {"Authorization": f"token {token}"}

    def _pulls(self, branch: str, state: str) -> Iterator[_Pull]:
        return self._api.pages(f"{self._path}/pulls", list[_Pull], state=state, limit=50)

    def _titled(self, title: str) -> Json:
        return {"title": f"WIP: {title}" if self._repository.draft else title}
