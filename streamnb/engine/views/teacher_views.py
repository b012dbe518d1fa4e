"""People who teach need to know a message's label now, who gave it, and whether it is a lesson already."""

import asyncio
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.history import search
from streamnb.engine.history.batches import KEY, HistoryBatch
from streamnb.engine.history.history import blocks_with
from streamnb.engine.history.segments import Segment
from streamnb.engine.pipeline.extraction import extract, read_content
from streamnb.engine.storage.state import State
from streamnb.engine.storage.writer import JournalWriter
from streamnb.journal.hashes import hash_alias, hash_lesson, hash_sender
from streamnb.messages.contents import Content, shown
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.outcomes import Answer
from streamnb.messages.record import Record
from streamnb.reading.mail.parsed import ParsedMail

ALIKE = 0.75  # the share of its features that a damaged copy has kept
MOST_READ = 100_000  # of the history's latest messages, that are read for a copy of another message
MOST_BATCHES = 100  # of the history, that are read for a copy of a mail or for an example


class Identity(NamedTuple):
    """An identity is the model, id and key under which a message is taught, with its label now."""

    model: str
    id: str
    key: int
    label: str | None
    came_before: bool = False  # so that the ledger or the history has its features
    has_namesake: bool = False  # another mail with its Message-ID


class _Earlier(NamedTuple):
    """This earlier mail may be the same as the one that is being taught."""

    id: str
    key: int
    x: Features


class TeacherViews:
    """These views serve the console's screens for teaching."""

    def __init__(self, state: State, writer: JournalWriter, default_model: str | None) -> None:
        self._state, self._writer, self._default_model = state, writer, default_model

    def model_for(self, named_model: str | None, content: str) -> str:
        return self._state.fold.model(named_model or self._default_model or DEFAULT_MODELS[content]).name

    @property
    def model_names(self) -> list[str]:
        return list(self._state.fold.models)

    def choices(self, model: str) -> list[str]:
        return self._state.fold.model(model).state.classifier.label_rules.choices

    def spell(self, model: str, label: str) -> str:
        state = self._state.fold.model(model).state
        return state.classifier.label_rules.accept(spelled := state.class_named(label), [spelled])

    def former_names(self, model: str) -> dict[str, str]:
        return self._state.fold.model(model).state.classifier.label_rules.former_names

    def attributes(self, model: str, message: Message) -> dict[str, Any]:
        """Return a message's attributes as this model counts them."""
        return self._state.fold.model(model).extractor.attributes(Record(message.values, message.text))

    def attribute_type(self, model: str, name: str) -> str | None:
        types = self._state.fold.model(model).state.classifier.attribute_types
        return types.type_of(name.lower()) if types else None

    def label(self, model: str, key: int) -> str | None:
        """Return a message's label in force, if the model still exists and has one."""
        named_model = self._state.fold.models.get(model)
        lesson = named_model.state.ledger.get(key) if named_model else None
        return lesson.label if lesson else None

    def teacher_of(self, model: str, key: int) -> str | None:
        """Name who gave a lesson's label in force, if that is known."""
        lesson = self._state.fold.model(model).state.ledger.get(key)
        return self._state.fold.teacher_names.get(lesson.in_force.teacher) if lesson and lesson.in_force else None

    async def identify(self, message: Message) -> Identity:
        """Find a message's identity. The same content always gets the same one, so that it never makes two lessons.

        A mail may have come under any id, and may have lost bytes in a clipboard. It is known by its content, or else
        by its Message-ID and most of its features. Another message is known by all of its features.
        """
        named_model = self._state.fold.model(self.model_for(message.model, str(message.kind)))
        content, hash = read_content(named_model, message)
        id = message.id or (hash if isinstance(content, ParsedMail) else f"pasted-{hash}")
        names, others = [(id, hash_lesson(id, hash), False)], list[_Earlier]()
        if isinstance(content, ParsedMail):
            x, earlier = named_model.extractor.extract([content]), await self._earlier_mails(named_model, content)
            copies = [each for each in earlier if _is_copy(each, hash, x if content.message_id else None)]
            names[:0] = [(each.id, each.key, True) for each in copies]
            others = earlier if content.message_id and not copies else []
        elif copy := await self._only_copy(named_model, content, message.id):
            names.insert(0, (*copy, True))
        identities = [
            Identity(
                named_model.name, id, key, self.label(named_model.name, key), came_before, has_namesake=bool(others)
            )
            for id, key, came_before in names
        ]
        return next((each for each in identities if each.label), identities[0])

    async def example(self, model: str) -> Answer | None:
        """Return the content of a recent message, if text is kept."""

        def latest() -> Answer | None:
            batches = islice(search.newest_first(history.folder, history.oldest), MOST_BATCHES)
            return next(
                (shown(each.texts.kept[-1]) for each in batches if each.model == model and each.texts.kept), None
            )

        history, clusterer = self._state.history, self._state.fold.model(model).state.clusterer
        if clusterer and clusterer.members and (excerpt := clusterer.members[-1].excerpt):
            return shown(excerpt)
        with self._state.store.errors():
            return await asyncio.to_thread(latest)

    async def _earlier_mails(self, named_model: NamedModel, mail: ParsedMail) -> list[_Earlier]:
        """Find the earlier mails with this one's Message-ID, or if it has none, those from its sender."""

        def in_history() -> list[_Earlier]:
            blocks = blocks_with(Segment.all_in(history.folder), alias or sender, history.oldest)
            return [
                _Earlier(batch.texts.ids[row], batch.hashes.item(KEY, row), batch.features[extractor].row(row))
                for batch in map(HistoryBatch.from_block, islice(blocks, MOST_BATCHES))
                if batch.model == named_model.name and extractor in batch.features
                for row in np.flatnonzero(batch.matching(0, alias, sender)).tolist()
            ]

        def in_ledger() -> list[_Earlier]:
            lessons, features_at = (
                named_model.state.ledger.matching(alias=alias)[:MOST_BATCHES],
                self._state.fold.features_at,
            )
            return [_Earlier(mail.message_id, each.key, features_at(extractor, each.position)) for each in lessons]

        history, extractor, alias = self._state.history, named_model.settings.extractor, hash_alias(mail.message_id)
        sender = 0 if alias else hash_sender(mail.sender)
        with self._state.store.errors():
            return await asyncio.to_thread(in_history) + await self._writer.in_background(in_ledger)

    async def _only_copy(self, model: NamedModel, content: Content, id: str | None) -> tuple[str, int] | None:
        """Find the id and key of a recent message with these features, and with this id if one is given.

        If several messages have them, as the rows of a table may, nobody can tell which one is meant.
        """

        def copies() -> dict[int, tuple[str, bool]]:
            found, read = dict[int, tuple[str, bool]](), 0
            for block in search.newest_blocks(history.folder, history.oldest):
                batch = HistoryBatch.from_block(block, with_texts=False)
                if batch.model == model.name and extractor in batch.features:
                    rows = _rows_like(batch.features[extractor], x)
                    ids = HistoryBatch.from_block(block).texts.ids if rows else []
                    found |= {batch.hashes.item(KEY, row): (ids[row], batch.was_taught[row]) for row in rows}
                if (read := read + len(batch.was_taught)) >= MOST_READ:
                    break
            return {key: each for key, each in found.items() if id in (None, each[0])}

        history, extractor, (x, _) = self._state.history, model.settings.extractor, extract(model.extractor, [content])
        with self._state.store.errors():
            found = await asyncio.to_thread(copies) if len(x.keys) else {}
        if len(found) != 1:
            return None
        ((key, (own_id, was_taught)),) = found.items()
        return None if was_taught and not model.state.ledger.get(key) else (own_id, key)


def _rows_like(batch: Features, x: Features) -> list[int]:
    """Return the rows that have just the features of the message `x`, in any order."""
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(batch.keys)])
    rows = np.flatnonzero(sums[batch.ends] - sums[batch.ends - batch.lengths] == x.keys.sum()).tolist()
    return [row for row in rows if sorted(batch.row(row).values) == sorted(x.values)]


def _is_copy(earlier: _Earlier, hash: str, x: Features | None) -> bool:
    if earlier.key == hash_lesson(earlier.id, hash):
        return True
    return x is not None and len(np.intersect1d(x.keys, earlier.x.keys)) >= ALIKE * max(
        len(x.keys), len(earlier.x.keys)
    )
