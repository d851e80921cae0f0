"""Logging in as a GitHub App: its key signs a JWT, for which GitHub gives a token that lasts an hour."""

import time

import msgspec

from collectors.gitops.forges.api import ForgeError
from collectors.gitops.forges.github import GitHub
from collectors.gitops.repositories import Location, read_key
from collectors.options import GitHubApp, Repository
from sizing.values import InvalidValue

# A job keeps its token until it ends, so it must get one that has most of its hour left.
REUSED_FOR_SECONDS = 600
_NEEDED = {"contents": "Contents", "pull_requests": "Pull requests"}
_FIXES = {
    401: "Check the id and the key_file of github_app, and this machine's clock.",
    403: "Check that its installation is not suspended.",
    404: "Install the app on this repository, and check url and api_url in --repositories.",
}


class _Installation(msgspec.Struct):
    id: int


class InstallationToken(msgspec.Struct):
    token: str
    permissions: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"Grant({self.permissions})"

    @property
    def lacking(self) -> list[str]:
        """What a pull request needs to write and the app may not, as GitHub's settings name it."""
        return [label for name, label in _NEEDED.items() if self.permissions.get(name) != "write"]


# Each with the time at which it was asked for.
_grants: dict[tuple[GitHubApp, str], tuple[float, InstallationToken]] = {}


def log_in(app: GitHubApp, repository: Repository, place: Location, *, afresh: bool = False) -> InstallationToken:
    """The token is good for this repository alone. Raises InvalidValue and ForgeError."""
    now = time.time()
    asked_at, grant = _grants.get((app, repository.url), (now, None))
    if afresh or grant is None or not 0 <= now - asked_at < REUSED_FOR_SECONDS:
        grant = _ask(app, repository, place)
        _grants[app, repository.url] = now, grant
    return grant


def _ask(app: GitHubApp, repository: Repository, place: Location) -> InstallationToken:
    *_, owner, name = place.project.split("/")
    api = GitHub.api(repository, place, _signed_claims(app))
    try:
        installation = api.call("GET", f"/repos/{owner}/{name}/installation", _Installation)
        return api.call(
            "POST", f"/app/installations/{installation.id}/access_tokens", InstallationToken, {"repositories": [name]}
        )
    except ForgeError as error:
        if error.status not in _FIXES:
            raise
        refusal = f"GitHub answered {error.status} ({error.said}) to the login of app {app.id} for {owner}/{name}."
        raise ForgeError(f"{refusal} {_FIXES[error.status]}", error.status) from None


def _signed_claims(app: GitHubApp) -> str:
    # The library takes 12 MB in every process that imports it, and most installations have no app.
    from joserfc import jwt
    from joserfc.errors import JoseError
    from joserfc.jwk import RSAKey

    pem = read_key(app.key_file)
    # GitHub takes at most ten minutes, and its clock may differ from this one.
    now = int(time.time())
    claims = {"iss": app.id, "iat": now - 60, "exp": now + 480}
    try:
        return jwt.encode({"alg": "RS256"}, claims, RSAKey.import_key(pem))
    except (JoseError, ValueError, TypeError):
        raise InvalidValue(f"{app.key_file} is not an RSA key without a passphrase, as GitHub generates it") from None
