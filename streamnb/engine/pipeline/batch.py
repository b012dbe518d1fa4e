"""A batch on its way through the pipeline, and what became of each of its messages."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history.batches import Envelope, HistoryBatch, HistoryTexts
from streamnb.errors import Refusal, Skipped
from streamnb.journal.entries import FORGET, NO_LABEL, ForgetId, Messages, UserReport, WaitingLabel
from streamnb.journal.hashes import hash_sender, hash_user
from streamnb.messages.contents import Content, stored_content
from streamnb.messages.outcomes import SCORED, Answer, Outcome
from streamnb.messages.scored import ScoredMessages
from streamnb.reading.mail.parsed import ParsedMail

_TAUGHT = ("learned", "corrected", "already_known", "forgotten")


@dataclass(slots=True)
class BatchPart:
    """Consecutive messages for one model. Labels that came without content have no `contents`, and aren't scored."""

    served: NamedModel
    places: list[int]  # in the batch
    ids: list[str]
    entry: Messages | ForgetId | WaitingLabel
    contents: list[Content] = field(default_factory=list)
    users: list[str | None] = field(default_factory=list)  # empty if none has one
    scored: list[ScoredMessages] = field(default_factory=list)
    kept: list[dict[str, Any] | None] = field(default_factory=list)  # empty if none has any
    top: int | None = None
    is_overruled: bool = False
    outcomes: list[Outcome] = field(init=False)
    model: str = field(init=False)  # the name that `served` had when they came

    def __post_init__(self) -> None:
        self.outcomes, self.model = [SCORED] * len(self.ids), self.served.name

    @property
    def x(self) -> Features:
        assert isinstance(self.entry, Messages)
        return self.entry.features[self.served.settings.extractor]

    @property
    def lessons(self) -> list[int]:
        """The rows that teach or forget."""
        return np.flatnonzero(self.entry.labels != NO_LABEL).tolist() if isinstance(self.entry, Messages) else [0]

    def predictions(self) -> list[Answer]:
        rows: list[Answer] = []
        for scored in self.scored:
            rows += scored.to_json(self.model, self.ids[len(rows) : len(rows) + scored.length], self.top)
        for row, kept in zip(rows, self.kept, strict=False):
            row["kept"] = kept
        return rows

    def overrule(self) -> None:
        """Apply the model's rules, once."""
        served, start, users = self.served, 0, self.users or [None] * len(self.contents)
        for number, scored in enumerate(self.scored if served.policy.has_rules and not self.is_overruled else ()):
            rows = slice(start, start := start + scored.length)
            self.scored[number] = served.policy.overrule(scored, self.contents[rows], users[rows], served.opinions)
        self.is_overruled = True

    def records(self, refused: set[int], keeps_text: bool) -> list[HistoryBatch]:
        """For the history. `refused` are places in the batch."""
        entry = self.entry
        if not self.contents or not isinstance(entry, Messages):
            return []
        spellings: list[str | None] = [*entry.spellings, None, None]
        texts = HistoryTexts(
            self.ids,
            list(map(spellings.__getitem__, entry.labels.tolist())) if entry.spellings else [],
            list(map(stored_content, self.contents)) if keeps_text else [],
            list(map(_envelope, self.contents)) if keeps_text and ParsedMail in map(type, self.contents) else [],
            self.users if keeps_text else [],
            [report_of(each, "", keeps_text) for each in self.contents] if self.served.policy.is_personal else [],
        )
        users = np.array(list(map(hash_user, self.users)) or [0] * len(self.ids), np.uint64)
        names = np.array([entry.names.key, entry.names.id, entry.names.alias, entry.names.sender, users])
        whole = HistoryBatch(entry.time, entry.model, names, entry.labels >= 0, entry.features, None, texts)
        is_kept = entry.labels != FORGET
        if refused:
            is_kept &= [place not in refused for place in self.places]
        if not self.scored:
            return [whole.select(np.flatnonzero(is_kept))]
        records, start = [], 0
        for scored in self.scored:
            rows = np.flatnonzero(is_kept[start : start + scored.length])
            records.append(whole.select(start + rows)._replace(scored=scored.select(rows)))
            start += scored.length
        return records


def report_of(content: Content, user: str, keeps_text: bool) -> UserReport | None:
    if not isinstance(content, ParsedMail) or not (source := content.source).name:
        return None
    return UserReport(user, hash_sender(source.name), source.name if keeps_text else "", source.is_bulk)


def _envelope(content: Content) -> Envelope | None:
    return (content.message_id, content.author, content.subject) if isinstance(content, ParsedMail) else None


@dataclass(slots=True)
class Batch:
    """By place in the batch, `refusals` has a message's id and why it was refused."""

    size: int
    runs: list[BatchPart] = field(default_factory=list)
    refusals: dict[int, tuple[str | None, Refusal]] = field(default_factory=dict)
    warnings: dict[int, str] = field(default_factory=dict)

    @property
    def has_lessons(self) -> bool:
        return any(run.lessons for run in self.runs)

    def refuse(self, run: BatchPart, row: int, refusal: Refusal) -> None:
        """Before the batch is journalled, this also takes the message out of its entry."""
        self.refusals[run.places[row]] = run.ids[row], refusal
        if isinstance(run.entry, Messages):
            run.entry.labels[row], run.entry.sample_weights[row] = NO_LABEL, 0.0

    def refuse_lessons(self, refusal: Refusal) -> None:
        for run in self.runs:
            self.refusals |= {run.places[row]: (run.ids[row], refusal) for row in run.lessons}

    def settle(self, run: BatchPart, outcomes: list[Outcome]) -> None:
        """Take what the fold made of each message of the run."""
        run.outcomes = outcomes
        for row in [row for row, outcome in enumerate(outcomes) if outcome.refusal or outcome.warning]:
            if refusal := outcomes[row].refusal:
                self.refusals.setdefault(run.places[row], (run.ids[row], refusal))
            else:
                self.warnings[run.places[row]] = str(outcomes[row].warning)

    def settle_journalled(self, outcomes: list[Outcome]) -> None:
        """The same from a journal that got only the messages that have a position, of all runs in turn."""
        each = iter(outcomes)
        for run in self.runs:
            marks = run.entry.is_journalled.tolist() if isinstance(run.entry, Messages) else [True]
            self.settle(run, [next(each) if is_journalled else SCORED for is_journalled in marks])

    def answers(self, action: str | None = None) -> list[Answer]:
        """In the batch's order. Those that taught name the `action`, by which they can be undone."""
        answers: list[Any] = [None] * self.size
        for run in self.runs:
            rows = run.predictions() or [{"id": id, "model": run.model} for id in run.ids]
            for place, answer, outcome in zip(run.places, rows, run.outcomes, strict=True):
                answer["outcome"], answers[place] = outcome.name, answer
                if outcome.is_personal:
                    answer["personal"] = True
                if action and outcome.name in _TAUGHT:
                    answer["action"] = action
        for place, warning in self.warnings.items():
            answers[place]["warning"] = warning
        for place, (id, refusal) in self.refusals.items():
            answers[place] = {"id": id, "outcome": "refused", "cause": refusal.cause, "error": str(refusal)}
            if isinstance(refusal, Skipped):
                answers[place] = {"id": id, "outcome": "skipped"}
        return answers

    def counts(self) -> tuple[Counter[str], Counter[tuple[str, str | None]]]:
        """Of the messages that weren't refused: by outcome, and by model and predicted label."""
        outcomes, labels = Counter[str](), Counter[tuple[str, str | None]]()
        for run in self.runs:
            taken = [place not in self.refusals for place in run.places]
            outcomes.update([outcome.name for outcome in compress(run.outcomes, taken)])
            predicted = compress([label for scored in run.scored for label in scored.predictions.predicted()], taken)
            labels.update({(run.model, label): count for label, count in Counter(predicted).items()})
        return outcomes, labels
