"""Debezium's update has a placeholder for a large value that didn't change. The row's earlier message has the value."""

from contextlib import closing
from copy import copy

from streamnb.engine.pipeline.batch import Batch
from streamnb.engine.pipeline.lookup import find_by_id
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal, Skipped
from streamnb.journal.hashes import hash_name
from streamnb.messages.changes import PLACEHOLDER
from streamnb.messages.contents import Content, from_stored
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.paths import is_under
from streamnb.messages.record import Record
from streamnb.reading.text.parts import join_texts, split_texts


def completed(state: State, batch: Batch, update: Message, default_model: str | None) -> Message | Refusal:
    """Return the update with the values that it left out, as far as this batch or the history has them.

    If the earlier message is known but its content isn't kept here, the update's label goes to it as a late label.
    """
    model = update.model or default_model or DEFAULT_MODELS.get(str(update.kind))
    earlier = _earlier_content(state, batch, update.id, model)
    whole = filled_in(update, Record({}, earlier) if isinstance(earlier, str) else earlier)
    if earlier or ((whole.text or whole.values) and not _is_known(state, batch, update, model)):
        return whole
    whole.kind, whole.content, whole.model = None, None, model
    return whole if update.teaches else Skipped("an update that leaves out its text, which isn't kept here")


def filled_in(update: Message, earlier: Content | None) -> Message:
    """Return a copy of the update in which each placeholder is replaced by what the earlier record had, or dropped."""
    old_values, old_text = earlier if isinstance(earlier, Record) else Record({})
    left_out = [name.lower() for name, value in update.values.items() if value == PLACEHOLDER]
    values = {name: value for name, value in update.values.items() if value != PLACEHOLDER}
    values |= {name: value for name, value in old_values.items() if any(is_under(name, each) for each in left_out)}
    texts, old_texts = split_texts(update.text or ""), split_texts(old_text or "")
    if texts == [PLACEHOLDER]:
        texts = [old_text or ""]
    elif PLACEHOLDER not in texts:
        texts = [update.text or ""]
    elif len(texts) == len(old_texts):
        texts = [old if text == PLACEHOLDER else text for text, old in zip(texts, old_texts, strict=True)]
    else:  # one of them has been null, so their places differ
        texts = [*(text for text in texts if text not in (PLACEHOLDER, *old_texts)), *old_texts]
    whole, text = copy(update), join_texts(filter(None, texts))
    whole.content = text if update.kind == "text" else values if update.kind == "features" else Record(values, text)
    return whole


def _earlier_content(state: State, batch: Batch, id: str | None, model: str | None) -> Content | None:
    for part in reversed(batch.parts):
        if part.contents and part.model.name == model and id in part.ids:
            return dict(zip(part.ids, part.contents, strict=True))[id]
    with closing(state.history.batches_with(hash_name(id), with_texts=True)) as batches:
        for recorded in batches if id else ():
            if recorded.model == model and len(rows := recorded.rows_of(hash_name(id), 0, 0)):
                return from_stored(recorded.texts.kept[rows[-1]]) if recorded.texts.kept else None
    return None


def _is_known(state: State, batch: Batch, update: Message, model: str | None) -> bool:
    try:
        return bool(update.id and find_by_id(state, batch, update, model))
    except Refusal:
        return False
