"""`run INPUT`, `learn`, `classify` and `forget`: inputs through a session, batch by batch."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterable

from streamnb.cli.config import Config
from streamnb.cli.session import Session, Teaching, choose_model, open_session
from streamnb.cli.tally import Tally
from streamnb.cli.terminal import print_lines, say, with_progress
from streamnb.engine.actions import Settle, new_action_id
from streamnb.engine.message import Message
from streamnb.errors import Refusal
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.source import Item

BATCH_MESSAGES, BATCH_BYTES, BATCH_SECONDS = 2000, 2**22, 0.2

Edit = Callable[[Message], None]


class Stopped(BaseException):
    pass


class Feeding:
    """`edit` adapts each message to the command, and may refuse it."""

    def __init__(self, command: str, edit: Edit | None = None) -> None:
        self.command, self.edit = command, edit
        self.tally = Tally()
        self._teaching = None if command == "classify" else Teaching(new_action_id(), is_feed=command == "run")
        self._places: list[str] = []
        self._messages: list[Message | Refusal] = []
        self._bytes, self._due = 0, 0.0
        self._signal = 0
        self._session: Session

    def run(self, config: Config, names: list[str], format: str | None, model: str | None) -> int:
        items = Inputs(format, config.renamed, config.columns, self._flush).read(names)
        with open_session(config, write=bool(self._teaching)) as self._session:
            if model and model not in config.models:
                choose_model(self._session.status(), model)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda received, _: setattr(self, "_signal", received))
            try:
                self._feed(with_progress(items), model)
            except BrokenPipeError:
                say(f"streamnb: the output was closed after {self.tally.total:,} messages, which are kept")
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails too
                return 128 + signal.SIGPIPE
            except Stopped:
                if names != ["-"] or self._signal != signal.SIGTERM:
                    say(f"streamnb: stopped after {self.tally.total:,} messages, which are kept")
                    return 128 + self._signal
            if self.command in ("run", "learn"):
                settled = self._session.act(Settle(blocks=self.tally.blocks(self.command)))
                if "warning" in settled:
                    say(f"streamnb: {settled['warning']}")
        self._summarise()
        return 1 if self.tally.outcomes["refused"] else 0

    def _feed(self, items: Iterable[Item], model: str | None) -> None:
        self._due = time.monotonic() + BATCH_SECONDS
        for place, message in items:
            if isinstance(message, Message):
                self._bytes += message.size
                message.model = message.model or model
                if self.edit:
                    message = _edited(message, self.edit)
            self._places.append(place)
            self._messages.append(message)
            is_full = len(self._places) == BATCH_MESSAGES or self._bytes > BATCH_BYTES
            if is_full or self._signal or time.monotonic() > self._due:
                self._flush()
        self._flush()

    def _flush(self) -> None:
        places, messages, self._places, self._messages, self._bytes = self._places, self._messages, [], [], 0
        answers = self._session.send(messages, self._teaching) if messages else []
        self.tally.add(messages, answers)
        for place, answer in zip(places, answers, strict=True):
            if answer.pop("outcome") == "refused":
                say(f"{place}: {answer['error']}")
            elif "warning" in answer:
                say(f"{place}: {answer.pop('warning')}")
        if self.command in ("run", "classify"):
            print_lines([answer for answer in answers if "score" in answer])
        self._due = time.monotonic() + BATCH_SECONDS
        if self._signal:
            raise Stopped

    def _summarise(self) -> None:
        if self.command in ("learn", "forget"):
            print(self.tally.summary())
        elif self.command == "run":
            say(self.tally.summary())
            if progress := self.tally.progress():
                say(progress)
        if self._teaching and self.tally.has_taught and sys.stderr.isatty():
            say(f"to take it back: streamnb undo --action {self._teaching.action}")


def _edited(message: Message, edit: Edit) -> Message | Refusal:
    try:
        edit(message)
    except Refusal as refusal:
        return refusal
    return message
