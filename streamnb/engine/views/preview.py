"""A preview shows what the engine would take from a message, or why it would refuse it."""

from typing import Any

from streamnb.engine.pipeline.batch import Origin
from streamnb.engine.pipeline.planner import Planner
from streamnb.engine.storage.state import State
from streamnb.errors import Refusal, Skipped
from streamnb.messages.message import DEFAULT_MODELS, Message


def preview(message: Message | Refusal, state: State, default_model: str | None) -> dict[str, Any]:
    try:
        if isinstance(message, Refusal):
            raise message
        message.check()
        model = message.model or default_model or DEFAULT_MODELS.get(str(message.kind))
        if message.kind:
            _plan(message, state, default_model)
        elif model:
            state.fold.model(model)
    except Refusal as refusal:
        return {"skipped" if isinstance(refusal, Skipped) else "error": str(refusal)}
    if message.kind == "email":
        content: dict[str, Any] = {"email": f"{len(message.content):,} bytes"}
    else:
        content = {name: value for name, value in message.to_json().items() if name in ("text", "counts", "features")}
    shown = {"id": message.id, "model": model, **content, "label": message.label}
    others = {"by": message.by, "user": message.user, "forget": message.forget, "kept": message.kept}
    others["sent"] = message.sent
    if not message.kind:
        others["note"] = "; ".join(filter(None, ["it has no content, so it is for an earlier message", message.hint]))
    return shown | {name: value for name, value in others.items() if value}


def _plan(message: Message, state: State, default_model: str | None) -> None:
    """Raise the refusal that the pipeline would give this message, if any."""
    planner = Planner(state, default_model, Origin(is_sampled=False), label_wait=None)
    planner.add([message])
    for _, refusal in planner.batch.refusals.values():
        raise refusal
