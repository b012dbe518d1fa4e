"""The state opened by the command itself."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from streamnb.cli.config import Config
from streamnb.cli.terminal import say
from streamnb.engine.actions import Action
from streamnb.engine.engine import Engine
from streamnb.engine.entry import Outcome
from streamnb.engine.message import Message
from streamnb.engine.result import Result
from streamnb.engine.store import Locked, Store
from streamnb.errors import Failure, Refusal

BATCH = 50
COMMIT_SECONDS = 0.2
LOCK_SECONDS = 5  # commands started together, as by a mail server's hooks, take turns


@contextmanager
def open_local(config: Config, write: bool) -> Iterator["Local"]:
    with closing(open_store(config, write, LOCK_SECONDS)) as store:
        engine = Engine(store)
        if not write:
            if not engine.fold.position:
                say(f"streamnb: there is no state in {config.state} yet")
            missing = {name: keys for name, keys in config.models.items() if name not in engine.fold.models}
            if entry := engine.configuration(missing, None):
                engine.fold.configure(entry)
        else:
            configure(engine, config)
        yield Local(engine)
        if write:
            engine.commit()
            engine.snapshot()


def open_store(config: Config, write: bool, patience: float = 0) -> Store:
    deadline = time.monotonic() + patience
    while True:
        try:
            return Store(config.state, write)
        except Locked:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


def configure(engine: Engine, config: Config) -> None:
    """Journal the explicit settings, as the one writer of an embedded state."""
    if engine.is_replica:
        raise Failure(f"the state in {config.state} belongs to Kafka: only a daemon with --kafka may write it")
    if entry := engine.configuration(config.models, config.ledger_entries):
        engine.append(entry)
        engine.commit()


def settings_in_force(config: Config) -> dict[str, Any]:
    """What a writer would run with: explicit keys, then stored settings, then defaults."""
    with closing(Store(config.state, write=False)) as store:
        engine = Engine(store)
        if entry := engine.configuration(config.models, config.ledger_entries):
            engine.fold.configure(entry)
        models = {name: model.settings.model_dump() for name, model in engine.fold.models.items()}
        return config.model_dump(mode="json") | {"ledger_entries": engine.fold.ledger_entries, "models": models}


class Local:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.status, self.clusters, self.explain = engine.status, engine.clusters, engine.explain
        self._waiting: list[Message | Refusal] = []
        self._learn, self._size = False, 0
        self._results: list[Result] = []
        self._flushed = time.monotonic()
        self._is_new = engine.store.write and engine.is_blank

    def send(self, message: Message | Refusal, learn: bool) -> bool:
        self._waiting.append(message)
        self._learn = learn
        self._size += len(message.content or ()) if isinstance(message, Message) else 0
        if len(self._waiting) == BATCH or self._size > 2**20:
            self._process()
        return time.monotonic() - self._flushed > COMMIT_SECONDS

    def flush(self) -> list[dict[str, Any]]:
        self._process()
        results, self._results = self._results, []
        if results and self.engine.store.write:
            self._commit()
            self.engine.snapshot_if_due()
        self._flushed = time.monotonic()
        return [result.to_json() for result in results]

    def act(self, action: Action) -> dict[str, Any]:
        entry = action.entry(self.engine.fold)
        outcome = entry if isinstance(entry, Outcome) else self.engine.append(entry)
        if outcome.refusal:
            raise outcome.refusal
        if self.engine.store.write:
            self._commit()
        return action.answer(outcome)

    def _commit(self) -> None:
        self.engine.commit()
        if self._is_new:  # or a wrong folder would be taught in silence
            say(f"streamnb: made a new state in {self.engine.store.folder}")
            self._is_new = False

    def _process(self) -> None:
        messages, self._waiting, self._size = self._waiting, [], 0
        for result in self.engine.process(messages) if self._learn else self.engine.plan(messages):
            result.content = result.entry = None  # or large messages would all stay in memory until the commit
            self._results.append(result)
