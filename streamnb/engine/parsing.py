"""JSON and LibSVM text, parsed within limits. Parsed values take up to fifty times the memory of their text."""

import math
from typing import Any

from pydantic_core import from_json

from streamnb.errors import Refusal

LARGEST_MESSAGE = 48 * 2**20  # 25 MiB of attachment, base64-encoded in the mail and again in `email_b64`
MOST_VALUES = 200_000  # in one message, counting those in fields that are ignored


def too_large() -> Refusal:
    return Refusal("too_large", f"the message is larger than the limit of {LARGEST_MESSAGE // 2**20} MiB")


def decode_text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Refusal("malformed", f"invalid UTF-8 at byte {error.start + 1}") from None


def parse_json(data: bytes, most_values: int = MOST_VALUES) -> Any:
    if len(data) > LARGEST_MESSAGE:
        raise too_large()
    if len(data) > most_values and _has_more_values(data, most_values):
        raise Refusal("too_large", f"the JSON has more than the limit of {most_values:,} values")
    try:
        return from_json(data, cache_strings="keys")
    except ValueError as error:
        decode_text(data)
        raise Refusal("malformed", f"not JSON: {str(error).replace('at line 1 ', 'at ')}") from None


def parse_libsvm(row: str) -> tuple[str | None, dict[str, float]]:
    """`[label] word:count ...`"""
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


def _has_more_values(data: bytes, most: int) -> bool:
    """Every value but the first follows a comma or an opening bracket that is outside all strings."""
    values, in_string = 0, False
    plain = data.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in data else data
    for start in range(0, len(plain), 2**16):
        pieces = plain[start : start + 2**16].split(b'"')
        outside = b"".join(pieces[in_string::2])
        values += outside.count(b",") + outside.count(b"[") + outside.count(b"{")
        if values > most:
            return True
        in_string ^= len(pieces) % 2 == 0
    return False
