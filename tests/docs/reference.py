"""Writes docs/reference.md from the command line's options and the OpenAPI schema. `make docs` runs it."""

import os
import re
from pathlib import Path

import click
import django

REFERENCE = Path(__file__).parents[2] / "docs/reference.md"
_ROUTE_PREFIXES = {
    "W": "clusters/{cluster}/namespaces/{namespace}/workloads/{kind}/{name}",
    "N": "clusters/{cluster}/namespaces/{namespace}",
    "C": "clusters/{cluster}",
}
_PAGING = {"limit", "offset"}
_PAGE_FIELDS = {"count", "next", "previous", "results"}
_TEMPLATE = """\
# Reference

`make docs` generates this page from the code. Don't edit it.

## Commands

A flag is explained where it first appears.

{commands}

## Common flags

Each of these is also `JUSTRIGHT_<FLAG>` in the environment. A command's `--help` lists those that concern it, and it
accepts the others too. For a list, repeat the flag or use commas; in the environment, headers, selectors and
notification addresses take a line each.

{flags}

## Routes

Routes are under `/api/v1/`; see [using the API](operations.md#use-the-api). `C` is `clusters/{{cluster}}`,
`N` is `C/namespaces/{{namespace}}`, and `W` is `N/workloads/{{kind}}/{{name}}`.
The kind is in lower case, as `cronjob`. Most filters take several values, as `verdict=unset,under`.

{routes}

## Fields

`/api/v1/docs/` has each field's type and description.
Objects with the same fields, and equal sets of values, are listed once.

{fields}
"""


def generate():
    from drf_spectacular.generators import SchemaGenerator

    from dashboard.cli import justright
    from dashboard.config.flags import FLAGS, GROUPS

    schema = SchemaGenerator().get_schema(public=True)
    values = _Values()
    return _TEMPLATE.format(
        commands="\n".join(_commands(justright, FLAGS)),
        flags="\n\n".join(_flag_group(title, flags) for title, flags in GROUPS.items()),
        routes="\n".join(_routes(schema["paths"], values)),
        fields="\n".join(_objects(schema["components"]["schemas"], values)),
    )


def _commands(group, common):
    explained = set()
    for name, command in group.commands.items():
        context = click.Context(command)
        arguments = [param.make_metavar(context) for param in command.params if isinstance(param, click.Argument)]
        options = [param for param in command.params if isinstance(param, click.Option) and param not in common]
        lines = {option: _option(option) for option in options}
        repeated = [f"`{option.opts[0]}`" for option in options if lines[option] in explained]
        also = f" Also takes {', '.join(repeated)}." if repeated else ""
        yield f"- **`{' '.join([name, *arguments])}`**: {_one_line(command.help)}{also}"
        yield from (f"  {line}" for line in lines.values() if line not in explained)
        explained.update(lines.values())


def _flag_group(title, flags):
    return f"**{title}**\n\n" + "\n".join(map(_option, flags))


def _option(option):
    usage, description = option.get_help_record(click.Context(click.Command("justright")))
    usage = re.sub(r" (\[BOOL\]|TEXT|INTEGER RANGE)$", "", usage)
    # click writes a type's name in capitals, also where it spells out the values.
    usage = re.sub(r"[A-Z]+\|[A-Z]+", lambda values: f"[{values[0].lower()}]", usage)
    description = re.sub(r"\[(default: .*?)\]", r"(\1)", _one_line(description))
    # Markdown would take these for emphasis.
    description = description.replace("*", r"\*")
    return f"- `{usage}` {description}".rstrip()


def _one_line(text):
    return " ".join(text.split())


class _Values:
    """Names a parameter or field, with its values unless the page has them already."""

    def __init__(self):
        self._listed = set()

    def describe(self, name, schema):
        allowed = schema.get("items", schema).get("enum", [])
        # An ordering lists each key a second time, reversed.
        words = tuple(sorted(word for word in allowed if word and not word.startswith("-")))
        if not words or words in self._listed:
            return f"`{name}`"
        self._listed.add(words)
        return f"`{name}` ({', '.join(words)})"


def _routes(paths, values):
    for path, operations in paths.items():
        route = path.removeprefix("/api/v1/")
        for letter, prefix in _ROUTE_PREFIXES.items():
            route = route.replace(prefix, letter)
        for method, operation in operations.items():
            parameters = [
                values.describe(parameter["name"], parameter["schema"])
                for parameter in operation.get("parameters", [])
                if parameter["in"] != "path" and parameter["name"] not in _PAGING
            ]
            takes = f" Takes {', '.join(parameters)}." if parameters else ""
            yield f"- **`{method.upper()} {route}`**: {operation['summary']}.{takes}"


def _objects(schemas, values):
    """An object that has all the fields of a smaller one names that one in their place."""
    fields = {name: schema["properties"] for name, schema in schemas.items() if "properties" in schema}
    seen = set()
    for name, properties in fields.items():
        names = frozenset(properties)
        if names in seen or names == _PAGE_FIELDS:
            continue
        seen.add(names)
        parts = [other for other in fields if len(fields[other]) > 3 and set(fields[other]) < names - _PAGE_FIELDS]
        base = max(parts, key=lambda other: len(fields[other]), default=None)
        listed = [
            values.describe(field, schema) for field, schema in properties.items() if field not in fields.get(base, ())
        ]
        inherited = f"those of {base}, and " if base else ""
        yield f"- **{name}**: {inherited}{', '.join(listed)}"


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    REFERENCE.write_text(generate())
