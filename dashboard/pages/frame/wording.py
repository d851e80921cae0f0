"""How times, amounts, money and settings are written on the pages."""

import json
from datetime import datetime

from django.utils import timezone

from sizing.quantities import GI, shown
from sizing.values import Resource

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}
SETTING_NAMES = {
    "enabled": "Opted in",
    "recommender": "Recommender",
    "strategy": "Strategy",
    "update_mode": "Update mode",
    "min_replicas": "Minimum replicas",
    "resource_policy": "Resource policy",
    "exclude_containers": "Excluded containers",
    "compare_with": "Compare with",
}
FINDING_NAMES = {
    "oom_killed": "OOM killed",
    "hpa_conflict": "HPA",
    "at_floor": "At floor",
    "odd_quantity": "Odd quantity",
    "vpa_rejected": "VPA rejected",
    "multiple_vpas": "Several VPAs",
}
_FAULTS = ("oom_killed", "bad_setting", "vpa_rejected")
_REMARKS = ("at_floor", "capped", "pods_differ", "hpa_conflict")


def ago(moment: datetime) -> str:
    seconds = (timezone.now() - moment).total_seconds()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"{counted(int(seconds // length), unit)} ago"
    return "a minute ago" if seconds >= 60 else "just now"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(value: float | None, currency: str, places: int = 2) -> str:
    if value is None:
        return "–"
    figure, sign = f"{abs(value):,.{places}f}", "−" if round(value, places) < 0 else ""
    return f"{sign}{_SYMBOLS[currency]}{figure}" if currency in _SYMBOLS else f"{sign}{figure} {currency}"


def amount(resource: Resource, value: int | None) -> str:
    return "–" if value is None else shown(resource, value)


def total(resource: Resource, value: float | None) -> str:
    """In cores or GiB, without the unit."""
    return "–" if value is None else f"{value / (1000 if resource == 'cpu' else GI):,.1f}"


def setting(value: object) -> str:
    if value is None or value in ((), []):
        return "not set"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return json.dumps(value) if isinstance(value, dict) else str(value)


def finding_name(code: str) -> str:
    return FINDING_NAMES.get(code) or code.replace("_", " ").capitalize()


def finding_tone(code: str) -> str:
    return "error" if code in _FAULTS else "plain" if code in _REMARKS else "warning"
