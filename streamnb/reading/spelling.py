"""Respelling gives a text as a person reads it: invisible characters go, and look-alike letters become plain.

Styled letters, such as bold or circled ones, become plain too. The table of look-alikes is our own and short, since
Unicode's changes every year and stored counts can't follow it.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_CYRILLIC = dict(zip("аеорсухкіјѕһԁԛԝӏАВЕКМНОРСТХУІЈЅ", "aeopcyxkijshdqwlABEKMHOPCTXYIJS", strict=True))
_OTHERS = dict(zip("оνιαρκυτεχϲϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧοօսոհց", "oviapkutexcjABEZHIKMNOPTYXoounhg", strict=True))
_CHEROKEE = dict(zip("ᎪᏴᏟᎠᎬᏀᎻᎫᏦᏞᎷᏢᎡᏚᎢᏙᎳᏃ", "ABCDEGHJKLMPRSTVWZ", strict=True))
_LISU = dict(zip("ꓮꓐꓚꓓꓰꓝꓖꓧꓲꓙꓗꓡꓟꓠꓳꓑꓣꓢꓔꓴꓦꓪꓫꓬꓜ", "ABCDEFGHIJKLMNOPRSTUVWXYZ", strict=True))
_TO_LATIN = str.maketrans(_CYRILLIC | _OTHERS | _CHEROKEE | _LISU | {"ɑ": "a"})
_TO_CYRILLIC = str.maketrans({latin: letter for letter, latin in _CYRILLIC.items() if latin not in "ijshdqwlIJS"})
_FILLERS = "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0"
_STYLED = re.compile(
    r"(?:LATIN LETTER SMALL CAPITAL|LATIN SMALL LETTER SCRIPT|(?:NEGATIVE \w+|PARENTHESIZED) LATIN \w+ LETTER) ([A-Z])"
)
BEYOND_ASCII = re.compile(r"[^\x00-\x7f]++")
_FOREIGN = "ɑ\u0370-\u058f\u13a0-\u13f5\ua4d0-\ua4f7"  # Greek, Cyrillic, Armenian, Cherokee and Lisu
_HAS_FOREIGN = re.compile(f"[{_FOREIGN}]")
_FOREIGN_WORD = re.compile(f"(?<![A-Za-z{_FOREIGN}])[A-Za-z]*+[{_FOREIGN}][A-Za-z{_FOREIGN}]*+")
_LATIN, _ALL_CYRILLIC = re.compile("[A-Za-z]"), re.compile("[\u0400-\u052f]++")
_ACCENT = re.compile("[\u0305\u030d-\u0322\u0329-\u036f]")  # strokes, and none that languages use
_STRAY_ACCENTS = re.compile(f"(?<=[A-Za-z]){_ACCENT.pattern}++")
_ASCII = bytes(range(128))
_INVISIBLE = "\0"  # marks where an invisible character was
_INVISIBLE_IN_A_WORD = re.compile(f"{_INVISIBLE}(?<=[A-Za-z]{_INVISIBLE}){_INVISIBLE}*+[A-Za-z]")
TRICK_COUNT = 3  # a disguise is reported once it is in this many words


class RespelledText(NamedTuple):
    """A respelled text comes with the names of the disguises that were found in it, which are evidence too."""

    text: str
    tricks: list[str]


def respell(text: str) -> RespelledText:
    """Remove invisible characters and stray accents, and replace styled and look-alike letters with plain ones."""
    if text.isascii():
        return RespelledText(text, [])
    characters = set(beyond_ascii(text))
    if all(map(_is_ordinary, characters)):
        return RespelledText(text, [])
    text, tricks = _with_plain_letters(text, characters), []
    if _INVISIBLE in text:
        if len(_INVISIBLE_IN_A_WORD.findall(text)) >= TRICK_COUNT:
            tricks.append("invisible-characters-in-words")
        elif text.count(_INVISIBLE) >= 10 * TRICK_COUNT:
            tricks.append("invisible-characters")
        text = text.replace(_INVISIBLE, "")
    others = beyond_ascii(text)
    if _ACCENT.search(others):
        text = _STRAY_ACCENTS.sub("", text)
    if _HAS_FOREIGN.search(others):
        text, mixed = _unmix_scripts(text)
        tricks += ["look-alike-letters"] if mixed >= TRICK_COUNT else []
    return RespelledText(text, tricks)


def beyond_ascii(text: str) -> str:
    """Return only the characters beyond ASCII. Most texts have few, and a pattern is slow to pass over the rest."""
    return text.encode(errors="replace").translate(None, _ASCII).decode()


@lru_cache(20_000)
def _is_ordinary(character: str) -> bool:
    return _plain(character) == character and not (_ACCENT.match(character) or _HAS_FOREIGN.match(character))


def _with_plain_letters(text: str, characters: set[str]) -> str:
    changed = [character for character in characters if _plain(character) != character]
    if len(changed) > 1:
        return BEYOND_ASCII.sub(lambda run: "".join(map(_plain, run[0])), text)
    return text.replace(changed[0], _plain(changed[0])) if changed else text


def _unmix_scripts(text: str) -> tuple[str, int]:
    """Return the text with each word in one script, and the number of words that mixed scripts.

    A word that has only one script stays as it is, unless the whole text is disguised.
    """
    words = {word: word.translate(_TO_LATIN) for word in _FOREIGN_WORD.findall(text)}
    mixed = {word for word in words if _LATIN.search(word)}
    real = [word for word, latin in words.items() if not latin.isascii()]
    is_disguised = len(mixed.difference(real)) > len(real)
    for word, latin in words.items():
        if word in mixed and (not latin.isascii() or len(real) > len(mixed)):
            cyrillic = word.translate(_TO_CYRILLIC)
            words[word] = cyrillic if _ALL_CYRILLIC.fullmatch(cyrillic) else latin if latin.isascii() else word
        elif word not in mixed and not (is_disguised and latin.isascii()):
            words[word] = word
    return _FOREIGN_WORD.sub(lambda word: words[word[0]], text), sum(words[word] != word for word in mixed)


@lru_cache(20_000)
def _plain(character: str) -> str:
    """Return the plain form of a character, or `_INVISIBLE` if it is invisible."""
    is_selector = "\ufe00" <= character <= "\ufe0f" or "\U000e0100" <= character <= "\U000e01ef"
    if is_selector or character in _FILLERS or unicodedata.category(character) == "Cf":
        return _INVISIBLE
    if styled := _STYLED.fullmatch(unicodedata.name(character, "")):
        return styled[1].lower()
    return plain if len(plain := unicodedata.normalize("NFKC", character)) <= 3 else character
