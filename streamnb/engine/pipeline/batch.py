"""A batch carries some messages through the pipeline, and collects what becomes of each."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.mail.rules import MailRules
from streamnb.errors import Refusal, Skipped
from streamnb.journal.entries import NO_LABEL, Entry, Messages
from streamnb.messages.contents import Content
from streamnb.messages.message import Message
from streamnb.messages.outcomes import SCORED, Answer, Outcome
from streamnb.messages.scored import ScoredMessages

_TAUGHT = ("learned", "corrected", "already_known", "forgotten", "waiting")


class Origin(NamedTuple):
    """The origin says where a batch comes from."""

    action: int = 0  # the request or command, by which its lessons can be undone together
    is_feed: bool = False
    is_sampled: bool = True  # false if its messages have been here before
    time: float | None = None  # when its labels were given, if they are being delivered later


@dataclass(slots=True)
class BatchPart:
    """A part is some consecutive messages of a batch that make one journal entry. A message's row is the same in both.

    Messages with content have `contents` and mail `rules`, and get `scored`. Others have none of those.
    """

    model: NamedModel
    entry: Entry
    indices: list[int]  # of its messages in the batch
    ids: list[str]
    messages: list[Message] = field(default_factory=list)
    contents: list[Content] = field(default_factory=list)
    rules: MailRules | None = None
    scored: list[ScoredMessages] = field(default_factory=list)  # in consecutive pieces
    erased: frozenset[int] = frozenset()  # the rows that are only scored, because they were erased
    is_model_known: bool = True  # false if its message is yet to be found, and `model` is any
    outcomes: list[Outcome] = field(init=False)
    model_name: str = field(init=False)  # as it was when they came, since a promotion may change it

    def __post_init__(self) -> None:
        self.outcomes, self.model_name = [SCORED] * len(self.ids), self.model.name

    @property
    def x(self) -> Features:
        """The messages' features, as their model takes them."""
        assert isinstance(self.entry, Messages)
        x = self.model.state.features_in(self.entry.features)
        assert x
        return x

    @property
    def teaching_rows(self) -> list[int]:
        """The rows that teach or forget."""
        return np.flatnonzero(self.entry.labels != NO_LABEL).tolist() if isinstance(self.entry, Messages) else [0]

    def take_scores(self, scored: list[ScoredMessages]) -> None:
        """Take the model's predictions, and apply the mail rules to them."""
        self.scored, start = list(scored), 0
        if self.rules and self.rules.has_any:
            users = [message.user for message in self.messages]
            for number, piece in enumerate(scored):
                rows = slice(start, start := start + piece.length)
                self.scored[number] = self.rules.apply(piece, self.contents[rows], users[rows])

    def predictions(self) -> list[Answer]:
        """Return each message's prediction as it is emitted, or nothing if they weren't scored."""
        rows: list[Answer] = []
        for scored in self.scored:
            rows += scored.to_json(
                self.model_name, self.ids[len(rows) : len(rows) + scored.length], self.messages[0].top
            )
        if any(kept := [message.kept for message in self.messages]):
            for row, values in zip(rows, kept, strict=False):
                row["kept"] = values
        return rows


@dataclass(slots=True)
class Batch:
    """Each of a batch's messages is in one of its `parts`, or was refused before it got there.

    `refusals` and `warnings` are by the message's index in the batch. A refusal comes with the message's id.
    """

    size: int = 0
    parts: list[BatchPart] = field(default_factory=list)
    refusals: dict[int, tuple[str | None, Refusal]] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)
    closing: Entry | None = None  # an entry that follows the parts', and is for no one message

    @property
    def entries(self) -> list[Entry]:
        return [part.entry for part in self.parts] + ([self.closing] if self.closing else [])

    @property
    def has_lessons(self) -> bool:
        return any(part.teaching_rows for part in self.parts)

    def refuse(self, part: BatchPart, row: int, refusal: Refusal) -> None:
        """Refuse a message before the batch is journalled. Its part gets an entry in which it has no effect."""
        self.refusals[part.indices[row]] = part.ids[row], refusal
        if isinstance(part.entry, Messages):
            part.entry = part.entry.with_unjournalled(row)

    def refuse_lessons(self, refusal: Refusal) -> None:
        """Refuse every message that teaches, since the journal couldn't take them."""
        for part in self.parts:
            self.refusals |= {part.indices[row]: (part.ids[row], refusal) for row in part.teaching_rows}

    def take_outcomes(self, part: BatchPart, outcomes: list[Outcome]) -> None:
        """Take what the fold made of each message of a part."""
        part.outcomes = outcomes
        for row in [row for row, outcome in enumerate(outcomes) if outcome.refusal or outcome.warning]:
            if refusal := outcomes[row].refusal:
                self.refusals.setdefault(part.indices[row], (part.ids[row], refusal))
            else:
                self.warnings[part.indices[row]] = str(outcomes[row].warning)

    def take_shared_outcomes(self, outcomes: list[Outcome]) -> None:
        """Take the outcomes of all parts from a shared journal, which has only the messages that have a position."""
        each = iter(outcomes)
        for part in self.parts:
            marks = part.entry.is_journalled.tolist() if isinstance(part.entry, Messages) else [True]
            self.take_outcomes(part, [next(each) if is_journalled else SCORED for is_journalled in marks])

    def answers(self, action: str | None = None) -> list[Answer]:
        """Return an answer for each message, in order. Those that taught name the `action`, which can be undone."""
        answers: list[Any] = [None] * self.size
        for part in self.parts:
            model = part.model_name if part.is_model_known else None
            rows = part.predictions() or [{"id": id, "model": model} for id in part.ids]
            for index, answer, outcome in zip(part.indices, rows, part.outcomes, strict=True):
                answer["outcome"], answers[index] = outcome.name, answer
                if outcome.is_personal:
                    answer["personal"] = True
                if action and outcome.name in _TAUGHT:
                    answer["action"] = action
        for index, warning in self.warnings.items():
            answers[index]["warning"] = warning
        for index, (id, refusal) in self.refusals.items():
            answers[index] = {"id": id, "outcome": "refused", "cause": refusal.cause, "error": str(refusal)}
            if isinstance(refusal, Skipped):
                answers[index] = {"id": id, "outcome": "skipped"}
        return answers

    def counts(self) -> tuple[Counter[str], Counter[tuple[str, str | None]]]:
        """Count the messages that weren't refused: by outcome, and by model and predicted label."""
        outcomes, labels = Counter[str](), Counter[tuple[str, str | None]]()
        for part in self.parts:
            taken = [index not in self.refusals for index in part.indices]
            outcomes.update([outcome.name for outcome in compress(part.outcomes, taken)])
            predicted = compress([label for scored in part.scored for label in scored.predictions.predicted()], taken)
            labels.update({(part.model_name, label): count for label, count in Counter(predicted).items()})
        return outcomes, labels
