"""What someone pastes or drops into the console is read as a text, a mail, a record, or a line of the feed."""

import codecs
import csv
import re
from collections.abc import Callable, Collection
from typing import Any, Literal, NamedTuple

from streamnb.errors import Refusal, Skipped
from streamnb.messages.layout import FieldPaths, Layout
from streamnb.messages.message import Message, from_object
from streamnb.messages.parsing import decode_text, parse_json
from streamnb.messages.record import Record
from streamnb.messages.values.declared import as_category
from streamnb.messages.values.names import kind_by_name
from streamnb.messages.values.numbers import NO_NUMBER, number_in, read_number
from streamnb.messages.values.prose import with_prose_as_text
from streamnb.messages.values.typed import is_missing
from streamnb.reading.mail.mime import read_part

PastedFormat = Literal["text", "mail", "record", "feed"]

LONGEST_TABLE = 100_000  # characters
TITLE_LINES = 4
NAME_WORDS = 3  # in a column's name, and in each cell of a row that has no header
_OWN_KEYS = ("id", "label", "by")  # which are no attributes of a record
_NEXT_MAIL = re.compile(rb"\nFrom \S++ [^\n]*\d\d:\d\d[^\n]*+\n[\w-]++:")
_ONE_AT_A_TIME = "this holds several messages: give one at a time, or use `streamnb learn` for a file"


class PastedMessage(NamedTuple):
    """A pasted message comes with the format in which it was read."""

    format: PastedFormat
    message: Message
    unread: tuple[str, ...] = ()  # keys of a line that streamnb doesn't take


class KnownModels(NamedTuple):
    """These are the models' names, and the type that one has learned for an attribute. None is the default model."""

    names: Collection[str]
    type_of: Callable[[str | None, str], str | None]

    def named_by(self, fields: dict[str, Any]) -> str | None:
        """Return the model that a record's `model` names. Otherwise that is an attribute, such as a car's model."""
        value = next((str(value).strip().lower() for key, value in fields.items() if key.lower() == "model"), None)
        name = next((name for name in self.names if name.lower() == value), None)
        return None if name and self.type_of(None, "model") else name


def read_pasted(data: bytes, format: PastedFormat | None, layout: Layout, models: KnownModels) -> PastedMessage:
    """Read one message in the given format, or without one, in the format that it seems to have."""
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if not data:
        raise Refusal("invalid", "there is no message")
    if format == "mail" or (not format and _is_mail(data)):
        if data.startswith(b"From ") and _NEXT_MAIL.search(data):
            raise Refusal("invalid", _ONE_AT_A_TIME)
        return PastedMessage("mail", Message("email", data))
    text = decode_text(data).replace("\r\n", "\n").replace("\r", "\n").rstrip()
    fields = None if format == "text" else _as_object(text) or _as_row(text, bool(format), models)
    if fields is None and format in ("record", "feed"):
        raise Refusal("invalid", "give a JSON object, or a table's header line with one row under it")
    if fields is None:
        return PastedMessage("text", Message("text", text))
    is_row = not text.startswith("{")
    if format != "record" and (line := _as_line_of_feed(fields, layout, is_sure=format == "feed")):
        if is_row and line.message.model not in (None, *models.names) and "model" not in layout.paths:
            line.message.model = None
            return line._replace(unread=(*line.unread, "model"))
        return line
    if isinstance(record := _as_record(fields, models, is_row), Message):
        return PastedMessage("record", record)
    as_feed = layout.message(fields)
    raise as_feed.explained(record) if layout.paths and isinstance(as_feed, Message) else record


def _is_mail(data: bytes) -> bool:
    """Return whether the data has a mail's headers. "Subject:" alone isn't enough, since a ticket may start so too."""
    mail = read_part(data)
    fields = mail.source.count(b"\n", mail.head, mail.head_stop) + 1
    has_sender = b"@" in mail.header(b"from") and fields > 1
    return has_sender or ((mail.has(b"message-id") or mail.has(b"received")) and fields > 2)


def _as_object(text: str) -> dict[str, Any] | None:
    if re.match(r'\[\s*\{\s*"', text) or re.match(r'\{\s*"[^\n]*\}\s*\n\{', text):
        raise Refusal("invalid", _ONE_AT_A_TIME)
    return parse_json(text.encode()) if re.match(r"""\{\s*["']""", text) else None


def _as_row(text: str, is_sure: bool, models: KnownModels) -> dict[str, Any] | None:
    """Return the fields of a table's header with one row under it, or None if the text is no such table."""
    if len(text) > LONGEST_TABLE:
        return None
    separator = max(",;\t|", key=text.count)
    header, *rows = _table(text, separator) or [[]]
    has_numbers = any(read_number(cell.strip()) for row in [header, *rows[:1]] for cell in row)
    is_spaced = f"{header[0]}{separator} " in text if header else False
    is_prose = any(len(cell.split()) > NAME_WORDS for cell in header) or (is_spaced and not has_numbers)
    if len(header) < 2 or (is_prose and not is_sure) or any(len(row) != len(header) for row in rows):
        return None
    names = [name.strip() for name in header]
    if not rows or any(map(read_number, names)):
        if len(header) > 2:
            raise Refusal("invalid", "this looks like a row of a table: put its header line above it, or choose Text")
        return None
    if not all(names):
        return None
    if len(rows) > 1:
        raise Refusal("invalid", _ONE_AT_A_TIME)
    cells, fields = dict(zip(names, map(str.strip, rows[0]), strict=True)), dict[str, Any]()
    model, has_text = models.named_by(cells), "text" in map(str.lower, names)
    for name, cell in cells.items():
        if name.lower() == "model" and (model or has_text):
            fields["model"] = model or cell or None
        elif name.lower() in FieldPaths.model_fields.keys() - {"model"}:
            fields[name.lower()] = cell or None
        else:
            fields[name] = _value(name, cell, models.type_of(model, name), point="," if separator == ";" else ".")
    return fields


def _table(text: str, separator: str) -> list[list[str]]:
    """Split the text into rows, leaving out empty rows, an empty last column, and a title above two rows."""
    rows = [row for row in csv.reader(text.splitlines(True), delimiter=separator, skipinitialspace=True) if any(row)]
    titles, table = rows[:-2], rows[-2:]
    if len(titles) <= TITLE_LINES and all(not any(row[1:]) for row in titles):
        rows = table
    return rows if any(row[-1] for row in rows) else [row[:-1] for row in rows]


def _value(name: str, cell: str, learned_as: str | None, point: str) -> str | float | None:
    """Read a cell as it would be read in a file. There the other rows show a column's type, and here the model does."""
    if is_missing(cell) or (cell.lower() in NO_NUMBER and learned_as != "category"):
        return None
    if cell.lower() in ("true", "false"):
        return cell.lower()
    if learned_as == "category":
        return as_category(name, cell)
    number = read_number(cell) if learned_as else kind_by_name(name) != "code" and number_in(cell)
    return number.readings[number.point or point] if number else cell


def _as_line_of_feed(fields: dict[str, Any], layout: Layout, is_sure: bool) -> PastedMessage | None:
    """Read the fields as the config's `[fields]` says, or else as a plain message. Return None if neither fits."""
    readings = [(each, each.message(fields)) for each in (layout, Layout())]
    for each, message in readings:
        if isinstance(message, Message) and message.kind:
            is_address = message.kind == "email" and b"\n" not in message.content
            if is_sure or not is_address:
                unread = () if each.paths else tuple(key for key in fields if key not in FieldPaths.model_fields)
                return PastedMessage("feed", message, unread)
    _, first = readings[0]
    if is_sure or isinstance(first, Skipped):
        raise first if isinstance(first, Refusal) else first.explained(Refusal("invalid", "this line has no content"))
    return None


def _as_record(fields: dict[str, Any], models: KnownModels, is_row: bool) -> Message | Refusal:
    """A row's prose is its text, as it is in a file."""
    own = {name.lower(): value for name, value in fields.items() if name.lower() in _OWN_KEYS}
    own |= {"model": model} if (model := models.named_by(fields)) else {}
    attributes = {name: value for name, value in fields.items() if name.lower() not in own}
    if not attributes:
        return Refusal("invalid", "this has no content: to label a message by its id, find it in the history")
    values, text = with_prose_as_text(Record(attributes)) if is_row else Record(attributes)
    return from_object(own | {"features": values or None, "text": text}, {"features": "a record"})
