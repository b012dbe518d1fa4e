"""Whether text of a style can be seen. Where that is in doubt, it can."""

import re
from typing import NamedTuple

from streamnb.features.v2.colours import CLEAR, Colour, read_colour

Style = dict[str, str]

SMALLEST_PIXELS = 3
LEAST_CONTRAST = 24  # in the channel that differs most
UNKNOWN = "unknown"  # a value that hides nothing

_SIZES = ("height", "max-height", "width", "max-width")
PROPERTIES = frozenset(
    (*_SIZES, "display", "visibility", "opacity", "overflow", "position", "left", "top", "text-indent", "margin-left",
     "font-size", "color", "background-color", "background-image")
)  # fmt: skip
_LENGTH = re.compile(r"(-?[\d.]{1,12}+)\s*+([a-z%]*+)")
_PIXELS = {"pt": 4 / 3, "em": 16.0, "rem": 16.0, "%": 0.16, "px": 1.0, "": 1.0}


class Look(NamedTuple):
    """What an element passes on to its children. They can undo all of it but `is_removed`."""

    is_removed: bool = False
    is_invisible: bool = False
    is_tiny: bool = False
    colour: Colour = (0, 0, 0)
    background: Colour = (255, 255, 255)

    @property
    def hides_text(self) -> bool:
        if self.is_removed or self.is_invisible or self.is_tiny:
            return True
        if not self.colour or not self.background:
            return False
        return max(abs(a - b) for a, b in zip(self.colour, self.background, strict=True)) < LEAST_CONTRAST

    def styled(self, style: Style) -> "Look":
        is_removed, is_invisible, is_tiny, colour, background = self
        if "visibility" in style:
            is_invisible = style["visibility"] in ("hidden", "collapse")
        if size := style.get("font-size"):
            is_tiny = _is_below(size, SMALLEST_PIXELS) or (is_tiny and size.endswith(("em", "%")) and "rem" not in size)
        if style.get("background-image", "none") != "none":
            background = None
        elif style.get("background-color", "inherit") != "inherit":
            background = read_colour(style["background-color"], background)
        if style.get("color", "inherit") != "inherit":
            colour = read_colour(style["color"], background)
        return Look(is_removed or _removes(style), is_invisible, is_tiny, colour, background)


def _removes(style: Style) -> bool:
    if style.get("display") == "none" or ("opacity" in style and _is_below(style["opacity"], CLEAR)):
        return True
    if style.get("overflow") == "hidden" and any(_is_below(style[name], 2) for name in _SIZES if name in style):
        return True
    is_placed = style.get("position") in ("absolute", "relative", "fixed")
    shifts = ("text-indent", "margin-left", "left", "top") if is_placed else ("text-indent", "margin-left")
    return any(_is_below(style[name], -900) for name in shifts if name in style)


def _is_below(length: str, pixels: float) -> bool:
    found = _LENGTH.match(length)
    if not found or found[2] not in _PIXELS or found[1].count(".") > 1 or not found[1].strip("-."):
        return False
    return float(found[1]) * _PIXELS[found[2]] < pixels
