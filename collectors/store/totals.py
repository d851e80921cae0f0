"""Summing up namespaces, so that an overview reads one row for each."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import Aggregate, Count, F, FloatField, Q, Sum
from django.db.models.functions import Cast, Coalesce

from collectors.models import Namespace, Recommendation, Workload
from collectors.models.encoded import encode
from sizing.advice.verdicts import VERDICTS
from sizing.values import RESOURCES, TROUBLES

_OF_WORKLOADS: dict[str, Aggregate] = {
    "workloads": Count("pk"),
    "managed_vpas": Sum("managed_vpas"),
    "adoptable_vpas": Sum("adoptable_vpas"),
}
_OF_ROWS: dict[str, Aggregate] = {
    "covered": Count("workload", distinct=True, filter=Q(state="ready")),
    "containers": Count("pk", filter=~Q(role="stale")),
    **{str(code): Count("pk", filter=Q(finding_codes__contains=f",{code},")) for code in TROUBLES},
    **{f"{resource}_safe_saving": Sum(f"{resource}_safe_saving") for resource in RESOURCES},
    "monthly_saving": Sum("monthly_saving"),
    "safe_saving": Sum("safe_saving"),
    **{str(verdict): Count("pk", filter=Q(verdict=verdict)) for verdict in VERDICTS},
    **{
        f"{resource}_{total}": Sum(
            Cast(Coalesce(f"{resource}_{column}", 0), FloatField()) * F("replicas"),
            filter=Q(**{f"{resource}_target__isnull": False, "monthly_saving__isnull": False}),
            output_field=FloatField(),
        )
        for resource in RESOURCES
        for total, column in (("request", "in_force"), ("target", "target"))
    },
}
FIELDS = (*_OF_WORKLOADS, *_OF_ROWS)


def recount(namespaces: Sequence[Namespace]) -> None:
    """Sets the totals on the given rows, without saving them."""
    found: dict[int, dict[str, float | None]] = {namespace.pk: {} for namespace in namespaces}
    for model, sums in ((Workload, _OF_WORKLOADS), (Recommendation, _OF_ROWS)):
        grouped = model._default_manager.filter(namespace__in=list(found)).values("namespace")
        for pk, *values in grouped.annotate(**{f"total_{name}": sums[name] for name in sums}).values_list(
            "namespace", *(f"total_{name}" for name in sums)
        ):
            found[pk] |= zip(sums, values, strict=True)
    for namespace in namespaces:
        for name in FIELDS:
            value = found[namespace.pk].get(name, Namespace._meta.get_field(name).get_default())  # type: ignore[union-attr]
            setattr(namespace, name, round(value, 2) if isinstance(value, float) else value)
    _recount_held_back(namespaces)


def _recount_held_back(namespaces: Sequence[Namespace]) -> None:
    held: dict[int, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    rows = Recommendation.objects.filter(namespace__in=[namespace.pk for namespace in namespaces])
    for resource in RESOURCES:
        code = f"{resource}_held_back_by"
        grouped = rows.exclude(**{code: None}).values("namespace", code).annotate(total=Sum(f"{resource}_held_back"))
        for pk, reason, total in grouped.values_list("namespace", code, "total"):
            held[pk][reason][resource] = round(total)
    for namespace in namespaces:
        namespace.held_back_json = encode(held[namespace.pk])
