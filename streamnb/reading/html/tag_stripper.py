"""The tag stripper gives the text and the links of an HTML body in one pass, without regard to nesting or styles.

It serves the pages that `page.py` can't afford to parse, and a mail's opening.
"""

import re

from selectolax.lexbor import LexborHTMLParser

from streamnb.reading.decoding import decode_entities
from streamnb.reading.html.styles import DISPLAY

MOST_TAGS = 100_000

_PIECE = re.compile(
    r"""<(?:!--.*?(?:-->|\Z)|(script|style|title|xml)[\s>].*?(?:</\1[^>]*+|\Z)>?|/?([a-z][^\s/>]*+)[^>]*+>?|[!?/][^>]*+>?)""",
    re.I | re.S,
)
_LINK = re.compile(r"""(?:href|src|action)\s?=\s?["']?([^\s"'>]++)""", re.I)
# Stored fingerprints depend on these two. A link gives its host and the start of its path, and no tracking code.
_OPENING_PIECE = re.compile(
    rb"([^<]{1,1000}+)|<!--.*?(?:(?<=-->)|\Z)|<(?=[a-z!/?])(?:style.*?(?:</style|\Z)|script.*?(?:</script|\Z))?([^>]*+)>?|(<)",
    re.S,
)
_OPENING_LINK = re.compile(rb"""href=["']?+([^\x00-\x20"'>?]{0,60}+)""")
_SPACES = re.compile(rb"[\x00-\x20]++")


def without_tags(markup: str, between_blocks: str = " ") -> str:
    """Return all the text, hidden or not. Blocks part words, and other tags don't."""
    text = _PIECE.sub(lambda tag: between_blocks if (tag[2] or "").lower() in DISPLAY else "", markup, MOST_TAGS)
    # lexbor decodes entities a hundred times as fast as Python, and is given no tags here.
    return LexborHTMLParser("<body>" + text.replace("<", "&lt;")).text() if "&" in text else text


def links_in(markup: str) -> list[str]:
    return [link.replace("&amp;", "&") for link in _LINK.findall(markup)]


def opening_text(markup: str, limit: int) -> str:
    """Return about the first `limit` bytes of text and links, in lower case."""
    shown = bytearray(b" ")
    for piece in _OPENING_PIECE.finditer(markup.encode("utf-8", "replace").lower()):
        if len(shown) >= limit:
            break
        if text := piece[1] or piece[3]:
            text = _SPACES.sub(b" ", text)
            shown += (text.removeprefix(b" ") if shown.endswith(b" ") else text)[: limit - len(shown)]
        elif piece[2] is not None:
            shown += b"" if shown.endswith(b" ") else b" "
            for link in _OPENING_LINK.findall(piece[2]):
                shown += link + b" " if len(shown) < limit else b""
    return decode_entities(shown.decode(errors="ignore").replace("&nbsp;", " "))
