"""The tokens extractors find the tokens of a text, of counts, of a record, or of a record with a text.

With `normalises`, which makes tokens/2 of tokens/1, words are folded, values get their types, and the tokens of
attributes are marked as such.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Keys
from streamnb.features.records.bins import bin_features, bin_names
from streamnb.features.records.normalising import normalised
from streamnb.features.roles import CONTEXT, WORD, all_marked, as_attributes, as_tokens
from streamnb.features.text.grams import gram_features, gram_names
from streamnb.features.text.words import word_features, word_features_many, word_names
from streamnb.messages.record import Record
from streamnb.messages.values.prose import with_prose_as_text
from streamnb.reading.text.folding import folded_words
from streamnb.reading.text.parts import is_plain, text_parts

Tokenised = str | Mapping[Any, float] | Record

CONTEXT_CHARACTERS = 5000  # a long thread's latest mail comes first
# A message's attributes, own words, excerpts, context and counts. Any of them may be empty.
_Sections = tuple[Mapping[str, Any], str, str, str, Mapping[Any, float]]
_NONE: Mapping[Any, Any] = {}


def token_features(contents: Sequence[Tokenised], normalises: bool) -> Features:
    """Return the tokens of each content. Each kind of content takes one call of a kernel for the whole batch."""
    if not contents:
        return Features.stack([])
    values, own, excerpts, contexts, counts = zip(*[_sections(each, normalises) for each in contents], strict=True)
    words = gram_features(own) if any(own) else Features.blank(len(own))
    if any(excerpts):  # apart, so that they don't use up the opening of the author's own words
        words = words.beside(gram_features(excerpts).without(words))
    if any(counts):
        words = words.beside(as_tokens(Features.stack(list(map(word_features, counts))), WORD))
    if any(contexts):
        other_words = as_tokens(word_features_many(contexts), WORD).without(words)
        words = words.beside(as_tokens(other_words, CONTEXT))
    if not any(values):
        return words
    bins = bin_features(values)
    bins = bins._replace(keys=as_attributes(bins.keys)) if normalises else bins
    return bins.beside(words) if len(words.keys) else bins


def token_names(content: Tokenised, normalises: bool) -> dict[int, str]:
    """Return what people call each of a content's tokens, by key."""
    values, own, excerpts, quoted, counts = _sections(content, normalises)
    bins, words, context = bin_names(values), word_names(counts), word_names(quoted)
    names = _renamed(bins, as_attributes(_keys(bins))) if normalises else bins
    names |= _renamed(words, all_marked(_keys(words), WORD))
    names |= _renamed({key: f"(quoted) {word}" for key, word in context.items()}, all_marked(_keys(context), CONTEXT))
    return names | gram_names(excerpts) | gram_names(own)


def _sections(content: Tokenised, normalises: bool) -> _Sections:
    if isinstance(content, str):
        is_as_it_is = content.isascii() and is_plain(content)
        return (_NONE, content, "", "", _NONE) if is_as_it_is else (_NONE, *_parts(content, normalises), _NONE)
    if not isinstance(content, Record):
        return _NONE, "", "", "", content
    values, text = with_prose_as_text(content) if normalises else content
    return normalised(values) if normalises else values, *_parts(text or "", normalises), _NONE


def _parts(text: str, normalises: bool) -> tuple[str, str, str]:
    own, excerpts, context = text_parts(text)
    context = context[:CONTEXT_CHARACTERS]
    return (
        (folded_words(own), folded_words(excerpts), folded_words(context)) if normalises else (own, excerpts, context)
    )


def _keys(names: dict[int, str]) -> Keys:
    return np.array(list(names), np.uint64)


def _renamed(names: dict[int, str], keys: Keys) -> dict[int, str]:
    return dict(zip(keys.tolist(), names.values(), strict=True))
