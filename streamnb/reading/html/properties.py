"""The few CSS properties that can hide text are read here, from tinycss2's tokens into plain values.

A value is a keyword, a number, or a colour as 0xRRGGBB. One that can't be told, such as `var(--x)`, is `UNKNOWN`.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

from tinycss2.color3 import RGBA, parse_color
from tinycss2.color4 import parse_color as parse_modern_color

from streamnb.reading.html.looks import CLEAR, UNTOLD

Value = str | float
Tokens = Sequence[Any]

UNKNOWN = "unknown"  # a value that hides nothing
FAINTEST, OPAQUE = 0.1, 0.9  # the least opacity that can be seen, and the least that covers what is behind
SMALLEST_PIXELS = 3
SIZES = ("height", "max-height", "width", "max-width")
SHIFTS = ("text-indent", "margin-left", "left", "top")
_KEYWORDS = ("display", "visibility", "position", "overflow")
_LENGTHS = (*SIZES, *SHIFTS, "min-height", "min-width")
_MARKS = ("text-shadow", "animation", "animation-name")  # it is enough to know whether these are set
_PLACING = frozenset(
    (
        "none",
        "repeat",
        "no-repeat",
        "repeat-x",
        "repeat-y",
        "scroll",
        "fixed",
        "top",
        "bottom",
        "left",
        "right",
        "center",
    )
)
_SHORTHANDS = ("background", "font", "overflow-x", "overflow-y")
PROPERTIES = (
    *_KEYWORDS,
    *_LENGTHS,
    *_SHORTHANDS,
    *_MARKS,
    "opacity",
    "font-size",
    "color",
    "background-color",
    "background-image",
)
_PIXELS = {"px": 1.0, "pt": 4 / 3, "em": 16.0, "cm": 37.8, "mm": 3.78, "in": 96.0}


def read_property(name: str, tokens: Tokens) -> Iterator[tuple[str, Value]]:
    """Yield what a declaration sets. Its tokens have no white space among them."""
    only = tokens[0] if len(tokens) == 1 else None
    if name == "background":
        yield from _background(tokens)
    elif name == "font":
        before_family = takewhile(lambda token: token != "/", tokens[:-1])
        sizes = (each for each in before_family if each.type in ("dimension", "percentage") or _pixels(each) == 0)
        yield "font-size", _font_size(next(sizes, None))
    elif name == "font-size":
        yield name, _font_size(only)
    elif name in ("color", "background-color"):
        yield name, "inherit" if _keyword(only) == "inherit" else read_colour(only)
    elif name == "opacity":
        yield name, _share(only)
    elif name == "margin":
        yield "margin-left", UNKNOWN
    elif name.startswith("padding") and any(_pixels(each) != 0 for each in tokens):
        yield "padding", UNKNOWN
    elif name in _LENGTHS:
        yield name, _pixels(only)
    elif name in PROPERTIES:
        yield "overflow" if name.startswith("overflow") else name, _keyword(only)


def read_colour(given: Any) -> int:
    """Return the colour of a token or a text as 0xRRGGBB, or else `CLEAR` or `UNTOLD`."""
    if given is None:
        return UNTOLD
    colour = parse_color(given) or parse_modern_color(given)
    if not isinstance(colour, RGBA):
        if getattr(colour, "space", None) not in ("srgb", "hsl", "hwb"):
            return UNTOLD
        colour = colour.to("srgb")
    *channels, opacity = colour
    if opacity < OPAQUE:
        return CLEAR if opacity < FAINTEST else UNTOLD
    return int.from_bytes(round(255 * min(1, max(0, each or 0))) for each in channels)


def _background(tokens: Tokens) -> Iterator[tuple[str, Value]]:
    """Anything but a colour, numbers and the keywords that place a picture is taken for a picture."""
    colours = list(map(read_colour, tokens))
    others = (token for token, colour in zip(tokens, colours, strict=True) if colour == UNTOLD)
    is_plain = tokens and all(hasattr(each, "int_value") or _keyword(each) in _PLACING for each in others)
    yield "background-image", "none" if is_plain else UNKNOWN
    yield "background-color", next((each for each in colours if each != UNTOLD), CLEAR)


def _font_size(token: Any) -> str:
    """Return "tiny", "inherit" for a size that is at most the parent's, or `UNKNOWN`."""
    is_relative = token is not None and (token.type == "percentage" or getattr(token, "lower_unit", "") == "em")
    size = 0.16 * token.value if is_relative and token.type == "percentage" else _pixels(token)
    if isinstance(size, float) and 0 <= size < SMALLEST_PIXELS:
        return "tiny"
    is_no_larger = is_relative and isinstance(size, float) and size <= _PIXELS["em"]
    return "inherit" if is_no_larger or _keyword(token) == "inherit" else UNKNOWN


def _keyword(token: Any) -> str:
    return str(token.lower_value) if token is not None and token.type == "ident" else UNKNOWN


def _share(token: Any) -> Value:
    if token is None or token.type not in ("number", "percentage"):
        return UNKNOWN
    return float(token.value) / (100 if token.type == "percentage" else 1)


def _pixels(token: Any) -> Value:
    if token is None or token.type not in ("number", "percentage", "dimension"):
        return UNKNOWN
    if not token.value:
        return 0.0
    return float(token.value) * _PIXELS[token.lower_unit] if getattr(token, "lower_unit", "") in _PIXELS else UNKNOWN
