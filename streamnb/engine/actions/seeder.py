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
from streamnb.arrays.types import Keys
from streamnb.engine.actions.seed_features import needs_own_features, seed_features
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.seeds import numbered_labels, seed, takes_seeds, unseeded
from streamnb.engine.history.search import kept_contents
from streamnb.engine.history.segments import Segment
from streamnb.engine.pipeline.vectors import VectorFinder
from streamnb.engine.storage.state import State
from streamnb.engine.storage.writer import JournalWriter
from streamnb.journal.entries import FeaturesByExtractor, Hashes, Seeds, by_extractor
from streamnb.journal.ledger import Lesson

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
            segments, taken = Segment.all_in(self._state.history.folder), shadow.seeding.taken
            for start in range(0, len(keys), CHUNK):
                if not await self._seed(shadow, keys[start : start + CHUNK], segments):
                    break
            else:
                await self._finish(shadow, is_news=not taken or shadow.seeding.taken > taken)

    async def _seed(self, shadow: NamedModel, keys: Keys, segments: list[Segment]) -> bool:
        """Offer the shadow these lessons. Return False if it has been replaced, or takes no more."""
        if self._state.fold.models.get(shadow.name) is not shadow or not takes_seeds(shadow):
            return False
        leader, features = self._state.fold.model(shadow.leader), FeaturesByExtractor()
        lessons = list(filter(None, map(leader.state.ledger.get, keys[unseeded(shadow, leader, keys)].tolist())))
        if lessons and needs_own_features(shadow, leader):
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
        made = await asyncio.to_thread(seed_features, shadow, leader, of_leader, stored)
        if not (lessons := [lesson for lesson in lessons if lesson.key in made]):
            return [], {}
        x = Features.stack([made[lesson.key] for lesson in lessons])
        return lessons, by_extractor(
            x, shadow.settings.extractor, shadow.state.vectors_name or leader.state.vectors_name
        )

    async def _finish(self, shadow: NamedModel, is_news: bool) -> None:
        assert shadow.seeding
        store = self._state.store
        seeded = store.notes.get("seeded", {}) | {shadow.section: shadow.seeding.before}
        if store.is_writer:
            await self._writer.set_notes(sync=False, seeded=seeded)
        else:
            store.notes["seeded"] = seeded
        share = f"{shadow.seeding.taken:,} of the {shadow.seeding.offered:,} lessons of {shadow.leader}"
        if is_news:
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
    """The entry has only the lessons' keys, since the leader's ledger has their other hashes."""
    keys = np.array([lesson.key for lesson in lessons], np.uint64)
    blank = Hashes(*np.zeros((len(Hashes._fields), len(keys)), np.uint64))
    spellings, labels = numbered_labels(lessons)
    return Seeds(
        time=time.time(),
        model=shadow.name,
        hashes=blank._replace(key=keys, text=keys),
        features=features,
        spellings=spellings,
        labels=labels,
        sample_weights=np.zeros(len(lessons)),
    )
