"""These functions parse JSON and LibSVM text within limits.

Parsed values take up to fifty times the memory of their text, so they are counted before they are built.
"""

import math
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from pydantic_core import from_json

from streamnb.errors import Refusal
from streamnb.messages.frames import other_frame

LARGEST_MESSAGE = 48 * 2**20  # 25 MiB of attachment, base64-encoded in the mail and again in `email_b64`
MOST_VALUES = 200_000  # in one message, counting those in fields that are ignored
BATCH_VALUES = 2_000_000
_HIGH, _LOW = rb"\\ud[89ab][0-9a-f]{2}", rb"\\ud[c-f][0-9a-f]{2}"
_LONE_SURROGATE = re.compile(rb"%b(?!%b)|%b(?<!%b%b)" % (_HIGH, _LOW, _LOW, _HIGH, _LOW), re.I)
_ARRAY = re.compile(rb"\s*\[")


def too_large() -> Refusal:
    return Refusal("too_large", f"the message is larger than the limit of {LARGEST_MESSAGE // 2**20} MiB")


def decode_text(data: bytes) -> str:
    """Decode UTF-8, or raise a `Refusal` that names the first bad byte."""
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Refusal("malformed", f"invalid UTF-8 at byte {error.start + 1}") from None


def parse_json(data: bytes, most_values: int = MOST_VALUES) -> Any:
    """Parse JSON, or raise a `Refusal` if it is malformed or too large."""
    if len(data) > LARGEST_MESSAGE:
        raise too_large()
    if len(data) > most_values and _has_more_values(data, most_values):
        raise Refusal("too_large", f"the JSON has more than the limit of {most_values:,} values")
    try:
        return from_json(data, cache_strings="keys")
    except ValueError as error:
        if (mended := _without_lone_surrogates(data)) != data:
            return parse_json(mended, most_values)
        if frame := other_frame(data):
            raise Refusal("malformed", f"not JSON: the value is in {frame}, which isn't read") from None
        if data[:1] == b"\0":
            raise Refusal(
                "malformed", "not JSON: for a schema registry's frame, the format is avro or registry-json"
            ) from None
        decode_text(data)
        raise Refusal("malformed", f"not JSON: {str(error).replace('at line 1 ', 'at ')}") from None


def parse_batch(data: bytes) -> Any:
    """Parse one message or an array of them. Each message of an array has the same limit as one alone."""
    if not _ARRAY.match(data):
        return parse_json(data)
    if MOST_VALUES < len(data) <= LARGEST_MESSAGE and _has_a_large_element(data):
        raise Refusal("too_large", f"a message of the batch has more than the limit of {MOST_VALUES:,} values")
    return parse_json(data, BATCH_VALUES)


def parse_libsvm(row: str) -> tuple[str | None, dict[str, float]]:
    """Return the label, if any, and the counts of a row `[label] word:count ...`."""
    cells = row.partition("#")[0].split(maxsplit=MOST_VALUES)
    if len(cells) > MOST_VALUES:
        raise Refusal("too_large", f"the row has more than the limit of {MOST_VALUES:,} counts")
    label = cells.pop(0) if cells and ":" not in cells[0] else None
    counts: dict[str, float] = {}
    for cell in cells:
        word, _, number = cell.rpartition(":")
        try:
            count = float(number)
        except ValueError:
            count = math.nan
        if not word or not 0 <= count < math.inf:
            raise Refusal("invalid", f"{cell[:40]!r} is not index:count with a finite count, 0 or more")
        if word != "qid":
            counts[word] = counts.get(word, 0.0) + count
    return label, counts


def _without_lone_surrogates(data: bytes) -> bytes:
    """Replace each half of a surrogate pair that lacks its other half, as when a text was cut inside an emoji."""
    if b"\\ud" not in data and b"\\uD" not in data:
        return data
    # Escaped backslashes are spelled without a second one, so that each backslash that is left begins an escape.
    mended = _LONE_SURROGATE.sub(rb"\\ufffd", escapes := data.replace(b"\\\\", b"\\u005c"))
    return data if mended == escapes else mended


def _has_more_values(data: bytes, most: int) -> bool:
    """Return whether the JSON has more than `most` values. Each but the first follows a comma, `[` or `{`."""
    counts = (piece.count(b",") + piece.count(b"[") + piece.count(b"{") for piece in _outside_strings(data))
    return any(values > most for values in accumulate(counts))


def _has_a_large_element(data: bytes) -> bool:
    """Return whether any element of a JSON array has more than `MOST_VALUES` values."""
    import numpy as np  # it would slow every command's start

    depth = values = 0  # of the element in hand
    for piece in filter(None, _outside_strings(data)):
        marks = np.frombuffer(piece, np.uint8)
        opens, commas = np.isin(marks, list(b"[{")), marks == ord(",")
        depths = depth + np.cumsum(opens) - np.cumsum(np.isin(marks, list(b"]}")))
        counted = values + np.cumsum(opens | commas)
        sizes = np.diff([0, *counted[commas & (depths == 1)], counted[-1]])
        if sizes.max() > MOST_VALUES + 1:
            return True
        depth, values = depths[-1], sizes[-1]
    return False


def _outside_strings(data: bytes) -> Iterator[bytes]:
    """Yield the JSON's bytes that are outside its strings, in pieces, so that a count can stop early."""
    plain = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    in_string = False
    for start in range(0, len(plain), 2**16):
        pieces = plain[start : start + 2**16].split(b'"')
        yield b"".join(pieces[in_string::2])
        in_string ^= len(pieces) % 2 == 0
