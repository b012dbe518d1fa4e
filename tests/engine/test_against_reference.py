"""Random lessons, corrections, undos, erasures, restarts and batch sizes, against a plain account of the rules."""

import shutil
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from streamnb import MultinomialNB
from streamnb.engine.actions.requests import EraseRequest, UndoRequest
from streamnb.engine.pipeline.batch import Origin
from streamnb.messages.message import from_object
from tests.conftest import Classroom

LEDGER = 6
IDS, TEACHERS = st.sampled_from("abcdefgh"), st.sampled_from([None, "ann", "bob"])
MESSAGES = st.fixed_dictionaries(
    {
        "id": IDS,
        "text": st.sampled_from([None, "red green", "green blue blue"]),
        "label": st.sampled_from([None, "x", "x", "y", "z", "forget"]),
        "by": TEACHERS,
        "place": st.sampled_from([None, None, "row 1", "row 2"]),
    }
)


@dataclass
class Said:
    label: str | None
    by: str | None
    place: str | None
    action: int
    is_undone: bool = False


class Reference:
    """A lesson is an id and a text. `ledger` has the oldest first, and `settled` what can no longer be changed."""

    def __init__(self):
        self.ledger, self.settled, self.history = {}, [], {}
        self.born = []  # the lessons in the order in which they were first taught

    def label(self, lesson):
        return next((said.label for said in reversed(self.ledger.get(lesson, [])) if not said.is_undone), None)

    def model(self):
        model = MultinomialNB(alpha=0.05)
        for (_, text), label in [*self.settled, *((lesson, self.label(lesson)) for lesson in self.ledger)]:
            if label:
                model.learn_one(text, label)
        return model

    def take(self, id, text, label, by, place, action):
        """Returns the outcome."""
        said = Said(None if label == "forget" else label, by, place, action)
        if text and label != "forget":
            self.history[id] = text, bool(label)
        if text:
            return self._say((id, text), said) if label else "scored"
        known = [lesson for lesson in reversed(self.ledger) if lesson[0] == id]
        if not label or not (known or id in self.history):
            return "refused"
        if label == "forget":
            if any(self._is_replay(lesson, said) for lesson in known):
                return "not_known"
            return min([self._say(lesson, Said(None, by, place, action)) for lesson in known], default="not_known")
        if replayed := [lesson for lesson in known if self._is_replay(lesson, said)]:
            return self._say(replayed[0], said)
        text, was_taught = self.history.get(id) or (known[0][1], True)
        return "refused" if was_taught and (id, text) not in self.ledger else self._say((id, text), said)

    def undo(self, is_undone):
        """Returns the answer."""
        touched = [lesson for lesson, all in self.ledger.items() if any(is_undone(s) and not s.is_undone for s in all)]
        before = list(map(self.label, touched))
        for lesson in sorted(touched, key=self.born.index, reverse=True):
            self.ledger[lesson] = self.ledger.pop(lesson)
            for said in self.ledger[lesson]:
                said.is_undone |= is_undone(said)
        unchanged = sum(self.label(lesson) == label for lesson, label in zip(touched, before, strict=True))
        return {"lessons": len(touched)} | ({"unchanged": unchanged} if unchanged else {})

    def erase(self, id):
        self.history.pop(id, None)
        self.ledger = {lesson: said for lesson, said in self.ledger.items() if lesson[0] != id}

    def _is_replay(self, lesson, said):
        there = [s for s in self.ledger.get(lesson, []) if said.place and s.place == said.place and not s.is_undone]
        return there and there[-1].label == said.label and any((s.by, s.label) == (said.by, said.label) for s in there)

    def _say(self, lesson, said):
        before, is_replay = self.label(lesson), self._is_replay(lesson, said)
        is_heard = said.label or any(not earlier.is_undone for earlier in self.ledger.get(lesson, []))
        if is_heard and not is_replay:
            if lesson not in self.ledger:
                self.born = [*(other for other in self.born if other != lesson), lesson]
            self.ledger[lesson] = [*self.ledger.pop(lesson, []), said]
        if len(self.ledger) > LEDGER:
            oldest = next(iter(self.ledger))
            self.settled.append((oldest, self.label(oldest)))
            del self.ledger[oldest]
        if is_replay or said.label == before:
            return "already_known" if said.label else "not_known"
        return "forgotten" if not said.label else "corrected" if before else "learned"


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.reference, self.times = Path(mkdtemp()), Reference(), [datetime.now(UTC)]
        self.engine = Classroom(self.folder, LEDGER, text={"kind": "multinomial"}, margin={"shadows": "text"})

    def teardown(self):
        self.engine.close()
        shutil.rmtree(self.folder)

    @rule(batch=st.lists(MESSAGES, min_size=1, max_size=8))
    def submit(self, batch):
        action = len(self.times)
        messages = [from_object(row | {"forget": row["label"] == "forget"}, {}, row["place"]) for row in batch]
        for row, answer in zip(batch, self.engine.submit(messages, Origin(action)), strict=True):
            expected = self.reference.model().predict_proba_one(row["text"]) if row["text"] else None
            assert answer["outcome"] == self.reference.take(**row, action=action)
            assert answer.get("probabilities") == (expected and pytest.approx(expected))
        self.times.append(datetime.now(UTC))

    @rule(by=TEACHERS, ago=st.integers(1, 5))
    def undo_by_teacher_and_time(self, by, ago):
        first = max(len(self.times) - ago, 1)
        undone = self.reference.undo(lambda said: by in (None, said.by) and said.action >= first)
        assert self.engine.do(UndoRequest(by=by, since=self.times[first - 1])) == undone

    @rule(ago=st.integers(1, 5))
    def undo_one_action(self, ago):
        action = max(len(self.times) - ago, 1)
        undone = self.reference.undo(lambda said: said.action == action)
        assert self.engine.do(UndoRequest(action=f"{action:016x}")) == undone

    @rule(id=IDS)
    def erase(self, id):
        self.reference.erase(id)
        self.engine.do(EraseRequest(id=id))
        assert self.engine.history(id=id) == []

    @rule(cleanly=st.booleans())
    def restart(self, cleanly):
        if cleanly:
            self.engine.state.snapshotter.take()
        before = self.engine.status()
        self.engine.close()
        self.engine = Classroom(self.folder)
        assert self.engine.status() == before

    @invariant()
    def the_counts_are_those_of_the_labels_in_force(self):
        expected, model = self.reference.model(), self.engine.model()
        assert (model["digest"], Counter(model["classes"])) == (
            expected._bayes.digest(),
            Counter(expected.class_counts),
        )
        shadow = self.engine.model("margin")
        assert (shadow["classes"], shadow["failure"]) == (model["classes"], None)
        assert shadow["classes"] or not shadow["vocabulary"]
        assert self.engine.views.journal().ledger_lessons == len(self.reference.ledger)


TestAgainstReference = pytest.mark.slow(Machine.TestCase)
TestAgainstReference.settings = settings(settings.get_profile("seeded"), max_examples=60, stateful_step_count=25)
