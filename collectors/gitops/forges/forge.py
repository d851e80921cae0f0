"""What Justright asks of a forge."""

from datetime import datetime
from typing import Literal, Protocol

from sizing.values import Value


class PullRequest(Value, frozen=True):
    number: int
    url: str
    state: Literal["open", "merged", "closed"]
    base: str
    head: str | None  # its last commit. Once it has ended, Gitea gives whatever the branch has now
    ended_at: datetime | None = None
    merge_commit: str | None = None  # where the merge left the base, if the forge says
    base_commit: str | None = None  # a commit of the base from before the merge


class Forge(Protocol):
    """One repository on a forge. Every method raises ForgeError."""

    def may_push(self) -> bool: ...

    def find(self, branch: str) -> PullRequest | None:
        """The open pull request from that branch of this repository, and not of a fork."""

    def latest(self, branch: str, since: datetime) -> PullRequest | None:
        """The newest pull request from that branch in any state, unless it was opened before `since`."""

    def get(self, number: int) -> PullRequest: ...

    def create(self, branch: str, base: str, title: str, description: str) -> PullRequest: ...

    def add_labels(self, number: int) -> None: ...

    def add_reviewers(self, number: int) -> None: ...

    def describe(self, number: int, description: str) -> None: ...

    def comment(self, number: int, text: str) -> None: ...

    def close(self, number: int) -> None: ...

    def merged_head(self, pull: PullRequest) -> str:
        """A revision that fetches the last commit of a merged pull request, even if its branch has moved or is gone."""
