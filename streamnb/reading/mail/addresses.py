"""The addresses in a From field, apart from display names and comments."""

import re
from typing import NamedTuple

_PIECE = re.compile(r'\\.?|"@?|[()]|[^\\"()]++', re.DOTALL)
_MAILBOX = re.compile(r"(?:<[^<>]*+>|[^,;:])++")
_BRACKETED = re.compile(r"<([^<>]*+)>")
_SPECIALS = re.compile(r"[^\w.+=-]")


class Addresses(NamedTuple):
    found: list[str]  # in lower case
    is_well_formed: bool  # or else other programs may see other addresses


def read_addresses(field: str) -> Addresses:
    """Those of `Name <address>`, `address (Name)` or `address`."""
    plain, is_well_formed = _without_names(field)
    found = []
    for mailbox in _MAILBOX.findall(plain):
        *before, rest = _BRACKETED.split(mailbox)
        found += [word.strip().lower() for word in (*before[1::2], *rest.split()) if "@" in word]
        is_well_formed &= not (before and rest.strip())
    return Addresses(found, is_well_formed)


def _without_names(field: str) -> tuple[str, bool]:
    """With whether every quote and comment ends. What is in one that doesn't end stays."""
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
