"""Reaching a listed repository: through Git, and through its forge. None of this needs a database."""

from functools import partial
from pathlib import Path

from collectors.gitops import git, repositories
from collectors.gitops.editor.remotes import Remotes
from collectors.gitops.forges.api import ForgeError
from collectors.gitops.forges.forge import Forge
from collectors.gitops.forges.github import Gitea, GitHub
from collectors.gitops.forges.gitlab import GitLab
from collectors.gitops.values import CannotEdit
from collectors.options import Repositories, Repository
from sizing.values import InvalidValue


def remote_of(repository: Repository) -> git.Remote:
    """Raises CannotEdit."""
    return git.Remote(
        repository.url, _token(repository), "oauth2" if repository.forge == "gitlab" else "x-access-token"
    )


def forge_of(repository: Repository) -> Forge:
    """Raises CannotEdit."""
    place, token = repositories.locate(repository.url), _token(repository)
    if not (repository.forge and place and token):
        raise CannotEdit(f"--repositories names no forge for {repository.url}.")
    if repository.forge == "gitlab":
        return GitLab(repository, place, token)
    return (GitHub if repository.forge == "github" else Gitea)(repository, place, token)


def remotes_of(listed: Repositories) -> Remotes:
    """What an edit may fetch beside its own repository."""

    def clone(url: str, revision: str, into: Path) -> None:
        if (repository := repositories.find(listed, url)) is None:
            raise CannotEdit(f"{repositories.shown(url)} is not listed in --repositories.")
        git.download(remote_of(repository), revision, into)

    return Remotes(partial(repositories.allows_charts, listed), clone)


def fault_of(repository: Repository, *, pushes: bool = True) -> str | None:
    """Why proposals to this repository would fail, if they would. It writes nothing."""
    try:
        forge = forge_of(repository) if repository.forge and pushes else None
        if forge and not forge.may_push():
            return f"The token may not push to {repository.url}, or that repository is archived."
        with git.opened(remote_of(repository)) as local:
            refs = local.refs(f"refs/heads/{repository.branch}")
        if repository.branch and f"refs/heads/{repository.branch}" not in refs.commits:
            return f"{repository.url} has no branch {repository.branch}."
        if not (repository.branch or refs.default):
            return f"{repository.url} has no default branch."
        if forge:
            # A token's right to pull requests is apart from its right to push.
            forge.find("justright")
    except (CannotEdit, ForgeError) as error:
        return str(error)
    return None


def _token(repository: Repository) -> str | None:
    try:
        return repositories.token_of(repository)
    except InvalidValue as error:
        raise CannotEdit(f"The token for {repository.url} can't be used: {error}.") from None
