"""The spam filter's view of a message: distinct words and word pairs, with each part of mail kept apart."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streamnb.arrays.kernels import kernel
from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Ints, Keys
from streamnb.features.text.words import phrase_features, phrase_names, word_features, word_names
from streamnb.reading.mail.opening import BODY_CHARACTERS, MailOpening

TOPIC_WORDS = 60
_EVEN = ~np.uint64(1)


def spam_features(x: MailOpening | str | Mapping[Any, float]) -> Features:
    """The words of the text have even keys, in the order in which they appear."""
    if isinstance(x, MailOpening | str):
        return phrase_features(list(_sections(x).values()))
    return as_words(word_features(x))


def as_words(counts: Features) -> Features:
    return Features(counts.keys & _EVEN, np.ones(len(counts.keys)), counts.ends)


def spam_names(x: MailOpening | str | Mapping[Any, float]) -> dict[int, str]:
    if isinstance(x, MailOpening | str):
        return phrase_names(_sections(x))
    return {key & int(_EVEN): name for key, name in word_names(x).items()}


def first_words(x: Features) -> Features:
    """The opening words among spam features: enough to tell one campaign or newsletter from another."""
    return Features(*_first_words(x.keys, x.ends))


def _sections(x: MailOpening | str) -> dict[str, str]:
    if isinstance(x, str):
        return {"": x[:BODY_CHARACTERS]}
    return {"": x.text, "subject: ": x.subject, "header: ": x.headers, "attachment: ": x.attachments}


@kernel
def _first_words(keys: Keys, ends: Ints) -> tuple[Keys, Floats, Ints]:
    words, word_ends = np.empty(TOPIC_WORDS * len(ends), np.uint64), np.empty_like(ends)
    start, count = 0, 0
    for message in range(len(ends)):
        limit = count + TOPIC_WORDS
        for key in keys[start : ends[message]]:
            if count == limit:
                break
            words[count] = key
            count += not key & np.uint64(1)
        start, word_ends[message] = ends[message], count
    return words[:count], np.ones(count), word_ends
