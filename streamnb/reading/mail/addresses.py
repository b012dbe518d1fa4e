"""This module finds the addresses in a From field, and tells them from display names and comments."""

import re
from typing import NamedTuple

_PIECE = re.compile(r'\\.?|"@?|[()]|[^\\"()]++', re.DOTALL)
_MAILBOX = re.compile(r"(?:<[^<>]*+>|[^,;:])++")
_BRACKETED = re.compile(r"<([^<>]*+)>")
_SPECIALS = re.compile(r"[^\w.+=-]")


class Addresses(NamedTuple):
    """These are the addresses that a field names, with whether its syntax leaves any doubt of them."""

    found: list[str]  # in lower case
    is_well_formed: bool  # if it isn't, other programs may see other addresses in it


def read_addresses(field: str) -> Addresses:
    """Return the addresses of a field whose mailboxes are `Name <address>`, `address (Name)` or `address`."""
    plain, is_well_formed = _without_names(field)
    found = []
    for mailbox in _MAILBOX.findall(plain):
        *before, rest = _BRACKETED.split(mailbox)
        found += [word.strip().lower() for word in (*before[1::2], *rest.split()) if "@" in word]
        is_well_formed &= not (before and rest.strip())
    return Addresses(found, is_well_formed)


def _without_names(field: str) -> tuple[str, bool]:
    """Return the field without its quoted names and comments, and whether each of those ends.

    The text of a quote or a comment that doesn't end stays.
    """
    kept: list[str] = []
    start, depth, is_quoted = 0, 0, False
    for piece in _PIECE.findall(field):
        if not (depth or is_quoted):
            start = len(kept)
        kept.append(piece)
        if piece[0] == '"' and not depth:
            is_quoted = not is_quoted
            if not is_quoted:
                kept[start:] = [f"{_SPECIALS.sub('', ''.join(kept[start:]))}@" if piece == '"@' else " "]
        elif piece in "()" and not is_quoted and (depth or piece == "("):
            depth += 1 if piece == "(" else -1
            if not depth:
                kept[start:] = [" "]
    return "".join(kept), not (depth or is_quoted)
