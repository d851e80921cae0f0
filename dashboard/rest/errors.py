"""Every failure as JSON, with a sentence in `detail`. Bad input also has a list of reasons under each field's name."""

import logging
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import InterfaceError, OperationalError
from django.http import JsonResponse
from rest_framework import exceptions
from rest_framework.views import exception_handler

from collectors.errors import ActionError, Invalid
from dashboard.selections import BadParameter
from sizing.patches.blocks import NoPatch
from sizing.values import Json

log = logging.getLogger(__name__)


def as_json(error: Exception, context: Any) -> JsonResponse:
    """Returns a plain JsonResponse, since the schema's views would render a DRF Response as YAML or HTML."""
    match error:
        case Invalid():
            return _invalid({field: [reason] for field, reason in error.errors.items()})
        case exceptions.ValidationError(detail=dict() as fields):
            return _invalid({field: why if isinstance(why, list) else [why] for field, why in fields.items()})
        case BadParameter():
            return _invalid({error.name: [error.reason]})
        case ActionError():
            return failure(str(error), error.status, **({"commands": error.commands} if error.commands else {}))
        case NoPatch():
            return failure(str(error), 409, values=error.values)
        case exceptions.UnsupportedMediaType():
            return failure("Send JSON, with the header Content-Type: application/json.", 415)
        case RequestDataTooBig():
            return failure(f"The body is above the limit of {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes.", 413)
        case TooManyFieldsSent():
            return failure(f"The query has more than {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} parameters.", 400)
        case InterfaceError() | OperationalError():
            log.warning("The database does not answer: %s", error)
            return failure("The database does not answer. Try again shortly.", 503)
    if known := exception_handler(error, context):
        headers = {name: value for name, value in known.items() if name != "Content-Type"}
        return JsonResponse(known.data, status=known.status_code, headers=headers)
    log.error("A request to the API failed.", exc_info=error)
    return failure("Justright failed. Its log has the cause.", 500)


def failure(detail: str, status: int, **more: object) -> JsonResponse:
    return JsonResponse({"detail": detail, **more}, status=status)


def _invalid(fields: Json) -> JsonResponse:
    detail = " ".join(f"{field}: {str(why).removesuffix('.')}." for field, reasons in fields.items() for why in reasons)
    return JsonResponse(fields | {"detail": detail}, status=400)
