"""A search reads only the history's files, so it can run on any thread, and in any process."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from streamnb.arrays.types import Flags, Keys
from streamnb.engine.history.batches import ALIAS, ID, KEY, TEXT_KEYS, USER, HistoryBatch, HistoryTexts
from streamnb.engine.history.history import blocks_with
from streamnb.engine.history.query import HistoryQuery, HistoryRow
from streamnb.engine.history.segments import Block, Segment
from streamnb.journal.hashes import hash_alias, hash_name, hash_sender, hash_user
from streamnb.messages.contents import StoredContent, shown
from streamnb.messages.labels import class_key
from streamnb.messages.message import as_user
from streamnb.messages.predictions import Predictions

MOST_COPIES = 1000  # of one id, that are read for the one without a label
MOST_LISTED = 30_000  # so that three hashes for each fit a Kafka record
# Quotes within a string are escaped, so this matches only the JSON's own structure.
_NAMES = (*(f'"{key}":[' for key in TEXT_KEYS), '["mail",')
_COLUMN_NAMES = re.compile(b"|".join(re.escape(name.encode()) for name in _NAMES))
_PHRASE = re.compile(r'["“„]([^"“”]+)["”“]|(\S+)')


class Cursor(NamedTuple):
    """A cursor is the place of one message in the history, from which the next page goes on."""

    segment: int
    offset: int
    row: int


_END = Cursor(2**63, 0, 0)


def page(folder: Path, query: HistoryQuery, oldest: float, cancelled: Event) -> dict[str, Any]:
    """Return one page of the messages that fit, and the cursor for the next. Those before `oldest` are gone.

    It gives up soon after `cancelled` is set.
    """
    messages: list[dict[str, Any]] = []
    for cursor, message in _matching(Segment.all_in(folder), query, max(oldest, query.since.timestamp()), cancelled):
        messages.append(message)
        if len(messages) == query.limit:
            return {"messages": messages, "next": "-".join(map(str, cursor))}
    return {"messages": messages, "next": None}


def decided(folder: Path, id: str, model: str | None, oldest: float, row: HistoryRow | None) -> HistoryBatch | None:
    """Return this row, or else the last message with this id or Message-ID, as a batch of its own.

    If that last one only came back with its label, the decision was made when it came without.
    """
    segments, key = Segment.all_in(folder), int(row.key, 16) if row else 0
    for hashes in ((hash_name(id), 0), (0, hash_alias(id))):
        copies = _scored_copies(segments, *hashes, key, model, oldest)
        if row:
            found = next((each for each in copies if _is_row(each, row)), None)
        elif (found := next(copies, None)) and found.was_taught[0]:
            same = (each for each in islice(copies, MOST_COPIES) if each.hashes[KEY, 0] == found.hashes[KEY, 0])
            found = next((each for each in same if not each.was_taught[0]), found)
        if found:
            return found
    return None


def last_scored(segments: list[Segment], id: int, key: int, oldest: float) -> HistoryBatch | None:
    """Return the last message with these hashes that this process scored, as a batch of its own."""
    return next(_scored_copies(segments, id, 0, key, None, oldest), None)


def _scored_copies(
    segments: list[Segment], id: int, alias: int, key: int, model: str | None, oldest: float
) -> Iterator[HistoryBatch]:
    for batch in map(HistoryBatch.from_block, blocks_with(segments, id or alias, oldest)):
        if batch.scored and model in (None, batch.model):
            yield from map(batch.select, batch.rows_of(id, alias, key)[::-1, None])


def _is_row(message: HistoryBatch, row: HistoryRow) -> bool:
    is_of_then = not row.time or abs(message.time - row.time.timestamp()) < 2e-6
    return is_of_then and (not row.user or bool(message.matching(user=hash_user(row.user))[0]))


def kept_contents(segments: list[Segment], ids: list[int], keys: set[int], oldest: float) -> dict[int, StoredContent]:
    """Return what is kept of the messages with these keys, by key. `ids` are the hashes of their ids."""
    found: dict[int, StoredContent] = {}
    for segment in segments:
        for _, block in _with_hashes(segment, ids):
            if block.time >= oldest and (batch := HistoryBatch.from_block(block)).texts.kept:
                rows = zip(batch.hashes[KEY].tolist(), batch.texts.kept, strict=True)
                found |= {key: kept for key, kept in rows if key in keys}
    return found


def newest_first(folder: Path, oldest: float, with_texts: bool = True) -> Iterator[HistoryBatch]:
    return (HistoryBatch.from_block(block, with_texts) for block in newest_blocks(folder, oldest))


def newest_blocks(folder: Path, oldest: float) -> Iterator[Block]:
    for segment in reversed(Segment.all_in(folder)):
        for _, block in reversed(segment.blocks()):
            if block.time < oldest:
                return
            yield block


class Recorded(NamedTuple):
    """The history has so many messages of some kind. These are the latest of their keys, and of their other names."""

    messages: int
    keys: Keys
    names: Keys


def recorded(folder: Path, id: int, alias: int, sender: int, user: int) -> Recorded:
    """Find the messages that have any of these hashes."""
    found = [np.zeros((USER + 1, 0), np.uint64)]
    for segment in reversed(Segment.all_in(folder)):
        for _, block in _with_hashes(segment, [id, alias, sender, user]):
            batch = HistoryBatch.from_block(block, with_texts=False)
            found.append(batch.hashes[:, batch.matching(id, alias, sender, user)])
    hashes = np.concatenate(found, axis=1)
    latest = hashes[:, :MOST_LISTED]
    return Recorded(hashes.shape[1], np.unique(latest[KEY]), np.unique(latest[[ID, ALIAS]]))


def _matching(
    segments: list[Segment], query: HistoryQuery, since: float, cancelled: Event
) -> Iterator[tuple[Cursor, dict[str, Any]]]:
    before = Cursor(*map(int, query.before.split("-"))) if query.before else None
    id, searches = (hash_name(query.id), hash_alias(query.id)), list(map(_Search, _phrases(query.search or "")))
    user, until = hash_user(as_user(query.user)), query.until.timestamp() if query.until else math.inf
    hashes = list(id) if query.id else [user]
    for segment in reversed(segments):
        if (before and segment.start > before.segment) or segment.start / 1e6 > until:
            continue
        for offset, block in _with_hashes(segment, hashes) if any(hashes) else reversed(segment.blocks()):
            if cancelled.is_set():
                return
            if not since <= block.time <= until or (before and Cursor(segment.start, offset, 0) >= before):
                continue
            if not all(search.may_be_in(block) for search in searches):
                continue
            batch = HistoryBatch.from_block(block)
            if query.model not in (None, batch.model) or not batch.scored:
                continue
            fits = batch.matching(*id) if query.id else np.ones(len(batch.was_taught), np.bool_)
            fits = fits & batch.matching(user=user) if user else fits
            fits = fits & _have_verdict(batch.scored.predictions, query.verdict) if query.verdict else fits
            for search in searches:
                fits = fits & search.found_in(batch)
            wanted = np.flatnonzero(fits)
            for row, message in reversed(list(zip(wanted.tolist(), batch.select(wanted).to_json(), strict=True))):
                if (cursor := Cursor(segment.start, offset, row)) < (before or _END):
                    yield cursor, message
        if segment.start / 1e6 < since:
            return


def _phrases(search: str) -> list[str]:
    """Split a search into its words, and the phrases that are in double quotes."""
    return list(dict.fromkeys(quoted or word.strip('"') or word for quoted, word in _PHRASE.findall(search)))


def _have_verdict(predictions: Predictions, verdict: str) -> list[bool]:
    said = predictions.predicted() if predictions.verdicts is None else predictions.named_verdicts()
    return [class_key(each or "") == class_key(verdict) for each in said]


def _with_hashes(segment: Segment, hashes: list[int]) -> Iterator[tuple[int, Block]]:
    for offset in segment.offsets(*filter(None, hashes)):
        if block := segment.block(offset):
            yield offset, block


class _Search:
    """A text is found in any letter case. A whole address or Message-ID is found by its hash, even without text."""

    def __init__(self, text: str) -> None:
        self.alias, self.sender = hash_alias(text), hash_sender(text.strip())
        self._text = text.casefold()
        self._escaped = to_json(text).decode()[1:-1].casefold()
        self._is_in_names = any(self._escaped in name for name in _NAMES)
        self._hashes = np.array([self.alias, self.sender], np.uint64)

    def may_be_in(self, block: Block) -> bool:
        """Look through the block's JSON, without the names of its columns, which every block has."""
        text = _COLUMN_NAMES.sub(b"", block.text) if self._is_in_names else block.text
        return self._escaped in text.decode().casefold() or bool((block.hashes[:, None] == self._hashes).any())

    def found_in(self, batch: HistoryBatch) -> Flags:
        texts, rows = batch.texts, range(len(batch.was_taught))
        return np.asarray(batch.matching(0, self.alias, self.sender) | [self._is_in(texts, row) for row in rows])

    def _is_in(self, texts: HistoryTexts, row: int) -> bool:
        values = [texts.ids[row], *((texts.envelopes and texts.envelopes[row]) or ()), texts.users and texts.users[row]]
        for value in shown(texts.kept[row]).values() if texts.kept else ():
            values.append(" ".join(f"{k} {v}" for k, v in value.items()) if isinstance(value, dict) else value)
        return any(self._text in str(value).casefold() for value in values if value)
