"""These functions tell prose from a category that happens to have several words, such as a product's name."""

import re

from streamnb.messages.record import Record
from streamnb.messages.values.names import kind_by_name
from streamnb.messages.values.typed import Category, is_missing
from streamnb.reading.text.parts import join_texts

SENTENCE_WORDS, LONG_WORDS = 4, 8
_UNSPACED_SENTENCE = re.compile("(?:[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff][，、 ]?){10}")
_WORD = re.compile(r"""["'(¿¡]?[^\W\d_][^\s\d/@=_]*+""")


def is_sentence(value: str) -> bool:
    """Say whether a value reads like a sentence: several words that are mostly not capitalised, or else many words."""
    if not value.isascii() and _UNSPACED_SENTENCE.search(value, 0, 200):
        return True
    pieces = value[:400].split()
    if len(pieces) < SENTENCE_WORDS:
        return False
    words = list(filter(_WORD.fullmatch, pieces))
    if len(words) >= LONG_WORDS or (value.startswith("<") and "</" in value):
        return True
    return len(words) >= SENTENCE_WORDS and 2 * sum(not word.istitle() for word in words) > len(words)


def is_prose(name: str, value: str) -> bool:
    """Say whether an attribute's value is a text: by how it reads, or by a name such as `subject`."""
    if isinstance(value, Category):
        return False
    return not is_missing(value) if kind_by_name(name) == "text" else len(value) >= 10 and is_sentence(value)


def with_prose_as_text(record: Record) -> Record:
    """Move the values that are prose from a record's attributes to its text."""
    names = [name for name, value in record.values.items() if isinstance(value, str) and is_prose(name, value)]
    if not names:
        return record
    texts = filter(None, [record.text, *(record.values[name] for name in names)])
    return Record({name: value for name, value in record.values.items() if name not in names}, join_texts(texts))
