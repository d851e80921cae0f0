"""Who asks for an action."""

from collectors.errors import NotAllowed
from sizing.values import Value


class Actor(Value, frozen=True):
    name: str
    may_edit: bool = True
    may_disrupt: bool = True

    def check_may_edit(self) -> None:
        if not self.may_edit:
            raise NotAllowed("Changing this namespace takes the editor role, and a token that may write.")
