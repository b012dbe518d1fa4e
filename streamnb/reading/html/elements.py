"""These tables say what HTML's elements do to the text and to each other."""

import numpy as np

from streamnb.arrays.kernels import chained
from streamnb.reading import scanning
from streamnb.reading.scanning import code

BLOCK, EMPTY, RAW, PARAGRAPH, CELL, ROW, TABLE, ITEM, LIST, OPTION = (1 << bit for bit in range(10))
TRAITS, ENDS, BOUNDS = range(3)  # of an element: what it is, which open ones it ends, and beyond which it doesn't look

_NAMES = {
    BLOCK: "address article aside blockquote body br button caption center dd div dl dt figure footer form h1 h2 h3 h4"
    " h5 h6 header hr input li main nav ol option p pre section select table tbody td textarea th thead tr ul",
    EMPTY: "area base br col embed head hr img input link meta param script source style title track wbr",
    RAW: "script style title",
    PARAGRAPH: "p",
    CELL: "td th",
    ROW: "tr",
    TABLE: "table",
    ITEM: "li",
    LIST: "ol ul",
    OPTION: "option",
}
_ENDING = dict.fromkeys(
    set(_NAMES[BLOCK].split()) - {"br", "input", "button", "select", "textarea"}, (PARAGRAPH, BLOCK)
)
_ENDING |= dict.fromkeys(("td", "th"), (CELL, TABLE | ROW))
_ENDING |= {"tr": (ROW | CELL, TABLE), "li": (ITEM | PARAGRAPH, LIST | TABLE), "option": (OPTION, BLOCK)}


def _element(name: str) -> tuple[int, ...]:
    return sum(trait for trait, names in _NAMES.items() if name in names.split()), *_ENDING.get(name, (0, 0))


_KNOWN = sorted(set(" ".join(_NAMES.values()).split()), key=code)
_CODES = np.array(list(map(code, _KNOWN)))
ELEMENTS = np.array([*map(_element, _KNOWN), (0, 0, 0)])  # the last row is for any other


@chained(scanning)
def element_of(named: int) -> int:
    """The row of `ELEMENTS` for a name's code."""
    low, high = 0, len(_CODES)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _CODES[middle] <= named else (low, middle)
    return low if _CODES[low] == named else len(_CODES)
