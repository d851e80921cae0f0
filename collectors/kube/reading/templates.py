"""Reading a pod spec, from a template or from a pod."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec.structs import replace

from collectors.kube.reading.downward_api import derived_values
from collectors.kube.reading.objects import Amounts, ContainerSpec, EnvVar, PodSpec, Template
from collectors.kube.reading.probes import start_seconds
from sizing import quantities, selectors
from sizing.advice import mesh
from sizing.derived import DerivedValue, runtime_values, with_heaps
from sizing.heaps import Heap, heaps_in
from sizing.placement import ANYWHERE, NODE_NAME, Placement
from sizing.reservations import Reservation
from sizing.selectors import Requirement, Selector
from sizing.values import NOTHING, RESOURCE_NAMES, RESOURCES, Resources, Value
from sizing.vpas.model import mapping, mappings
from sizing.workloads import POD_LEVEL, Container, Ref, Role

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
# Autopilot adds this to the node affinity of a pod whose annotation safe-to-evict is false.
_EXTENDED_DURATION = "cloud.google.com/extended-duration-pods"
_PAUSE_IMAGE = re.compile(r"(?:\w+-)?pause(?:-\w+)?")
_SLEEP = re.compile(
    r"(?:\S*sh -c )?(?:while (?:true|:); do )?(?:exec )?\S*(?:sleep \w+|tail -f /dev/null|pause)(?:; done)?;?"
)


class ConfigMapSource(Value, frozen=True):
    """A ConfigMap that fills a container's variables."""

    container: str
    name: str
    key: str = ""  # empty for all keys

    @property
    def is_whole(self) -> bool:
        return not self.key


class PodTemplate(Value, frozen=True):
    containers: tuple[Container, ...] = ()
    pod_level: Container | None = None
    placement: Placement = ANYWHERE
    overhead: Resources = NOTHING
    priority_class: str = ""
    priority: int | None = None
    does_nothing: bool = False
    scopes: tuple[str, ...] = ()
    proxy_annotations: tuple[tuple[str, str], ...] = ()
    lacks: tuple[str, ...] = ()
    images: tuple[tuple[str, str], ...] = ()  # by container; only of an owner's template
    config_maps: tuple[ConfigMapSource, ...] = ()  # likewise
    with_secrets: tuple[str, ...] = ()  # likewise: the containers whose `envFrom` names a Secret
    reservation: Reservation = ()  # only of a pod's


NO_TEMPLATE = PodTemplate()


def template_of(spec: PodSpec, actual: Mapping[str, Amounts] | None = None) -> PodTemplate:
    """`actual` is what the kubelet has applied, which after a resize can differ from the spec."""
    roles: list[tuple[ContainerSpec, Role]] = [(container, "main") for container in spec.containers]
    roles += [(c, "native_sidecar" if c.restart_policy == "Always" else "init") for c in spec.init_containers]
    pod_level = _container(ContainerSpec(POD_LEVEL), "main", spec.resources) if spec.resources else None
    derived = derived_values(spec)
    containers = (
        _container(container, role, (actual or {}).get(container.name), derived.get(container.name, ()))
        for container, role in roles
    )
    return PodTemplate(
        containers=tuple(containers),
        pod_level=pod_level if pod_level and (pod_level.requests or pod_level.limits) else None,
        placement=_placement(spec),
        overhead=quantities.resources(spec.overhead),
        priority_class=spec.priority_class_name or "",
        priority=spec.priority,
        does_nothing=bool(spec.containers) and all(map(_does_nothing, spec.containers)),
        scopes=_scopes(spec),
    )


def owner_template_of(owner: Ref, template: Template) -> PodTemplate:
    """Adds what a patch of the template's annotations needs to know."""
    annotations = template.metadata.annotations if template.metadata else None
    given = mapping(annotations)
    lacks = ("metadata",) * (template.metadata is None) + ("annotations",) * (annotations is None)
    containers = (*template.spec.containers, *template.spec.init_containers)
    return replace(
        template_of(template.spec),
        proxy_annotations=tuple((key, str(given[key])) for key in mesh.KEYS if key in given),
        config_maps=tuple(_config_maps(template.spec)),
        with_secrets=tuple(c.name for c in containers if any(source.secret_ref for source in c.env_from or ())),
        lacks=() if owner.built_in else lacks,
        images=tuple((c.name, c.image[:300]) for c in containers),
    )


def image_of(container: ContainerSpec) -> tuple[str, str | None]:
    """Returns the image's name without its registry, and its tag."""
    name, _, tag = container.image.partition("@")[0].rpartition("/")[2].partition(":")
    return name, tag or None


def requirements(expressions: object, key: str = "key") -> Selector:
    return tuple(
        Requirement(str(item.get(key)), str(item.get("operator")), tuple(map(str, item.get("values") or ())))
        for item in mappings(expressions)
    )


def label_selector(raw: object) -> Selector:
    selector = mapping(raw)
    return selectors.of_labels(mapping(selector.get("matchLabels"))) + requirements(selector.get("matchExpressions"))


def _container(
    spec: ContainerSpec, role: Role, actual: Amounts | None, derived: Sequence[DerivedValue] = ()
) -> Container:
    amounts = actual or spec.resources or Amounts()
    requests, request_oddities = _parsed(
        "request", str(amounts.requests.get("cpu")), str(amounts.requests.get("memory"))
    )
    limits, limit_oddities = _parsed("limit", str(amounts.limits.get("cpu")), str(amounts.limits.get("memory")))
    restarting = {
        policy.resource_name for policy in spec.resize_policy or () if policy.restart_policy == "RestartContainer"
    }
    heaps = _heaps(spec, limits.memory)
    container = Container(
        name=spec.name,
        requests=requests,
        limits=limits,
        role=role,
        oddities=request_oddities + limit_oddities,
        heaps=heaps,
        start_seconds=start_seconds(spec),
        restarts_on=tuple(resource for resource in RESOURCES if resource in restarting),
        derived=with_heaps([*derived, *_derived_by_runtime(spec)], heaps),
    )
    return _proxy(container, spec, amounts) if spec.name in mesh.PROXIES else container


@lru_cache(maxsize=8192)
def _parsed(side: str, cpu: str, memory: str) -> tuple[Resources, tuple[str, ...]]:
    """Returns a container's requests or limits, and what is odd about them. Most are those of many others too."""
    written = {"cpu": cpu, "memory": memory}
    oddities = tuple(
        f"{RESOURCE_NAMES[resource]} {side}: {oddity}"
        for resource in RESOURCES
        if (oddity := quantities.oddity(resource, written[resource]))
    )
    return quantities.resources(written), oddities


def _proxy(container: Container, spec: ContainerSpec, amounts: Amounts) -> Container:
    cores = next((variable.value or "" for variable in spec.env or () if variable.name == "LINKERD2_PROXY_CORES"), "")
    return replace(
        container,
        other_resources=tuple(sorted({*amounts.requests, *amounts.limits} - {*RESOURCES})),
        threads=int(cores) if re.fullmatch(r"[0-9]{1,4}", cores) else 0,
    )


def _heaps(spec: ContainerSpec, limit: int | None) -> tuple[Heap, ...]:
    if not (spec.env or spec.command or spec.args):
        return ()
    literal = {variable.name: variable.value for variable in spec.env or () if variable.value}
    references = [
        (variable, _referenced_resource(variable, spec.name)) for variable in spec.env or () if variable.value_from
    ]
    for variable, source in references:
        if limit and source == "limits.memory" and variable.value_from and variable.value_from.resource_field_ref:
            divisor = quantities.amount("memory", variable.value_from.resource_field_ref.divisor) or 1
            literal[variable.name] = str(-(-limit // divisor))
    # A GOMEMLIMIT taken from the limit is no fixed heap: it only tells the garbage collector where the limit is.
    if any(variable.name == "GOMEMLIMIT" for variable, _ in references):
        literal.pop("GOMEMLIMIT", None)
    unresolved = [var.name for var in spec.env or () if var.value_from and not var.value_from.resource_field_ref]
    return heaps_in([image_of(spec)[0], *spec.command_line], literal, unresolved)


def _config_maps(spec: PodSpec) -> Iterator[ConfigMapSource]:
    for container in (*spec.containers, *spec.init_containers):
        references = [source.config_map_ref for source in container.env_from or ()]
        references += [
            variable.value_from.config_map_key_ref for variable in container.env or () if variable.value_from
        ]
        yield from (ConfigMapSource(container.name, ref.name, ref.key) for ref in references if ref)


def _derived_by_runtime(spec: ContainerSpec) -> Iterator[DerivedValue]:
    environment = {variable.name: variable.value or "" for variable in spec.env or ()}
    return runtime_values([image_of(spec)[0], *spec.command_line], environment)


def _referenced_resource(variable: EnvVar, container: str) -> str | None:
    reference = variable.value_from and variable.value_from.resource_field_ref
    return reference.resource if reference and reference.container_name in ("", container) else None


def _does_nothing(container: ContainerSpec) -> bool:
    line = " ".join(container.command_line)
    return bool(_SLEEP.fullmatch(line[:200]) if line else _PAUSE_IMAGE.fullmatch(image_of(container)[0]))


def _placement(spec: PodSpec) -> Placement:
    affinity = mapping(spec.affinity)
    required = mapping(mapping(affinity.get("nodeAffinity")).get(_REQUIRED))
    terms = tuple(
        requirements(term.get("matchExpressions")) + requirements(term.get("matchFields"))
        for term in mappings(required.get("nodeSelectorTerms"))
    )
    amounts = [c.resources for c in (*spec.containers, *spec.init_containers) if c.resources]
    placement = Placement(
        selector=selectors.of_labels(
            (spec.node_selector or {}) | ({NODE_NAME: spec.node_name} if spec.node_name else {})
        ),
        terms=terms,
        # Every pod tolerates node conditions, and `capacity` ignores those taints.
        tolerations=tuple(t for t in spec.tolerations or () if not t.key.startswith("node.kubernetes.io/")),
        devices=tuple(sorted({key for a in amounts for key, n in a.limits.items() if "/" in key and str(n) != "0"})),
        avoids_pods=bool(mapping(affinity.get("podAntiAffinity")).get(_REQUIRED)),
        has_extended_duration=any(req.key == _EXTENDED_DURATION for term in terms for req in term),
    )
    return ANYWHERE if placement == ANYWHERE else placement


def _scopes(spec: PodSpec) -> tuple[str, ...]:
    affinity = mapping(spec.affinity)
    terms = [
        mapping(term.get("podAffinityTerm")) or term
        for kind in ("podAffinity", "podAntiAffinity")
        if kind in affinity
        for listed in mapping(affinity[kind]).values()
        for term in mappings(listed)
    ]
    crosses = any(term.get("namespaces") or term.get("namespaceSelector") is not None for term in terms)
    return ("Terminating",) * (spec.active_deadline_seconds is not None) + ("CrossNamespacePodAffinity",) * crosses
