"""`is_sentence` tells prose from a name, a job title or a product that happens to have several words."""

import re

SENTENCE_WORDS, LONG_WORDS = 4, 8
_UNSPACED_SENTENCE = re.compile("(?:[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff][，、 ]?){10}")
_WORD = re.compile(r"""["'(¿¡]?[^\W\d_][^\s\d/@=_]*+""")


def is_sentence(text: str) -> bool:
    """Say whether a text has several words that are mostly not capitalised, or else many words."""
    if not text.isascii() and _UNSPACED_SENTENCE.search(text, 0, 200):
        return True
    pieces = text[:400].split()
    if len(pieces) < SENTENCE_WORDS:
        return False
    words = list(filter(_WORD.fullmatch, pieces))
    if len(words) >= LONG_WORDS or (text.startswith("<") and "</" in text):
        return True
    return len(words) >= SENTENCE_WORDS and 2 * sum(not word.istitle() for word in words) > len(words)
