"""What people who teach need to know: a message's label now, whether it is a lesson already, and their own actions."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history import search
from streamnb.engine.history.batches import KEY, HistoryBatch
from streamnb.engine.history.history import blocks_named
from streamnb.engine.history.segments import Segment
from streamnb.engine.pipeline.extraction import read_content
from streamnb.engine.storage.local_journal import LocalJournal
from streamnb.engine.storage.state import State
from streamnb.journal.hashes import hash_alias, hash_lesson, hash_name, hash_sender
from streamnb.journal.ledger import ActionLessons, Lesson
from streamnb.messages.contents import shown
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.outcomes import Answer
from streamnb.reading.mail.parsed import ParsedMail

ALIKE = 0.75  # the share of its features that a damaged copy has kept
MOST_RECORDS = 100  # of the history, that are read for a copy of a mail or for an example


class Identity(NamedTuple):
    """The names under which a message is taught, and its label now."""

    model: str
    id: str
    key: int
    label: str | None
    came_before: bool = False  # so that the ledger or the history has its features
    has_namesake: bool = False  # another mail with its Message-ID


class _Earlier(NamedTuple):
    id: str
    key: int
    x: Features


class TeacherViews:
    def __init__(self, state: State, journal: LocalJournal, default_model: str | None) -> None:
        self._state, self._journal, self._default_model = state, journal, default_model

    def model_for(self, named: str | None, content: str) -> str:
        return self._state.fold.model(named or self._default_model or DEFAULT_MODELS[content]).name

    def choices(self, model: str) -> list[str]:
        return self._state.fold.model(model).model.label_rules.choices

    def spell(self, model: str, label: str) -> str:
        served = self._state.fold.model(model)
        return served.model.label_rules.accept(spelled := served.model.label_rules.spell(label), [spelled])

    def attribute_type(self, model: str, name: str) -> str | None:
        types = self._state.fold.model(model).model.attribute_types
        return types.type_of(name.lower()) if types else None

    async def labels(self, messages: Iterable[tuple[str, int]]) -> list[str | None]:
        """The label in force for each model and key."""
        await self._journal.free()
        models = self._state.fold.models
        lessons = (models[model].ledger.get(key) if model in models else None for model, key in messages)
        return [lesson.label if lesson else None for lesson in lessons]

    async def identify(self, message: Message) -> Identity:
        """The same content always gets the same names, so that teaching it again makes no second lesson.

        A mail may have come under any id, and may have lost bytes in a clipboard. It is known by its content, or else
        by its Message-ID and most of its features.
        """
        served = self._state.fold.model(self.model_for(message.model, str(message.kind)))
        content, hash = read_content(served, message)
        id = message.id or (hash if isinstance(content, ParsedMail) else f"pasted-{hash}")
        names, others = [(id, hash_lesson(id, hash), False)], list[_Earlier]()
        if isinstance(content, ParsedMail):
            x, earlier = served.extractor.extract([content]), await self._earlier_mails(served, content)
            copies = [each for each in earlier if _is_copy(each, hash, x if content.message_id else None)]
            names[:0] = [(each.id, each.key, True) for each in copies]
            others = earlier if content.message_id and not copies else []
        labels = await self.labels((served.name, key) for _, key, _ in names)
        identities = [
            Identity(served.name, id, key, label, came_before, has_namesake=bool(others))
            for (id, key, came_before), label in zip(names, labels, strict=True)
        ]
        return next((each for each in identities if each.label), identities[0])

    async def example(self, model: str) -> Answer | None:
        """The content of a recent message, if text is kept."""

        def latest() -> Answer | None:
            records = islice(search.newest_first(history.folder, history.oldest), MOST_RECORDS)
            return next(
                (shown(each.texts.kept[-1]) for each in records if each.model == model and each.texts.kept), None
            )

        await self._journal.free()
        history, clusterer = self._state.history, self._state.fold.model(model).clusterer
        if clusterer and clusterer.members and (excerpt := clusterer.members[-1].excerpt):
            return shown(excerpt)
        with self._state.store.errors():
            return await asyncio.to_thread(latest)

    async def actions(self, by: str, most: int) -> list[Answer]:
        """What this teacher could undo, the newest first."""

        def described() -> list[Answer]:
            segments = Segment.all_in(self._state.history.folder)
            return [self._described(served, action, segments) for served, action in latest]

        await self._journal.free()
        found: dict[int, tuple[NamedModel, ActionLessons]] = {}
        for served in sorted(self._state.fold.models.values(), key=lambda served: bool(served.leader)):
            for action in served.ledger.actions(hash_name(by), most):
                found.setdefault(action.action, (served, action))  # a shadow has most of its model's too
        latest = sorted(found.values(), key=lambda pair: -pair[1].time)[:most]
        with self._state.store.errors():
            return await asyncio.to_thread(described)

    async def _earlier_mails(self, served: NamedModel, letter: ParsedMail) -> list[_Earlier]:
        """With its Message-ID, or if it has none, from its sender."""

        def in_history() -> list[_Earlier]:
            blocks = blocks_named(Segment.all_in(history.folder), alias or sender, history.oldest)
            return [
                _Earlier(record.texts.ids[row], record.names.item(KEY, row), record.features[extractor].row(row))
                for record in map(HistoryBatch.from_block, islice(blocks, MOST_RECORDS))
                if record.model == served.name and extractor in record.features
                for row in np.flatnonzero(record.named(0, alias, sender)).tolist()
            ]

        history, extractor, alias = self._state.history, served.settings.extractor, hash_alias(letter.message_id)
        sender = 0 if alias else hash_sender(letter.sender)
        with self._state.store.errors():
            found = await asyncio.to_thread(in_history)
            await self._journal.free()
            for lesson in served.ledger.named(alias=alias)[:MOST_RECORDS]:
                found.append(
                    _Earlier(letter.message_id, lesson.key, self._state.fold.features_at(extractor, lesson.position))
                )
        return found

    def _described(self, served: NamedModel, action: ActionLessons, segments: list[Segment]) -> Answer:
        labellings = dict(served.clusterer.labellings) if served.clusterer else {}
        described: Answer = {
            "action": f"{action.action:016x}",
            "time": datetime.fromtimestamp(action.time, UTC).isoformat(timespec="seconds"),
            "model": served.name,
            "lessons": action.labels.total(),
            "labels": [label for label, _ in action.labels.most_common(5)],
            "cluster": next((cluster for cluster, actions in labellings.items() if action.action in actions), None),
        }
        if action.labels.total() == 1:
            lesson = action.lesson
            record = search.named(segments, lesson.id, 0, lesson.key, None, self._state.history.oldest)
            described |= {"was": _label_before(lesson, action.action), "message": record and record.to_json()[0]}
        return described


def _is_copy(earlier: _Earlier, hash: str, x: Features | None) -> bool:
    if earlier.key == hash_lesson(earlier.id, hash):
        return True
    return x is not None and len(np.intersect1d(x.keys, earlier.x.keys)) >= ALIKE * max(
        len(x.keys), len(earlier.x.keys)
    )


def _label_before(lesson: Lesson, action: int) -> str | None:
    earlier = takewhile(lambda said: said.action != action, lesson.teachings)
    return lesson._replace(teachings=tuple(earlier)).label
