"""A search reads only the history's files, so it can run on any thread, and in any process."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from streamnb.engine.history.batches import HistoryBatch
from streamnb.engine.history.history import blocks_with
from streamnb.engine.history.query import HistoryQuery
from streamnb.engine.history.segments import Block, Segment
from streamnb.journal.hashes import hash_alias, hash_name, hash_sender

_SEARCHED = ("id", "message_id", "from", "subject", "user", "text", "counts", "features")


class Cursor(NamedTuple):
    """A cursor is the place of one message in the history, from which the next page goes on."""

    segment: int
    offset: int
    row: int


def page(folder: Path, query: HistoryQuery, oldest: float) -> dict[str, Any]:
    """Return one page of the messages that fit, and the cursor for the next. Those before `oldest` are gone."""
    messages: list[dict[str, Any]] = []
    for cursor, message in _matching(Segment.all_in(folder), query, max(oldest, query.since.timestamp())):
        messages.append(message)
        if len(messages) == query.limit:
            return {"messages": messages, "next": "-".join(map(str, cursor))}
    return {"messages": messages, "next": None}


def latest(folder: Path, id: str, model: str | None, oldest: float, key: int = 0) -> HistoryBatch | None:
    """Return the last message with this id, or else with this Message-ID, as a batch of its own."""
    segments = Segment.all_in(folder)
    found = (last_scored(segments, *hashes, key, model, oldest) for hashes in ((hash_name(id), 0), (0, hash_alias(id))))
    return next(filter(None, found), None)


def last_scored(
    segments: list[Segment], id: int, alias: int, key: int, model: str | None, oldest: float
) -> HistoryBatch | None:
    """Return the last message with these hashes that this process scored, as a batch of its own."""
    for batch in map(HistoryBatch.from_block, blocks_with(segments, id or alias, oldest)):
        rows = batch.rows_of(id, alias, key)
        if batch.scored and model in (None, batch.model) and len(rows):
            return batch.select(rows[-1:])
    return None


def newest_first(folder: Path, oldest: float) -> Iterator[HistoryBatch]:
    for segment in reversed(Segment.all_in(folder)):
        for _, block in reversed(segment.blocks()):
            if block.time < oldest:
                return
            yield HistoryBatch.from_block(block)


def count(folder: Path, id: int, alias: int, sender: int, user: int) -> int:
    """Count the messages that have any of these hashes."""
    found = (
        HistoryBatch.from_block(block, with_texts=False)
        for segment in Segment.all_in(folder)
        for _, block in _with_hashes(segment, [id, alias, sender, user])
    )
    return sum(int(batch.matching(id, alias, sender, user).sum()) for batch in found if batch.scored)


def _matching(segments: list[Segment], query: HistoryQuery, since: float) -> Iterator[tuple[Cursor, dict[str, Any]]]:
    before = Cursor(*map(int, query.before.split("-"))) if query.before else None
    id, search = (hash_name(query.id), hash_alias(query.id)), _Search(query.search) if query.search else None
    for segment in reversed(segments):
        if before and segment.start > before.segment:
            continue
        for offset, block in _with_hashes(segment, list(id)) if query.id else reversed(segment.blocks()):
            if block.time < since or (before and Cursor(segment.start, offset, 0) >= before):
                continue
            if search and not search.may_be_in(block):
                continue
            batch = HistoryBatch.from_block(block)
            wanted = np.flatnonzero(batch.matching(*id)) if query.id else np.arange(len(batch.was_taught))
            if query.model not in (None, batch.model) or not batch.scored:
                continue
            batch = batch.select(wanted)
            is_named = batch.matching(0, search.alias, search.sender) if search else np.ones(len(wanted), np.bool_)
            for row, message, named in reversed(list(zip(wanted.tolist(), batch.to_json(), is_named, strict=True))):
                cursor = Cursor(segment.start, offset, row)
                if (not before or cursor < before) and (named or (search and search.is_in(message))):
                    yield cursor, message
        if segment.start / 1e6 < since:
            return


def _with_hashes(segment: Segment, hashes: list[int]) -> Iterator[tuple[int, Block]]:
    for offset in sorted({offset for name in hashes if name for offset in segment.offsets(name)}, reverse=True):
        if block := segment.block(offset):
            yield offset, block


class _Search:
    """A text is found in any letter case. A whole address or Message-ID is found by its hash, even without text."""

    def __init__(self, text: str) -> None:
        self.alias, self.sender = hash_alias(text), hash_sender(text.strip())
        self._text = text.casefold()
        self._escaped = to_json(text).decode()[1:-1].casefold()
        self._hashes = np.array([self.alias, self.sender], np.uint64)

    def may_be_in(self, block: Block) -> bool:
        return self._escaped in block.text.decode().casefold() or bool((block.hashes[:, None] == self._hashes).any())

    def is_in(self, message: dict[str, Any]) -> bool:
        values = (message[field] for field in _SEARCHED if field in message)
        texts = (
            " ".join(f"{k} {v}" for k, v in value.items()) if isinstance(value, dict) else value for value in values
        )
        return any(self._text in text.casefold() for text in texts)
