"""A command's way to the state: opened here, or through the daemon that holds it. Both answer alike."""

import http.client
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlencode

from pydantic_core import from_json, to_json

from streamnb.cli.config import Config
from streamnb.cli.sockets import API_SOCKET, connect
from streamnb.cli.terminal import say
from streamnb.engine.actions import Action
from streamnb.engine.message import Message
from streamnb.engine.parsing import LARGEST_MESSAGE, too_large
from streamnb.engine.query import Query, Review
from streamnb.errors import Failure, Refusal, Skipped
from streamnb.models.registry import DEFAULT_KINDS

REQUEST_MESSAGES, REQUEST_BYTES = 500, 2**20

Answer = dict[str, Any]


class Teaching(NamedTuple):
    """A command that may teach."""

    action: str
    is_feed: bool


class Session(Protocol):
    def send(self, messages: list[Message | Refusal], teaching: Teaching | None) -> list[Answer]:
        """Returns once their lessons are durable."""

    def act(self, action: Action) -> Answer: ...
    def explain(self, message: Message) -> Answer: ...
    def explain_id(self, id: str, model: str | None) -> Answer: ...
    def history(self, query: Query) -> Answer: ...
    def review(self, request: Review) -> Answer: ...
    def opinions(self, user: str | None) -> Answer: ...
    def status(self) -> Answer: ...
    def clusters(self) -> Answer: ...


@contextmanager
def open_session(config: Config, write: bool) -> Iterator[Session]:
    if daemon := connect(config.state / API_SOCKET):
        daemon.close()
        remote = Remote(config)
        _warn_of_unused_settings(config, remote)
        yield remote
        return
    from streamnb.cli.local import open_local

    with open_local(config, write) as session:
        yield session


def _warn_of_unused_settings(config: Config, remote: "Remote") -> None:
    if any(config.models.values()) or len(config.models) > len(DEFAULT_KINDS):
        running = {model.get("section", name): model for name, model in remote.status()["models"].items()}
        for name, keys in config.models.items():
            if name not in running or running[name]["settings"] | keys != running[name]["settings"]:
                say(f"streamnb: [models.{name}] is not in force: restart the daemon with this config")


def choose_model(report: dict[str, Any], model: str | None) -> dict[str, Any]:
    """The report with only this model, if one is named."""
    if model and model not in report["models"]:
        raise Failure(f"no model is named {model!r}; there are {', '.join(report['models'])}")
    return report | {"models": {model: report["models"][model]}} if model else report


class Remote:
    def __init__(self, config: Config) -> None:
        self._socket = config.state / API_SOCKET

    def send(self, messages: list[Message | Refusal], teaching: Teaching | None) -> list[Answer]:
        route = "/v1/classify"
        if teaching:
            route = f"/v1/messages?action={teaching.action}{'&feed=1' if teaching.is_feed else ''}"
        bodies = list(map(_body, messages))
        requests = _requests([body for body in bodies if isinstance(body, bytes)])
        answers = (answer for request in requests for answer in self._call(route, request))
        for_user = ({name: value for name, value in answer.items() if name != "action"} for answer in answers)
        return [next(for_user) if isinstance(body, bytes) else _unsent(body) for body in bodies]

    def act(self, action: Action) -> Answer:
        return self._answer(action.route, action.model_dump_json(exclude_defaults=True).encode())

    def explain(self, message: Message) -> Answer:
        return dict(self._call("/v1/explain", to_json(message.to_json())))

    def explain_id(self, id: str, model: str | None) -> Answer:
        return self._answer("/v1/explain", to_json({"id": id, "model": model}))

    def history(self, query: Query) -> Answer:
        return self._answer(f"/v1/history?{urlencode(query.model_dump(mode='json', exclude_none=True))}")

    def review(self, request: Review) -> Answer:
        return self._answer(f"/v1/review?{urlencode(request.model_dump(exclude_none=True))}")

    def opinions(self, user: str | None) -> Answer:
        return self._answer(f"/v1/opinions?{urlencode({'user': user or ''})}")

    def status(self) -> Answer:
        return dict(self._call("/v1/status"))

    def clusters(self) -> Answer:
        return dict(self._call("/v1/clusters"))

    def is_ready(self) -> bool:
        with suppress(Failure):
            return bool(self._call("/readyz")["ready"])
        return False

    def _answer(self, route: str, body: bytes | None = None) -> Answer:
        answer = dict(self._call(route, body))
        if "error" in answer or "detail" in answer:
            raise Failure(answer.get("error") or "the running daemon is older than this command: restart it")
        return answer

    def _call(self, route: str, body: bytes | None = None) -> Any:
        connection = http.client.HTTPConnection("localhost")
        try:
            connection.sock = connect(self._socket)
            if not connection.sock:
                raise ConnectionError
            connection.request("GET" if body is None else "POST", route, body)
            answer = from_json(connection.getresponse().read())
        except (OSError, ValueError, http.client.HTTPException):
            raise Failure(
                f"the daemon on {self._socket.parent} stopped answering; what it had learned is kept"
            ) from None
        finally:
            connection.close()
        if body and body.startswith(b"[") and isinstance(answer, dict):
            raise Failure(answer["error"])
        return answer


def _unsent(refusal: Refusal) -> Answer:
    return {"outcome": "skipped"} if isinstance(refusal, Skipped) else {"outcome": "refused", "error": str(refusal)}


def _body(message: Message | Refusal) -> bytes | Refusal:
    if isinstance(message, Refusal):
        return message
    body = to_json(message.to_json())
    return too_large() if len(body) > LARGEST_MESSAGE - 2 * REQUEST_BYTES else body


def _requests(bodies: list[bytes]) -> Iterator[bytes]:
    start, size = 0, 0
    for end, body in enumerate(bodies, 1):
        size += len(body)
        if end == len(bodies) or end - start == REQUEST_MESSAGES or size > REQUEST_BYTES:
            yield b"[%s]" % b",".join(bodies[start:end])
            start, size = end, 0
