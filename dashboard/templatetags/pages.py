"""The pages' filters and tags."""

import re

from django import template
from django.template.context import RequestContext
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from collectors.models import Namespace
from dashboard.ui import tables, wording
from dashboard.ui.counts import Counts, counts_of

register = template.Library()
for _function in (
    wording.ago,
    wording.counted,
    wording.money,
    wording.cpu_and_memory,
    wording.finding_name,
    wording.finding_tone,
    wording.tool_name,
):
    register.filter(_function)


@register.filter
def round_money(value: float | None, currency: str) -> str:
    return wording.money(value, currency, 0 if value and abs(value) >= 100 else 2)


@register.filter
def counts(namespace: Namespace) -> Counts:
    return counts_of(vars(namespace), namespace.containers)


@register.filter
def cores(millicores: float | None) -> str:
    return wording.total("cpu", millicores)


@register.filter
def gib(size: float | None) -> str:
    return wording.total("memory", size)


@register.filter
def ticks(text: str) -> SafeString:
    """Shows what stands between backticks as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.simple_tag(takes_context=True)
def sortable(context: RequestContext, label: str, first: str, css: str = "") -> SafeString:
    """A column's heading. The context's `ordering` says how the table is sorted now."""
    heading = tables.heading(context.request, context["ordering"], first)
    state = format_html(' aria-sort="{}"', heading.sorted) if heading.sorted else ""
    link = format_html('<a id="by-{}" href="{}">{}</a>', first.removeprefix("-"), heading.url, label)
    return format_html('<th scope="col" class="{}"{}>{}</th>', css, state, link)


@register.simple_tag(takes_context=True)
def tab(context: RequestContext, label: str, url: str) -> SafeString:
    request = getattr(context, "request", None)
    current = mark_safe(' aria-current="page"') if request and request.path == url else ""
    return format_html('<a href="{}"{}>{}</a>', url, current, label)


@register.filter
def percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"


@register.filter
def mebibytes(size: float) -> str:
    return wording.amount("memory", int(size))


@register.filter
def magnitude(value: float) -> float:
    return abs(value)
