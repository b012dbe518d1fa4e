"""These functions settle how a label is spelled before it is journalled."""

import unicodedata
from collections.abc import Collection

from streamnb.errors import Refusal


def known_spelling(label: str, known: Collection[str]) -> str:
    """Return the class that a label names, or the label's canonical spelling if the class is new.

    Outer spaces and Unicode composition make no new class. A known class keeps its exact spelling.
    """
    if label in known:
        return label
    if not (settled := canonical(label)):
        raise Refusal("label", "the label is only spaces")
    return next((name for name in sorted(known) if canonical(name) == settled), settled)


def twin_warning(label: str, known: Collection[str]) -> str | None:
    """Return a warning if a new class was probably meant to be one of the known ones."""
    for name in known:
        if plainly(name) == plainly(label):
            return f"the label {label!a} is a new class, although it is spelled almost like {name!a}"
    return None


def canonical(label: str) -> str:
    """Return a label without outer spaces, and with its accents composed."""
    return unicodedata.normalize("NFC", label.strip())


def plainly(name: str) -> str:
    """Return a loose form of a name, which is the same for spellings that were probably meant as one."""
    return unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
