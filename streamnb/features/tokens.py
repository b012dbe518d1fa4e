"""The extractor tokens/1 finds the tokens of a text, of counts, of a record, or of a record with a text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.features.records.bins import bin_features, bin_names
from streamnb.features.roles import WORD, all_marked
from streamnb.features.text.grams import gram_features, gram_names
from streamnb.features.text.words import word_features, word_names
from streamnb.messages.record import Record

Tokenised = str | Mapping[Any, float] | Record


def token_features(contents: Sequence[Tokenised]) -> Features:
    """Return the tokens of each content. A batch of only texts, or of only records, takes one call of a kernel."""
    texts = [content for content in contents if isinstance(content, str)]
    if texts and len(texts) == len(contents):
        return gram_features(texts)
    records = [content.values for content in contents if isinstance(content, Record) and content.text is None]
    if records and len(records) == len(contents):
        return bin_features(records)
    return Features.stack(list(map(_features, contents)))


def token_names(content: Tokenised) -> dict[int, str]:
    """Return what people call each of a content's tokens, by key."""
    if isinstance(content, str):
        return gram_names(content)
    if isinstance(content, Record):
        return bin_names(content.values) | gram_names(content.text or "")
    names = word_names(content)
    return dict(zip(all_marked(np.array(list(names), np.uint64), WORD).tolist(), names.values(), strict=True))


def _features(content: Tokenised) -> Features:
    if isinstance(content, str):
        return gram_features([content])
    if isinstance(content, Record):
        both = Features.stack([bin_features([content.values]), gram_features([content.text or ""])])
        return Features.one(both.keys, both.values)
    keys = all_marked(word_features(content).keys, WORD)
    return Features.one(keys, np.ones(len(keys)))
