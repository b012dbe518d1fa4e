"""A layout says where a feed keeps each field of a message, and what goes out beside its prediction."""

from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from streamnb.errors import Refusal, Skipped
from streamnb.messages.message import CONTENT_FIELDS, Message, from_object
from streamnb.messages.parsing import parse_json
from streamnb.messages.paths import as_json, attributes, plain, value_at
from streamnb.sections import Section

FieldPath = Annotated[str, Field(min_length=1)]
OneOrMorePaths = str | Annotated[list[FieldPath], Field(min_length=1)]


class FieldPaths(Section):
    """The `[fields]` section gives the path at which a feed keeps each field.

    A field that has no path is under its own name, and an empty path turns it off.
    """

    id: str | None = None
    text: OneOrMorePaths | None = None
    counts: str | None = None
    email: str | None = None
    email_b64: str | None = None
    features: OneOrMorePaths | None = None
    label: str | None = None
    forget: str | None = None
    by: str | None = None
    model: str | None = None
    user: str | None = None
    sent: str | None = None


class OutputSettings(Section):
    """The `[output]` section names the input's values to copy to a prediction, and limits its probabilities."""

    keep: list[FieldPath] = Field(default_factory=list)
    top: int | None = Field(None, ge=1)


class Layout:
    """A layout makes messages of a feed's JSON objects, by the `[fields]` and `[output]` sections.

    - `given` has each field's path or paths as the config gives them, and `paths` has the same, always as lists.
    - `unused` has the fields that the config turns off.
    - `keep` and `top` are those of `[output]`.
    - `is_debezium` says whether the paths lead into the row of a Debezium change event.
    """

    def __init__(self, fields: FieldPaths | None = None, output: OutputSettings | None = None) -> None:
        configured = fields.model_dump(exclude_none=True) if fields else {}
        self.given: dict[str, str | list[str]] = {name: paths for name, paths in configured.items() if paths}
        self.unused = configured.keys() - self.given.keys()
        self.keep, self.top = (output.keep, output.top) if output else ([], None)
        self.paths = {name: [paths] if isinstance(paths, str) else paths for name, paths in self.given.items()}
        self._taken = {path for paths in self.paths.values() for path in paths}
        self._names = {name: " and ".join(paths) for name, paths in self.paths.items()}
        rows = (path.removeprefix("payload.") for path in self._taken)
        self.is_debezium = any(path == "after" or path.startswith("after.") for path in rows)

    def parse(self, data: bytes, place: str | None = None) -> Message | Refusal:
        """Return the message in some JSON, or its refusal. `place` is where it was read."""
        try:
            return self.message(parse_json(data), place)
        except Refusal as refusal:
            return refusal

    def message(self, value: Any, place: str | None = None) -> Message | Refusal:
        """Return the message in a value that is already parsed, or its refusal."""
        if not isinstance(value, dict):
            return Refusal("malformed", "a message must be a JSON object")
        try:
            message = from_object(self._fields(value) if self.paths or self.unused else value, self._names, place)
            if isinstance(message, Message):
                message.top = self.top
                message.is_update = self.is_debezium and _operation(value.get("payload", value)) in ("u", "r")
                if self.keep and message.kind:
                    message.kept = {path: as_json(path, value_at(value, path)) for path in self.keep}
                if not message.kind:
                    message.hint = self._why_no_content(value)
        except Refusal as refusal:
            return refusal
        return message

    def _fields(self, value: dict[str, Any]) -> dict[str, Any]:
        """Return the message's fields under their own names, from wherever the feed keeps them."""
        change = value.get("payload", value)
        if self.is_debezium and _has_no_row(change):
            raise Skipped("a deletion, or another change that has no row")
        fields: dict[str, Any] = {}
        for name, paths in self.paths.items():
            found = [value_at(value, path) for path in paths]
            if name == "features":
                fields[name] = self._record(paths, found)
            elif name == "text":
                fields[name] = _joined(paths, found)
            elif name in ("id", "by", "user") and isinstance(found[0], Decimal):
                fields[name] = f"{found[0]:f}"  # a float would make one name of several long numbers
            else:
                fields[name] = found[0] if name == "email" else plain(found[0])
        others = FieldPaths.model_fields.keys() - self._taken - self.unused
        if any(fields.get(name) is not None for name in CONTENT_FIELDS):  # so a key such as email is the event's own
            others -= {"counts", "email", "email_b64"}
        return {name: value[name] for name in others if name in value} | fields

    def _record(self, paths: list[str], found: list[Any]) -> dict[str, Any] | None:
        """Return the attributes that were found at these paths, or None if there was nothing.

        An attribute's name is its path, but a single object given without a list keeps its own keys.
        """
        if found.count(None) == len(found):
            return None
        if isinstance(self.given["features"], str) and isinstance(found[0], dict):
            return attributes("", found[0])
        record = {
            name: each
            for path, value in zip(paths, found, strict=True)
            for name, each in attributes(path, value).items()
        }
        return {name: each for name, each in record.items() if name in paths or name not in self._taken}

    def _why_no_content(self, value: dict[str, Any]) -> str | None:
        """Return advice for a message that has no content, in case it was meant to have some."""
        if missing := [path for name in CONTENT_FIELDS for path in self.paths.get(name, ())]:
            return f"it has nothing at {' or '.join(missing)}"
        others = [key for key in value if key not in FieldPaths.model_fields and key not in self._taken]
        if others and not self.paths:
            names = ", ".join(key[:40] for key in others[:5])
            return f"if its content is in {names}, name that as text or features in the config's [fields]"
        return None


def _operation(change: Any) -> Any:
    return change.get("op") if isinstance(change, dict) else None


def _has_no_row(change: Any) -> bool:
    """Return whether a Debezium event is a deletion, a truncation or a log message."""
    if not isinstance(change, dict):
        return change is None
    return change.get("op") in ("d", "t", "m") and not change.get("after")


def _joined(paths: list[str], found: list[Any]) -> str | None:
    for path, text in zip(paths, found, strict=True):
        if not isinstance(text, str | bytes | None):
            raise Refusal("invalid", f"{path} must be a string")
    texts = [plain(text) for text in found if text is not None]
    return "\n".join(texts) if texts else None
