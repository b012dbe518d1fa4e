"""This module reads CSS colours, as far as text is hidden with them."""

import colorsys
import re
from typing import NamedTuple

from streamnb.reading.html.looks import BEHIND, UNTOLD

COLOUR = re.compile(r"(?:rgb|hsl)a?\([^()]{0,60}+\)|#\w++|[a-z-]++")
CLEAR = 0.1  # opacity

_HEX = re.compile(r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
_NUMBER = r"\s*+(\d{1,3}+(?:\.\d++)?|\.\d++)(%?)"
_FUNCTION = re.compile(rf"(rgb|hsl)a?\({_NUMBER}(?:deg)?[\s,]{_NUMBER}[\s,]{_NUMBER}\s*+(?:[,/]{_NUMBER}\s*+)?\)")
_NAMED = {
    "black": "#000", "white": "#fff", "red": "#f00", "lime": "#0f0", "blue": "#00f", "yellow": "#ff0", "aqua": "#0ff",
    "cyan": "#0ff", "fuchsia": "#f0f", "magenta": "#f0f", "silver": "#c0c0c0", "gray": "#808080", "grey": "#808080",
    "maroon": "#800000", "olive": "#808000", "green": "#008000", "purple": "#800080", "teal": "#008080",
    "navy": "#000080", "orange": "#ffa500", "snow": "#fffafa", "ivory": "#fffff0", "whitesmoke": "#f5f5f5",
    "ghostwhite": "#f8f8ff", "floralwhite": "#fffaf0", "seashell": "#fff5ee", "mintcream": "#f5fffa",
    "azure": "#f0ffff", "aliceblue": "#f0f8ff", "honeydew": "#f0fff0", "lavenderblush": "#fff0f5",
    "transparent": "#0000",
}  # fmt: skip


class _Number(NamedTuple):
    digits: str
    percent: str


def read_colour(text: str) -> int:
    """Return a colour as 0xRRGGBB, or `BEHIND` if it is clear, or `UNTOLD` if it can't be read."""
    if found := _HEX.fullmatch(_NAMED.get(text, text)):
        channels = bytes.fromhex(found[1] if len(found[1]) > 4 else "".join(2 * digit for digit in found[1]))
        return BEHIND if len(channels) == 4 and channels[3] < 255 * CLEAR else int.from_bytes(channels[:3])
    if not (found := _FUNCTION.fullmatch(text)):
        return UNTOLD
    function, *numbers = found.groups()
    first, second, third, opacity = (_Number(*numbers[at : at + 2]) for at in range(0, 8, 2))
    if opacity.digits and float(opacity.digits) / (100 if opacity.percent else 1) < CLEAR:
        return BEHIND
    if function == "rgb":
        levels = [float(each.digits) * (2.55 if each.percent else 1) for each in (first, second, third)]
    else:
        saturation, lightness = (min(float(each.digits) / 100, 1) for each in (second, third))
        levels = [255 * level for level in colorsys.hls_to_rgb(float(first.digits) / 360, lightness, saturation)]
    return int.from_bytes(min(round(level), 255) for level in levels)
