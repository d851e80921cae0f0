"""Calling the Jinja macros in templates/macros. They hold table rows and charts, which Django renders slowly."""

from django.conf import settings
from django.utils.safestring import SafeString
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from dashboard.ui.template_filters import register

_jinja = Environment(
    loader=FileSystemLoader(settings.MACROS_DIR),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_jinja.filters |= register.filters


def macro(name: str, *arguments: object, **named: object) -> SafeString:
    """Calls a macro. `name` is the file and the macro, as in `containers.rows`."""
    file, _, function = name.partition(".")
    return SafeString(getattr(_jinja.get_template(f"{file}.jinja").module, function)(*arguments, **named))
