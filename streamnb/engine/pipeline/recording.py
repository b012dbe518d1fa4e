"""Once a batch is scored, its messages with content are recorded in the history."""

from collections.abc import Iterator

import numpy as np

from streamnb.engine.history.batches import Envelope, HistoryBatch, HistoryTexts
from streamnb.engine.pipeline.batch import Batch, BatchPart
from streamnb.journal.entries import FORGET, Messages
from streamnb.messages.contents import Content, stored_content
from streamnb.reading.mail.parsed import ParsedMail


def history_batches(batch: Batch, keeps_text: bool, keeps_vectors: bool) -> Iterator[HistoryBatch]:
    """Yield what the history keeps of a batch. It leaves out the messages that are refused, forgotten or erased."""
    for part in batch.parts:
        if not part.contents or not isinstance(entry := part.entry, Messages):
            continue
        users = [message.user for message in part.messages]
        users = users if any(users) else []
        whole = HistoryBatch.of(entry)._replace(texts=_texts(part, entry, users, keeps_text))
        if not keeps_vectors:
            whole = whole._replace(features={name: x for name, x in entry.features.items() if x.vectors is None})
        is_kept, start = entry.labels != FORGET, 0
        is_kept[list(part.erased)] = False
        if batch.refusals:
            is_kept &= [index not in batch.refusals for index in part.indices]
        if not part.scored:
            yield whole.select(np.flatnonzero(is_kept))
        for scored in part.scored:
            rows = np.flatnonzero(is_kept[start : start + scored.length])
            yield whole.select(start + rows)._replace(
                scored=scored if len(rows) == scored.length else scored.select(rows)
            )
            start += scored.length


def _texts(part: BatchPart, entry: Messages, users: list[str | None], keeps_text: bool) -> HistoryTexts:
    contents, rules = part.contents, part.rules
    return HistoryTexts(
        ids=part.ids,
        given=entry.named_labels() if entry.spellings else [],
        kept=list(map(stored_content, contents)) if keeps_text else [],
        envelopes=list(map(_envelope, contents)) if keeps_text and ParsedMail in map(type, contents) else [],
        users=users if keeps_text else [],
        reports=[rules.report_of(content, keeps_text) for content in contents] if rules and rules.is_personal else [],
    )


def _envelope(content: Content) -> Envelope | None:
    return (content.message_id, content.author, content.subject) if isinstance(content, ParsedMail) else None
