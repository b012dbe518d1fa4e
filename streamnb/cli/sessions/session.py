"""A command's way to the state: opened here, or through the daemon that holds it. Both answer alike."""

from typing import Any, NamedTuple, Protocol

from streamnb.engine.actions.requests import ActionRequest
from streamnb.engine.history.query import HistoryQuery, ReviewQuery
from streamnb.errors import Failure, Refusal
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer


class TeachingCommand(NamedTuple):
    """A command that may teach."""

    action: str
    is_feed: bool


class Session(Protocol):
    def send(self, messages: list[Message | Refusal], teaching: TeachingCommand | None) -> list[Answer]:
        """Returns once their lessons are durable."""

    def act(self, action: ActionRequest) -> Answer: ...
    def explain(self, message: Message) -> Answer: ...
    def explain_id(self, id: str, model: str | None) -> Answer: ...
    def history(self, query: HistoryQuery) -> Answer: ...
    def review(self, request: ReviewQuery) -> Answer: ...
    def opinions(self, user: str | None) -> Answer: ...
    def status(self) -> Answer: ...
    def clusters(self) -> Answer: ...


def choose_model(report: dict[str, Any], model: str | None) -> dict[str, Any]:
    """The report with only this model, if one is named."""
    if model and model not in report["models"]:
        raise Failure(f"no model is named {model!r}; there are {', '.join(report['models'])}")
    return report | {"models": {model: report["models"][model]}} if model else report
