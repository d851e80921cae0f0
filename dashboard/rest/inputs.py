"""Reading bodies and query parameters. What can't be understood is refused, never ignored or guessed."""

import difflib
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import IO, Any, TypeVar, cast

import msgspec
from rest_framework.exceptions import ParseError, ValidationError
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.parsers import JSONParser
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request

from collectors.actions.versions import Precondition
from sizing.settings import words
from sizing.values import InvalidValue, Json, quoted

Read = TypeVar("Read")
MAX_DEPTH = 20
MAX_FIELDS = 50
MAX_ROWS = 1000
_EXAMPLE = 'Send an object of settings, like {"strategy": "Recommend"}.'


class JsonObjectParser(JSONParser):
    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Json:
        try:
            body = msgspec.json.decode(stream.read().decode("utf-8-sig"), type=Json)
        except RecursionError:
            raise ParseError(f"The body is nested deeper than the limit of {MAX_DEPTH}.") from None
        except (msgspec.DecodeError, UnicodeError) as error:
            raise ParseError(f"The body is not a JSON object in UTF-8 ({error}). {_EXAMPLE}") from None
        if len(body) > MAX_FIELDS:
            raise ParseError(f"The body has more than {MAX_FIELDS} fields. {_EXAMPLE}")
        if faults := {_name(field): fault for field, value in body.items() if (fault := _fault(value, MAX_DEPTH))}:
            raise ValidationError(faults)
        return body


def _fault(value: object, depth_left: int) -> str | None:
    if isinstance(value, str):
        return "holds a NUL character" if "\0" in value else None
    if not isinstance(value, dict | list):
        return None
    if not depth_left:
        return f"is nested deeper than the limit of {MAX_DEPTH}"
    parts = [*value, *value.values()] if isinstance(value, dict) else value
    return next(filter(None, (_fault(part, depth_left - 1) for part in parts)), None)


def _name(field: str) -> str:
    return quoted(field)[1:-1]


def settings_in(request: Request) -> Mapping[str, object]:
    if request.stream is None:
        raise ParseError(f"The body is empty. {_EXAMPLE}")
    return cast(Json, request.data)


def precondition_in(request: Request) -> Precondition | None:
    """Parses If-Match. A proxy that compresses an answer marks its ETag as weak, and a shell strips the quotes."""
    header = request.headers.get("If-Match")
    if header is None or header.strip() == "*":
        return None
    return Precondition(re.findall(r'(?:W/)?"?([^\s",]+)"?', header))


def check_names(request: Request, known: Collection[str]) -> None:
    """A write refuses any unknown parameter, which may be a misspelt dry_run. A read refuses only likely typos."""
    for name in request.query_params.keys() - set(known):
        near = difflib.get_close_matches(name[:100].lower(), known, n=1, cutoff=0.8)
        if near or request.method not in SAFE_METHODS:
            meant = f"write {near[0]}" if near else f"there is only {', '.join(known)}"
            raise ValidationError({_name(name): f"not a parameter here; {meant}"})


def parameter(request: Request, name: str, read: Callable[[str], Read], default: Read) -> Read:
    try:
        values = {read(text) for text in request.query_params.getlist(name)}
    except InvalidValue as error:
        raise ValidationError({name: str(error)}) from None
    if len(values) > 1:
        raise ValidationError({name: "is given more than once, with different values"})
    return values.pop() if values else default


class Pages(LimitOffsetPagination):
    default_limit = 100
    limit_query_description = f"From 1 to {MAX_ROWS}; by default {default_limit}."

    def get_limit(self, request: Request) -> int:
        return parameter(request, "limit", _limit, self.default_limit)

    def get_offset(self, request: Request) -> int:
        return parameter(request, "offset", lambda text: words.whole(text, least=0), 0)

    def get_schema_operation_parameters(self, view: Any) -> list[Json]:
        limit, offset = super().get_schema_operation_parameters(view)
        limit["schema"] |= {"minimum": 1, "maximum": MAX_ROWS}
        offset["schema"] |= {"minimum": 0, "maximum": words.MAX_INT32}
        return [limit, offset]


def _limit(text: str) -> int:
    with suppress(InvalidValue):
        if (limit := words.whole(text)) <= MAX_ROWS:
            return limit
    raise InvalidValue(f"{quoted(text)} is not a whole number from 1 to {MAX_ROWS}")
