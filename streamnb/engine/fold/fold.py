"""The fold: the only thing that changes a model. The same entries always give the same state.

It reads no clock and no batch boundary. What it can't accept is a counted no-op, never an exception.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Dump, Ints, Keys
from streamnb.engine.actions.configuration import configured
from streamnb.engine.fold.cluster_labels import as_lesson_of, plan_labelling
from streamnb.engine.fold.lessons import Lessons
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import FeaturesAt, Reviser, is_replay
from streamnb.engine.fold.rules import Rules
from streamnb.engine.fold.rules_v1 import RulesOfRelease1
from streamnb.engine.fold.shadows import promoted, shadows_of, with_roles
from streamnb.engine.monitoring.sure_threshold import SureThreshold
from streamnb.errors import Failure, Refusal, StorageFailure
from streamnb.journal import entries
from streamnb.journal.entries import NO_LABEL, Entry, Messages
from streamnb.journal.hashes import hash_alias, hash_name, hash_sender, hash_user
from streamnb.journal.ledger import Teaching
from streamnb.journal.opinions import Opinion
from streamnb.journal.waiting import WaitingLabels
from streamnb.messages.outcomes import DONE, FORGOTTEN, NOT_KNOWN, WAITING, Outcome
from streamnb.messages.scored import ScoredMessages
from streamnb.models.protocol import OrderSensitiveModel

log = logging.getLogger(__name__)

MANY_UNDONE, FEW_LESSONS = 20, 200
MOST_ERASURES = 10_000


class Erasure(NamedTuple):
    position: int
    id: int
    alias: int
    sender: int
    user: int


class Folded(NamedTuple):
    outcomes: list[Outcome]  # for each message of the entry, or else one
    scored: list[ScoredMessages]


def takes_long(entry: Entry) -> bool:
    """Such an entry changes copies and then swaps them in, so another thread can fold it while scoring goes on."""
    if isinstance(entry, entries.FromRelease1):
        return takes_long(entry.entry)
    of_waiting = entries.WaitingLabel | entries.ExpireWaits | entries.CloseWaits
    return not isinstance(entry, Messages | entries.ForgetId | entries.Promote | entries.Rename | of_waiting)


class Fold:
    """`features_at` reads an earlier message's features from the journal."""

    def __init__(self, features_at: FeaturesAt) -> None:
        self.features_at = features_at
        self.position = 0
        self.models: dict[str, NamedModel] = {}
        self.rules: Rules = RulesOfRelease1()  # until the first entry that release 1 didn't write
        self.end_of_release_1 = 0
        self.outcomes: Counter[str] = Counter()
        self.waiting = WaitingLabels()
        self.erasures: list[Erasure] = []  # the latest

    def apply(self, entry: Entry, wants_predictions: bool = False) -> Folded:
        if isinstance(entry, entries.FromRelease1):
            entry = entry.entry
        elif self.rules.version == 1:
            self.rules, self.end_of_release_1 = Rules(self.rules.ledger_entries), self.position
            self._expire(0)
        try:
            folded = self._messages(entry, wants_predictions) if isinstance(entry, Messages) else self._action(entry)
        except Refusal as refusal:
            folded = Folded(
                [Outcome("refused", refusal)] * (len(entry.labels) if isinstance(entry, Messages) else 1), []
            )
        counted = compress(folded.outcomes, entry.is_journalled.tolist() if isinstance(entry, Messages) else [True])
        self.outcomes = self.outcomes + Counter([outcome.name for outcome in counted])
        self.position += entry.length
        self.rules.after_entry((served.ledger for served in self.models.values()), self.position)
        return folded

    def model(self, name: str | None) -> NamedModel:
        if name not in self.models:
            raise Refusal("unknown_model", f"no model is named {name!r}; there are {', '.join(self.models)}")
        return self.models[name]

    def chosen(self, name: str | None) -> list[NamedModel]:
        """The model with this name and its shadows, or without a name, all."""
        named = (served for served in self.models.values() if name in (None, served.name, served.leader))
        return [served for served in named if not served.failure]

    def taught(self, undo: entries.Undo) -> int:
        """How many lessons it would touch. One that a model and its shadow both have counts once."""
        keys: defaultdict[str, list[Keys]] = defaultdict(list)
        others = sum(_fits_waiting(undo, wait) for wait in self.waiting.labels.values())
        for served in self.chosen(undo.model):
            keys[served.leader or served.name].append(served.ledger.taught(undo.teacher, undo.action, undo.since))
            others += sum(_fits(undo, each.said) and not each.said.is_undone for each in served.opinions.all)
        return others + sum(len(np.unique(np.concatenate(each))) for each in keys.values())

    def needed(self) -> Ints:
        """The positions whose features may be read again, sorted."""
        positions = np.sort(np.concatenate([[-1], *(served.needed() for served in self.models.values())]))
        return np.asarray(positions[1:][np.diff(positions) > 0])  # np.unique takes ten times as long

    def dump(self) -> Dump:
        return {
            "position": self.position,
            "rules": self.rules.version,
            "ledger_entries": self.rules.ledger_entries,
            "end_of_release_1": self.end_of_release_1,
            "outcomes": dict(self.outcomes),
            "erasures": self.erasures,
            "waiting": self.waiting.dump(),
            "models": {name: served.dump() for name, served in self.models.items()},
        }

    def load(self, state: Dump) -> None:
        self.position = state["position"]
        self.rules = (RulesOfRelease1 if state["rules"] == 1 else Rules)(state["ledger_entries"])
        self.end_of_release_1, self.erasures = state["end_of_release_1"], list(map(Erasure._make, state["erasures"]))
        self.outcomes.update(state["outcomes"])
        self.waiting.load(state["waiting"])
        stored = state["models"]
        self.models = with_roles(
            {name: NamedModel.from_state(stored.pop(name)) for name in list(stored)}
        )  # one at a time

    def configure(self, entry: entries.Configure) -> Outcome:
        """A reader calls this itself, for models that no writer has journalled yet."""
        self.models = configured(self.models, entry, self.position)
        self.rules.ledger_entries = entry.ledger_entries or self.rules.ledger_entries
        for served in self.models.values():
            self.rules.after_lessons(served.ledger)
        return DONE

    def _messages(self, entry: Messages, wants_predictions: bool) -> Folded:
        positions = entry.positions(self.position)
        if entry.waits:
            is_first = [wait is None or bool(self.waiting.take(wait)) for wait in entry.waits]
            entry = replace(entry, labels=np.where(is_first, entry.labels, NO_LABEL))
        lessons = Lessons(entry, positions, self._reviser(self.model(entry.model)), wants_predictions)
        scored = lessons.fold()
        for shadow in shadows_of(self.models, entry.model):
            rows = np.flatnonzero(
                entry.is_journalled & [not (each.refusal or each.is_personal) for each in lessons.outcomes]
            )
            with _sheltered(shadow):
                followed = Lessons(entry.select(rows), positions[rows], self._reviser(shadow), wants_predictions=False)
                followed.fold()
                shadow.skipped += sum(bool(outcome.refusal) for outcome in followed.outcomes)
        return Folded(lessons.outcomes, scored)

    def _action(self, entry: Entry) -> Folded:
        match entry:
            case entries.ForgetId():
                outcome = self._forget(entry)
            case entries.Undo():
                outcome = self._undo(entry)
            case entries.Erase():
                outcome = self._erase(entry)
            case entries.LabelCluster():
                outcome = self._label_cluster(entry)
            case entries.WaitingLabel():
                self.waiting.add(self.position, entry)
                outcome = WAITING
            case entries.ExpireWaits():
                self.waiting.expire(entry)
                outcome = DONE
            case entries.CloseWaits():
                self.waiting.close(entry.positions)
                outcome = DONE
            case entries.Promote():
                self.models, outcome = promoted(self.models, self.model(entry.model)), DONE
            case entries.Rename():
                outcome = self._rename(entry)
            case entries.EndOfInput():
                outcome = self._settle(entry)
            case entries.AdvanceSearch():
                outcome = self._search(entry)
            case entries.Configure():
                outcome = self.configure(entry)
            case entries.Expire():
                outcome = self._expire(entry.before)
            case _:
                raise Failure(f"the journal has only kept features at position {self.position}")
        return Folded([outcome], [])

    def _forget(self, entry: entries.ForgetId) -> Outcome:
        def is_forgotten(opinion: Opinion) -> bool:
            return opinion.id == entry.id and opinion.said.teacher == entry.teacher

        waiting = self.waiting
        waited = [waiting.take(at) for at in waiting.named(entry.id) if _is_for(entry.model, waiting.labels[at])]
        if sum(served.opinions.undo(is_forgotten) for served in self.chosen(entry.model)):
            return FORGOTTEN._replace(is_personal=True)
        teaching = Teaching(None, entry.teacher, entry.action, entry.place, entry.time)
        named = [(served, lesson) for served in self.chosen(entry.model) for lesson in served.ledger.named(entry.id)]
        if any(is_replay(lesson, teaching, entry.is_feed) for _, lesson in named):
            return NOT_KNOWN
        outcomes = []
        for served, lesson in named:
            with _sheltered(served):
                outcomes.append(self._reviser(served).teach(lesson, teaching))
        return FORGOTTEN if waited or FORGOTTEN in outcomes else NOT_KNOWN

    def _undo(self, entry: entries.Undo) -> Outcome:
        undone = self.taught(entry)
        self.waiting.drop(partial(_fits_waiting, entry))
        for served in self.chosen(entry.model):
            served.opinions.undo(lambda opinion: _fits(entry, opinion.said))
            if keys := served.ledger.taught(entry.teacher, entry.action, entry.since).tolist():
                with self._revising(served) as reviser:
                    for lesson in filter(None, map(served.ledger.get, reversed(keys))):
                        reviser.undo(lesson, partial(_fits, entry))
                if len(keys) >= MANY_UNDONE:
                    self._recalibrate(served, after_shuffle=False)
        return Outcome("done", lessons=undone)

    def _erase(self, entry: entries.Erase) -> Outcome:
        def is_erased(opinion: Opinion) -> bool:
            user = opinion.report.user
            is_theirs = entry.user == hash_user(user) or entry.sender in (hash_sender(user), opinion.report.source)
            return is_theirs or entry.fits(opinion.id, opinion.alias, opinion.sender)

        def is_dropped(wait: entries.WaitingLabel) -> bool:
            is_theirs = wait.user and (entry.user == hash_user(wait.user) or entry.sender == hash_sender(wait.user))
            return bool(is_theirs) or entry.fits(hash_name(wait.id), hash_alias(wait.id), 0)

        self.waiting.drop(is_dropped)
        opinions = sum(served.opinions.erase(is_erased) for served in self.models.values())
        self.erasures = [
            *self.erasures[1 - MOST_ERASURES :],
            Erasure(self.position, entry.id, entry.alias, entry.sender, entry.user),
        ]
        unknown = self.end_of_release_1 if entry.alias or entry.sender else 0  # whose the earlier messages are
        erased, warning = set(), None
        for served in self.models.values():
            if lessons := served.ledger.named(entry.id, entry.alias, entry.sender):
                with self._revising(served) as reviser:
                    for lesson in lessons:
                        reviser.erase(lesson)
                    reviser.model.purge()
                erased |= {(served.leader or served.name, lesson.key) for lesson in lessons if lesson.label}
            if served.clusterer:
                clusterer, keys = served.clusterer.copy(), {lesson.key for lesson in lessons}
                members = clusterer.members
                clusterer.erase([entry.fits(each.id, each.alias, each.sender) or each.key in keys for each in members])
                clusterer.drop_excerpts(before=unknown)
                served.adopt(clusterer)
            if "email" in served.extractor.reads and (served.ledger.positions() < unknown).any():
                warning = "release 1's lessons have no sender or Message-ID: erase those by the id that classify prints"
        return Outcome("done", lessons=len(erased) + opinions, warning=warning)

    def _label_cluster(self, entry: entries.LabelCluster) -> Outcome:
        served = self.model(entry.model)
        plan = plan_labelling(served, entry.cluster, entry.label, corrects=self.rules.version > 1)
        teaching = Teaching(entry.label, entry.teacher, entry.action, 0, entry.time)
        with self._revising(served) as reviser:
            taught = reviser.teach_all(plan.unlabelled + plan.corrected, teaching)
        for shadow in shadows_of(self.models, served.name):
            with self._revising(shadow) as reviser, suppress(Refusal):
                reviser.teach_all([own for lesson in taught if (own := as_lesson_of(shadow, lesson))], teaching)
        if served.clusterer and taught and entry.action:
            served.clusterer.note_labelling(entry.cluster, entry.action)
        return Outcome("done", lessons=len(taught), warning=plan.warning)

    def _rename(self, entry: entries.Rename) -> Outcome:
        served = self.model(entry.model)
        served.rename(entry.old, entry.new)
        for shadow in shadows_of(self.models, served.name):
            with _sheltered(shadow), suppress(Refusal):
                shadow.rename(entry.old, entry.new)
        return Outcome("done", lessons=served.model.classes[entry.new])

    def _settle(self, entry: entries.EndOfInput) -> Outcome:
        outcome = DONE
        for served in self.chosen(None):
            if served.clusterer and served.clusterer.mixture.is_stale:
                served.adopt(served.clusterer.searched(self.rules.version, is_whole=True))
            if block := entry.blocks.get(served.name) or entry.blocks.get(served.leader or ""):
                outcome = self._mix(served, block) or outcome
        return outcome

    def _mix(self, served: NamedModel, block: dict[str, int]) -> Outcome | None:
        run, total = served.sorted_run, served.model.classes.total()
        run.extend(block, total)
        is_whole = isinstance(served.model, OrderSensitiveModel) and served.model.is_misled_by(block)
        if not is_whole and not (
            isinstance(served.model, OrderSensitiveModel) and run.is_due and self.rules.version > 1
        ):
            return None
        with self._revising(served) as reviser:
            reviser.shuffle(self.position, None if is_whole else run.labels.total())
        run.unmixed = 0
        self._recalibrate(served, after_shuffle=True)
        if len(served.ledger) >= (total if is_whole else run.labels.total()):
            return None
        advice = "shuffle the input, or raise ledger_entries, and teach a new state"
        return DONE._replace(warning=f"more lessons came sorted by class than the ledger can mix again: {advice}")

    def _recalibrate(self, served: NamedModel, after_shuffle: bool) -> None:
        """The probabilities, and what is sure, followed labels that are gone now, or came in a misleading order."""
        if self.rules.version == 1 or len(served.ledger) < min(served.model.classes.total(), FEW_LESSONS):
            return
        with _sheltered(served):
            reviser = Reviser(served, served.model.copy(), self.rules, self.features_at)
            assurance = SureThreshold(served.settings.precision)
            quality = deepcopy(served.quality)
            for predictions, label in reviser.replay(seed=self.position if after_shuffle else None):
                predictions = assurance.mark_and_observe(predictions, [label], np.ones(1))
                if after_shuffle:
                    quality.add(predictions, [label])
            if isinstance(served.model, OrderSensitiveModel) and isinstance(reviser.model, OrderSensitiveModel):
                served.model.take_calibration(reviser.model)
            served.assurance, served.quality = assurance, quality

    def _search(self, entry: entries.AdvanceSearch) -> Outcome:
        served = self.model(entry.model)
        if served.clusterer and served.clusterer.mixture.is_stale:
            served.adopt(served.clusterer.searched(self.rules.version, is_whole=False))
        return DONE

    def _expire(self, before: int) -> Outcome:
        for served in self.models.values():
            served.ledger.floor = max(served.ledger.floor, before)
            served.ledger.sweep()
        return DONE

    def _reviser(self, served: NamedModel) -> Reviser:
        return Reviser(served, served.model, self.rules, self.features_at)

    @contextmanager
    def _revising(self, served: NamedModel) -> Iterator[Reviser]:
        reviser = Reviser(served, served.model.copy(), self.rules, self.features_at)
        with _sheltered(served):
            yield reviser
            served.model = reviser.model


def _fits(undo: entries.Undo, said: Teaching) -> bool:
    return undo.teacher in (0, said.teacher) and undo.action in (0, said.action) and said.time >= undo.since


def _fits_waiting(undo: entries.Undo, wait: entries.WaitingLabel) -> bool:
    teaching = Teaching(wait.label, hash_name(wait.by or wait.user), 0, 0, wait.time)
    return _is_for(undo.model, wait) and _fits(undo, teaching)


def _is_for(model: str | None, wait: entries.WaitingLabel) -> bool:
    return None in (model, wait.model) or model == wait.model


@contextmanager
def _sheltered(served: NamedModel) -> Iterator[None]:
    """A fault in a shadow stops that shadow, and nothing else. A disk's fault isn't the same on every replica."""
    try:
        yield
    except Exception as error:
        if not served.leader or isinstance(error, StorageFailure | MemoryError):
            raise
        served.failure = type(error).__name__
        log.exception("the shadow %s has failed, and learns no more", served.name)
