"""The fold: the only thing that changes a model. The same entries always give the same state.

It reads no clock and no batch boundary. What it can't accept is a counted no-op, never an exception.
"""

import random
from collections import Counter
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from streamnb.engine.clusters import Member
from streamnb.engine.entry import ALREADY_KNOWN, CORRECTED, DONE, FORGOTTEN, LEARNED, NOT_KNOWN, SCORED, Entry, Outcome
from streamnb.engine.ledger import Ledger, Lesson, Teaching
from streamnb.engine.model import FilterModel, Model
from streamnb.engine.quality import Judgement
from streamnb.engine.settings import FIXED_ONCE_TAUGHT, LEDGER_ENTRIES, ModelSettings
from streamnb.errors import Refusal
from streamnb.features.sparse import Features
from streamnb.models.spam.calibration import Calibration
from streamnb.models.table import State
from streamnb.models.textbook.bayes import HEAVIEST

TEACHINGS = 8  # kept for each lesson: the first, and the latest


def unknown_id() -> Refusal:
    return Refusal("unknown_id", "no recent message has this id: send the content")


class Fold:
    """`features_at` reads an earlier entry's features from the journal."""

    def __init__(self, features_at: Callable[[int], Features]) -> None:
        self.features_at = features_at
        self.position = 0
        self.models: dict[str, Model] = {}
        self.ledger = Ledger()
        self.ledger_entries = LEDGER_ENTRIES
        self.outcomes: Counter[str] = Counter()

    def apply(self, entry: Entry, judgement: Judgement | None = None) -> Outcome:
        """`judgement` saves scoring again, if nothing was folded since the entry's message was scored."""
        try:
            outcome: Outcome = getattr(self, f"_{entry.action}")(entry, judgement)
        except Refusal as refusal:
            outcome = Outcome("refused", refusal)
        self.outcomes[outcome.name] += 1
        self.position += 1
        self.ledger.expire(self.position - self.ledger_entries)
        return outcome

    def model(self, name: str | None) -> Model:
        if name not in self.models:
            raise Refusal("unknown_model", f"no model is named {name!r}; there are {', '.join(self.models)}")
        return self.models[name]

    def undoable(self, model: str | None, by: str, since: float) -> list[Lesson]:
        lessons = (lesson for lesson in self.ledger if model in (None, lesson.model))
        return [lesson for lesson in lessons if any(t.by == by and t.time >= since for t in lesson.teachings)]

    def changes(self, wanted: dict[str, Any]) -> dict[str, ModelSettings]:
        """The models that a `configure` entry would make or change. Stored settings win over defaults."""
        changed = {}
        for name, (with_defaults, explicit) in wanted["models"].items():
            model = self.models.get(name)
            stored = model.settings.model_dump() if model else {}
            fixed = [key for key in FIXED_ONCE_TAUGHT if key in explicit and explicit[key] != stored.get(key)]
            if model and fixed and (model.classes or model.last_label):
                was = f"models.{name}.{fixed[0]} is {stored[fixed[0]]!r} in the stored counts"
                raise Refusal("invalid", f"{was} and can't change: use another model name or state")
            try:
                settings = ModelSettings(**(stored | explicit if model and "kind" not in fixed else with_defaults))
            except ValidationError as error:
                raise Refusal("invalid", f"models.{name}: {error.errors()[0]['msg']}") from None
            if not model or settings != model.settings:
                changed[name] = settings
        return changed

    def dump(self) -> State:
        return {
            "position": self.position,
            "models": {name: model.dump() for name, model in self.models.items()},
            "ledger": self.ledger.dump(),
            "ledger_entries": self.ledger_entries,
            "outcomes": dict(self.outcomes),
        }

    def load(self, state: State) -> None:
        self.position, self.ledger_entries = state["position"], state["ledger_entries"]
        self.outcomes.update(state["outcomes"])
        self.ledger.load(state["ledger"])
        for name, stored in state["models"].items():
            self.models[name] = Model.of(ModelSettings(**stored["settings"]))
            self.models[name].load(stored)

    def configure(self, entry: Entry, _: object = None) -> Outcome:
        """A reader calls this itself, for models that no writer has journalled yet."""
        for name, settings in self.changes(entry.detail).items():
            old, self.models[name] = self.models.get(name), Model.of(settings)
            if old and old.settings.kind == settings.kind:
                self.models[name].load(old.dump())
        self.ledger_entries = entry.detail["ledger_entries"] or self.ledger_entries
        return DONE

    _configure = configure

    def _message(self, entry: Entry, judgement: Judgement | None) -> Outcome:
        lesson = self._named(entry)
        if entry.label is None:
            if not lesson:
                self._sample(entry, judgement)
            return SCORED
        if lesson is None and entry.features is None:
            raise unknown_id()
        model = self.model(lesson.model if lesson else entry.model)
        label = model.accept(entry.label)
        if lesson is None:
            self._sample(entry, judgement)
            lesson = Lesson(str(entry.model), str(entry.id), str(entry.content), self.position, ())
            self._teach(lesson, label, entry, entry.features, judgement, measure=True)
            return LEARNED
        self.ledger.make_latest(lesson)
        if lesson.label == label:
            return ALREADY_KNOWN
        self._teach(lesson, label, entry)
        return CORRECTED if lesson.label else LEARNED

    def _forget(self, entry: Entry, _: object) -> Outcome:
        named = [self._named(entry)] if entry.content else self.ledger.with_id(str(entry.id), entry.model)
        lessons = [lesson for lesson in named if lesson and lesson.label]
        for lesson in lessons:
            self._teach(lesson, None, entry)
        return FORGOTTEN if lessons else NOT_KNOWN

    def _undo(self, entry: Entry, _: object) -> Outcome:
        lessons = self.undoable(entry.model, str(entry.by), entry.detail)
        for lesson in reversed(lessons):
            left = tuple(t for t in lesson.teachings if t.by != entry.by or t.time < entry.detail)
            if not left or left[-1] is not lesson.teachings[-1]:
                model, x = self.models[lesson.model], self.features_at(lesson.position)
                self._take_back(model, lesson, x)
                if left:  # the earlier label returns with the weight that it had
                    table = model.bayes.events.table
                    weight = left[-1].weight * table.decay ** (table.tick - left[-1].tick)
                    left = (*left[:-1], self._count(model, x, left[-1], weight if weight * HEAVIEST >= 1 else 0.0))
            self.ledger.put(lesson._replace(teachings=left))
        return Outcome("done", lessons=len(lessons))

    def _label_cluster(self, entry: Entry, _: object) -> Outcome:
        model = self.model(entry.model)
        label = model.accept(str(entry.label))
        if not model.clusters or entry.detail not in model.clusters.mixture.ids:
            raise Refusal("unknown_id", f"the model has no cluster {entry.detail}")
        taught = 0
        for member in model.clusters.confident_members(entry.detail):
            new = Lesson(str(entry.model), member.id, member.content, member.position, ())
            lesson = self.ledger.get(*new[:3]) or new
            if lesson.label is None and lesson.position >= self.ledger.floor:
                self._teach(lesson, label, entry)
                taught += 1
        return Outcome("done", lessons=taught)

    def _settle(self, entry: Entry, _: object) -> Outcome:
        """Search for clusters now. `detail` counts lessons that just came sorted by class, by model and label."""
        for name, model in self.models.items():
            if model.clusters and model.clusters.mixture.is_stale:
                model.clusters.mixture.search()
            block = (entry.detail or {}).get(name, {})
            doubled = any(2 * count >= model.classes[label] for label, count in block.items())
            if isinstance(model, FilterModel) and doubled and len(model.classes) == 2:
                self._reshuffle(name, model)
        return DONE

    def _search(self, entry: Entry, _: object) -> Outcome:
        """For a slow feed: one entry begins a search for clusters, and the next ends it."""
        if (clusters := self.model(entry.model).clusters) and clusters.mixture.is_stale:
            clusters.mixture.advance_search()
        return DONE

    def _reshuffle(self, name: str, model: FilterModel) -> None:
        """Margin training depends on order, and one class after the other is the worst one."""
        lessons = [lesson for lesson in self.ledger if lesson.model == name and lesson.label]
        for lesson in reversed(lessons):
            self._unlearn(model, lesson, self.features_at(lesson.position))
        model.calibration = Calibration(model.settings.false_positive_budget)
        chance = random.Random(self.position)
        for lesson in sorted(lessons, key=lambda _: chance.random()):
            x, label = self.features_at(lesson.position), str(lesson.label)
            score = model.bayes.score(x)
            model.calibrate(lesson[1:3], score, label)
            teaching = self._count(model, x, lesson.teachings[-1], model.bayes.weight(x, label, score))
            self.ledger.put(lesson._replace(teachings=(*lesson.teachings[:-1], teaching)))

    def _named(self, entry: Entry) -> Lesson | None:
        """The lesson with the entry's content, or else the latest with its id."""
        if entry.content:
            return self.ledger.get(str(entry.model), str(entry.id), entry.content)
        return next(self.ledger.with_id(str(entry.id), entry.model), None)

    def _sample(self, entry: Entry, judgement: Judgement | None) -> None:
        if not entry.sample or entry.features is None:
            return
        model, id, content = self.model(entry.model), str(entry.id), str(entry.content)
        if model.clusters:
            member = Member(self.position, id, content, entry.time, entry.sample, entry.detail)
            model.clusters.learn(model.topic(entry.features), member)
        if isinstance(model, FilterModel) and entry.label is None:
            model.calibrate((id, content), (judgement or model.judge([entry.features])[0]).score, None, entry.sample)

    def _teach(
        self,
        lesson: Lesson,
        label: str | None,
        entry: Entry,
        x: Features | None = None,
        judgement: Judgement | None = None,
        measure: bool = False,
    ) -> None:
        """Replace the lesson's label. A correction uses the first copy's features, as unlearning must."""
        model, x, weight = self.models[lesson.model], x or self.features_at(lesson.position), 0.0
        self._take_back(model, lesson, x)
        if label is not None:
            if measure:
                judgement = judgement or model.judge([x])[0]
                model.measure(lesson[1:3], judgement, label)
            weight, model.last_label = model.weight(x, label, judgement), entry.time
        teaching = self._count(model, x, Teaching(label, entry.by, entry.time, 0.0, 0), weight)
        earlier = lesson.teachings if len(lesson.teachings) < TEACHINGS else lesson.teachings[:1] + lesson.teachings[2:]
        self.ledger.put(Lesson(*lesson[:4], (*earlier, teaching)))

    def _count(self, model: Model, x: Features, teaching: Teaching, weight: float) -> Teaching:
        if teaching.label is not None:
            model.bayes.learn(x, teaching.label, weight)
            model.classes[teaching.label] += 1
        return Teaching(*teaching[:3], weight, model.bayes.events.table.tick)

    def _take_back(self, model: Model, lesson: Lesson, x: Features) -> None:
        if lesson.label is not None:
            self._unlearn(model, lesson, x)
            if isinstance(model, FilterModel):
                model.retract(lesson[1:3])

    def _unlearn(self, model: Model, lesson: Lesson, x: Features) -> None:
        label, _, _, weight, tick = lesson.teachings[-1]
        model.bayes.unlearn(x, label, weight, model.bayes.events.table.tick - tick)
        model.classes -= Counter([str(label)])
