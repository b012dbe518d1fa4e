"""These functions settle how a label or an id is spelled before it is journalled."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from streamnb.errors import Refusal
from streamnb.messages.changes import is_unavailable
from streamnb.messages.values.typed import is_missing
from streamnb.reading.text.folding import folded_case

_WHOLE_NUMBER = re.compile(r"(?:\+|(?=-?\d+[.,]))(-?(?:0|[1-9]\d*))(?:\.0+|,00?)?", re.ASCII)


def given_label(label: str | None) -> str | None:
    """Return a message's label, or None if it only says that there is none, as `NULL` does."""
    return None if label is None or (len(label) < 50 and _says_none(label)) else label


def plain_id(id: str) -> str:
    """Return an id without the `.0` that a whole number gets in a column of floats."""
    return whole[1] if "." in id and id[0] != "+" and (whole := _WHOLE_NUMBER.fullmatch(id)) else id


def id_spellings(id: str) -> list[str]:
    """Return the ids that may be stored for this one, the plain one first. A stored id keeps any `.0` that it had."""
    plain = plain_id(id)
    return list(dict.fromkeys([plain, id, f"{plain}.0"])) if plain.isdecimal() else [id]


def known_spelling(label: str, known: Collection[str]) -> str:
    """Return the class that a label names, or the label's canonical spelling if the class is new.

    Labels with the same `class_key` are one class. A known class keeps its exact spelling.
    """
    if label in known:
        return label
    if is_missing(label):
        raise Refusal(
            "label", f"{label.strip()!a} means that there is no label" if label.strip() else "the label is only spaces"
        )
    settled, key = canonical(label), class_key(label)
    same = sorted(name for name in known if class_key(name) == key)
    return next((name for name in same if canonical(name) == settled), same[0] if same else settled)


def twin_warning(label: str, known: Collection[str]) -> str | None:
    """Return a warning if a new class was probably meant to be one of the known ones."""
    for name in known:
        if class_key(name).rstrip(".") == class_key(label).rstrip("."):
            return f"the label {label!a} is a new class, although it is spelled almost like {name!a}"
    return None


def canonical(label: str) -> str:
    """Return a label without outer spaces, with its accents composed, and a whole number without `+` or `.0`."""
    label = unicodedata.normalize("NFC", label.strip())
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(label)) else label


@lru_cache(20_000)
def class_key(label: str) -> str:
    """Return what all the spellings of one class have in common."""
    return folded_case(canonical(label))


@lru_cache(1000)
def _says_none(label: str) -> bool:
    return bool(label.strip() and is_missing(label)) or is_unavailable(label)
