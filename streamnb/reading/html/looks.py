"""A look is what an element passes on to its children, and it decides whether their text can be seen.

Where that is in doubt, the text counts as seen.
"""

from functools import lru_cache
from typing import NamedTuple

LEAST_CONTRAST = 24  # in the channel that differs most
UNTOLD, CLEAR = -1, -2  # a colour that we can't tell, such as a picture's, and one that shows what is behind it
BLACK, WHITE = 0x000000, 0xFFFFFF


class Effect(NamedTuple):
    """An effect is what an element's style does to its parent's look. None leaves that part as it is."""

    is_block: bool = False  # so that it parts the words before and after it
    removes: bool = False  # which is all that its children can't undo
    is_invisible: bool | None = None
    is_tiny: bool | None = None
    colour: int | None = None
    background: int | None = None


class Look(NamedTuple):
    """This is how text would be drawn. The defaults are those of an empty page."""

    is_removed: bool = False
    is_invisible: bool = False
    is_tiny: bool = False
    colour: int = BLACK
    background: int = WHITE
    hides: bool = False  # which follows from the rest


@lru_cache(5000)
def look_within(parent: Look, effect: Effect) -> Look:
    """Return the look inside an element that has this effect."""
    is_removed = parent.is_removed or effect.removes
    is_invisible = parent.is_invisible if effect.is_invisible is None else effect.is_invisible
    is_tiny = parent.is_tiny if effect.is_tiny is None else effect.is_tiny
    colour = parent.colour if effect.colour is None else effect.colour
    background = parent.background if effect.background is None or effect.background == CLEAR else effect.background
    hides = is_removed or is_invisible or is_tiny or is_lost_in(colour, background)
    return Look(is_removed, is_invisible, is_tiny, colour, background, hides)


@lru_cache(5000)
def is_lost_in(colour: int, background: int) -> bool:
    """Say whether text of this colour can't be read on that background."""
    if UNTOLD in (colour, background):  # clear text may be filled with the picture behind it
        return False
    channels = zip(max(colour, 0).to_bytes(3), background.to_bytes(3), strict=True)
    return colour == CLEAR or all(abs(one - other) < LEAST_CONTRAST for one, other in channels)
