"""What would be taken from a message."""

from typing import Any

from streamnb.engine.fold import Fold
from streamnb.engine.message import DEFAULT_MODELS, Message
from streamnb.engine.reading import read_content
from streamnb.errors import Refusal, Skipped


def preview(message: Message | Refusal, fold: Fold, default_model: str | None) -> dict[str, Any]:
    try:
        if isinstance(message, Refusal):
            raise message
        message.check()
        model = message.model or default_model or DEFAULT_MODELS.get(str(message.kind))
        served = fold.model(model) if model else None
        if served and message.kind:
            read_content(served, message)
    except Refusal as refusal:
        return {"skipped" if isinstance(refusal, Skipped) else "error": str(refusal)}
    if message.kind == "email":
        content: dict[str, Any] = {"email": f"{len(message.content):,} bytes"}
    else:
        content = {name: value for name, value in message.to_json().items() if name in ("text", "counts", "features")}
    shown = {"id": message.id, "model": model, **content, "label": message.label}
    others = {"by": message.by, "user": message.user, "forget": message.forget, "kept": message.kept}
    if not message.kind:
        others["note"] = "; ".join(filter(None, ["it has no content, so it is for an earlier message", message.hint]))
    return shown | {name: value for name, value in others.items() if value}
