"""The textbook models count a text's own words and its excerpts. They have no weight to give to anything else."""

from typing import Any

from streamnb.reading.text.folding import folded_words
from streamnb.reading.text.parts import is_plain, text_parts


def counted_text(x: Any, folds: bool) -> Any:
    """Return what is counted of a text. Anything else, such as words that are counted already, stays as it is."""
    if not isinstance(x, str):
        return x
    text = x if is_plain(x) else text_parts(x).counted
    return folded_words(text) if folds and not text.isascii() else text
