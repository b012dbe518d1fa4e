"""A preview shows what the engine would take from a message, or why it would refuse it."""

from typing import Any

from streamnb.engine.pipeline.batch import Batch, Origin
from streamnb.engine.pipeline.partial_updates import filled_in
from streamnb.engine.pipeline.planner import Planner
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal, Skipped
from streamnb.features.extractors import Extractor
from streamnb.messages.message import DEFAULT_MODELS, Message
from streamnb.messages.record import Record
from streamnb.messages.values.numbers import Number
from streamnb.messages.values.prose import with_prose_as_text
from streamnb.messages.values.times import WrittenTime
from streamnb.messages.values.typed import type_name, typed_value
from streamnb.messages.values.vectors import as_vector, is_meant_as_vector
from streamnb.reading.text.parts import text_parts


async def preview(message: Message | Refusal, state: State, default_model: str | None) -> dict[str, Any]:
    try:
        if isinstance(message, Refusal):
            raise message
        message.check()
        is_partial, message = message.is_partial, filled_in(message, None) if message.is_partial else message
        model = message.model or default_model or DEFAULT_MODELS.get(str(message.kind))
        named = state.fold.model(model) if model else None
        warning = (await _planned(message, state, default_model)).warnings.get(0) if message.kind else None
    except Refusal as refusal:
        return {"skipped" if isinstance(refusal, Skipped) else "error": str(refusal)}
    if message.kind in ("email", "counts"):
        content = {message.kind: f"{len(message.content):,} bytes" if message.kind == "email" else message.content}
    elif named and message.kind and message.kind != "vector":  # a filter counts all of a text
        content = {"text": message.text} if named.settings.gives_verdicts else _content(message, named.extractor)
    else:
        content = {}
    if named and "vector" in named.extractor.reads and is_meant_as_vector(message.vector):
        content["vector"] = f"{len(as_vector(message.vector)):,} numbers"
    shown = {"id": message.id, "model": model, **content, "label": message.label}
    others = {"by": message.by, "user": message.user, "forget": message.forget, "kept": message.kept}
    others |= {"sent": message.sent, "warning": warning}
    if is_partial:
        others["note"] = "it leaves out a value that hasn't changed, which is taken from the row's earlier message"
    if not message.kind:
        others["note"] = "; ".join(filter(None, ["it has no content, so it is for an earlier message", message.hint]))
    return shown | {name: value for name, value in others.items() if value}


async def _planned(message: Message, state: State, default_model: str | None) -> Batch:
    """Plan this message alone, and raise the refusal that the pipeline would give it, if any."""
    planner = Planner(state, default_model, Origin(is_sampled=False), label_wait=None, encodes=False)
    await planner.add([message])
    for _, refusal in planner.batch.refusals.values():
        raise refusal
    return planner.batch


def _content(message: Message, extractor: Extractor) -> dict[str, Any]:
    """Return the text that will count, each attribute's value as it is read, and the types."""
    record = Record(message.values, message.text)
    values, text = with_prose_as_text(record) if extractor.normalises and "text" in extractor.reads else record
    shown: dict[str, Any] = {}
    if text is not None:
        parts = text_parts(text)
        shown["text"] = parts.counted
        if parts.context:
            shown["context"] = f"{len(parts.context):,} characters of quoted mail or signature are set aside"
    typed = {name: _typed(name, value) for name, value in values.items()} if extractor.normalises else values
    typed = {name: value for name, value in typed.items() if value is not None}
    if values or message.kind == "features":
        shown["features"] = {name: _as_json(value) for name, value in typed.items()}
    types = dict.fromkeys(record.values.keys() - values.keys(), "text") | {
        name: _type(each) for name, each in typed.items()
    }
    columns = message.column_types or {}
    types = columns | {name: kind for name, kind in types.items() if not columns.get(name, "").startswith(kind)}
    return shown | ({"types": types} if types else {})


def _typed(name: str, value: Any) -> Any:
    if isinstance(value, list):
        return [typed for each in value if (typed := typed_value(name, each)) is not None] or None
    return typed_value(name, value)


def _type(typed: Any) -> str:
    return f"{type_name(typed[0])} list" if isinstance(typed, list) else type_name(typed)


def _as_json(typed: Any) -> Any:
    if isinstance(typed, list):
        return list(map(_as_json, typed))
    return typed.value if isinstance(typed, Number) else typed.isoformat() if isinstance(typed, WrittenTime) else typed
