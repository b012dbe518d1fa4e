"""Folding gives the spellings of one word the same characters. Stored fingerprints depend on it."""

import re
import unicodedata
from functools import lru_cache

from streamnb.reading.spelling import BEYOND_ASCII, beyond_ascii

MOST_ACCENTS = 30  # on one letter, as in Unicode's stream-safe text format
LONGEST_EXPANSION = 4  # one Arabic ligature stands for eighteen letters
_MAYBE_ACCENT = r"[^\w\s\x00-\x7f]"
_LONG_RUN = re.compile(f"(?<!{_MAYBE_ACCENT}){_MAYBE_ACCENT}{{{MOST_ACCENTS + 1},}}")
# Hebrew's and Arabic's vowel marks, the tatweel, variation selectors and skin tones.
_OPTIONAL = re.compile(
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u0652\u0670\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]"
)
_SAME = dict(zip("ıİёЁأإآ", "iiееااا", strict=True))
_STRESS = re.compile("(?<=[а-я])[\u0300\u0301]|(?<=i)\u0307")
_EMOJI = re.compile("[\u231a\u231b\u23e9-\u23fa\u2600-\u27bf\u2b50\U0001f300-\U0001faff]|[\U0001f1e6-\U0001f1ff]{2}")
_PARTICLES = "에서|에게|한테|으로|부터|까지|보다|처럼|[이가을를은는의에도로와과만]"
# A word may end as a particle does, so all that could be one go. Then it has one stem, whatever follows it.
_PARTICLE = re.compile(rf"(?<=[가-힣a-z\d])(?:{_PARTICLES}){{1,4}}\b")
_GREEK = re.compile("[\u0370-\u03ff\u1f00-\u1fff]")
_HANGUL = re.compile("[가-힣\u1100-\u11ff]")


def folded_words(text: str) -> str:
    """Fold a text's case, and take off Korean particles. Each emoji stands alone, and its name follows as a word.

    A text that needs no more than lower case stays as it is, since the tokeniser does that.
    """
    if text.isascii() or all(map(_is_ordinary, set(beyond_ascii(text)))):
        return text
    text = _EMOJI.sub(lambda emoji: _with_name(emoji[0]), folded_case(text))
    return _PARTICLE.sub("", text) if _HANGUL.search(text) else text


def folded_case(text: str) -> str:
    """Return a text without letter case, compatibility forms, invisible characters and optional marks.

    Turkish has two letters i, and Greek capitals have no accents, so those differences go too.
    """
    if text.isascii():
        return text.lower()
    folded = BEYOND_ASCII.sub(lambda run: "".join(map(_folded_character, run[0])), composed(text)).lower()
    return composed(_STRESS.sub("", folded))


def composed(text: str) -> str:
    """Return the text in Unicode's normal form C.

    Ordering a run of accents takes the square of its length, so a run that no language has is normalised in pieces.
    """
    if unicodedata.is_normalized("NFC", text):
        return text
    pieces, start = [], 0
    for run in _LONG_RUN.finditer(text):
        for cut in range(run.start() + MOST_ACCENTS, run.end(), MOST_ACCENTS):
            pieces.append(text[start:cut])
            start = cut
    return "".join([unicodedata.normalize("NFC", piece) for piece in (*pieces, text[start:])])


@lru_cache(20_000)
def _is_ordinary(character: str) -> bool:
    is_special = character == "Σ" or unicodedata.category(character) in ("Mn", "So") or _HANGUL.match(character)
    return not (is_special or _EMOJI.match(character)) and _folded_character(character) == character.lower()


@lru_cache(20_000)
def _folded_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":
        return " " if character == "\u200b" else ""
    plain = unicodedata.normalize("NFKC", character)
    if len(plain) > LONGEST_EXPANSION or character in "™℠\u0e33\u0eb3":  # which would join a word, or split a vowel
        return character
    plain = "".join(_SAME.get(each, each) for each in _OPTIONAL.sub("", plain)).casefold()
    return unicodedata.normalize("NFD", plain)[0] if _GREEK.match(plain) else plain


@lru_cache(5000)
def _with_name(emoji: str) -> str:
    """A flag is two characters, whose names end in its country's letters."""
    names = [unicodedata.name(each, "").lower() for each in emoji]
    name = f"flag {names[0][-1]}{names[1][-1]}" if len(names) > 1 else names[0]
    return f" {emoji} {name and re.sub('[ -]', '_', f'_{name}_')} "
