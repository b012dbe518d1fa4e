"""A layout says where a feed keeps each field of a message, and what goes out beside its prediction."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from streamnb.errors import Refusal, Skipped
from streamnb.messages.changes import has_no_row, replaces_row
from streamnb.messages.encodings import unwrapped, with_logical_types
from streamnb.messages.message import CONTENT_FIELDS, Message, from_object
from streamnb.messages.parsing import parse_json
from streamnb.messages.paths import as_json, as_object, attributes, plain, value_at
from streamnb.messages.values.declared import DeclaredType
from streamnb.reading.text.parts import join_texts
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
    vector: str | None = None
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
    """A layout makes messages of a feed's JSON objects, by the `[fields]`, `[output]` and `[columns]` sections.

    - `given` has each field's path or paths as the config gives them, and `paths` has the same, always as lists.
    - `unused` has the fields that the config turns off.
    - `keep` and `top` are those of `[output]`.
    - `is_debezium` says whether the paths lead into the row of a Debezium change event.
    - `types` has what `[columns]` declares, by names in lower case.
    - `on_object`, if it is set, is shown each object, and whether that stands for a table's header.
    """

    def __init__(
        self,
        fields: FieldPaths | None = None,
        output: OutputSettings | None = None,
        columns: Mapping[str, DeclaredType] | None = None,
    ) -> None:
        self.types = {name.lower(): kind for name, kind in (columns or {}).items()}
        self.on_object: Callable[[dict[str, Any], bool], None] | None = None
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
        if value is None and self.is_debezium:
            return Skipped("it follows a deletion")
        if not isinstance(value, dict):
            return Refusal("malformed", "a message must be a JSON object")
        try:
            is_plain = not (self.paths or self.unused or "__deleted" in value)
            if self.on_object:
                self.on_object(value, False)
            if self.paths and "schema" in value and "payload" in value:
                value = value | {"payload": with_logical_types(value["payload"], value["schema"])}
            message = from_object(value if is_plain else self._fields(value), self._names, place)
            if isinstance(message, Message):
                message.top = self.top
                message.is_update = not is_plain and replaces_row(self._change_in(value), self.is_debezium)
                if self.types:
                    message.declare(self.types)
                if self.keep and message.kind:
                    message.kept = {path: as_json(path, value_at(value, path)) for path in self.keep}
                if not message.kind:
                    message.hint = self._why_no_content(value)
        except Refusal as refusal:
            return refusal
        return message

    def _fields(self, value: dict[str, Any]) -> dict[str, Any]:
        """Return the message's fields under their own names, from wherever the feed keeps them."""
        if has_no_row(self._change_in(value), self.is_debezium):
            raise Skipped("a deletion, or another change that has no row")
        fields: dict[str, Any] = {}
        for name, paths in self.paths.items():
            found = [value_at(value, path) for path in paths]
            if name == "features":
                fields[name] = self._record(paths, found)
            elif name == "text":
                fields[name] = _joined(paths, found)
            elif name in ("id", "by", "user"):
                fields[name] = _as_name(found[0])
            else:
                fields[name] = found[0] if name == "email" else plain(found[0])
        others = FieldPaths.model_fields.keys() - self._taken - self.unused
        if any(fields.get(name) is not None for name in CONTENT_FIELDS):  # so a key such as email is the event's own
            others -= {"counts", "email", "email_b64"}
        return {name: value[name] for name in others if name in value} | fields

    def _change_in(self, value: dict[str, Any]) -> Any:
        """Return a change event without Connect's wrapper. A flattened row may have a column called payload."""
        return value if "__deleted" in value else value.get("payload", value)

    def _record(self, paths: list[str], found: list[Any]) -> dict[str, Any] | None:
        """Return the attributes that were found at these paths, or None if there was nothing.

        An attribute's name is its path, but a single object given without a list keeps its own keys. What another
        field takes, such as the label, is no attribute.
        """
        if found.count(None) == len(found):
            return None
        found = [plain(as_object(value)) for value in found]
        if isinstance(self.given["features"], str) and isinstance(found[0], dict):
            inner = {path.removeprefix(f"{paths[0]}.") for path in self._taken if path.startswith(f"{paths[0]}.")}
            return {name: each for name, each in attributes("", found[0]).items() if name not in inner}
        record = {
            name: each
            for path, value in zip(paths, found, strict=True)
            for name, each in attributes(path, value).items()
        }
        return {name: each for name, each in record.items() if name in paths or name not in self._taken}

    def _why_no_content(self, value: dict[str, Any]) -> str | None:
        """Return advice for a message that has no content, in case it was meant to have some."""
        if missing := [path for name in (*CONTENT_FIELDS, "vector") for path in self.paths.get(name, ())]:
            return f"it has nothing at {' or '.join(missing)}"
        others = [key for key in value if key not in FieldPaths.model_fields and key not in self._taken]
        if others and not self.paths:
            names = ", ".join(key[:40] for key in others[:5])
            return f"if its content is in {names}, name that as text or features in the config's [fields]"
        return None


def _as_name(value: Any) -> Any:
    """Return an id, a teacher or a user. A decimal keeps its digits, since a float would make one name of several."""
    value = unwrapped(value) if isinstance(value, dict) else value
    return f"{value:f}" if isinstance(value, Decimal) else plain(value)


def _joined(paths: list[str], found: list[Any]) -> str | None:
    for path, text in zip(paths, found, strict=True):
        if not isinstance(text, str | bytes | None):
            raise Refusal("invalid", f"{path} must be a string")
    texts = [plain(text) for text in found if text is not None]
    return join_texts(texts) if texts else None
