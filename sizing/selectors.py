"""Label selectors, node selector terms and quota scopes, which all have the same form."""

from collections.abc import Mapping

from sizing.values import Value


class Requirement(Value, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def is_met_by(self, value: str | None) -> bool:
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            gap = int(value or "") - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return gap > 0 if self.operator == "Gt" else gap < 0


Selector = tuple[Requirement, ...]


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.is_met_by(labels.get(requirement.key)) for requirement in selector)


def of_labels(labels: Mapping[str, object]) -> Selector:
    return tuple(Requirement(key, "In", (str(value),)) for key, value in sorted(labels.items()))
