"""Which nodes a pod may use."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sizing.selectors import Selector, matches
from sizing.values import Value

# A node's name and host name, which a selector can ask for like labels.
NODE_NAME, HOST_NAME = "metadata.name", "kubernetes.io/hostname"


class Taint(Value, frozen=True):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        same_value = self.operator == "Exists" or self.value == taint.value
        return self.effect in ("", taint.effect) and self.key in ("", taint.key) and same_value


class Placement(Value, frozen=True):
    selector: Selector = ()  # from nodeSelector and nodeName
    terms: tuple[Selector, ...] = ()  # of the required node affinity; a node must match one
    tolerations: tuple[Toleration, ...] = ()
    devices: tuple[str, ...] = ()  # the extended resources that it asks for, such as a GPU
    avoids_pods: bool = False  # it has a required pod anti-affinity
    has_extended_duration: bool = False  # GKE Autopilot may not evict it

    @property
    def names_nodes(self) -> bool:
        return any(req.key in (NODE_NAME, HOST_NAME) for term in (self.selector, *self.terms) for req in term)

    def allows(self, labels: Mapping[str, str], taints: Sequence[Taint], devices: Sequence[str]) -> bool:
        return (
            matches(self.selector, labels)
            and (not self.terms or any(term and matches(term, labels) for term in self.terms))
            and all(any(toleration.tolerates(taint) for toleration in self.tolerations) for taint in taints)
            and all(device in devices for device in self.devices)
        )

    def with_additions(self, pod: "Placement") -> "Placement":
        """Adds the selectors and tolerations that admission gave a pod, as a RuntimeClass or a policy does."""
        keys = {req.key for req in self.selector}
        return replace(
            self,
            selector=self.selector + tuple(req for req in pod.selector if req.key not in keys),
            tolerations=tuple(dict.fromkeys(self.tolerations + pod.tolerations)),
            has_extended_duration=self.has_extended_duration or pod.has_extended_duration,
        )


ANYWHERE = Placement()
