"""A remote session asks the running daemon, through the socket in its state folder."""

import http.client
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from pydantic_core import from_json, to_json

from streamnb.cli.config import Config
from streamnb.cli.sessions.session import TeachingCommand
from streamnb.cli.sockets import API_SOCKET, connect
from streamnb.engine.actions.requests import ActionRequest
from streamnb.engine.history.query import HistoryQuery, ReviewQuery, TeachersQuery
from streamnb.errors import Failure, Refusal, Skipped
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer
from streamnb.messages.parsing import LARGEST_MESSAGE, too_large

REQUEST_MESSAGES, REQUEST_BYTES = 500, 2**20


class RemoteSession:
    """A remote session implements `Session` with HTTP requests to the daemon."""

    def __init__(self, config: Config) -> None:
        self._socket = config.state / API_SOCKET

    def send(self, messages: list[Message | Refusal], teaching: TeachingCommand | None) -> list[Answer]:
        route = "/v1/classify"
        if teaching:
            route = f"/v1/messages?action={teaching.action}{'&feed=1' if teaching.is_feed else ''}"
        bodies = list(map(_body, messages))
        requests = _requests([body for body in bodies if isinstance(body, bytes)])
        answers = (answer for request in requests for answer in self._call(route, request))
        for_user = ({name: value for name, value in answer.items() if name != "action"} for answer in answers)
        return [next(for_user) if isinstance(body, bytes) else _unsent(body) for body in bodies]

    def encode_ahead(self, messages: list[Message | Refusal]) -> bool:
        return False

    def act(self, action: ActionRequest) -> Answer:
        return self._answer(action.route, action.model_dump_json(exclude_defaults=True).encode())

    def explain(self, message: Message) -> Answer:
        return dict(self._call("/v1/explain", to_json(message.to_json())))

    def explain_id(self, id: str, model: str | None) -> Answer:
        return self._answer("/v1/explain", to_json({"id": id, "model": model}))

    def history(self, query: HistoryQuery) -> Answer:
        return self._answer(f"/v1/history?{urlencode(query.model_dump(mode='json', exclude_none=True))}")

    def review(self, request: ReviewQuery) -> Answer:
        return self._answer(f"/v1/review?{urlencode(request.model_dump(exclude_none=True))}")

    def teachers(self, query: TeachersQuery) -> Answer:
        return self._answer(f"/v1/teachers?{urlencode(query.model_dump(mode='json', exclude_none=True))}")

    def opinions(self, user: str | None) -> Answer:
        return self._answer(f"/v1/opinions?{urlencode({'user': user or ''})}")

    def status(self) -> Answer:
        return self._answer("/v1/status")

    def clusters(self) -> Answer:
        return self._answer("/v1/clusters")

    def is_ready(self) -> bool:
        with suppress(Failure):
            return bool(self._call("/readyz")["ready"])
        return False

    def _answer(self, route: str, body: bytes | None = None) -> Answer:
        """Make a request whose answer is one object, and fail if the daemon refused it."""
        answer = dict(self._call(route, body))
        if "error" in answer:
            raise Failure(answer["error"])
        return answer

    def _call(self, route: str, body: bytes | None = None) -> Any:
        """GET the route, or POST the body to it, and return the decoded answer.

        The refusal of a single message or action is returned. The refusal of a whole batch is a failure, and so is an
        error status that gives no reason.
        """
        # httpx is not used here, because importing it would make a quick command take about a third longer.
        connection = http.client.HTTPConnection("localhost")
        try:
            connection.sock = connect(self._socket)
            if not connection.sock:
                raise ConnectionError
            connection.request("GET" if body is None else "POST", route, body)
            response = connection.getresponse()
            reply = response.read()
        except (OSError, http.client.HTTPException):
            raise Failure(
                f"the daemon on {self._socket.parent} stopped answering; what it had learned is kept"
            ) from None
        finally:
            connection.close()
        answer = None
        with suppress(ValueError):
            answer = from_json(reply)
        says_why = isinstance(answer, dict) and "error" in answer
        if answer is None or (response.status >= 400 and not says_why):
            route = route.partition("?")[0]
            raise Failure(
                f"the daemon on {self._socket.parent} answered {route} with status {response.status}: "
                "see its log, or restart it if streamnb was upgraded"
            )
        if body and body.startswith(b"[") and isinstance(answer, dict):
            raise Failure(answer["error"])
        return answer


def _unsent(refusal: Refusal) -> Answer:
    """Return the answer for a message that was refused before it could be sent."""
    return {"outcome": "skipped"} if isinstance(refusal, Skipped) else {"outcome": "refused", "error": str(refusal)}


def _body(message: Message | Refusal) -> bytes | Refusal:
    if isinstance(message, Refusal):
        return message
    body = to_json(message.to_json())
    return too_large() if len(body) > LARGEST_MESSAGE - 2 * REQUEST_BYTES else body


def _requests(bodies: list[bytes]) -> Iterator[bytes]:
    """Join the messages into JSON arrays, each of about `REQUEST_BYTES` or `REQUEST_MESSAGES` at most."""
    start, size = 0, 0
    for end, body in enumerate(bodies, 1):
        size += len(body)
        if end == len(bodies) or end - start == REQUEST_MESSAGES or size > REQUEST_BYTES:
            yield b"[%s]" % b",".join(bodies[start:end])
            start, size = end, 0
