"""What people who teach need to know: a message's label now, whether it is a lesson already, and their own actions."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice, takewhile
from typing import NamedTuple

from streamnb.engine import searching
from streamnb.engine.history import blocks_named
from streamnb.engine.local_journal import LocalJournal
from streamnb.engine.message import DEFAULT_MODELS, Message
from streamnb.engine.reading import read_content
from streamnb.engine.records import KEY, Record
from streamnb.engine.results import Answer
from streamnb.engine.served import Served
from streamnb.engine.state import State
from streamnb.features.contents import shown
from streamnb.features.letters import Letter
from streamnb.journal.hashes import hash_alias, hash_lesson, hash_name, hash_sender
from streamnb.journal.ledger import ActionLessons, Lesson
from streamnb.journal.segments import Segment

MOST_RECORDS = 100  # of the history, that are read for a copy of a mail or for an example


class Identity(NamedTuple):
    """The names under which a message is taught, and its label now."""

    model: str
    id: str
    key: int
    label: str | None


class Taught:
    def __init__(self, state: State, journal: LocalJournal, default_model: str | None) -> None:
        self._state, self._journal, self._default_model = state, journal, default_model

    def model_for(self, named: str | None, content: str) -> str:
        return self._state.fold.model(named or self._default_model or DEFAULT_MODELS[content]).name

    def choices(self, model: str) -> list[str]:
        return self._state.fold.model(model).model.choices

    def spell(self, model: str, label: str) -> str:
        served = self._state.fold.model(model)
        return served.model.accept(spelled := served.spell(label), [spelled])

    def attribute_type(self, model: str, name: str) -> str | None:
        return self._state.fold.model(model).model.attribute_type(name.lower())

    async def labels(self, messages: Iterable[tuple[str, int]]) -> list[str | None]:
        """The label in force for each model and key."""
        await self._journal.free()
        models = self._state.fold.models
        lessons = (models[model].ledger.get(key) if model in models else None for model, key in messages)
        return [lesson.label if lesson else None for lesson in lessons]

    async def identify(self, message: Message) -> Identity:
        """The same content always gets the same names, so that teaching it again makes no second lesson.

        A mail may have come under any id, and may have lost bytes in a clipboard. It is known by its content, or else
        by its Message-ID and its sender.
        """
        served = self._state.fold.model(self.model_for(message.model, str(message.kind)))
        content, hash = read_content(served, message)
        ids = [message.id or (hash if isinstance(content, Letter) else f"pasted-{hash}")]
        if isinstance(content, Letter):
            with self._state.store.errors():
                ids[:0] = await asyncio.to_thread(self._ids_of_copies, content, hash)
        keys = [hash_lesson(id, hash) for id in ids]
        labels = await self.labels((served.name, key) for key in keys)
        copies = [Identity(served.name, *names) for names in zip(ids, keys, labels, strict=True)]
        if isinstance(content, Letter):
            copies += _with_the_same_names(served, content)
        return next((copy for copy in copies if copy.label), copies[0])

    async def example(self, model: str) -> Answer | None:
        """The content of a recent message, if text is kept."""

        def latest() -> Answer | None:
            records = islice(searching.newest_first(history.folder, history.oldest), MOST_RECORDS)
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
        leaders = [served for served in self._state.fold.models.values() if not served.leader]
        found = [(served, action) for served in leaders for action in served.ledger.actions(hash_name(by), most)]
        latest = sorted(found, key=lambda pair: -pair[1].time)[:most]
        with self._state.store.errors():
            return await asyncio.to_thread(described)

    def _ids_of_copies(self, letter: Letter, hash: str) -> list[str]:
        history, name = self._state.history, hash_alias(letter.message_id) or hash_sender(letter.sender)
        blocks = islice(blocks_named(Segment.all_in(history.folder), name, history.oldest), MOST_RECORDS)
        return [
            id
            for record in map(Record.from_block, blocks)
            for id, key in zip(record.texts.ids, record.names[KEY].tolist(), strict=True)
            if key == hash_lesson(id, hash)
        ]

    def _described(self, served: Served, action: ActionLessons, segments: list[Segment]) -> Answer:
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
            record = searching.named(segments, lesson.id, 0, lesson.key, None, self._state.history.oldest)
            described |= {"was": _label_before(lesson, action.action), "message": record and record.to_json()[0]}
        return described


def _with_the_same_names(served: Served, letter: Letter) -> list[Identity]:
    lessons = served.ledger.named(alias=hash_alias(letter.message_id))
    theirs = (lesson for lesson in lessons if lesson.sender == hash_sender(letter.sender))
    return [Identity(served.name, letter.message_id, lesson.key, lesson.label) for lesson in theirs]


def _label_before(lesson: Lesson, action: int) -> str | None:
    earlier = takewhile(lambda said: said.action != action, lesson.teachings)
    return lesson._replace(teachings=tuple(earlier)).label
