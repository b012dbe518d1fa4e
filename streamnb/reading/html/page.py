"""`read_page` finds the text that a person sees of an HTML body, and where its links lead.

It takes styles into account, and makes one pass, however the markup nests.
"""

from typing import NamedTuple

import numpy as np

from streamnb.arrays.kernels import chained
from streamnb.arrays.types import Ints
from streamnb.reading import scanning
from streamnb.reading.decoding import decode_entities
from streamnb.reading.html import elements, looks
from streamnb.reading.html import tags as tag_columns
from streamnb.reading.html.cascade import effects_of
from streamnb.reading.html.elements import BLOCK, BOUNDS, ELEMENTS, EMPTY, ENDS, TRAITS
from streamnb.reading.html.looks import HIDES, REMOVED, WIDTH, fill_look
from streamnb.reading.html.tags import ALT, ALT_STOP, ELEMENT, IS_END, LOOK, NAME, START, STOP, read_tags
from streamnb.reading.links import hosts_of
from streamnb.reading.scanning import SPACE, ZERO, Bytes, is_of, skip

DEEPEST = 200
MOST_UNCLOSED = 20  # elements that the next cell or paragraph ends


class Page(NamedTuple):
    """A page has its visible text, the hosts of its links, and a count of the characters that are hidden."""

    text: str
    hosts: list[str]
    hidden: int  # characters


def read_page(markup: str) -> Page:
    data = markup.encode()
    tags, links, sheets, descriptions = read_tags(data)
    shown, hidden = _walk(data, tags, effects_of(sheets.tobytes(), descriptions.tobytes()))
    text = decode_entities(shown.tobytes().decode().replace("&nbsp;", " "))
    linked = links.tobytes().decode(errors="replace")
    return Page(text, hosts_of(decode_entities(linked) if "&#" in linked else linked), hidden)


@chained(scanning, elements, looks, tag_columns)
def _walk(data: bytes, tags: Ints, effects: Ints) -> tuple[Bytes, int]:
    """The text that is seen, and how many characters aren't. The first of the `effects` is the page's own look."""
    shown, size, hidden = np.empty(len(data) + 2 * len(tags) + 1, np.uint8), ZERO, 0
    opened, their_looks, top = np.zeros(DEEPEST, np.int64), np.empty((DEEPEST, WIDTH), np.int64), ZERO
    their_looks[0] = effects[0]
    size = _put_text(shown, size, data, ZERO, tags[0, START] if len(tags) else len(data))
    for number in range(len(tags)):
        tag, was_removed = tags[number], their_looks[top, REMOVED]
        traits = ELEMENTS[tag[ELEMENT], TRAITS]
        if tag[NAME] and tag[IS_END]:
            top = _close(tags, opened, top, tag[NAME])
        elif tag[NAME] and not traits & EMPTY:
            top = _end_unclosed(tags, opened, top, tag[ELEMENT])
            if top + 1 == DEEPEST:  # all but the innermost are forgotten
                opened[1], their_looks[1], top = opened[top], their_looks[top], 1
            top += 1
            opened[top] = number
            fill_look(their_looks[top], their_looks[top - 1], effects[tag[LOOK]])
        has_alt = tag[ALT] < tag[ALT_STOP]
        if (traits & BLOCK or has_alt) and not (was_removed if tag[IS_END] else their_looks[top, REMOVED]):
            shown[size], size = ord(" "), size + 1
            if has_alt and not effects[tag[LOOK], REMOVED]:
                size = _put_text(shown, size, data, tag[ALT], tag[ALT_STOP])
                shown[size], size = ord(" "), size + 1
        stop = tags[number + 1, START] if number + 1 < len(tags) else len(data)
        if their_looks[top, HIDES]:
            hidden += _characters(data, tag[STOP], stop)
        else:
            size = _put_text(shown, size, data, tag[STOP], stop)
    return shown[:size], hidden


@chained(tag_columns)
def _close(tags: Ints, opened: Ints, top: int, named: int) -> int:
    """`opened` holds the numbers of the open elements' tags, from place 1 up to `top`. Returns the new top."""
    for place in range(top, 0, -1):
        if tags[opened[place], NAME] == named:
            return place - 1
    return top


@chained(elements, tag_columns)
def _end_unclosed(tags: Ints, opened: Ints, top: int, starting: int) -> int:
    for place in range(top, max(top - MOST_UNCLOSED, 0) if ELEMENTS[starting, ENDS] else top, -1):
        traits = ELEMENTS[tags[opened[place], ELEMENT], TRAITS]
        if traits & ELEMENTS[starting, ENDS]:
            top = place - 1
        elif traits & ELEMENTS[starting, BOUNDS]:
            break
    return top


@chained(scanning)
def _put_text(shown: Bytes, size: int, data: bytes, start: int, stop: int) -> int:
    """With one space for many."""
    follows_space = size > 0 and shown[size - 1] == ord(" ")
    for at in range(start, stop):
        is_space = is_of(data, at, SPACE)
        shown[np.uint64(size)] = ord(" ") if is_space else data[np.uint64(at)]
        size, follows_space = size + (not (is_space and follows_space)), is_space
    return size


@chained(scanning)
def _characters(data: bytes, start: int, stop: int) -> int:
    """Without the spaces at either end."""
    start, count = skip(data, start, stop, SPACE), 0
    while stop > start and is_of(data, stop - 1, SPACE):
        stop -= 1
    for at in range(start, stop):
        count += data[at] & 0xC0 != 0x80
    return count
