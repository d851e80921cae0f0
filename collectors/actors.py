"""Who asks for an action."""

from fnmatch import fnmatchcase

from collectors.errors import NotAllowed
from sizing.values import Value


class Area(Value, frozen=True):
    """Clusters and namespaces, as patterns."""

    clusters: tuple[str, ...]
    namespaces: tuple[str, ...]

    def covers(self, cluster: str | None, namespace: str) -> bool:
        """A cluster or a namespace that is not known could be any."""
        return _matches(self.clusters, cluster) and _matches(self.namespaces, namespace)


class Actor(Value, frozen=True):
    name: str
    may_edit: bool = True
    may_disrupt: bool = True
    areas: tuple[Area, ...] = ()  # all that they may edit, for a change that reaches other namespaces

    def check_may_edit(self) -> None:
        if not self.may_edit:
            raise NotAllowed("Changing this namespace takes the editor role, and a token that may write.")


def _matches(patterns: tuple[str, ...], name: str | None) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns) if name else "*" in patterns
