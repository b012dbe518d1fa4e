"""What would be taken from a message."""

from typing import Any

from streamnb.engine.message import DEFAULT_MODELS, Message
from streamnb.errors import Refusal, Skipped


def preview(message: Message | Refusal) -> dict[str, Any]:
    try:
        if isinstance(message, Refusal):
            raise message
        message.check()
    except Refusal as refusal:
        return {"skipped" if isinstance(refusal, Skipped) else "error": str(refusal)}
    if message.kind == "email":
        content: dict[str, Any] = {"email": f"{len(message.content):,} bytes"}
    else:
        content = {name: value for name, value in message.to_json().items() if name in ("text", "counts", "features")}
    shown = {
        "id": message.id,
        "model": message.model or DEFAULT_MODELS.get(str(message.kind)),
        **content,
        "label": message.label,
    }
    others = {"by": message.by, "user": message.user, "forget": message.forget, "kept": message.kept}
    others["note"] = (
        None
        if message.kind
        else "; ".join(filter(None, ["it has no content, so it is for an earlier message", message.hint]))
    )
    return shown | {name: value for name, value in others.items() if value}
