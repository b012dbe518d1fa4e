"""The tag stripper gives the text and the links of an HTML body, without regard to styles.

It serves a mail's opening, so stored fingerprints depend on its output. `page.py` also leaves out hidden text.
"""

import html

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.reading.scanning import Bytes

_LINK_BYTES = 60  # the host and the start of the path; the rest is mostly a tracking code


def visible_text(markup: str, limit: int) -> str:
    """Return about the first `limit` bytes of text and links, lower-cased, in one pass however the markup nests."""
    text = _strip(markup.encode("utf-8", "replace").lower(), limit).tobytes().decode(errors="ignore")
    return html.unescape(text.replace("&nbsp;", " "))


@kernel
def _at(data: bytes, at: int, text: bytes) -> bool:
    for i in range(len(text)):  # noqa: SIM110 (numba has no generator expressions)
        if at + i >= len(data) or data[at + i] != text[i]:
            return False
    return True


@kernel
def _after(data: bytes, at: int, text: bytes) -> int:
    while at < len(data) and not _at(data, at, text):
        at += 1
    return at + len(text)


@kernel
def _strip(data: bytes, limit: int) -> Bytes:
    out = np.full(limit + _LINK_BYTES + 3, 32, np.uint8)
    at, size, in_tag = 0, 1, False
    while at < len(data) and size < limit:
        byte = data[at]
        at += 1
        if in_tag:
            in_tag = byte != 62  # >
            if byte == 104 and _at(data, at, b"ref="):
                at += 5 if _at(data, at, b'ref="') or _at(data, at, b"ref='") else 4
                stop = min(at + _LINK_BYTES, len(data))
                while at < stop and data[at] > 32 and data[at] not in (34, 39, 62, 63):  # " ' > ?
                    out[size] = data[at]
                    at, size = at + 1, size + 1
                size += 1
        elif byte == 60 and _at(data, at, b"!--"):  # a comment inside a word doesn't split it
            at = _after(data, at, b"-->")
        elif byte == 60 and at < len(data) and (97 <= data[at] <= 122 or data[at] in (33, 47, 63)):  # ! / ?
            if _at(data, at, b"style"):
                at = _after(data, at, b"</style")
            elif _at(data, at, b"script"):
                at = _after(data, at, b"</script")
            in_tag, size = True, size + (out[size - 1] != 32)
        elif byte > 32 or out[size - 1] != 32:
            out[size] = max(byte, 32)
            size += 1
    return out[:size]
