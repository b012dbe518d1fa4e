"""As much of CSS as says whether text can be seen. Where it is in doubt, it can."""

import re
from typing import NamedTuple

Colour = tuple[int, int, int] | None  # None is one that we can't tell, such as a picture's
Declarations = dict[str, str]

SMALLEST_PIXELS = 3
LEAST_CONTRAST = 24  # in the channel that differs most

_DECLARATION = re.compile(r"([a-z-]{1,20}+)\s*+:\s*+([^;!]*+)")
_LENGTH = re.compile(r"(-?[\d.]{1,12}+)\s*+([a-z%]*+)")
_PIXELS = {"pt": 4 / 3, "em": 16.0, "rem": 16.0, "%": 0.16, "px": 1.0, "": 1.0}
_HEX = re.compile(r"#?([0-9a-f]{6})|#([0-9a-f]{3})")
_RGB = re.compile(r"rgba?\((\d{1,3}+)[, ]++(\d{1,3}+)[, ]++(\d{1,3}+)(?:[, /]++([\d.]++))?\)")
_NAMED = {"white": (255, 255, 255), "black": (0, 0, 0)}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_BLOCK = re.compile(r"([^{}]*+)([{}]|\Z)")
_SIMPLE_SELECTOR = re.compile(r"(?:[a-z0-9]*+(?=[.#]))?([.#]?[\w-]++)")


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

    def styled(self, style: Declarations) -> "Look":
        is_removed, is_invisible, is_tiny, colour, background = self
        if "visibility" in style:
            is_invisible = style["visibility"] in ("hidden", "collapse")
        if size := style.get("font-size") or style.get("font"):
            is_tiny = _is_below(size, SMALLEST_PIXELS) or (is_tiny and size.endswith(("em", "%")) and "rem" not in size)
        if behind := style.get("background-image") or style.get("background") or style.get("background-color"):
            background = background if behind in ("transparent", "none", "inherit") else _colour(behind, None)
        if "color" in style and style["color"] != "inherit":
            colour = _colour(style["color"], background)
        return Look(is_removed or _removes(style), is_invisible, is_tiny, colour, background)


def declarations(text: str) -> Declarations:
    return {name: value.strip() for name, value in _DECLARATION.findall(text)}


def read_sheet(text: str, rules: dict[str, Declarations]) -> None:
    """Add the rules for a tag, a .class or an #id. Those for only some screens, and longer selectors, are left out."""
    depth, selectors = 0, ""
    for before, brace in _BLOCK.findall(_COMMENT.sub("", text)):
        if brace == "}" and depth == 1:
            style = declarations(before)
            for selector in selectors.split(",", 20)[:20]:
                if simple := _SIMPLE_SELECTOR.fullmatch(selector.strip()):
                    rules.setdefault(simple[1], {}).update(style)
        depth, selectors = (depth + 1, before.removeprefix("<!--")) if brace == "{" else (max(depth - 1, 0), "")


def _removes(style: Declarations) -> bool:
    if style.get("display") == "none" or ("opacity" in style and _is_below(style["opacity"], 0.1)):
        return True
    if style.get("overflow") == "hidden":
        sizes = (style[name] for name in ("height", "max-height", "width", "max-width") if name in style)
        if any(_is_below(size, 2) for size in sizes):
            return True
    return any(_is_below(style[name], -900) for name in ("text-indent", "left", "top", "margin-left") if name in style)


def _is_below(length: str, pixels: float) -> bool:
    found = _LENGTH.match(length)
    if not found or found[2] not in _PIXELS or found[1].count(".") > 1 or not found[1].strip("-."):
        return False
    return float(found[1]) * _PIXELS[found[2]] < pixels


def _colour(text: str, behind: Colour) -> Colour:
    if digits := _HEX.fullmatch(text):
        red, green, blue = bytes.fromhex(digits[1] or "".join(2 * digit for digit in digits[2]))
        return red, green, blue
    if channels := _RGB.fullmatch(text):
        is_clear = channels[4] and _is_below(channels[4], 0.1)
        return behind if is_clear else (int(channels[1]), int(channels[2]), int(channels[3]))
    return behind if text == "transparent" else _NAMED.get(text)
