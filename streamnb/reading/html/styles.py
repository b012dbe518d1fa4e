"""This module says what CSS properties do to the look of text."""

import re

from streamnb.reading.html.colours import CLEAR, read_colour
from streamnb.reading.html.looks import BEHIND, KEPT, UNTOLD, Effect

Style = dict[str, str]

SMALLEST_PIXELS = 3
UNKNOWN = "unknown"  # a value that hides nothing

_SIZES = ("height", "max-height", "width", "max-width")
PROPERTIES = frozenset(
    (*_SIZES, "display", "visibility", "opacity", "overflow", "position", "left", "top", "text-indent", "margin-left",
     "font-size", "color", "background-color", "background-image")
)  # fmt: skip
_REMOVING = frozenset(("display", "opacity", "overflow", "position", "text-indent", "margin-left"))
_LENGTH = re.compile(r"(-?[\d.]{1,12}+)\s*+([a-z%]*+)")
_PIXELS = {"pt": 4 / 3, "em": 16.0, "rem": 16.0, "%": 0.16, "px": 1.0, "": 1.0}


def effect_of(style: Style) -> Effect:
    is_invisible = is_tiny = colour = background = KEPT
    if "visibility" in style:
        is_invisible = style["visibility"] in ("hidden", "collapse")
    if size := style.get("font-size"):
        is_relative = size.endswith(("em", "%")) and "rem" not in size
        is_tiny = _is_below(size, SMALLEST_PIXELS) or (KEPT if is_relative else False)
    if style.get("background-image", "none") != "none":
        background = UNTOLD
    elif style.get("background-color", "inherit") != "inherit":
        background = read_colour(style["background-color"])
    if style.get("color", "inherit") != "inherit":
        colour = read_colour(style["color"])
    return Effect(_removes(style), is_invisible, is_tiny, colour, KEPT if background == BEHIND else background)


def _removes(style: Style) -> bool:
    if _REMOVING.isdisjoint(style):
        return False
    if style.get("display") == "none" or ("opacity" in style and _is_below(style["opacity"], CLEAR)):
        return True
    if style.get("overflow") == "hidden" and any(_is_below(style[name], 2) for name in _SIZES if name in style):
        return True
    is_placed = style.get("position") in ("absolute", "relative", "fixed")
    shifts = ("text-indent", "margin-left", "left", "top") if is_placed else ("text-indent", "margin-left")
    return any(_is_below(style[name], -900) for name in shifts if name in style)


def _is_below(length: str, pixels: float) -> bool:
    if not (found := _LENGTH.match(length)):
        return False
    number, unit = found.groups()
    is_valid = unit in _PIXELS and number.count(".") <= 1 and bool(number.strip("-."))
    return is_valid and float(number) * _PIXELS[unit] < pixels
