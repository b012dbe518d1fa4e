"""Ids that repeat across contents, models and replicas, read in any order, against a plain account of the rules."""

import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from streamnb.engine.actions.requests import EraseRequest, UndoRequest
from streamnb.journal.hashes import hash_name
from tests.replicas import Cluster, InputRecord

MODELS = ("tickets", "orders")
IDS, REPLICAS, PARTITIONS = st.sampled_from("78"), st.integers(0, 1), st.integers(0, 2)
SENT_BY = st.one_of(PARTITIONS.map(lambda partition: ("topic", partition)), REPLICAS.map(lambda at: ("http", at)))


@dataclass
class Sent:
    """A content has a `text`, and a late label has none. A forget has no label either.

    Every label is unique, so it shows where it has ended.
    """

    number: int
    id: str
    model: str | None
    text: str | None
    label: str | None
    is_gone: bool = False


def meant_by(label, contents):
    """The last content before the label, or else the first after it. Returns one for each model that has such."""
    own = [each for each in contents if each.id == label.id and label.model in (None, each.model)]
    before = [each for each in own if each.number < label.number]
    return list({each.model: each for each in before or own[::-1]}.values())


def is_forgotten(label, content, forgets):
    return any((each.id, each.model) == (content.id, content.model) and each.number > label.number for each in forgets)


def labels_in_force(sent, refused):
    """Returns them by model and id, in the order of their contents. That of a copied content comes first."""
    contents = [each for each in sent if each.text and not each.is_gone]
    forgets = [each for each in sent if not (each.text or each.label)]
    labels = {each.number: each.label for each in contents if each.label and not is_forgotten(each, each, forgets)}
    for label in (each for each in sent if each.label and not each.text and not each.is_gone):
        meant = meant_by(label, contents)
        assert len(meant) < 2 or label.label in refused
        if meant and label.label not in refused and not is_forgotten(label, meant[0], forgets):
            labels[meant[0].number] = label.label
    latest_versions = {(each.model, each.id, each.text): each for each in contents if each.number in labels}
    in_force = {(model, id): [] for model in MODELS for id in "78"}
    for each in sorted(latest_versions.values(), key=lambda each: ("copy" not in each.text, each.number)):
        in_force[each.model, each.id].append(labels[each.number])
    return in_force


def labels_in(replica, model, id):
    lessons = replica.state.fold.model(model).state.ledger.matching(hash_name(id))
    lessons.sort(key=lambda lesson: (lesson.text != lesson.key, lesson.arrival))  # a copy is nothing but its text
    return [lesson.label for lesson in lessons if lesson.label]


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(mkdtemp())
        self.cluster = Cluster(self.folder, tickets={}, orders={}, next={"shadows": "tickets"})
        self.sent, self.partitions, self.offsets, self.refused = [], [[], [], []], [0, 0, 0], set()
        self.erasures = 0
        self.requests = {}  # the labels that came by HTTP, by their positions

    def teardown(self):
        try:
            self.everything_is_read()
        finally:
            self.cluster.close()
            shutil.rmtree(self.folder)

    @rule(
        way=SENT_BY,
        id=IDS,
        model=st.sampled_from(MODELS[:1] * 2 + MODELS),
        text=st.sampled_from("abc"),
        has_label=st.booleans(),
    )
    def send_content(self, way, id, model, text, has_label):
        number = len(self.sent)
        self._send(way, Sent(number, id, model, text, f"own {number}" if has_label else None), features={"n": number})

    @rule(way=SENT_BY, id=IDS, model=st.sampled_from(MODELS[:1] * 2 + MODELS), has_label=st.booleans())
    def send_copy(self, way, id, model, has_label):
        """The very same content as before. After an erasure it is another, since a copy of that would stay out."""
        number = len(self.sent)
        self._send(way, Sent(number, id, model, f"copy {self.erasures}", f"own {number}" if has_label else None))

    @rule(way=SENT_BY, id=IDS, model=st.sampled_from([None, *MODELS[:1], *MODELS]))
    def send_label(self, way, id, model):
        self._send(way, Sent(len(self.sent), id, model, None, f"late {len(self.sent)}"))

    @rule(way=SENT_BY, id=IDS, model=st.sampled_from(MODELS))
    def send_forget(self, way, id, model):
        """Unless a label without a model may be waiting, since that could be for either model."""
        if all(each.model for each in self.sent if each.id == id):
            self._send(way, Sent(len(self.sent), id, model, None, None), forget=True)

    @rule(partition=PARTITIONS, replica=REPLICAS, most=st.integers(1, 3))
    def read(self, partition, replica, most):
        records = self.partitions[partition][self.offsets[partition] :][:most]
        self.offsets[partition] += len(records)
        for record, answer in zip(records, self.cluster[replica].read(*records), strict=True):
            self._note(record.fields, answer)

    @rule(replica=REPLICAS)
    def deliver(self, replica):
        replica = self.cluster[replica]
        replica.wait(replica.catch_up())
        replica.wait(replica.matcher.match())

    @rule(replica=REPLICAS, cleanly=st.booleans())
    def restart(self, replica, cleanly):
        self.cluster.restart(replica, cleanly)

    @rule(partition=PARTITIONS)
    def reset_offsets(self, partition):
        self.everything_is_read()
        self.offsets[partition] = 0

    @rule(id=IDS, replica=REPLICAS)
    def erase(self, id, replica):
        self.cluster[replica].do(EraseRequest(id=id))
        self.erasures += 1
        for each in self.sent:
            each.is_gone |= each.id == id

    @rule(ago=st.integers(1, 4), replica=REPLICAS)
    def undo_a_late_label(self, ago, replica):
        self.everything_is_read()
        for label in [each for each in self.sent if each.label and not each.text][-ago:][:1]:
            self.cluster[replica].do(UndoRequest(by=label.label))
            label.is_gone = True

    @rule()
    def everything_is_read(self):
        for partition in range(3):
            self.read(partition, partition % 2, most=len(self.sent))
        replica = self.cluster.settle()
        places = {record.place: record.fields["label"] for records in self.partitions for record in records}
        self.refused |= {
            places[each.place] for each in replica.state.fold.waiting.expired.values() if each.place in places
        }
        self.refused |= self._refused_requests(replica)
        expected = labels_in_force(self.sent, self.refused)
        assert {key: labels_in(replica, *key) for key in expected} == expected
        models = replica.views.status()["models"]
        for name, own in (("tickets", "tickets"), ("orders", "orders"), ("next", "tickets")):
            assert models[name]["classes"] == Counter(expected[own, "7"] + expected[own, "8"])
        for label in (each for each in self.sent if each.label in self.refused):  # only an ambiguous one is refused
            assert not label.model and len({each.model for each in self.sent if each.text and each.id == label.id}) > 1

    def _send(self, way, sent, **fields):
        self.sent.append(sent)
        fields |= {"id": sent.id, "model": sent.model, "text": sent.text, "label": sent.label, "by": sent.label}
        if way[0] == "topic":
            self.partitions[way[1]].append(InputRecord(way[1], **fields))
        else:
            replica = self.cluster[way[1]]
            self._note(fields, replica.post(**fields))
            self.requests |= {position: wait.label for position, wait in replica.state.fold.waiting.labels.items()}

    def _note(self, fields, answer):
        if answer["outcome"] == "refused":
            assert fields["label"]
            self.refused.add(fields["label"])

    def _refused_requests(self, replica):
        return {self.requests[position] for position in replica.state.fold.waiting.expired if position in self.requests}


TestAgainstReference = pytest.mark.slow(Machine.TestCase)
TestAgainstReference.settings = settings(settings.get_profile("seeded"), max_examples=80, stateful_step_count=30)
