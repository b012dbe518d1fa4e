"""A plain text may have blocks that nobody reads: PGP's armour, and uuencoded files.

Only lines that look encoded are taken out, so that words can't be hidden from the filter between a block's markers.
"""

import re
from typing import NamedTuple

from streamnb.reading.decoding import decode_text, decode_uuencoded

MOST_BLOCKS = 20

_PGP = re.compile(
    r"-----BEGIN PGP [A-Z ]{1,30}+-----[ \r]*+\n(?:(?:Version|Hash|Charset|Comment): [^\n]{0,80}+\n){0,4}+\s*+"
    r"(?:(?:[\w+/=]{40,}+\s++)++(?:[\w+/=]++\s++){0,2}+-----END PGP [A-Z ]{1,30}+-----)?"
)
_UUENCODED = re.compile(  # the end is missing if the text was cut short
    r"begin [0-7]{3,4} ([^\n]{1,200}+)\n((?:[!-M][!-`]{2,60}+\r?\n)++)(?:[ `]?\r?\n)?(?:end\b)?"
)


class PlainText(NamedTuple):
    """This is a text without its armour. The text of a uuencoded text file stays, decoded."""

    text: str
    has_pgp: bool = False
    files: tuple[str, ...] = ()  # the names of the uuencoded ones


def without_armour(text: str, charset: str) -> PlainText:
    has_pgp, files = "BEGIN PGP" in text, list[str]()

    def unpacked(block: re.Match[str]) -> str:
        files.append(name := block[1].strip())
        content = decode_uuencoded(block[2].replace("\r", "").encode())
        return decode_text(content, charset) if name.lower().endswith(".txt") else ""

    if has_pgp:
        text = _PGP.sub("", text, MOST_BLOCKS)
    if "begin " in text:
        text = _UUENCODED.sub(unpacked, text, MOST_BLOCKS)
    return PlainText(text, has_pgp, tuple(files))
