"""Summing up namespaces, so that an overview reads one row for each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from django.db.models import Aggregate, Count, Exists, F, FloatField, Model, OuterRef, Q, Sum
from django.db.models.functions import Cast, Coalesce

from collectors.ledger.accounts import Outlook
from collectors.models import Namespace, Recommendation, Workload
from collectors.models.encoded import encode
from collectors.models.workloads import VPA_ACTIVE
from sizing.advice.verdicts import VERDICTS
from sizing.values import RESOURCES, TROUBLES, Json

_OF_WORKLOADS: dict[str, Aggregate] = {
    "workloads": Count("pk"),
    "covered": Count("pk", filter=Q(Exists(Recommendation.objects.filter(workload=OuterRef("pk"), state="ready")))),
    "managed_vpas": Sum("managed_vpas"),
    "adoptable_vpas": Sum("adoptable_vpas"),
    "active_vpas": Count("pk", filter=Q(Exists(Recommendation.objects.filter(VPA_ACTIVE, workload=OuterRef("pk"))))),
}
_OF_ROWS: dict[str, Aggregate] = {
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


def recount(namespaces: Sequence[Namespace]) -> dict[tuple[str, str], Outlook]:
    """Sets the totals on the given rows, without saving them. Returns the outlooks by namespace and team."""
    names = {namespace.pk: namespace.name for namespace in namespaces}
    by_namespace, by_team = defaultdict[int, Outlook](Outlook), defaultdict[tuple[str, str], Outlook](Outlook)
    held_back = {f"{resource}_held_back": Sum(f"{resource}_held_back") for resource in RESOURCES}
    groups = _sums(Recommendation, names, _OF_ROWS | held_back, "team", *(f"{name}_by" for name in held_back))
    for group in groups:
        by_namespace[group["namespace"]].add(group)
        by_team[names[group["namespace"]], group["team"] or ""].add(group)
    found: dict[tuple[int, str], float] = {}
    for group in (*groups, *_sums(Workload, names, _OF_WORKLOADS)):
        for name in (name for name in FIELDS if group.get(name) is not None):
            found[group["namespace"], name] = found.get((group["namespace"], name), 0) + group[name]
    for namespace in namespaces:
        for name in FIELDS:
            value = found.get((namespace.pk, name), Namespace._meta.get_field(name).get_default())  # type: ignore[union-attr]
            setattr(namespace, name, round(value, 2) if isinstance(value, float) else value)
        namespace.held_back_json = encode(by_namespace[namespace.pk].held_back)
    return dict(by_team)


def _sums(model: type[Model], namespaces: Iterable[int], sums: Mapping[str, Aggregate], *by: str) -> list[Json]:
    keys, aliased = ("namespace", *by), {f"total_{name}": sums[name] for name in sums}
    groups = model._default_manager.filter(namespace__in=list(namespaces)).values(*keys).annotate(**aliased)
    return [dict(zip((*keys, *sums), row, strict=True)) for row in groups.order_by(*keys).values_list(*keys, *aliased)]
