"""These functions tell what a change event of Debezium says of its row, in its envelope or flattened."""

from base64 import b64encode
from typing import Any

PLACEHOLDER = "__debezium_unavailable_value"  # stands for a large value that an update has left as it was
_PLACEHOLDERS = (PLACEHOLDER, b64encode(PLACEHOLDER.encode()).decode())


def is_unavailable(value: Any) -> bool:
    """Say whether a value is the placeholder, as text or as bytes."""
    return (
        value in _PLACEHOLDERS if isinstance(value, str) else isinstance(value, bytes) and value == PLACEHOLDER.encode()
    )


def has_no_row(change: Any, is_envelope: bool) -> bool:
    """Say whether an event is a deletion, a truncation, a log message, or MongoDB's update without the document."""
    if not isinstance(change, dict):
        return is_envelope and change is None
    if is_envelope:
        return change.get("op") in ("d", "t", "m", "u") and not change.get("after")
    return change.get("__op") == "d" or str(change.get("__deleted")).lower() == "true"


def replaces_row(change: Any, is_envelope: bool) -> bool:
    """Say whether an event is a new version of its row. A flattened one without `__op` may always be."""
    if not isinstance(change, dict):
        return False
    operation = change.get("op") if is_envelope else change.get("__op", "u" if "__deleted" in change else None)
    return operation in ("u", "r")
