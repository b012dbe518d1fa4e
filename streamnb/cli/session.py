"""A command's way to the state: opened here, or through the daemon that holds it. Both answer alike."""

import http.client
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from pydantic_core import from_json, to_json

from streamnb.cli.config import Config
from streamnb.cli.sockets import API_SOCKET, connect
from streamnb.cli.terminal import say
from streamnb.engine.message import Message
from streamnb.engine.parsing import LARGEST_MESSAGE, too_large
from streamnb.engine.settings import DEFAULT_KINDS
from streamnb.errors import Failure, Refusal

if TYPE_CHECKING:
    from streamnb.engine.actions import Action

Answer = dict[str, Any]


class Session(Protocol):
    def send(self, message: Message | Refusal, learn: bool) -> bool:
        """Returns whether it is time to `flush`."""

    def flush(self) -> list[Answer]:
        """The results of what was sent, once its lessons are durable."""

    def explain(self, message: Message) -> Answer: ...
    def act(self, action: "Action") -> Answer: ...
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
        running = remote.status()["models"]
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
        self._waiting: list[bytes | Answer] = []
        self._bytes, self._route = 0, ""

    def send(self, message: Message | Refusal, learn: bool) -> bool:
        self._route = "/v1/messages" if learn else "/v1/classify"
        body = b"" if isinstance(message, Refusal) else to_json(message.to_json())
        if len(body) > LARGEST_MESSAGE - 2**21:
            message = too_large()
        self._waiting.append({"outcome": "refused", "error": str(message)} if isinstance(message, Refusal) else body)
        self._bytes += len(body)
        return len(self._waiting) >= 500 or self._bytes > 2**20

    def flush(self) -> list[Answer]:
        waiting, self._waiting, self._bytes = self._waiting, [], 0
        bodies = [item for item in waiting if isinstance(item, bytes)]
        answers = iter(self._call(self._route, b"[%s]" % b",".join(bodies)) if bodies else ())
        return [next(answers) if isinstance(item, bytes) else item for item in waiting]

    def explain(self, message: Message) -> Answer:
        return dict(self._call("/v1/explain", to_json(message.to_json())))

    def act(self, action: "Action") -> Answer:
        answer = dict(self._call(action.route, to_json(action)))
        if "error" in answer:
            raise Failure(answer["error"])
        return answer

    def status(self) -> Answer:
        return dict(self._call("/v1/status"))

    def clusters(self) -> Answer:
        return dict(self._call("/v1/clusters"))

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
