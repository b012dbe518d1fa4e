"""An attribute's value may be prose, which counts as a part of its message's text."""

from typing import Any

from streamnb.messages.record import Record
from streamnb.messages.values.names import in_reading_order, kind_by_name
from streamnb.messages.values.typed import Category, is_missing
from streamnb.reading.text.parts import join_texts
from streamnb.reading.text.sentences import is_sentence


def is_prose(name: str, value: Any) -> bool:
    """Say whether a value is a text, or a list of texts: by how it reads, or by a name such as `subject`."""
    if type(value) is list:
        return all(isinstance(each, str) for each in value) and any(is_prose(name, each) for each in value)
    if not isinstance(value, str) or isinstance(value, Category):
        return False
    if kind_by_name(name) == "text":
        return not is_missing(value) and not value.isdecimal()
    return len(value) >= 10 and is_sentence(value)


def with_prose_as_text(record: Record) -> Record:
    """Move the values that are prose from a record's attributes to its text."""
    prose = {name: value for name, value in record.values.items() if type(value) is not float and is_prose(name, value)}
    if not prose:
        return record
    values = (prose[name] for name in sorted(prose, key=in_reading_order))
    texts = [record.text, *(each for value in values for each in (value if type(value) is list else [value]))]
    return Record(
        {name: value for name, value in record.values.items() if name not in prose}, join_texts(filter(None, texts))
    )
