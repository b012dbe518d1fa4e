"""Folding a run of messages: each is scored, and then learned, as if it had come alone.

Most are new lessons or have no label, and the model takes a whole stretch of those at once. A stretch ends only
at a message that the ledger knows, at a new class, or where the clusters change.
"""

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Ints
from streamnb.engine.fold.reviser import Reviser, is_replay, replayed
from streamnb.engine.fold.user_reports import take_report
from streamnb.errors import Refusal
from streamnb.journal.entries import FORGET, NO_LABEL, Messages, features_for
from streamnb.journal.ledger import Lesson, Teaching
from streamnb.journal.opinions import Opinion
from streamnb.messages.outcomes import LEARNED, NOT_KNOWN, SCORED, Outcome, unknown_id
from streamnb.messages.predictions import ClusterPredictions
from streamnb.messages.scored import ScoredMessages
from streamnb.models.clusters.clusterer import Member
from streamnb.models.protocol import Examples


class Lessons:
    """`labels` and `sample_weights` are what the model and the sample get: the entry's, less what isn't new."""

    def __init__(self, entry: Messages, positions: Ints, reviser: Reviser, wants_predictions: bool) -> None:
        self.entry, self.reviser, self.served = entry, reviser, reviser.served
        self.x = features_for(self.served.settings.extractor, entry.features)
        self.positions = positions
        spellings: list[str | None] = [*entry.spellings, None, None]  # FORGET and NO_LABEL count from the end
        self.labels = list(map(spellings.__getitem__, entry.labels.tolist()))
        self.sample_weights = entry.sample_weights.copy()
        self.outcomes = [LEARNED if label else SCORED for label in self.labels]
        self._wants_predictions, self._scored = wants_predictions, list[ScoredMessages]()
        self._done = 0  # messages that the model has had

    def fold(self) -> list[ScoredMessages]:
        self._accept_labels()
        self.served.sampled += int(np.count_nonzero(self.entry.sample_weights))
        last = 0
        for row in self._maybe_known():
            if any(self.labels[last:row]):  # the ledger has to hold the new lessons before this one
                self._learn_up_to(row)
            self._consult_ledger(row)
            last = row
        self._learn_up_to(len(self.labels))
        return self._scored

    def _accept_labels(self) -> None:
        """They were accepted by the model that had the name then, which may be of another kind than this one."""
        for number, label in enumerate(self.entry.spellings):
            try:
                if (accepted := self.served.model.label_rules.accept(label, [label])) != label:
                    self.labels = [accepted if each == label else each for each in self.labels]
            except Refusal as refusal:
                for row in np.flatnonzero(self.entry.labels == number).tolist():
                    self._leave_out(row, Outcome("refused", refusal))

    def _maybe_known(self) -> list[int]:
        keys = self.entry.names.key
        doubtful = self.served.ledger.holds(keys) | (self.entry.labels == FORGET) | (self.x is None)
        if self.entry.reports:
            doubtful |= list(map(bool, self.entry.reports))
        if len(keys) > 1:
            order = np.argsort(keys, kind="stable")
            doubtful[order[1:]] |= keys[order[1:]] == keys[order[:-1]]
        rows: list[int] = np.flatnonzero(doubtful & self.entry.is_journalled).tolist()
        return rows

    def _consult_ledger(self, row: int) -> None:
        if self.outcomes[row].refusal:
            return
        entry, label = self.entry, self.labels[row]
        lesson = self.served.ledger.get(entry.names.key.item(row))
        if entry.reports and not self.served.leader and (outcome := self._as_opinion(row, lesson)):
            self._leave_out(row, outcome)
        elif lesson:
            alias, sender = entry.names.alias.item(row), entry.names.sender.item(row)
            if (alias or sender) and not (lesson.alias or lesson.sender):
                self.served.ledger.identify(lesson.key, alias, sender)
                lesson = lesson._replace(alias=alias, sender=sender)
            self._leave_out(row, SCORED)
            if entry.labels[row] != NO_LABEL:
                self.outcomes[row] = self._revise(row, lesson, self._teaching(row, label))
        elif entry.labels[row] == FORGET:
            self._leave_out(row, NOT_KNOWN)
        elif self.x is None:
            self._leave_out(row, Outcome("refused", unknown_id()) if label else SCORED)

    def _teaching(self, row: int, label: str | None) -> Teaching:
        entry = self.entry
        return Teaching(label, entry.names.teacher.item(row), entry.action, entry.names.place.item(row), entry.time)

    def _as_opinion(self, row: int, lesson: Lesson | None) -> Outcome | None:
        entry, names = self.entry, self.entry.names
        if not (report := entry.reports[row]) or entry.labels[row] == NO_LABEL:
            return None
        if self.x is not None:
            x = self.x.row(row)
        elif lesson:
            x = self.reviser.features_at(self.served.settings.extractor, lesson.position)
        else:
            return None
        self._learn_up_to(row)
        key, id, alias, sender = (column.item(row) for column in (names.key, names.id, names.alias, names.sender))
        opinion = Opinion(
            report, self._teaching(row, self.labels[row]), self.positions.item(row), key, id, alias, sender
        )
        return take_report(self.served, opinion, x, lesson, entry.is_feed)

    def _revise(self, row: int, lesson: Lesson, teaching: Teaching) -> Outcome:
        as_renamed = teaching._replace(label=teaching.label and self.served.ledger.renamed.get(teaching.label))
        for said in (teaching, as_renamed) if as_renamed.label else (teaching,):
            if is_replay(lesson, said, self.entry.is_feed):
                return replayed(lesson, said)
        if teaching.label != lesson.label:
            self._learn_up_to(row + 1)  # it is scored by the model as it was
        try:
            return self.reviser.teach(lesson, teaching)
        except Refusal as refusal:
            return Outcome("refused", refusal)

    def _leave_out(self, row: int, outcome: Outcome) -> None:
        self.labels[row], self.sample_weights[row], self.outcomes[row] = None, 0.0, outcome

    def _learn_up_to(self, stop: int) -> None:
        model = self.served.model
        while self.x is not None and self._done < stop:
            start = self._done
            end = self._end_of_clusters(self.x, start, stop)
            new_classes = set(self.labels[start:end]).difference(model.classes, [None])
            first_new = min((self.labels.index(label, start) for label in new_classes), default=end)
            if first_new == start:
                try:
                    model.label_rules.accept(str(self.labels[start]))
                except Refusal as refusal:
                    self._leave_out(start, Outcome("refused", refusal))
            self._done = max(first_new, start + 1)
            self._learn(Examples(self.x, self.labels, self.entry.names.key, self.sample_weights), start, self._done)

    def _end_of_clusters(self, x: Features, start: int, stop: int) -> int:
        """Up to which message the clusters stay as they are."""
        sampled = start + np.flatnonzero(self.sample_weights[start:stop])
        if not self.served.clusterer or not len(sampled):
            return stop
        if not self.served.clusterer.mixture.seen:
            if sampled[0] > start:
                return int(sampled[0])
            self.served.begin_sample(x.row(start))
        room = self.served.clusterer.mixture.room
        return int(sampled[room - 1]) + 1 if room <= len(sampled) else stop

    def _learn(self, whole: Examples, start: int, stop: int) -> None:
        served, entry, batch = self.served, self.entry, whole.rows(start, stop)
        predictions, receipts = served.model.learn(batch)
        predictions = served.assurance.mark_and_observe(predictions, list(batch.labels), batch.sample_weights)
        located = self._cluster(batch.x, start)
        if self._wants_predictions:
            self._scored.append(ScoredMessages(predictions, located, self.positions[start:stop]))
        taught = np.array([row for row, label in enumerate(batch.labels) if label], np.int64)
        if len(taught):
            labels, rows = list(filter(None, batch.labels)), start + taught
            served.quality.add(predictions.select(taught), labels)
            served.ledger.add(
                entry.names.select(rows), self.positions[rows], labels, receipts[taught], entry.action, entry.time
            )
            self.reviser.rules.after_lessons(served.ledger)
            served.last_label = entry.time

    def _cluster(self, x: Features, start: int) -> ClusterPredictions:
        """Locate a stretch, and then add it to the sample."""
        if not (clusterer := self.served.clusterer):
            return ClusterPredictions.nowhere(len(x.ends))
        x = self.served.model.cluster_input.features(x, clusterer.mixture)
        located = clusterer.locate(x) if self._wants_predictions else ClusterPredictions.nowhere(0)
        if len(sampled := np.flatnonzero(self.sample_weights[start : start + len(x.ends)])):
            clusterer.mixture.use_search(self.reviser.rules.version)
            clusterer.learn(x.select(sampled), self._members(start + sampled))
            self.served.adopt(clusterer)
        return located

    def _members(self, rows: Ints) -> list[Member]:
        entry, names = self.entry, self.entry.names.select(rows)
        columns = [self.positions[rows], names.key, names.id, names.alias, names.sender]
        times, weights = [entry.time] * len(rows), self.sample_weights[rows].tolist()
        excerpts = [entry.excerpts[row] if entry.excerpts else None for row in rows.tolist()]
        return list(map(Member, *(column.tolist() for column in columns), times, weights, excerpts))
