"""Debezium leaves a large text out of an update that didn't change it. The row's earlier message has that text."""

from contextlib import closing
from copy import copy

from streamnb.engine.pipeline.batch import Batch
from streamnb.engine.pipeline.lookup import find_by_id
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal, Skipped
from streamnb.journal.hashes import hash_name
from streamnb.messages.contents import KEPT_CHARACTERS, from_stored
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.record import Record
from streamnb.reading.text.parts import join_texts


def completed(state: State, batch: Batch, update: Message, default_model: str | None) -> Message | Refusal:
    """Return the update with the text that it left out.

    If only the start of that text or none of it is kept here, the update's label goes to the earlier message as a late
    label. If there was no earlier message, the update is taken as it is, provided that it has anything.
    """
    model = update.model or default_model or DEFAULT_MODELS.get(str(update.kind))
    text, is_whole = _earlier_text(state, batch, update.id, model)
    whole = copy(update)
    if text and (is_whole or not update.label):
        changed = [line for line in (update.text or "").splitlines() if line not in text]
        joined = join_texts([*changed, text])
        whole.content = joined if update.kind == "text" else Record(update.values, joined)
        return whole
    if (update.text or update.values) and not _is_known(state, batch, update, model):
        return update
    whole.kind, whole.content, whole.model = None, None, model
    return whole if update.teaches else Skipped("an update that leaves out its text, which isn't kept here")


def _earlier_text(state: State, batch: Batch, id: str | None, model: str | None) -> tuple[str | None, bool]:
    """Return the text of the latest message with this id, and whether that is all of it."""
    for part in reversed(batch.parts):
        if part.contents and part.model.name == model and id in part.ids:
            return _text_of(part.contents[len(part.ids) - 1 - part.ids[::-1].index(id)]), True
    with closing(state.history.batches_with(hash_name(id), with_texts=True)) as batches:
        for recorded in batches if id else ():
            if recorded.model == model and len(rows := recorded.rows_of(hash_name(id), 0, 0)):
                text = _text_of(from_stored(recorded.texts.kept[rows[-1]])) if recorded.texts.kept else None
                return text, len(text or "") < KEPT_CHARACTERS
    return None, False


def _text_of(content: object) -> str | None:
    return content if isinstance(content, str) else content.text if isinstance(content, Record) else None


def _is_known(state: State, batch: Batch, update: Message, model: str | None) -> bool:
    try:
        return bool(update.id and find_by_id(state, batch, update, model))
    except Refusal:
        return False
