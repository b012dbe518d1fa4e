"""A text's tokens: all its words, and of its opening also word pairs, letter 4-grams, shapes and punctuation.

The 4-grams let "declined" learn from "decline", and a shape lets one telephone number stand for all.
"""

from collections.abc import Sequence

import numpy as np

from streamnb.arrays.kernels import chained, kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints, Keys
from streamnb.features import roles
from streamnb.features.roles import DERIVED, WORD
from streamnb.features.text import words
from streamnb.features.text.words import KEY, KIND, MARK, START, STOP

OPENING = 60  # words, and as many marks
GRAM = 4
LONGEST_SPELLED = 24  # letters of a word that have 4-grams
FOUND, FIRST, LAST = range(3)  # of a token: its key, and the words or marks that it comes from
_PAIR, _SPELLING, _SHAPE, _EDGE = (np.uint64(number) for number in (0x9E3779B97F4A7C15, 1, 2, 3))
_MOST_DERIVED = OPENING * (LONGEST_SPELLED + 3) + 1


def gram_features(texts: Sequence[str]) -> Features:
    return Features(*_distinct_tokens(*words._join(list(map(words.encode, texts)))))


def gram_names(text: str) -> dict[int, str]:
    """A 4-gram or a shape has the name of the first word that it is in."""
    data = words.encode(text).lower()
    runs, tokens = _room(len(data))
    found = tokens[: _tokens(data, 0, len(data), runs, tokens)]

    def spelled(run: int) -> str:
        return data[runs[run, START] : runs[run, STOP]].decode()

    return {
        key: spelled(first) if first == last else f"{spelled(first)} {spelled(last)}"
        for key, first, last in reversed(found.tolist())
    }


@kernel
def _room(size: int) -> tuple[Keys, Keys]:
    return np.empty((size + 1, 4), np.uint64), np.empty((size // 2 + 2 + _MOST_DERIVED, 3), np.uint64)


@chained(words, roles)
def _distinct_tokens(data: bytes, sizes: Ints) -> tuple[Keys, Floats, Ints]:
    runs, tokens = _room(sizes.max())
    slots = np.full(words._index_size(len(tokens)), -1, np.int32)
    most = np.minimum(3 * sizes + 2, sizes // 2 + 2 + _MOST_DERIVED).sum()
    keys, values, ends = np.empty(most, np.uint64), np.empty(most), np.empty(len(sizes), np.int64)
    at, count = words._ZERO, words._ZERO
    for message in range(len(sizes)):
        found = _tokens(data, at, at + sizes[message], runs, tokens)
        count = ends[message] = words._tally(tokens[:found, FOUND].copy(), slots, keys, values, count)
        at += sizes[message]
    values[:count] = 1.0
    return keys[:count], values[:count], ends


@chained(words, roles)
def _tokens(data: bytes, start: int, stop: int, runs: Keys, tokens: Keys) -> int:
    """Fill `tokens`, and return how many there are."""
    count, seen, marks, before, last = 0, 0, 0, _EDGE, 0
    for run in range(words._scan(data, start, stop, words._WORDS_AND_MARKS, runs)):
        key = words._mix(runs[run, KEY])
        if runs[run, KIND] == MARK:
            marks += 1
            if marks <= OPENING:
                count = _put(tokens, count, key, DERIVED, run, run)
            continue
        count, seen = _put(tokens, count, key, WORD, run, run), seen + 1
        if seen <= OPENING:
            count = _put(tokens, count, words._mix(before * _PAIR + key), DERIVED, last if seen > 1 else run, run)
            count = _spell(data, np.int64(runs[run, START]), np.int64(runs[run, STOP]), tokens, count, run)
            before, last = key, run
    if 0 < seen <= OPENING:
        count = _put(tokens, count, words._mix(before * _PAIR + _EDGE), DERIVED, last, last)
    return count


@chained(words, roles)
def _spell(data: bytes, start: np.int64, stop: np.int64, tokens: Keys, count: int, run: int) -> int:
    """A word's 4-grams, its two ends counting as letters, and if it has digits, its shape."""
    a, b, c, letter, letters = _EDGE, _EDGE, _EDGE, np.uint64(0), 0
    shape, has_digit, was_digit = _SHAPE, False, True
    for at in range(start, stop):
        byte = data[at]
        letter = letter << np.uint64(8) | (words._LOWER[byte] if byte < 0x80 else np.uint64(byte))
        if at + 1 < stop and data[at + 1] & 0xC0 == 0x80:  # the letter goes on
            continue
        is_digit = 48 <= byte <= 57
        if is_digit or was_digit:  # each digit counts, and a run of letters once
            shape = words._mix(shape * _PAIR + np.uint64(is_digit))
        has_digit, was_digit, letters = has_digit or is_digit, is_digit, letters + 1
        if letters >= GRAM - 1:
            count = _put(tokens, count, _gram(a, b, c, letter), DERIVED, run, run)
        a, b, c, letter = b, c, letter, np.uint64(0)
        if letters == LONGEST_SPELLED:
            break
    if letters >= GRAM - 2:
        count = _put(tokens, count, _gram(a, b, c, _EDGE), DERIVED, run, run)
    return _put(tokens, count, shape, DERIVED, run, run) if has_digit else count


@chained(words)
def _gram(a: np.uint64, b: np.uint64, c: np.uint64, d: np.uint64) -> np.uint64:
    return words._mix(words._mix((((_SPELLING * _PAIR + a) * _PAIR + b) * _PAIR + c) * _PAIR + d))


@chained(roles)
def _put(tokens: Keys, count: int, key: np.uint64, role: np.uint64, first: int, last: int) -> int:
    tokens[count, FOUND], tokens[count, FIRST], tokens[count, LAST] = roles.marked(key, role), first, last
    return count + 1
