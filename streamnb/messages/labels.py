"""How a label is spelled before it is journalled."""

import unicodedata
from collections.abc import Collection

from streamnb.errors import Refusal


def known_spelling(label: str, known: Collection[str]) -> str:
    """Outer spaces and Unicode composition make no new class. A known class keeps its exact spelling."""
    if label in known:
        return label
    if not (settled := canonical(label)):
        raise Refusal("label", "the label is only spaces")
    return next((name for name in sorted(known) if canonical(name) == settled), settled)


def twin_warning(label: str, known: Collection[str]) -> str | None:
    """For a new class that was probably meant to be a known one."""
    for name in known:
        if plainly(name) == plainly(label):
            return f"the label {label!a} is a new class, although it is spelled almost like {name!a}"
    return None


def canonical(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


def plainly(name: str) -> str:
    """The same for spellings that were probably meant as one."""
    return unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
