"""Why something can't be rendered, and why a workload is left as it is."""

from collections.abc import Iterable

from sizing.changes import SkipCode
from sizing.mentions import Mention


class NotRendered(Exception):
    """Its text is the cause, as a clause. It names no file of the checkout but `file`, which may be another team's."""

    def __init__(self, clause: str, file: str | None = None) -> None:
        super().__init__(clause)
        self.file = file


class Unreadable(NotRendered):
    """The file is not valid YAML, or is too large."""


class OutOfTime(Exception):
    """What has been proved so far is kept."""


class SkipWorkload(Exception):
    """Its text is for anyone who may see the workload. What concerns others goes into `mentions`."""

    def __init__(
        self,
        code: SkipCode,
        cause: str,
        mentions: Iterable[Mention] = (),
        *,
        is_unchecked: bool = False,
        lacks_advice: bool = False,
    ) -> None:
        super().__init__(cause)
        self.code = code
        self.is_unchecked = is_unchecked
        self.lacks_advice = lacks_advice
        self.mentions = tuple(dict.fromkeys(mentions))
