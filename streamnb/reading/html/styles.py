"""This module says what an element's style is without any CSS, and what a style does to the look of text."""

import re
from collections.abc import Mapping
from functools import lru_cache

from streamnb.reading.html.looks import UNTOLD, Effect
from streamnb.reading.html.properties import FAINTEST, SHIFTS, SIZES, UNKNOWN, Value, read_colour

Style = dict[str, Value]

STYLING_ATTRIBUTES = ("style", "hidden", "open", "color", "text", "size", "bgcolor", "background")
FAR_OFF = -900  # pixels

_DISPLAYS = {
    "block": "address article aside blockquote body br button center dd details dialog dir div dl dt fieldset"
    " figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr input legend li listing main marquee menu nav ol"
    " option p plaintext pre section select summary text textarea ul xmp",
    "table": "caption table tbody td tfoot th thead tr",
    "none": "datalist iframe noembed noframes rp script style title",
}
DISPLAY = {tag: display for display, tags in _DISPLAYS.items() for tag in tags.split()}  # any other is inline
_HAVE_BACKGROUNDS = frozenset(("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"))
_HEX_DIGITS = re.compile("#?([0-9a-f]{6})")
_HEX_OR_NAME = re.compile(r"#[0-9a-f]{3}|(?!transparent)[a-z]{3,20}")


def default_style(tag: str, attributes: Mapping[str, str | None]) -> Style:
    """Return what a tag and its attributes mean without any CSS."""
    is_shut = "hidden" in attributes or (tag == "dialog" and "open" not in attributes)
    style: Style = {"display": "none" if is_shut else DISPLAY.get(tag, "inline")}
    if tag in ("a", "table", "button", "input", "select", "textarea", "svg"):  # these inherit only in some programs
        style |= {"color": UNTOLD} if tag == "a" else {"color": UNTOLD, "font-size": UNKNOWN}
    if tag == "font" and "size" in attributes:
        style["font-size"] = UNKNOWN
    if tag in ("font", "body") and (colour := attributes.get("color" if tag == "font" else "text")):
        style["color"] = _attribute_colour(colour)
    if tag in _HAVE_BACKGROUNDS:
        if colour := attributes.get("bgcolor"):
            style["background-color"] = _attribute_colour(colour)
        if attributes.get("background"):
            style["background-image"] = UNKNOWN
    return style


@lru_cache(200)
def default_effect(tag: str, has_size: bool = False) -> Effect:
    """Return the effect of an element that has no rule and no attribute which could hide text."""
    return effect_of(default_style(tag, {"size": None} if has_size else {}))


def effect_of(style: Style) -> Effect:
    visibility, size = style.get("visibility", "inherit"), style.get("font-size", "inherit")
    is_over_anything = style.get("position") in ("absolute", "fixed")
    has_picture = is_over_anything or _is_set(style, "background-image") or _is_set(style, "text-shadow")
    if _is_set(style, "animation") or _is_set(style, "animation-name"):  # which may end in any look
        return Effect(style["display"] != "inline", style["display"] == "none", False, False, UNTOLD)
    return Effect(
        is_block=style.get("display") not in ("inline", "inline-block", "contents"),
        removes=_removes(style),
        is_invisible=None if visibility == "inherit" else visibility in ("hidden", "collapse"),
        is_tiny=None if size == "inherit" else size == "tiny",
        colour=_colour(style.get("color", "inherit")),
        background=UNTOLD if has_picture else _colour(style.get("background-color", "inherit")),
    )


def may_reveal(name: str, value: Value) -> bool:
    """Say whether this value could show text that another value of the property hides."""
    if name in SIZES or name == "opacity":
        return not (_is_thin(value) if name in SIZES else _is_below(value, FAINTEST))
    return value not in ("none", "hidden", "collapse", "tiny")


def _removes(style: Style) -> bool:
    """Sizes and indents do nothing to an inline element, and a table grows to fit its text."""
    if style.get("display") == "none" or _is_below(style.get("opacity"), FAINTEST):
        return True
    if style.keys().isdisjoint((*SHIFTS, "overflow")):
        return False
    is_placed = style.get("position") in ("absolute", "fixed")
    is_box = is_placed or style.get("display") in ("block", "inline-block", "flex", "grid")
    is_propped = not all(_is_thin(style.get(name, 0.0)) for name in ("min-height", "min-width", "padding"))
    is_clipped = is_box and style.get("overflow") in ("hidden", "clip") and not is_propped
    if is_clipped and any(_is_thin(style.get(name)) for name in SIZES):
        return True
    applies = {"text-indent": style.get("display") != "inline", "margin-left": True}
    is_moved = is_placed or style.get("position") == "relative"
    return any(applies.get(name, is_moved) and _is_below(style.get(name), FAR_OFF) for name in SHIFTS)


def _is_set(style: Style, name: str) -> bool:
    return style.get(name, "none") != "none"


def _is_thin(size: Value | None) -> bool:
    return isinstance(size, float) and 0 <= size < 2


def _is_below(value: Value | None, limit: float) -> bool:
    return isinstance(value, float) and value < limit


def _colour(value: Value) -> int | None:
    return None if value == "inherit" else UNTOLD if isinstance(value, str) else int(value)


def _attribute_colour(text: str) -> int:
    """An attribute takes only names and hexadecimal colours as CSS does, and there the # may be missing."""
    if digits := _HEX_DIGITS.fullmatch(text := text.strip().lower()):
        return int(digits[1], 16)
    return read_colour(text) if _HEX_OR_NAME.fullmatch(text) else UNTOLD
