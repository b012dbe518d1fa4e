"""The tokeniser: text in, fingerprints of its lower-cased words out.

A word is a run of letters, digits, marks and underscores. In scripts written without spaces, each pair of
neighbouring characters is a word.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.features.sparse import Features, Floats, Ints, Keys, kernel

LARGEST_COUNT = 1e12
SPACE, LETTER, MARK, UNSPACED = range(4)
_UNSPACED_SCRIPTS = [  # Thai and Lao; Myanmar; Khmer; kana; Han; half-width kana
    (0x0E00, 0x0F00), (0x1000, 0x10A0), (0x1780, 0x1800), (0x3040, 0x3100), (0x3400, 0xA000), (0xF900, 0xFB00),
    (0xFF66, 0xFFA0),
]  # fmt: skip
_SEED, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # FNV-1a
_ONE = np.uint64(1)


def _character_kinds() -> NDArray[np.uint8]:
    groups = {"L": LETTER, "M": LETTER, "N": LETTER, "P": MARK, "S": MARK}
    kinds = np.array([groups.get(name[0], SPACE) for name in map(unicodedata.category, map(chr, range(2**16)))])
    for start, stop in _UNSPACED_SCRIPTS:
        kinds[start:stop][kinds[start:stop] == LETTER] = UNSPACED
    kinds[ord("_")] = LETTER
    return kinds.astype(np.uint8)


_KINDS = _character_kinds()


def word_features(x: str | Mapping[Any, float]) -> Features:
    """The words of a text with their counts, or words that are already counted."""
    if isinstance(x, str):
        data = _encode(x)
        return Features(*_count_words(data, np.array([len(data)])))
    if not isinstance(x, Mapping):
        raise TypeError(f"expected text or a dict of counts, not {type(x).__name__}")
    counts: dict[str, float] = {}
    for word, count in x.items():
        if not isinstance(count, int | float | Real | np.bool_) or not 0 <= count <= LARGEST_COUNT:
            raise ValueError(f"the count of {str(word)[:40]!r} must be a number from 0 to {LARGEST_COUNT:g}")
        if count:
            counts[str(word)] = counts.get(str(word), 0) + count
    return Features.one(fingerprints(list(counts)), np.array(list(counts.values()), np.float64))


def word_features_many(xs: Sequence[Any]) -> Features:
    if set(map(type, xs)) != {str}:
        return Features.stack([word_features(x) for x in xs])
    return Features(*_count_words(*_join([x.lower().encode("utf-8", "replace") for x in xs])))


def fingerprints(words: Sequence[str]) -> Keys:
    """The keys that the tokeniser gives these words."""
    return _fingerprints(*_join([word.encode("utf-8", "replace") for word in words]))


def word_names(x: str | Mapping[Any, float]) -> dict[int, str]:
    words = _tokens(x, False) if isinstance(x, str) else list(map(str, x))
    return dict(zip(fingerprints(words).tolist(), words, strict=True))


def phrase_features(sections: Sequence[str]) -> Features:
    """Each section's distinct words, runs of punctuation, and neighbouring pairs of those.

    The words of the first section have even keys, and everything else has odd ones.
    """
    return Features(*_distinct(_phrases(*_join(list(map(_encode, sections))))))


def phrase_names(sections: Mapping[str, str]) -> dict[int, str]:
    """Names for `phrase_features`, each behind the prefix under which its section is given."""
    names: list[str] = []
    for prefix, text in sections.items():
        tokens = _tokens(text, True)
        for before, token in zip(["^", *tokens], tokens, strict=False):
            names += prefix + token, f"{prefix}{before} {token}"
    return dict(zip(_phrases(*_join(list(map(_encode, sections.values())))).tolist(), names, strict=True))


def _encode(text: str) -> bytes:
    return text.lower().encode("utf-8", "replace")


def _join(parts: list[bytes]) -> tuple[bytes, Ints]:
    return b"".join(parts), np.fromiter(map(len, parts), np.int64, len(parts))


def _tokens(text: str, marks: bool) -> list[str]:
    data = _encode(text)
    spans = np.empty((len(data), 3), np.int64)
    count = _scan(data, 0, len(data), marks, np.empty(len(data), np.uint64), spans)
    return [data[start:stop].decode() for start, stop, _ in spans[:count].tolist()]


@kernel
def _mix(key: np.uint64) -> np.uint64:
    key = (key ^ (key >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return key ^ (key >> np.uint64(29))


@kernel
def _hash(data: bytes, start: int, stop: int) -> np.uint64:
    key = _SEED
    for i in range(start, stop):
        key = (key ^ np.uint64(data[np.uint64(i)])) * _PRIME
    return _mix(key)


@kernel
def _character(data: bytes, at: int) -> tuple[int, int]:
    """The kind and the width in bytes of the UTF-8 character here."""
    first = data[np.uint64(at)]
    if first < 0x80:
        return _KINDS[first], 1
    if first < 0xE0:
        return _KINDS[(first & 0x1F) << 6 | data[at + 1] & 0x3F], 2
    if first < 0xF0:
        return _KINDS[(first & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F], 3
    if first == 0xF0 and data[at + 1] < 0xA0:
        return MARK if data[at + 1] == 0x9F else LETTER, 4  # emoji, or letters such as the mathematical ones
    return UNSPACED if first == 0xF0 else SPACE, 4


@kernel
def _scan(data: bytes, at: int, end: int, marks: bool, keys: Keys, spans: Ints) -> int:
    """Write each token's key, and its start, stop and kind. Returns how many there are."""
    count, paired = 0, -1
    while at < end:
        kind, width = _character(data, at)
        start = at
        at += width
        if kind == SPACE or (kind == MARK and not marks):
            continue
        stop = at
        if kind == UNSPACED:
            following, width = _character(data, at) if at < end else (SPACE, 0)
            if following == UNSPACED:
                stop, paired = at + width, at
            elif paired == start:
                continue
            key = _hash(data, start, stop)
        else:
            key = _SEED
            for i in range(start, at):
                key = (key ^ np.uint64(data[np.uint64(i)])) * _PRIME
            while at < end:
                following, width = _character(data, at)
                if following != kind:
                    break
                key = (key ^ np.uint64(data[np.uint64(at)])) * _PRIME
                for i in range(at + 1, at + width):
                    key = (key ^ np.uint64(data[i])) * _PRIME
                at += width
            stop, key = at, _mix(key)
        keys[count] = key
        spans[count, 0], spans[count, 1], spans[count, 2] = start, stop, kind
        count += 1
    return count


@kernel
def _tally(found: Keys, slots: NDArray[np.int32], keys: Keys, values: Floats, count: int) -> int:
    """Append the distinct keys to `keys`, counting each in `values`. Slots below `count` are free."""
    mask, first = np.uint64(len(slots) - 1), count
    for key in found:
        slot = (key >> np.uint64(32)) & mask
        while slots[slot] >= first and keys[slots[slot]] != key:
            slot = (slot + _ONE) & mask
        if slots[slot] >= first:
            values[slots[slot]] += 1
        else:
            slots[slot], keys[count], values[count] = count, key, 1
            count += 1
    return count


@kernel
def _slots(tokens: int) -> NDArray[np.int32]:
    size = 64
    while size < 2 * tokens:
        size *= 2
    return np.full(size, -1, np.int32)


@kernel
def _count_words(data: bytes, sizes: Ints) -> tuple[Keys, Floats, Ints]:
    longest, most = sizes.max() // 2 + 1, len(data) // 2 + len(sizes)  # a word and its gap take two bytes
    found, spans, slots = np.empty(longest, np.uint64), np.empty((longest, 3), np.int64), _slots(longest)
    keys, values, ends = np.empty(most, np.uint64), np.empty(most), np.empty(len(sizes), np.int64)
    at, count = 0, 0
    for message in range(len(sizes)):
        tokens = _scan(data, at, at + sizes[message], False, found, spans)
        count = ends[message] = _tally(found[:tokens], slots, keys, values, count)
        at += sizes[message]
    return keys[:count], values[:count], ends


@kernel
def _phrases(data: bytes, sizes: Ints) -> Keys:
    found, spans = np.empty(len(data), np.uint64), np.empty((len(data), 3), np.int64)
    keys, at, count = np.empty(2 * len(data), np.uint64), 0, 0
    for section in range(len(sizes)):
        tag = before = _mix(np.uint64(section))
        for i in range(_scan(data, at, at + sizes[section], True, found, spans)):
            key = found[i] ^ tag
            keys[count] = key & ~_ONE if section == 0 and spans[i, 2] != MARK else key | _ONE
            keys[count + 1] = _mix(before * _PRIME + key + _SEED) | _ONE
            before, count = key, count + 2
        at += sizes[section]
    return keys[:count]


@kernel
def _distinct(found: Keys) -> tuple[Keys, Floats, Ints]:
    keys, values = np.empty(len(found), np.uint64), np.empty(len(found))
    count = _tally(found, _slots(2 * len(found)), keys, values, 0)
    return keys[:count], np.ones(count), np.full(1, count)


@kernel
def _fingerprints(data: bytes, sizes: Ints) -> Keys:
    keys, at = np.empty(len(sizes), np.uint64), 0
    for i in range(len(sizes)):
        keys[i] = _hash(data, at, at + sizes[i])
        at += sizes[i]
    return keys
