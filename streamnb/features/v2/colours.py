"""CSS colours, as far as text is hidden with them."""

import colorsys
import re

Colour = tuple[int, ...] | None  # red, green and blue; None is one that we can't tell, such as a picture's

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


def read_colour(text: str, behind: Colour) -> Colour:
    """A clear colour is what is `behind` it."""
    if found := _HEX.fullmatch(_NAMED.get(text, text)):
        channels = bytes.fromhex(found[1] if len(found[1]) > 4 else "".join(2 * digit for digit in found[1]))
        return behind if len(channels) == 4 and channels[3] < 255 * CLEAR else tuple(channels[:3])
    if not (found := _FUNCTION.fullmatch(text)):
        return None
    if found[8] and float(found[8]) / (100 if found[9] else 1) < CLEAR:
        return behind
    if found[1] == "rgb":
        return tuple(min(round(float(found[at]) * (2.55 if found[at + 1] else 1)), 255) for at in (2, 4, 6))
    hue, saturation, lightness = float(found[2]) / 360, min(float(found[4]) / 100, 1), min(float(found[6]) / 100, 1)
    return tuple(round(255 * channel) for channel in colorsys.hls_to_rgb(hue, lightness, saturation))
