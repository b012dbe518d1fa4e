"""When no daemon is running, a command opens the state itself."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from streamnb.cli.config import Config
from streamnb.cli.output.compiling import report_compiling
from streamnb.cli.output.terminal import say
from streamnb.cli.sessions.session import TeachingCommand
from streamnb.engine.actions.requests import ActionRequest
from streamnb.engine.engine import Engine
from streamnb.engine.history.query import HistoryQuery, ReviewQuery, TeachersQuery
from streamnb.engine.pipeline.batch import Origin
from streamnb.errors import Failure, Refusal
from streamnb.journal.database import Locked
from streamnb.messages.message import Message
from streamnb.messages.outcomes import Answer

LOCK_SECONDS = 5  # commands started together, as by a mail server's hooks, take turns
ENCODED_CHUNK = 250


@contextmanager
def open_local(config: Config, write: bool) -> Iterator["LocalSession"]:
    """Open the state for one command. A writer journals the config, and leaves a snapshot if it ends well."""
    with closing(open_engine(config, write, lock_seconds=LOCK_SECONDS)) as engine:
        if write:
            configure(engine, config)
        else:
            engine.state.store.release()
            if not engine.state.fold.position:
                say(f"streamnb: there is no state in {config.state} yet")
            engine.configure(
                {name: keys for name, keys in config.models.items() if name not in engine.state.fold.models}
            )
        engine.wait(engine.seeder.run())
        yield LocalSession(engine)
        if write:
            engine.wait(engine.operator.bound_journal(config.journal_bytes))
            engine.state.snapshotter.take()


def open_engine(
    config: Config, write: bool, model: str | None = None, lock_seconds: float = 0, defers_replay: bool = False
) -> Engine:
    """Open the engine on the state folder, waiting up to `lock_seconds` if another process holds its lock."""
    report_compiling()
    if write and not config.state.exists() and (config.models or config.routed_models):
        with closing(Engine(None, write=False)) as trial:  # so that a mistake leaves no folder
            trial.configuration(config.models, config.ledger_entries)
            if not config.kafka.brokers:
                check_routes(trial, config)
    deadline = time.monotonic() + lock_seconds
    while True:
        try:
            return Engine(config.state, write, model or config.model, config.explicit_history, defers_replay)
        except Locked:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


def configure(engine: Engine, config: Config) -> None:
    """Write the explicit settings to the journal. Only an embedded state allows this, since it has one writer."""
    check_config(engine, config)
    engine.configure(config.models, config.ledger_entries)


def check_config(engine: Engine, config: Config) -> None:
    """Fail unless this process may write the state by itself, and the config fits the state."""
    if engine.state.is_replica:
        raise Failure(f"the state in {config.state} belongs to Kafka: only a daemon with --kafka may write it")
    check_routes(engine, config)
    engine.configuration(config.models, config.ledger_entries)


def check_routes(engine: Engine, config: Config) -> None:
    """Fail if the config sends messages to a model that is neither stored nor in the config."""
    known = list(dict.fromkeys([*engine.state.fold.models, *config.all_models]))
    for key, name in config.routed_models.items():
        if name not in known:
            raise Failure(f"config: {key}: no model is named {name!r}; there are {', '.join(known)}")


def settings_in_force(config: Config) -> dict[str, Any]:
    """Return the settings that a writer would run with."""
    with closing(open_engine(config, write=False)) as engine:
        check_routes(engine, config)
        engine.configure(config.models, config.ledger_entries)
        return config.model_dump(mode="json") | {
            "fields": config.layout().given,
            "ledger_entries": engine.state.fold.ledger_entries,
            "history": engine.state.history.settings.model_dump(),
            "models": {model["section"]: model["settings"] for model in engine.views.models().values()},
        }


class LocalSession:
    """A local session implements `Session` with an engine in the command's own process."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._views, self._wait = engine, engine.views, engine.wait
        self._is_new = engine.state.store.is_writer and engine.state.is_blank

    def send(self, messages: list[Message | Refusal], teaching: TeachingCommand | None) -> list[Answer]:
        """With an encoder, the messages go in chunks, so that the later ones are encoded while the first are folded."""
        size = ENCODED_CHUNK if self.encode_ahead(messages) else max(len(messages), 1)
        chunks = (messages[start : start + size] for start in range(0, len(messages), size))
        return [answer for chunk in chunks for answer in self._send(chunk, teaching)]

    def encode_ahead(self, messages: list[Message | Refusal]) -> bool:
        return self._engine.pipeline.encode_ahead(messages)

    def _send(self, messages: list[Message | Refusal], teaching: TeachingCommand | None) -> list[Answer]:
        pipeline = self._engine.pipeline
        if not teaching:
            return self._wait(pipeline.classify(messages)).answers()
        batch = self._wait(pipeline.submit(messages, Origin(int(teaching.action, 16), teaching.is_feed)))
        if trouble := self._engine.troubles.get("disk"):
            raise Failure(trouble)
        self._announce()
        return batch.answers()

    def act(self, action: ActionRequest) -> Answer:
        answer = self._wait(self._engine.operator.act(action))
        self._announce()
        return answer

    def explain(self, message: Message) -> Answer:
        return self._wait(self._views.explain(message))

    def explain_id(self, id: str, model: str | None) -> Answer:
        return self._wait(self._views.explain_id(id, model))

    def history(self, query: HistoryQuery) -> Answer:
        return self._wait(self._views.history(query))

    def review(self, request: ReviewQuery) -> Answer:
        return self._wait(self._views.review(request))

    def teachers(self, query: TeachersQuery) -> Answer:
        return self._wait(self._views.teachers(query))

    def opinions(self, user: str | None) -> Answer:
        return self._wait(self._views.opinions(user))

    def status(self) -> Answer:
        return self._views.status()

    def models(self) -> dict[str, Answer]:
        return self._views.models()

    def clusters(self) -> Answer:
        return self._wait(self._views.clusters())

    def _announce(self) -> None:
        if self._is_new:  # or a wrong folder would be taught in silence
            say(f"streamnb: made a new state in {self._engine.state.store.folder}")
            self._is_new = False
