"""The cascade works out an element's style from its attributes and the style sheets.

A rule that may or may not apply, such as one for some screens or with a longer selector, can only reveal text.
"""

import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamnb.arrays.types import Ints
from streamnb.reading.decoding import decode_entities
from streamnb.reading.html.colours import COLOUR
from streamnb.reading.html.looks import KEPT, WHITE, WIDTH, Effect, look_of_page
from streamnb.reading.html.styles import PROPERTIES, UNKNOWN, Style, effect_of
from streamnb.reading.html.tags import NEXT_PIECE, NEXT_TAG

MOST_SELECTORS = 20_000
LONGEST_REMEMBERED, REMEMBERED_SHEETS, REMEMBERED_BYTES = 50_000, 32, 2**18  # senders reuse their templates
INLINE = 1000  # its specificity

_DECLARATION = re.compile(r"(?:^|;)\s*+([a-z-]{1,20}+)\s*+:\s*+([^;!]*+)(!\s*+important)?")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_BLOCK = re.compile(r"([^{}]*+)([{}]|\Z)")
_SIMPLE_SELECTOR = re.compile(r"([a-z0-9]*+)\*?([.#][\w-]++)?")
_FONT_SIZE = re.compile(r"(?<![^\s])(?:0|[\d.]{1,12}+[a-z%]++)(?![^\s/])")
_MEDIA = re.compile(r"""media\s*+=(?![\s"']*+(?:all|screen)["'\s]*+$)""")
_HEX_DIGITS = re.compile("[0-9a-f]{6}")
_HAVE_BACKGROUNDS = frozenset(("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"))


class _Ranked(NamedTuple):
    """A declared value has a rank in the cascade. Of those for one property, the greatest wins."""

    is_doubtful: bool
    is_important: bool
    specificity: int
    order: int
    value: str


def effects_of(sheets: bytes, descriptions: bytes) -> Ints:
    """Return a row for the page's own look, and then one for the effect of each tag that `read_tags` described."""
    cascade = _remembered(sheets) if len(sheets) <= LONGEST_REMEMBERED else _Cascade(sheets)
    effects = [cascade.page, *map(cascade.effect, descriptions.split(NEXT_TAG)[:-1])]
    return np.frombuffer(b"".join(effects), np.int64).reshape(-1, WIDTH)


class _Cascade:
    """A cascade holds one page's style rules, and gives each tag's effect packed as a row of an array."""

    def __init__(self, sheets: bytes) -> None:
        self._rules: dict[str, dict[str, _Ranked]] = {}  # by selector and property
        self._selectors = 0
        self._effects: dict[bytes, bytes] = {}
        self._described = 0  # bytes
        for sheet in dict.fromkeys(sheets.split(NEXT_TAG)[:-1]):
            self._add_sheet(sheet.decode())
        backgrounds = (effect_of(self._style(name, {})).background for name in ("body", "html"))
        self.page = _packed(look_of_page(next((each for each in backgrounds if each != KEPT), WHITE)))

    def effect(self, description: bytes) -> bytes:
        if known := self._effects.get(description):
            return known
        name, *pieces = (piece.decode() for piece in description.split(NEXT_PIECE))
        effect = _packed(effect_of(self._style(name, dict(zip(pieces[::2], pieces[1::2], strict=True)))))
        self._described += len(description) + len(effect)
        if self._described > REMEMBERED_BYTES:
            self._effects, self._described = {}, 0
        else:
            self._effects[description] = effect
        return effect

    def _add_sheet(self, element: str) -> None:
        tag, _, text = element.partition(">")
        is_for_some_media, depth, selectors = bool(_MEDIA.search(tag)), 0, ""
        for before, brace in _BLOCK.findall(_COMMENT.sub("", text).replace("<!--", "")):
            if brace == "}" and selectors:
                declared = {(name, is_important): value for name, value, is_important in _declarations(before)}
                for selector in selectors.split(",", 20)[:20]:
                    self._add_rule(selector.strip()[-200:], declared, is_for_some_media or depth > 1)
            depth, selectors = (depth + 1, before.rpartition(";")[2]) if brace == "{" else (max(depth - 1, 0), "")

    def _style(self, name: str, attributes: dict[str, str]) -> Style:
        ranked: dict[str, _Ranked] = {}
        if "style" in attributes:
            for order, (key, value, is_important) in enumerate(_declarations(decode_entities(attributes["style"]))):
                _offer(ranked, key, _Ranked(False, is_important, INLINE, order, value))
        if self._rules:
            own = ["", *(f".{each}" for each in attributes.get("class", "").split()[:20]), f"#{attributes.get('id')}"]
            for selector in (*own, *(name + each for each in own)):
                for key, each in self._rules.get(selector, {}).items():
                    _offer(ranked, key, each)
        return _presented(name, attributes) | {key: each.value for key, each in ranked.items()}

    def _add_rule(self, selector: str, declared: dict[tuple[str, bool], str], is_doubtful: bool) -> None:
        self._selectors += 1
        if self._selectors > MOST_SELECTORS or not declared or not selector or selector[0] == "@":
            return
        simple = _SIMPLE_SELECTOR.match(re.split(r"[\s>+~]", selector)[-1])
        assert simple
        tag, qualifier = simple[1], simple[2] or ""
        is_doubtful = is_doubtful or simple[0] != selector
        specificity = bool(tag) + {"": 0, ".": 10, "#": 100}[qualifier[:1]]
        rule = self._rules.setdefault(tag + qualifier, {})
        for (name, is_important), value in declared.items():
            if not is_doubtful:
                _offer(rule, name, _Ranked(False, is_important, specificity, self._selectors, value))
            elif _may_reveal(name, value):
                rule[name] = _Ranked(True, False, 0, 0, UNKNOWN)


_remembered = lru_cache(REMEMBERED_SHEETS)(_Cascade)


def _packed(effect: Effect) -> bytes:
    return struct.pack(f"{WIDTH}q", *effect)


def _offer(winners: dict[str, _Ranked], name: str, ranked: _Ranked) -> None:
    winners[name] = max(ranked, winners.get(name, ranked))


def _may_reveal(name: str, value: str) -> bool:
    if name in ("color", "background-color", "background-image"):
        return value != "none"
    effect = effect_of({name: value})
    return (
        name != "position" and value != "hidden" and True not in (effect.removes, effect.is_invisible, effect.is_tiny)
    )


def _declarations(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each property that matters, its value, and whether it is important."""
    for name, given, important in _DECLARATION.findall(_COMMENT.sub("", text) if "/*" in text else text):
        value, is_important = given[:200].strip(), bool(important)
        if name in PROPERTIES:
            yield name, value, is_important
        elif name == "background":
            colour = COLOUR.search(value)
            yield "background-image", UNKNOWN if "url(" in value or "gradient(" in value else "none", is_important
            yield "background-color", colour[0] if colour and colour[0] != "none" else "transparent", is_important
        elif name == "font":
            yield "font-size", size[0] if (size := _FONT_SIZE.search(value)) else UNKNOWN, is_important
        elif name in ("overflow-x", "overflow-y"):
            yield "overflow", value, is_important


def _presented(name: str, attributes: dict[str, str]) -> Style:
    """What a tag and its attributes mean without any CSS."""
    style = {"display": "none"} if "hidden" in attributes or name == "template" else {}
    if name in ("a", "table"):  # a table inherits these only in some programs
        style |= {"color": UNKNOWN} if name == "a" else {"color": UNKNOWN, "font-size": UNKNOWN}
    if name == "font" and "size" in attributes:
        style["font-size"] = UNKNOWN
    if name in ("font", "body") and (colour := attributes.get("color" if name == "font" else "text")):
        style["color"] = _with_hash(colour)
    if name in _HAVE_BACKGROUNDS:
        if colour := attributes.get("bgcolor"):
            style["background-color"] = _with_hash(colour)
        if attributes.get("background"):
            style["background-image"] = UNKNOWN
    return style


def _with_hash(colour: str) -> str:
    colour = colour.strip()
    return f"#{colour}" if _HEX_DIGITS.fullmatch(colour) else colour
