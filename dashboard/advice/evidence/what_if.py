"""The what-if control: another percentile or margin than the recommender's."""

from typing import Any

from django import forms

from sizing.recommenders import Parameters, Recommender
from sizing.usage.estimator import what_if


class _Percent(forms.FloatField):
    def to_python(self, value: Any) -> float | None:  # type: ignore[override]
        number = super().to_python(str(value or "").strip().lower().removeprefix("p").removesuffix("%").strip())
        if number is not None and 0 < number < 1:
            raise forms.ValidationError(f"Write it in percent: {number * 100:g} rather than {number:g}.")
        return number


class WhatIfForm(forms.Form):
    """A field that is left empty keeps the recommender's own value.

    A built-in recommender's rule is not a percentile and a margin. There the form starts empty,
    and tries the VPA's rule.
    """

    percentile = _Percent(required=False, min_value=1, max_value=100)
    margin = _Percent(required=False, min_value=0, max_value=500, label="Margin, %")

    def __init__(self, recommender: Recommender, data: Any = None) -> None:
        self.other_rule = recommender.source == "built_in"
        defaults = self._own = Parameters() if self.other_rule else recommender.parameters
        alike = defaults.target_cpu_percentile == defaults.target_memory_percentile
        percentile = f"{defaults.target_cpu_percentile * 100:g}" if alike else None
        initial = {"percentile": percentile, "margin": f"{defaults.margin * 100:g}"}
        super().__init__(data, initial={} if self.other_rule else initial, auto_id="what-if-%s", label_suffix="")
        for name, value in initial.items():
            self.fields[name].widget.attrs["placeholder"] = value or ""

    @property
    def parameters(self) -> Parameters | None:
        """None unless valid values were asked for."""
        if not self.is_valid():
            return None
        percentile, margin = self.cleaned_data["percentile"], self.cleaned_data["margin"]
        if self.other_rule and percentile is None and margin is None:
            return None
        return what_if(self._own, percentile and percentile / 100, margin and margin / 100)
