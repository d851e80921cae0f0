"""Why an action was not carried out."""

from collections.abc import Sequence


class ActionError(Exception):
    """`status` is the HTTP status for the error. `commands` would make the change with kubectl."""

    status = 500

    def __init__(self, message: str, commands: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.commands = list(commands)


class Invalid(ActionError):
    status = 400

    def __init__(self, errors: dict[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {reason}" for field, reason in errors.items()))
        self.errors = errors


class NotAllowed(ActionError):
    status = 403


class Gone(ActionError):
    status = 404


class Conflicting(ActionError):
    status = 409


class Outdated(ActionError):
    status = 412


class Unavailable(ActionError):
    status = 503
