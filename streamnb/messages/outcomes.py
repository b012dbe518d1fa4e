"""An outcome says what became of a message or an action."""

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

    @classmethod
    def refused(cls, cause: str, text: str) -> "Outcome":
        return cls("refused", Refusal(cause, text))


SCORED, LEARNED, CORRECTED, ALREADY_KNOWN, FORGOTTEN, NOT_KNOWN, DONE = map(
    Outcome, ("scored", "learned", "corrected", "already_known", "forgotten", "not_known", "done")
)
WAITING = Outcome("waiting")


def unknown_id() -> Refusal:
    return Refusal("unknown_id", "no recent message has this id: send the content")
