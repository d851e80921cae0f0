"""Making a GitLocation from what a deployer says."""

import posixpath
import re

from collectors.gitops.deployers.live import LiveObject, NoSource
from collectors.gitops.repositories import locate
from collectors.gitops.values import GitLocation

_USER = re.compile(r"^([a-z][a-z0-9+.-]*)://([^/?#]*)@", re.IGNORECASE)


def location_at(deployer: LiveObject, url: str, path: str, revision: str) -> GitLocation:
    if not url:
        raise NoSource(f"The {deployer} names no Git repository.")
    revision = "" if revision == "HEAD" else revision.removeprefix("refs/heads/")
    url = _without_credentials(url)
    path = inside(deployer, path)
    if "@" in url.partition("://")[2].partition("/")[2]:
        # It may be a password with a slash in it, and tools disagree on where the host begins.
        raise NoSource(f"The repository of the {deployer} has an address that can't be read.")
    return GitLocation(url, path, revision, deployer.kind, deployer.namespace, deployer.name, deployer.spec)


def inside(deployer: LiveObject, path: str) -> str:
    """Returns the path from the repository's root, and an empty one for the root itself."""
    plain = posixpath.normpath(path.lstrip("/"))
    if plain.split("/")[0] == "..":
        raise NoSource(f"The path of the {deployer} leads out of its repository.")
    return "" if plain == "." else plain


def _without_credentials(url: str) -> str:
    """Keeps SSH's user, which is no secret. Over HTTP, a user's name may be a token."""

    def kept(match: re.Match[str]) -> str:
        return f"{match[1]}://{match[2].partition(':')[0]}@" if match[1].lower() == "ssh" else f"{match[1]}://"

    return _USER.sub(kept, url.strip()).partition("?")[0]


def is_same_repository(url: str, other: str) -> bool:
    first = locate(url)
    second = locate(other)
    return first.is_same(second) if first and second else url == other
