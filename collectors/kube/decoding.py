"""Decoding an API server's JSON, in which a custom resource may be nested deeper than Python can follow."""

import re
from typing import TypeVar

import msgspec

Shape = TypeVar("Shape")

MAX_DEPTH = 64  # far deeper than any field that Justright reads
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\[\]{}]')


def decode_json(body: bytes, shape: type[Shape]) -> Shape:
    """Raises msgspec.DecodeError."""
    try:
        return msgspec.json.decode(body, type=shape)
    except RecursionError:
        return msgspec.json.decode(_truncated(body), type=shape)


def _truncated(body: bytes) -> bytes:
    """The same document, with null in place of whatever is nested too deeply."""
    pieces, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[0] in (b"{", b"["):
            depth += 1
            if depth == MAX_DEPTH:
                pieces += [body[start : token.start()], b"null"]
        elif token[0] in (b"}", b"]"):
            if depth == MAX_DEPTH:
                start = token.end()
            depth -= 1
    return b"".join([*pieces, body[start:]])
