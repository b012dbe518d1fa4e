"""An outcome says what became of a message or an action."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from streamnb.errors import Refusal

Answer = dict[str, Any]  # a JSON object that goes back to whoever asked


class Outcome(NamedTuple):
    """An outcome has a name, such as "learned" or "refused", and the details that go back with it."""

    name: str
    refusal: Refusal | None = None
    lessons: int = 0  # how many lessons an action touched
    warning: str | None = None
    is_personal: bool = False  # whether it changed only its user's opinion
    messages: int = 0  # how many messages an erasure removed
    unchanged: int = 0  # how many of an undo's lessons keep their labels, since others gave those too or later

    @classmethod
    def refused(cls, cause: str, text: str) -> "Outcome":
        return cls("refused", Refusal(cause, text))


SCORED, LEARNED, CORRECTED, ALREADY_KNOWN, FORGOTTEN, NOT_KNOWN, DONE = map(
    Outcome, ("scored", "learned", "corrected", "already_known", "forgotten", "not_known", "done")
)
WAITING, REMEMBERED = Outcome("waiting"), Outcome("remembered")
ERASED_WARNING = "this was erased, so it is neither learned nor recorded when it is read again"


def unknown_id() -> Refusal:
    return Refusal("unknown_id", "no recent message has this id: send the content")


def ambiguous(models: Iterable[str]) -> Refusal:
    """Return the refusal of late feedback that names no model, while these all have a message with its id."""
    names = " and ".join(sorted(models))
    return Refusal("invalid", f"the models {names} each have a message with this id: say which one with `model`")


def wrong_length(length: int, wanted: int) -> Refusal:
    return Refusal("invalid", f"the vector has {length:,} numbers, but this model's vectors have {wanted:,}")
