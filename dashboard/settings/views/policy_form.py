"""A VPA's resource policy as a form: a group of fields for each entry, and a spare one for a new container."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from django import forms

from sizing import quantities
from sizing.settings.policy import InvalidPolicy, read_policy
from sizing.settings.words import MAX_CONTAINERS
from sizing.values import RESOURCES, InvalidValue, Json
from sizing.vpas.model import mapping, policy_entries

# The path of each form field's value within a policy entry.
_PATHS: dict[str, tuple[str, ...]] = {
    "name": ("containerName",),
    "mode": ("mode",),
    "resources": ("controlledResources",),
    "values": ("controlledValues",),
    **{f"{end}_{resource}": (f"{end}Allowed", resource) for end in ("min", "max") for resource in RESOURCES},
    "oom_ratio": ("oomBumpUpRatio",),
    "oom_min": ("oomMinBumpUp",),
}
# From this many cores on, a number without a unit is more likely meant as millicores.
_MANY_CORES = {"min_cpu": 10, "max_cpu": 100}


def _text(label: str, placeholder: str = "") -> forms.CharField:
    attrs = {"placeholder": placeholder, "spellcheck": "false", "autocapitalize": "none"}
    return forms.CharField(label=label, required=False, widget=forms.TextInput(attrs))


def _choice(label: str, choices: dict[str, str]) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.Select(choices=list(choices.items())))


class EntryForm(forms.Form):
    name = _text("Container")
    mode = _choice("Mode", {"": "Default (Auto)", "Auto": "Auto", "Off": "Off: no advice"})
    resources = _choice(
        "Controlled resources",
        {"": "Default (both)", "cpu,memory": "CPU and memory", "cpu": "CPU", "memory": "Memory", "none": "Neither"},
    )
    values = _choice(
        "Controlled values",
        {"": "Default (both)", "RequestsAndLimits": "Requests and limits", "RequestsOnly": "Requests only"},
    )
    min_cpu = _text("Minimum CPU", "none; like 50m")
    max_cpu = _text("Maximum CPU", "none; like 2")
    min_memory = _text("Minimum memory", "none; like 128Mi")
    max_memory = _text("Maximum memory", "none; like 4Gi")
    oom_ratio = _text("OOM bump ratio")
    oom_min = _text("Minimum OOM bump")
    remove = forms.BooleanField(required=False)
    anyway = forms.BooleanField(required=False)  # keep the name although no container has it
    # The entry as the form found it, so that what the form has no field for is kept.
    found = forms.JSONField(required=False, widget=forms.HiddenInput)
    unknown_name = False

    @property
    def original(self) -> Json:
        return mapping(getattr(self, "cleaned_data", self.initial).get("found"))

    @property
    def kept(self) -> list[str]:
        """The entry's fields that the form has no control for."""
        paths = [(key, *(inner,)[: bool(inner)]) for key, value in self.original.items() for inner in _keys(key, value)]
        return [".".join(path) for path in paths if path not in _PATHS.values()]

    def entry(self) -> Json | None:
        """Returns the edited entry, or None if it is removed, or is new and left empty."""
        typed, entry, before = self.cleaned_data, dict(self.original), _initial(self.original)
        if typed["remove"] or not (entry or any(typed[field] for field in _PATHS if typed[field] != "*")):
            return None
        for field, (key, *inner) in _PATHS.items():
            if typed[field] == before[field]:
                continue
            value = [] if (field, typed[field]) == ("resources", "none") else typed[field] or None
            if inner:
                value = {k: v for k, v in (mapping(entry.get(key)) | {inner[0]: value}).items() if v} or None
            entry[key] = value
        return {key: value for key, value in entry.items() if value is not None}

    def likely_mistakes(self, name: str, containers: Collection[str]) -> Iterator[tuple[str, str]]:
        """Yields values that are valid but almost surely not meant. Only the fields that were changed are checked."""
        before = _initial(self.original)
        typed = {field: self.cleaned_data[field] for field in _PATHS if self.cleaned_data[field] != before[field]}
        if "name" in typed and containers and name not in ("*", *containers) and not self.cleaned_data["anyway"]:
            hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, containers, n=1))
            yield "name", f"There is no container called {name} here.{hint}"
        for field, many in _MANY_CORES.items():
            text = typed.get(field, "")
            if text.isdecimal() and int(text) >= many:
                yield field, f"{text} is {text} whole cores; write {text}m for millicores, or “{text} cores”"
        for resource in RESOURCES:
            text = typed.get(f"max_{resource}")
            if text and not quantities.amount(resource, quantities.typed(resource, text)):
                yield f"max_{resource}", "A maximum of 0 is no amount to run on. For no maximum, leave it empty."


def _keys(key: str, value: object) -> list[str]:
    return list(mapping(value)) if key in ("minAllowed", "maxAllowed") else [""]


def _initial(entry: Json) -> Json:
    initial: Json = {"found": entry or None}
    for field, (key, *inner) in _PATHS.items():
        value = mapping(entry.get(key)).get(inner[0]) if inner else entry.get(key)
        if isinstance(value, list):
            value = ",".join(sorted(map(str, value))) or "none"
        initial[field] = "" if value is None else str(value)
    return initial


_Entries = forms.formset_factory(EntryForm, extra=0, max_num=MAX_CONTAINERS + 2, absolute_max=MAX_CONTAINERS + 2)


class PolicyForm:
    def __init__(self, start: Json | None, containers: Collection[str], data: Any = None) -> None:
        self._containers = containers
        entries = [_initial(entry) for entry in policy_entries(start)]
        if not any(entry["name"] == "*" for entry in entries):
            entries.insert(0, {"name": "*"})
        self.formset = _Entries(data, initial=None if data else [*entries, {}], prefix="entry")
        self.error: str | None = None

    @property
    def entries(self) -> Sequence[EntryForm]:
        return self.formset.forms

    def policy(self) -> Json | None:
        """Returns the policy that the fields describe. If it is invalid, adds the errors to them and returns None."""
        if not self.formset.is_valid():
            self.error = "The form is incomplete or damaged. Reload the page, and try again."
            return None
        used = [(form, entry) for form in self.entries if form.cleaned_data and (entry := form.entry()) is not None]
        names: set[object] = set()
        for form, entry in used:
            try:
                name = read_policy({"containerPolicies": [entry]})["containerPolicies"][0]["containerName"]
            except InvalidValue as error:
                path, reason = (error.path[2:], error.reason) if isinstance(error, InvalidPolicy) else ((), str(error))
                field = next((field for field, place in _PATHS.items() if place == path), None)
                form.add_error(field, reason if field else f"{'.'.join(map(str, path))}: {reason}")
                continue
            faults = dict(form.likely_mistakes(name, self._containers))
            form.unknown_name = "name" in faults
            if name in names and not form.original:
                faults["name"] = f"{name} has an entry already, and the VPA reads only one. Edit that one."
            names.add(name)
            for field, reason in faults.items():
                form.add_error(field, reason)
        return None if any(form.errors for form, _ in used) else {"containerPolicies": [entry for _, entry in used]}

    @property
    def found(self) -> Json:
        """The policy that the form was opened on."""
        return {"containerPolicies": [form.original for form in self.entries if form.original]}
