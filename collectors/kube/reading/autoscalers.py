"""Reducing VPAs and HPAs to the fields that Justright uses."""

from collectors.kube.reading.objects import Unstructured
from sizing.values import RESOURCES
from sizing.vpas.model import LABELS, OWNED_FIELDS, PROVIDED, Vpa, mapping, mappings, read_recommendations
from sizing.workloads import Hpa, Ref


def vpa_of(obj: Unstructured) -> Vpa:
    meta, spec, status = obj.metadata, mapping(obj.spec), mapping(obj.status)
    conditions = mappings(status.get("conditions"))
    return Vpa(
        name=meta.name,
        target=_ref(spec.get("targetRef")),
        spec=spec,
        labels={key: meta.labels[key] for key in LABELS if key in meta.labels},
        owned_fields=tuple(filter(None, meta.annotations.get(OWNED_FIELDS, "").split(","))),
        uid=meta.uid,
        version=meta.resource_version,
        created=meta.creation_timestamp or "",
        deleting=bool(meta.deletion_timestamp),
        recommendations=read_recommendations(status),
        conditions={
            str(condition.get("type")): str(condition.get("message") or condition.get("reason") or "")[:1000]
            for condition in conditions
            if condition.get("status") == "True"
        },
        is_withdrawn=any(
            condition.get("type") == PROVIDED and condition.get("status") == "False" for condition in conditions
        ),
    )


def hpas_of(obj: Unstructured) -> tuple[Ref, list[Hpa]]:
    meta, spec = obj.metadata, mapping(obj.spec)
    scaled_object = next((owner.name for owner in meta.owner_references if owner.kind == "ScaledObject"), None)
    minimum = spec.get("minReplicas") or 1
    sources = (
        mapping(metric.get("resource") or metric.get("containerResource")) for metric in mappings(spec.get("metrics"))
    )
    return _ref(spec.get("scaleTargetRef")), [
        Hpa(meta.name, source["name"], percent, source.get("container"), scaled_object, index, minimum)
        for index, source in enumerate(sources)
        if source.get("name") in RESOURCES and (percent := mapping(source.get("target")).get("averageUtilization"))
    ]


def _ref(reference: object) -> Ref:
    return Ref.of(*(str(mapping(reference).get(key) or "") for key in ("apiVersion", "kind", "name")))
