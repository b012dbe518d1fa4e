"""`run INPUT`, `learn`, `classify` and `forget`: inputs through a session, one message after another."""

import os
import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import to_json

from streamnb.cli.config import Config
from streamnb.cli.session import Session, choose_model, open_session
from streamnb.cli.terminal import say, with_progress
from streamnb.engine.labels import canonical
from streamnb.engine.message import Message
from streamnb.errors import Refusal
from streamnb.transports.files.inputs import Inputs

BLOCK = 20  # lessons of one label in a row, on average, from which an input counts as sorted by class

Edit = Callable[[Message], None]


class Stopped(BaseException):
    pass


class Feeding:
    """`edit` adapts each message to the command, and may refuse it."""

    def __init__(self, command: str, edit: Edit) -> None:
        self.command, self.edit = command, edit
        self.outcomes: Counter[str] = Counter()
        self.right = bytearray()  # for each labelled message, whether it was predicted rightly
        self.taught: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.runs, self._last_label = 0, ""
        self._sent: list[tuple[str, str | None]] = []
        self._signal = 0
        self._session: Session

    def run(self, config: Config, names: list[str], format: str | None, model: str | None) -> int:
        learn = self.command != "classify"
        items = Inputs(format, config.renamed, config.columns, self._flush).read(names)
        with open_session(config, write=learn) as self._session:
            if model and model not in config.models:
                choose_model(self._session.status(), model)
            for number in (signal.SIGTERM, signal.SIGINT):
                signal.signal(number, lambda received, _: setattr(self, "_signal", received))
            try:
                for place, message in with_progress(self._edited(items, model)):
                    self._sent.append((place, message.label if isinstance(message, Message) else None))
                    if self._session.send(message, learn) or self._signal:
                        self._flush()
                self._flush()
            except BrokenPipeError:
                say(f"streamnb: the output was closed after {self.outcomes.total():,} messages, which are kept")
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails too
                return 128 + signal.SIGPIPE
            except Stopped:
                if names != ["-"] or self._signal != signal.SIGTERM:
                    say(f"streamnb: stopped after {self.outcomes.total():,} messages, which are kept")
                    return 128 + self._signal
            if self.command in ("run", "learn"):
                self._settle()
        self._summarise()
        return 1 if self.outcomes["refused"] else 0

    def _edited(self, items: Iterator[tuple[str, Message | Refusal]], model: str | None) -> Iterator[tuple[str, Any]]:
        for place, message in items:
            try:
                if isinstance(message, Message):
                    message.model = message.model or model
                    self.edit(message)
                    message.check()
            except Refusal as refusal:
                message = refusal
            yield place, message

    def _flush(self) -> None:
        sent, self._sent, lines = self._sent, [], []
        for (place, label), answer in zip(sent, self._session.flush(), strict=True):
            outcome = answer.pop("outcome")
            self.outcomes[outcome] += 1
            if outcome == "refused":
                say(f"{place}: {answer['error']}")
                continue
            if warning := answer.pop("warning", None):
                say(f"{place}: {warning}")
            if label:
                label = canonical(label).lower() if "verdict" in answer else canonical(label)
            if "score" in answer and self.command in ("run", "classify"):
                lines.append(to_json(answer, ensure_ascii=True))
                if label:
                    self.right.append(canonical(answer["label"] or "") == label)
            if label and outcome in ("learned", "corrected"):
                self.taught[answer["model"]][label] += 1
                self.runs, self._last_label = self.runs + (label != self._last_label), label
        if lines:
            sys.stdout.write(b"\n".join([*lines, b""]).decode())
            sys.stdout.flush()
        if self._signal:
            raise Stopped

    def _settle(self) -> None:
        from streamnb.engine.actions import Settle

        lessons = sum(counts.total() for counts in self.taught.values())
        in_blocks = self.command == "learn" and lessons >= BLOCK * max(self.runs, 1)
        self._session.act(Settle(blocks={name: dict(counts) for name, counts in self.taught.items() if in_blocks}))

    def _summarise(self) -> None:
        counts = [f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in self.outcomes.most_common()]
        summary = ", ".join(counts) or "no messages"
        if self.command in ("learn", "forget"):
            print(summary)
        elif self.command == "run":
            say(summary)
            if (total := len(self.right)) >= 50:
                fifths = (self.right[total * i // 5 : total * (i + 1) // 5] for i in range(5))
                say(
                    "right before learning, by fifths of the feed: "
                    + "  ".join(f"{sum(f) / len(f):.1%}" for f in fifths)
                )
