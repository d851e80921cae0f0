"""The settings of a namespace or a workload. Only what the person changed is sent, so nothing inherited is pinned."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods

from collectors.actions import record
from collectors.actions.errors import Invalid
from dashboard.access.scope import scope_of
from dashboard.pages.changes.editor import editor, reloaded
from dashboard.pages.changes.flow import carry_out
from dashboard.pages.changes.in_force import in_force
from dashboard.pages.changes.targets import Target, target_of
from dashboard.pages.frame.pulse import live
from dashboard.pages.frame.wording import setting
from sizing.settings.keys import STRATEGIES, UPDATE_MODES
from sizing.values import Json

_KEYWORDS: dict[str, Sequence[str]] = {"strategy": STRATEGIES, "update_mode": UPDATE_MODES}
_HELP = {
    "strategy": "Recommend only records advice. Auto applies it to the pods. Disabled removes Justright's VPA.",
    "update_mode": "How Auto applies it; Recreate unless you choose. Initial changes only new pods.",
    "min_replicas": "The updater evicts no pod of a workload that has fewer.",
    "recommender": "One of the list, or any name. A switch can lose history.",
    "compare_with": "Up to three other recommenders, with commas between them. Each gets a VPA in mode Off.",
    "exclude_containers": "Names, with commas. They are left out of tables and patches, as are inherited ones.",
}


class SettingsForm(forms.Form):
    """The action validates the values. The form carries what it first showed, to tell what was changed."""

    def __init__(self, target: Target, data: Any = None) -> None:
        own = record.values(target.marks, target.ref, _HELP)
        super().__init__(data, initial={field: setting(value) if value else "" for field, value in own.items()})
        unset = "As in the namespace" if target.workload else "Not set"
        for field, text in _HELP.items():
            widget: forms.Widget = forms.TextInput(
                {"placeholder": unset, "spellcheck": "false", "autocapitalize": "none"}
            )
            if field in _KEYWORDS:
                # A value that can't be understood is listed too, or it could be neither seen nor cleared.
                words = dict.fromkeys(filter(None, [*_KEYWORDS[field], self.initial[field]]))
                widget = forms.Select(choices=[("", unset), *((word, word) for word in words)])
            self.fields[field] = forms.CharField(
                required=False, widget=widget, help_text=text, show_hidden_initial=True
            )
        for field in ("recommender", "compare_with"):
            self.fields[field].widget.attrs["list"] = "recommenders"
        self.fields["min_replicas"].widget.attrs["inputmode"] = "numeric"

    def clean(self) -> None:
        strategy, mode = self.cleaned_data.get("strategy"), self.cleaned_data.get("update_mode")
        if "update_mode" in self.changed_data and strategy in ("Recommend", "Disabled") and mode not in ("", "Off"):
            self.add_error("update_mode", f"{mode} has no effect under the strategy {strategy}. Choose Auto with it.")

    def asked(self) -> Json:
        asked = {field: self.cleaned_data[field] for field in self.changed_data}
        strategy, mode = self.cleaned_data["strategy"], self.cleaned_data["update_mode"]
        # The two are one setting, and sending one alone clears the other. That is right for a mode that is left over.
        if "update_mode" in asked:
            asked["strategy"] = strategy
        elif "strategy" in asked and strategy == "Auto" and mode != "Off":
            asked["update_mode"] = mode
        return asked


@require_http_methods(["GET", "HEAD", "POST"])
@live
def settings(request: HttpRequest, **route: str) -> HttpResponse:
    target = target_of(scope_of(request), **route)
    form, status = SettingsForm(target, request.POST if request.method == "POST" else None), 400
    if form.is_valid():
        if not form.has_changed():
            return reloaded(request, "Nothing was changed, so there is nothing to save.")
        outcome = carry_out(request, [target], form.asked(), f"Change the settings of {target}?")
        if not outcome.failed:
            return outcome.question or reloaded(request, f"Saved the settings of {target}.")
        error = outcome.failed[0][1]
        status = error.status
        for field, reason in error.errors.items() if isinstance(error, Invalid) else [(None, str(error))]:
            form.add_error(field, reason)
    values = in_force(target)
    context = {
        "title": "Settings",
        "form": form,
        "settings": [(form[field], values[field]) for field in _HELP],
        "enabled": values["enabled"],
        "recommenders": scope_of(request).recommenders(target.namespace.cluster),
    }
    return editor(request, target, "changes/settings.html", context, status if form.is_bound else 200)
