"""A file as a download."""

from collections.abc import Iterable
from typing import NamedTuple

from django.http import HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

YAML = "application/yaml"
ZIP = "application/zip"
MARKDOWN = "text/markdown"


class File(NamedTuple):
    name: str
    media_type: str
    content: str | bytes

    def response(self) -> HttpResponse:
        content_type = self.media_type + ("; charset=utf-8" if isinstance(self.content, str) else "")
        disposition = content_disposition_header(True, self.name)
        return HttpResponse(self.content, content_type, headers={"Content-Disposition": disposition})


def csv_response(pieces: Iterable[str], name: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(pieces, content_type="text/csv; charset=utf-8", headers=headers)
