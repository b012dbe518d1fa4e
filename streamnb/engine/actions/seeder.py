"""The seeder journals what a new shadow needs to learn its leader's earlier lessons, a few lessons at a time.

The feed goes on between those entries. Each replica does this once for each new shadow, since only it has the texts of
the messages that it scored. The fold passes over the lessons that the shadow has already.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.seeds import numbered_labels, seed, takes_seeds
from streamnb.engine.history.search import kept_contents
from streamnb.engine.history.segments import Segment
from streamnb.engine.pipeline.extraction import extract
from streamnb.engine.pipeline.vectors import VectorFinder, encoder_of
from streamnb.engine.storage.state import State
from streamnb.engine.storage.writer import JournalWriter
from streamnb.features.encoders.encoder import encoded_text
from streamnb.features.extractors import Extractor
from streamnb.journal.entries import FeaturesByExtractor, Hashes, Seeds
from streamnb.journal.ledger import Lesson
from streamnb.messages.contents import Content, from_stored
from streamnb.messages.record import TEXT_WITH_FEATURES, Record
from streamnb.reading.mail.parsed import ParsedMail

log = logging.getLogger(__name__)

CHUNK = 200  # lessons, which the fold learns in a moment


class Seeder:
    """A seeder serves one state. `send` has an entry folded, or raises its refusal."""

    def __init__(self, state: State, writer: JournalWriter, send: Callable[[Seeds], Awaitable[object]]) -> None:
        self._state, self._writer, self._send = state, writer, send

    async def run(self) -> None:
        """Seed the shadows that are waiting for it. If this is cut short, it can be run again."""
        for shadow in list(filter(self._state.is_seeding, self._state.fold.models.values())):
            assert shadow.seeding
            keys = self._state.fold.model(shadow.leader).state.ledger.keys_before(shadow.seeding.before)
            segments = Segment.all_in(self._state.history.folder)
            for start in range(0, len(keys), CHUNK):
                if not await self._seed(shadow, keys[start : start + CHUNK].tolist(), segments):
                    break
            else:
                await self._finish(shadow)

    async def _seed(self, shadow: NamedModel, keys: list[int], segments: list[Segment]) -> bool:
        """Offer the shadow these lessons. Return False if it has been replaced, or takes no more."""
        if self._state.fold.models.get(shadow.name) is not shadow or not takes_seeds(shadow):
            return False
        leader, features = self._state.fold.model(shadow.leader), FeaturesByExtractor()
        lessons = list(filter(None, (leader.state.ledger.get(key) for key in keys if not shadow.state.ledger.get(key))))
        if lessons and not (_has_same_words(shadow, leader) and _has_same_vectors(shadow, leader)):
            lessons, features = await self._with_features(shadow, leader, lessons, segments)
        if lessons:
            entry = _entry(shadow, lessons, features)
            names = await VectorFinder(encodes=True).names([shadow], entry.spellings)
            rows = np.flatnonzero(leader.state.ledger.holds(entry.hashes.key))  # some may have been erased meanwhile
            if len(rows):
                await self._send(replace(entry, name_vectors=names).select(rows))
        await asyncio.sleep(0)
        return True

    async def _with_features(
        self, shadow: NamedModel, leader: NamedModel, lessons: list[Lesson], segments: list[Segment]
    ) -> tuple[list[Lesson], FeaturesByExtractor]:
        """Return the lessons that the shadow can be given features for, and those features."""

        def from_journal() -> dict[int, Features]:
            held = filter(None, (leader.state.ledger.get(lesson.key) for lesson in lessons))
            return {each.key: leader.state.features_at(self._state.fold.features_at, each.position) for each in held}

        of_leader = await self._writer.in_background(from_journal)
        lessons = [lesson for lesson in lessons if lesson.key in of_leader]
        ids, keys = [lesson.id for lesson in lessons], set(of_leader)
        with self._state.store.errors():
            stored = await asyncio.to_thread(kept_contents, segments, ids, keys, self._state.history.oldest)
        contents = {key: _readable(from_stored(each), shadow.extractor) for key, each in stored.items()}
        made = await asyncio.to_thread(_features, shadow, leader, of_leader, contents)
        if not (lessons := [lesson for lesson in lessons if lesson.key in made]):
            return [], {}
        x = Features.stack([made[lesson.key] for lesson in lessons])
        name = str(shadow.state.vectors_name or leader.state.vectors_name)
        vectors = {} if x.vectors is None else {name: Features.of_vectors(x.vectors)}
        return lessons, {shadow.settings.extractor: x.without_vectors} | vectors

    async def _finish(self, shadow: NamedModel) -> None:
        assert shadow.seeding
        store = self._state.store
        seeded = store.notes.get("seeded", {}) | {shadow.section: shadow.seeding.before}
        if store.is_writer:
            await self._writer.set_notes(sync=False, seeded=seeded)
        else:
            store.notes["seeded"] = seeded
        share = f"{shadow.seeding.taken:,} of the {shadow.seeding.offered:,} lessons of {shadow.leader}"
        log.info("the shadow %s starts from %s", shadow.name, share)


class ReadersSeeds:
    """A reader can't journal seeds. It folds them in memory, as if they were at positions after the journal's end."""

    def __init__(self, state: State) -> None:
        self._state, self._sent = state, 0
        self._features: dict[tuple[str, int], Features] = {}  # by extractor and position

    async def send(self, entry: Seeds) -> None:
        fold = self._state.fold
        first, self._sent = fold.position + self._sent, self._sent + entry.length
        for name, x in entry.features.items():
            self._features |= {(name, position): each for position, each in enumerate(x.split(), first)}
        fold.features_at = lambda *where: self._features.get(where) or self._state.store.features(*where)
        seed(fold, entry, first)


def _entry(shadow: NamedModel, lessons: list[Lesson], features: FeaturesByExtractor) -> Seeds:
    keys, blank = np.array([lesson.key for lesson in lessons], np.uint64), np.zeros(len(lessons), np.uint64)
    spellings, labels = numbered_labels(lessons)
    return Seeds(
        time=time.time(),
        model=shadow.name,
        hashes=Hashes(keys, blank, blank, blank, blank, blank, blank, keys),
        features=features,
        spellings=spellings,
        labels=labels,
        sample_weights=np.zeros(len(lessons)),
    )


def _has_same_words(shadow: NamedModel, leader: NamedModel) -> bool:
    return shadow.settings.extractor == leader.settings.extractor


def _has_same_vectors(shadow: NamedModel, leader: NamedModel) -> bool:
    """Say whether the shadow needs no other vectors than its leader has. Without an encoder, it takes messages' own."""
    return shadow.settings.encoder_checksum in (None, leader.settings.encoder_checksum)


def _features(
    shadow: NamedModel, leader: NamedModel, of_leader: dict[int, Features], contents: dict[int, Content | None]
) -> dict[int, Features]:
    """Return the shadow's features by key: the leader's where they are the same, and otherwise from the contents."""
    readable = {key: content for key, content in contents.items() if content is not None}
    if _has_same_words(shadow, leader):
        made = {key: x.without_vectors for key, x in of_leader.items()}
    elif readable:
        x, refusals = extract(shadow.extractor, list(readable.values()))
        made = {
            key: each for row, (key, each) in enumerate(zip(readable, x.split(), strict=True)) if row not in refusals
        }
    else:
        return {}
    if shadow.settings.encoder_checksum == leader.settings.encoder_checksum and "vector" in shadow.extractor.reads:
        return {key: each._replace(vectors=of_leader[key].vectors) for key, each in made.items()}
    if shadow.settings.encoder and (keys := [key for key in made if key in readable]):
        vectors = encoder_of(shadow).vectors([encoded_text(readable[key]) for key in keys])
        made |= {key: made[key]._replace(vectors=vector[None]) for key, vector in zip(keys, vectors, strict=True)}
    return made


def _readable(content: Content, extractor: Extractor) -> Content | None:
    """Return a content from the history as this extractor can read it, or None if it can't.

    The history has a mail only in the forms that were counted. An extractor that needs another gets the mail's text.
    """
    if isinstance(content, ParsedMail):
        text, kind = content.text, "email"
        content = content if "email" not in extractor.reads or extractor.read_ahead(content).text.strip() else text
    elif isinstance(content, Record):
        kind = "features" if content.text is None else TEXT_WITH_FEATURES
    else:
        kind = "counts" if isinstance(content, dict) else "text" if content else "vector"
    return content if kind in extractor.reads else None
