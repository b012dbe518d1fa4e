"""A look is what an element passes on to its children, and it decides whether their text can be seen.

Where that is in doubt, the text counts as seen.
"""

from typing import NamedTuple

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Ints

LEAST_CONTRAST = 24  # in the channel that differs most
KEPT, UNTOLD, BEHIND = -1, -2, -3  # as the parent's; a colour that we can't tell, such as a picture's; a clear one
BLACK, WHITE = 0x000000, 0xFFFFFF


class Effect(NamedTuple):
    """An effect is what a style does to a look. A look has the same columns, with nothing `KEPT`.

    Children can undo all of an effect but `removes`.
    """

    removes: int = False
    is_invisible: int = KEPT
    is_tiny: int = KEPT
    colour: int = KEPT
    background: int = KEPT
    hides: int = False  # of a look, worked out from the rest


REMOVED, INVISIBLE, TINY, COLOUR, BACKGROUND, HIDES = range(WIDTH := len(Effect._fields))


def look_of_page(background: int) -> Effect:
    return Effect(False, False, False, BLACK, background)


@kernel
def fill_look(look: Ints, parent: Ints, effect: Ints) -> None:
    is_changed = effect[REMOVED] > 0
    for column in range(INVISIBLE, HIDES):
        look[column] = parent[column] if effect[column] == KEPT else effect[column]
        is_changed |= effect[column] != KEPT
    look[REMOVED] = parent[REMOVED] | effect[REMOVED]
    if look[COLOUR] == BEHIND:
        look[COLOUR] = look[BACKGROUND]
    is_hidden = look[REMOVED] or look[INVISIBLE] or look[TINY] or _are_alike(look[COLOUR], look[BACKGROUND])
    look[HIDES] = is_hidden if is_changed else parent[HIDES]


@kernel
def _are_alike(first: int, second: int) -> bool:
    contrast = 0
    for shift in (0, 8, 16):
        contrast = max(contrast, abs((first >> shift & 255) - (second >> shift & 255)))
    return first != UNTOLD and second != UNTOLD and contrast < LEAST_CONTRAST
