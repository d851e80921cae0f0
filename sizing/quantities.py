"""Kubernetes quantities: reading them as the API server does, reading them as people type them, and writing them."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from sizing.values import NOTHING, RESOURCES, InvalidValue, Json, Resource, Resources, quoted

MI = 2**20
GI = 2**30
LARGEST = 2**63 - 1
MAX_TYPED: dict[Resource, int] = {"cpu": 4096 * 1000, "memory": 1024 * 1024 * GI}

_NUMBER = r"[+-]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})"
_QUANTITY = re.compile(rf"({_NUMBER})(?:[eE]([+-]?[0-9]{{1,3}})|([KMGTPE]i|[numkMGTPE]))?")
_TYPED = re.compile(rf"({_NUMBER})\s*([A-Za-z]*)")
_SCALES: dict[str | None, Fraction] = {
    None: Fraction(1),
    **{unit: Fraction(1000) ** power for unit, power in zip("numkMGTPE", (-3, -2, -1, 1, 2, 3, 4, 5, 6), strict=True)},
    **{f"{unit}i": Fraction(1024**power) for power, unit in enumerate("KMGTPE", 1)},
}


def parse(text: object) -> Fraction | None:
    """Returns the exact value, or None for an invalid quantity. The Python client also accepts `inf`,
    `1_0` and `1K`.
    """
    match = _QUANTITY.fullmatch(str(text))
    if not match:
        return None
    number, exponent, unit = match.groups()
    return Fraction(number) * (Fraction(10) ** int(exponent) if exponent else _SCALES[unit])


@lru_cache(maxsize=8192)
def _amount(resource: Resource, text: str) -> int | None:
    # A recommender writes plain numbers by the ten thousand, and fractions are slow.
    digits = text.removesuffix("m") if resource == "cpu" else text
    if digits.isascii() and digits.isdigit() and len(digits) < 16:
        return int(digits) * (1000 if resource == "cpu" and digits == text else 1)
    value = parse(text)
    if value is None or value < 0:
        return None
    return min(math.ceil(value * 1000 if resource == "cpu" else value), LARGEST)


def amount(resource: Resource, text: object) -> int | None:
    """Millicores or bytes, rounded up and clamped as Kubernetes does."""
    return None if text is None else _amount(resource, str(text))


def resources(quantities: object) -> Resources:
    if not isinstance(quantities, dict):
        return NOTHING
    # A missing amount becomes the text None, which is no quantity.
    return Resources(_amount("cpu", str(quantities.get("cpu"))), _amount("memory", str(quantities.get("memory"))))


def oddity(resource: Resource, text: object) -> str | None:
    """Explains why a valid quantity is almost surely a typo, and what was probably meant."""
    value, written = amount(resource, text), str(text)
    if not value:
        return None
    if resource == "cpu":
        if written.endswith(("M", "Mi")):
            return f"{written} is over a million cores; {written.rstrip('Mi')}m was probably meant"
        return f"{written} is more cores than any node has" if value > MAX_TYPED["cpu"] else None
    if value >= MI // 16:
        return None
    size = f"{float(parse(written) or 0):g} bytes"
    number = written.removesuffix("m")
    if number.isdigit():
        return f"{written} is {size}; {number}Mi was probably meant"
    return f"{written} is only {size}; sizes are usually in Mi or Gi"


def typed(resource: Resource, value: object) -> str:
    """Normalises what a person typed to a Kubernetes quantity. Raises InvalidValue if it is invalid or ambiguous."""
    text = str(value).strip()
    example = "500m or 0.5" if resource == "cpu" else "512Mi or 1.5Gi"
    if "," in text:
        thousands = re.fullmatch(r"[1-9][0-9]{0,2}(,[0-9]{3})+[^,0-9]*", text)
        meant = text.replace(",", "" if thousands else ".")
        hint = meant if _TYPED.fullmatch(meant) else f"it like {example}"
        raise InvalidValue(f"{quoted(text)} has a comma; write {hint}, with a point only for a fraction")
    if match := _TYPED.fullmatch(text):
        text = match[1] + _typed_unit(resource, match[1], match[2])
    exact = parse(text)
    if exact is None or exact < 0:
        raise InvalidValue(f"{quoted(text)} is not an amount; write it like {example}")
    if odd := oddity(resource, text):
        raise InvalidValue(odd)
    whole = amount(resource, text) or 0
    if whole > MAX_TYPED[resource]:
        raise InvalidValue(f"{text} is above the limit of {exact_text(resource, MAX_TYPED[resource])}")
    if whole != (exact * 1000 if resource == "cpu" else exact):
        unit = "millicores" if resource == "cpu" else "bytes"
        raise InvalidValue(
            f"{text} is not a whole number of {unit}; write {exact_text(resource, tidy(resource, whole))}"
        )
    return text


def _typed_unit(resource: Resource, number: str, unit: str) -> str:
    if resource == "cpu":
        if unit.lower() in ("core", "cores", "cpu", "cpus"):
            return ""
        if unit not in ("", "m"):
            raise InvalidValue(
                f"{number}{unit} is no amount of CPU; write {number}m for millicores or {number} for cores"
            )
        return unit
    if binary := re.fullmatch(r"([kmgtp])ib?", unit, re.IGNORECASE):
        return f"{binary[1].upper()}i"
    if unit not in _SCALES and (vague := re.fullmatch(r"([kmgtp])b?", unit, re.IGNORECASE)):
        letter = vague[1].upper()
        raise InvalidValue(
            f"{number}{unit} can be read in two ways; write {number}{letter}i for powers of 1024, "
            f"or {number}{letter.replace('K', 'k')} for powers of 1000"
        )
    return unit


def tidy(resource: Resource, value: int) -> int:
    """Rounded up to what people write: whole millicores, or whole Mi."""
    return value if resource == "cpu" else min(-(-value // MI) * MI, LARGEST)


def exact_text(resource: Resource, value: int) -> str:
    """The shortest usual spelling that loses nothing, for manifests."""
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    for unit in ("Pi", "Ti", "Gi", "Mi", "G", "M", "Ki", "k"):
        if value and value % _SCALES[unit] == 0:
            return f"{value // _SCALES[unit]}{unit}"
    return str(value)


def texts(values: Resources) -> Json:
    return {resource: exact_text(resource, value) for resource in RESOURCES if (value := values[resource]) is not None}


def shown(resource: Resource, value: int) -> str:
    """Formats an amount for display, always in millicores or Mi, so that amounts are easy to compare."""
    if resource == "cpu":
        return f"{value:,}m"
    if 0 < value < MI // 16:
        return "1 byte" if value == 1 else f"{value:,} bytes"
    return f"{value / MI:,.1f}".removesuffix(".0") + "Mi"


def shown_advice(resource: Resource, value: int) -> str:
    """Formats a target or a bound, rounded up to whole millicores or Mi."""
    return shown(resource, tidy(resource, value))
