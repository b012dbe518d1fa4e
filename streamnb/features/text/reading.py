"""The textbook models count a text's own words and its excerpts. They have no weight to give to anything else."""

from functools import lru_cache
from typing import Any

from streamnb.reading.text.folding import folded_words
from streamnb.reading.text.parts import is_plain, text_parts


def counted_text(x: Any, folds: bool) -> Any:
    """Return what is counted of a text. Anything else, such as words that are counted already, stays as it is."""
    return x if not isinstance(x, str) or (x.isascii() and is_plain(x)) else _read(x, folds)


@lru_cache(1)  # a text is mostly learned right after it is scored
def _read(text: str, folds: bool) -> str:
    counted = text if is_plain(text) else text_parts(text).counted
    return folded_words(counted) if folds else counted
