"""The parts of a cause that concern other teams, and that only some readers may see."""

from collections.abc import Callable

from sizing.values import Value

MOST_MENTIONS = 4


class Mention(Value, frozen=True):
    """A sentence about another deployment or its files, for those who may see that namespace."""

    text: str
    cluster: str | None = None  # None where it is not known, so only those who see everything may read it
    namespace: str = ""


def explained(cause: str, mentions: tuple[Mention, ...], may_see: Callable[[Mention], bool]) -> str:
    """Adds to a cause the mentions that the reader may see, and counts the rest."""
    visible = [mention.text for mention in mentions if may_see(mention)]
    sentences = [cause, *visible[:MOST_MENTIONS]]
    if more := len(visible[MOST_MENTIONS:]):
        sentences.append(f"There {'is one' if more == 1 else f'are {more:,}'} more.")
    if hidden := len(mentions) - len(visible):
        sentences.append(f"{'One detail is' if hidden == 1 else f'{hidden:,} details are'} outside your access.")
    return " ".join(sentences)
