"""Reaching a listed repository: through Git, and through its forge. None of this needs a database."""

from functools import partial
from pathlib import Path

from collectors.gitops import git, repositories
from collectors.gitops.editor import chart_logins
from collectors.gitops.editor.errors import NotRendered, OutOfTime
from collectors.gitops.editor.remotes import Remotes
from collectors.gitops.editor.tools import MAX_SECONDS, Tools
from collectors.gitops.forges import github_app
from collectors.gitops.forges.api import ForgeError
from collectors.gitops.forges.forge import Forge
from collectors.gitops.forges.github import Gitea, GitHub
from collectors.gitops.forges.gitlab import GitLab
from collectors.gitops.values import CannotEdit
from collectors.options import Repositories, Repository
from collectors.scratch import scratch_folder
from sizing.values import InvalidValue


def remote_of(repository: Repository) -> git.Remote:
    """Raises CannotEdit and ForgeError."""
    return git.Remote(
        repository.url, _token(repository), "oauth2" if repository.forge == "gitlab" else "x-access-token"
    )


def committer_of(repository: Repository) -> git.Committer:
    """Raises CannotEdit."""
    path = repository.signing_key_file
    try:
        return git.Committer(repository.author, repositories.read_key(path) if path else None)
    except InvalidValue as error:
        raise CannotEdit(f"The signing key for {repository.url} can't be used: {error}.") from None


def forge_of(repository: Repository) -> Forge:
    """Raises CannotEdit and ForgeError."""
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
        try:
            git.download(remote_of(repository), revision, into)
        except ForgeError as error:
            raise CannotEdit(str(error)) from None

    return Remotes(partial(repositories.allows_charts, listed), clone, partial(chart_login, listed))


def chart_login(listed: Repositories, url: str) -> chart_logins.ChartCredentials | None:
    """Raises CannotEdit."""
    if (entry := repositories.chart_login(listed, url)) is None:
        return None
    try:
        return chart_logins.ChartCredentials(entry.username, repositories.token_of(entry) or "")
    except InvalidValue as error:
        raise CannotEdit(f"The token for {entry.url} can't be used: {error}.") from None


def fault_of_charts(listed: Repositories, url: str) -> str | None:
    """Why the login for these charts would fail, if it would."""
    try:
        if login := chart_login(listed, url):
            with scratch_folder() as scratch:
                chart_logins.check(Tools(Path(scratch), MAX_SECONDS), url, login)
    except CannotEdit as error:
        return str(error)
    except NotRendered as error:
        return f"The login for {url} does not work: {error}."
    except OutOfTime:
        return f"{url} does not answer."
    return None


def fault_of(repository: Repository, *, pushes: bool = True) -> str | None:
    """Why proposals to this repository would fail, if they would. It writes nothing."""
    try:
        grant = _app_login(repository, afresh=True)
        if grant and grant.lacking and pushes:
            return f"The GitHub App needs the permission to read and write {' and '.join(grant.lacking)}."
        forge = forge_of(repository) if repository.forge and pushes else None
        if forge and not forge.may_push():
            return f"The token may not push to {repository.url}, or that repository is archived."
        with git.opened(remote_of(repository)) as local:
            refs = local.refs(f"refs/heads/{repository.branch}")
            if forge:
                # The forge has told what the token's account may do, and the token itself may have fewer rights.
                local.try_push(committer_of(repository))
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


def _app_login(repository: Repository, *, afresh: bool = False) -> github_app.InstallationToken | None:
    place = repositories.locate(repository.url)
    if not (repository.github_app and place):
        return None
    try:
        return github_app.log_in(repository.github_app, repository, place, afresh=afresh)
    except InvalidValue as error:
        raise CannotEdit(f"The GitHub App's key for {repository.url} can't be used: {error}.") from None


def _token(repository: Repository) -> str | None:
    if grant := _app_login(repository):
        return grant.token
    try:
        return repositories.token_of(repository)
    except InvalidValue as error:
        raise CannotEdit(f"The token for {repository.url} can't be used: {error}.") from None
