"""A command reaches the state through a session, which answers alike whether or not a daemon holds the state."""

from typing import Any, NamedTuple, Protocol

from streamnb.engine.actions.requests import ActionRequest
from streamnb.engine.history.query import HistoryQuery, ReviewQuery, TeachersQuery
from streamnb.errors import Failure, Refusal
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer


class TeachingCommand(NamedTuple):
    """A command that may teach sends this with its messages.

    All its lessons share one `action` id, so that they can be undone together. `is_feed` is true for `run`.
    """

    action: str
    is_feed: bool


class Session(Protocol):
    """A session offers all that a command can ask of the state. Its answers are those of the HTTP API."""

    def send(self, messages: list[Message | Refusal], teaching: TeachingCommand | None) -> list[Answer]:
        """Return an answer for each message, once its lesson is durable. Without `teaching`, they are only scored."""

    def encode_ahead(self, messages: list[Message | Refusal]) -> bool:
        """Have an encoder begin on messages that will be sent later, and say whether there is one that can."""

    def act(self, action: ActionRequest) -> Answer: ...
    def explain(self, message: Message) -> Answer: ...
    def explain_id(self, id: str, model: str | None) -> Answer: ...
    def history(self, query: HistoryQuery) -> Answer: ...
    def review(self, request: ReviewQuery) -> Answer: ...
    def teachers(self, query: TeachersQuery) -> Answer: ...
    def opinions(self, user: str | None) -> Answer: ...
    def status(self) -> Answer: ...
    def clusters(self) -> Answer: ...


def choose_model(report: dict[str, Any], model: str | None) -> dict[str, Any]:
    """Return the report with only the named model in it, or whole if none is named. An unknown name is a failure."""
    if model and model not in report["models"]:
        raise Failure(f"no model is named {model!r}; there are {', '.join(report['models'])}")
    return report | {"models": {model: report["models"][model]}} if model else report
