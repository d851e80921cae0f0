"""What `{% load pages %}` gives a template: the shared filters, and a few tags."""

from django import template
from django.template.context import RequestContext
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from dashboard.ui import tables, template_filters
from dashboard.ui.macros import macro

register = template.Library()
register.filters |= template_filters.register.filters
register.simple_tag(macro)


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
