"""GitLab, which calls a pull request a merge request."""

import re
from datetime import UTC, datetime
from time import sleep
from urllib.parse import quote, urlsplit

import msgspec
from msgspec.structs import replace

from collectors.gitops.forges.api import Api, ForgeError
from collectors.gitops.forges.forge import PullRequest
from collectors.gitops.repositories import Location
from collectors.options import Repository
from sizing.values import Json, listed

_DEVELOPER = 30
# GitLab's API may not know a new branch for some 40 seconds after the push.
_PAUSES_FOR_A_BRANCH = (1, 2, 4, 8, 15, 15, 15)
_UNKNOWN_BRANCH = re.compile(r"source.branch\b.*does not exist", re.IGNORECASE)


class _Access(msgspec.Struct):
    access_level: int


class _Project(msgspec.Struct):
    id: int
    archived: bool = False
    permissions: dict[str, _Access | None] = {}


class _User(msgspec.Struct):
    id: int


class _DiffRefs(msgspec.Struct):
    base_sha: str | None = None


class _MergeRequest(msgspec.Struct):
    iid: int
    web_url: str
    state: str  # `locked` while it is being merged
    source_branch: str
    target_branch: str
    source_project_id: int | None = None
    target_project_id: int | None = None
    sha: str | None = None
    merged_at: datetime | None = None
    closed_at: datetime | None = None
    merge_commit_sha: str | None = None  # null after a fast-forward
    squash_commit_sha: str | None = None
    diff_refs: _DiffRefs | None = None  # lists leave it out

    def value(self) -> PullRequest:
        pull = PullRequest(self.iid, self.web_url, "open", self.target_branch, self.sha)
        if self.state == "merged":
            return replace(
                pull,
                state="merged",
                ended_at=self.merged_at,
                merge_commit=self.merge_commit_sha or self.squash_commit_sha,
                base_commit=self.diff_refs.base_sha if self.diff_refs else None,
            )
        return replace(pull, state="closed", ended_at=self.closed_at) if self.state == "closed" else pull


class GitLab:
    def __init__(self, repository: Repository, place: Location, token: str) -> None:
        url = repository.api_url or f"{place.origin}/api/v4"
        # A GitLab that is served under a path has it in a repository's web address too.
        prefix = urlsplit(url).path.removesuffix("/api/v4") if place.is_web else ""
        project = f"/{place.project}".removeprefix(f"{prefix}/").lstrip("/")
        self._api, self._repository = Api(url, token, {"Authorization": f"Bearer {token}"}), repository
        self._project = f"/projects/{quote(project, safe='')}"
        self._path = f"{self._project}/merge_requests"

    def may_push(self) -> bool:
        project = self._api.call("GET", self._project, _Project)
        # An administrator, or a member of an invited group, has no level here.
        levels = [access.access_level for access in project.permissions.values() if access]
        return not project.archived and max(levels, default=_DEVELOPER) >= _DEVELOPER

    def find(self, branch: str) -> PullRequest | None:
        return self._newest(branch, state="opened")

    def latest(self, branch: str, since: datetime) -> PullRequest | None:
        return self._newest(branch, state="all", created_after=f"{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}")

    def get(self, number: int) -> PullRequest:
        return self._api.call("GET", f"{self._path}/{number}", _MergeRequest).value()

    def create(self, branch: str, base: str, title: str, description: str) -> PullRequest:
        body = {
            "source_branch": branch,
            "target_branch": base,
            "title": f"Draft: {title}" if self._repository.draft else title,
            "description": description,
            "remove_source_branch": True,
        }
        for pause in _PAUSES_FOR_A_BRANCH:
            try:
                return self._api.call("POST", self._path, _MergeRequest, body).value()
            except ForgeError as error:
                if not _UNKNOWN_BRANCH.search(error.said):
                    raise
            sleep(pause)
        return self._api.call("POST", self._path, _MergeRequest, body).value()

    def add_labels(self, number: int) -> None:
        self._put(number, {"add_labels": ",".join(self._repository.labels)})

    def add_reviewers(self, number: int) -> None:
        users = {
            name: self._api.call("GET", "/users", list[_User], username=name) for name in self._repository.reviewers
        }
        if ids := [found[0].id for found in users.values() if found]:
            self._put(number, {"reviewer_ids": ids})
        if unknown := [name for name, found in users.items() if not found]:
            raise ForgeError(f"GitLab has no user called {listed(unknown)}.", 404)

    def describe(self, number: int, description: str) -> None:
        self._put(number, {"description": description})

    def comment(self, number: int, text: str) -> None:
        self._api.call("POST", f"{self._path}/{number}/notes", object, {"body": text})

    def close(self, number: int) -> None:
        self._put(number, {"state_event": "close"})

    def merged_head(self, pull: PullRequest) -> str:
        # GitLab deletes the ref two weeks after the merge, and keeps the commit.
        return pull.head or f"refs/merge-requests/{pull.number}/head"

    def _newest(self, branch: str, **query: str) -> PullRequest | None:
        for request in self._api.pages(self._path, list[_MergeRequest], source_branch=branch, per_page=100, **query):
            if request.source_branch == branch and request.source_project_id == request.target_project_id:
                return request.value()
        return None

    def _put(self, number: int, body: Json) -> None:
        self._api.call("PUT", f"{self._path}/{number}", object, body)
