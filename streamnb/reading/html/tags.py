"""These kernels find the tags of an HTML text, and the attributes that matter."""

import numpy as np

from streamnb.arrays.kernels import chained
from streamnb.arrays.types import Ints
from streamnb.reading import scanning
from streamnb.reading.html import elements
from streamnb.reading.html.elements import ELEMENTS, RAW, TRAITS, element_of
from streamnb.reading.scanning import (
    CLOSING,
    DOUBLE_QUOTE,
    EQUALS,
    LETTER,
    OPENING,
    SINGLE_QUOTE,
    SLASH,
    SPACE,
    ZERO,
    Bytes,
    byte,
    code,
    code_of,
    find,
    is_of,
    put,
    skip,
)

MOST_TAGS, LONGEST_LINK = 50_000, 300
# The columns of a tag. A comment has no NAME. Its LOOK is a place among the distinct descriptions.
START, STOP, NAME, ELEMENT, IS_END, LOOK, ALT, ALT_STOP = range(8)
NEXT_PIECE, NEXT_TAG = b"\xfe", b"\xff"  # which UTF-8 never has

_SOURCES = ("href", "src", "action")
_STYLING = ("style", "hidden", "color", "text", "size", "bgcolor", "background")
_SELECTED = ("class", "id")
_ATTRIBUTES = (*_SOURCES, "alt", "type", "value", *_STYLING, *_SELECTED)
_CODES = np.array(list(map(code, _ATTRIBUTES)))
_LINKS = len(_SOURCES)
_ALT, _TYPE, _VALUE, _FIRST_STYLING, _FIRST_SELECTED = map(
    _ATTRIBUTES.index, ("alt", "type", "value", "style", "class")
)
_KEY, _KEY_STOP, _GIVEN, _GIVEN_STOP = range(4)  # of an attribute
_STYLE, _IMAGE, _SUBMIT, _BUTTON = map(code, ("style", "img", "submit", "button"))
_PIECE_END, _TAG_END, _LINE_END = byte("\xfe"), byte("\xff"), byte("\n")
_NAME_END = SPACE | SLASH | CLOSING


@chained(scanning, elements)
def read_tags(data: bytes) -> tuple[Ints, Bytes, Bytes, Bytes]:
    """The tags; their links, one on each line; the style elements; and the distinct descriptions of the start tags.

    A description is a name, and the attributes that can affect a look.
    """
    tags = _find_tags(data)
    sheets, sheets_size = np.empty(len(data) + len(tags), np.uint8), ZERO
    for tag in tags:
        if tag[NAME] == _STYLE and not tag[IS_END]:
            sheets_size = put(sheets, sheets_size, data, tag[START], tag[STOP], _TAG_END)
    links, links_size = np.empty(len(data) + 1, np.uint8), ZERO
    described, size = np.empty(2 * len(data) + 2, np.uint8), ZERO
    attributes, looks = np.empty((len(_CODES), 4), np.int64), {0: 0}
    for tag in tags:
        if not tag[NAME] or tag[IS_END] or ELEMENTS[tag[ELEMENT], TRAITS] & RAW:
            continue
        name_stop = find(data, tag[START] + 1, tag[STOP], _NAME_END)
        _read_attributes(data, name_stop, tag[STOP], attributes)
        links_size = _put_link(links, links_size, data, attributes)
        _note_alt(data, tag, attributes)
        end = put(described, size, data, tag[START] + 1, name_stop, _PIECE_END)
        for each in attributes[_FIRST_STYLING : len(_CODES) if sheets_size else _FIRST_SELECTED]:
            if each[_KEY]:
                end = put(described, end, data, each[_KEY], each[_KEY_STOP], _PIECE_END)
                end = put(described, end, data, each[_GIVEN], each[_GIVEN_STOP], _PIECE_END)
        described[end - 1], hash = _TAG_END, code_of(described, size, end - 1)
        if hash not in looks:
            looks[hash], size = len(looks), end
        tag[LOOK] = looks[hash]
    return tags, links[:links_size], sheets[:sheets_size], described[:size]


@chained(scanning, elements)
def _find_tags(data: bytes) -> Ints:
    tags, count, stop = np.empty((min(len(data) // 2, MOST_TAGS), 8), np.int64), 0, len(data)
    at = find(data, ZERO, stop, OPENING)
    while at + 1 < stop and count < len(tags):
        is_end = is_of(data, at + 1, SLASH)
        name, named = at + 1 + is_end, 0
        if name < stop and is_of(data, name, LETTER):
            name_stop = find(data, name, stop, _NAME_END)
            named = code_of(data, name, name_stop)
            is_raw = not is_end and ELEMENTS[element_of(named), TRAITS] & RAW
            end = _end_of_raw(data, name_stop) if is_raw else _end_of_tag(data, name)
        elif at + 3 < stop and data[at + 1] == ord("!") and data[at + 2] == data[at + 3] == ord("-"):
            end = _end_of_comment(data, at + 4)
        elif is_end or data[at + 1] in (ord("!"), ord("?")):
            end = find(data, at, stop, CLOSING) + 1
        else:
            at = find(data, at + 1, stop, OPENING)
            continue
        tags[count] = at, min(end, stop), named, element_of(named), np.int64(is_end), 0, 0, 0
        at, count = find(data, end, stop, OPENING), count + 1
    return tags[:count]


@chained(scanning)
def _end_of_tag(data: bytes, at: int) -> int:
    at = find(data, at, len(data), CLOSING | EQUALS)
    while at < len(data) and is_of(data, at, EQUALS):
        value = skip(data, at + 1, len(data), SPACE)
        at = find(data, max(value, _closing_quote(data, value, len(data))), len(data), CLOSING | EQUALS)
    return at + 1


@chained(scanning)
def _closing_quote(data: bytes, at: int, stop: int) -> int:
    """Of a value that starts here, or -1 if it isn't quoted or never ends."""
    if at >= stop or not is_of(data, at, DOUBLE_QUOTE | SINGLE_QUOTE):
        return -1
    end = find(data, at + 1, stop, DOUBLE_QUOTE if is_of(data, at, DOUBLE_QUOTE) else SINGLE_QUOTE)
    return end if end < stop else -1


@chained(scanning, elements)
def _end_of_raw(data: bytes, at: int) -> int:
    """A script, a style or a title is one tag, with all that it holds."""
    while at < len(data):
        at = find(data, at, len(data), OPENING) + 1
        if at < len(data) and is_of(data, at, SLASH):
            named = code_of(data, at + 1, skip(data, at + 1, len(data), LETTER))
            if ELEMENTS[element_of(named), TRAITS] & RAW:
                return find(data, at, len(data), CLOSING) + 1
    return len(data)


@chained(scanning)
def _end_of_comment(data: bytes, start: int) -> int:
    at = find(data, start, len(data), CLOSING)
    while at < len(data):
        dashes = at - 3 if data[at - 1] == ord("!") and at - 3 >= start else at - 2
        if data[dashes] == data[dashes + 1] == ord("-"):
            break
        at = find(data, at + 1, len(data), CLOSING)
    return at + 1


@chained(scanning)
def _read_attributes(data: bytes, at: int, stop: int, attributes: Ints) -> None:
    """Fill a row for the first of each of `_ATTRIBUTES`, and leave zeros for the others."""
    attributes[:] = 0
    while at < stop:
        key = skip(data, at, stop, _NAME_END | EQUALS)
        given = given_stop = key_stop = at = find(data, key, stop, _NAME_END | EQUALS)
        equals = skip(data, at, stop, SPACE)
        if equals < stop and is_of(data, equals, EQUALS):
            given = skip(data, equals + 1, stop, SPACE)
            quote = _closing_quote(data, given, stop)
            if quote >= 0:
                given, given_stop, at = given + 1, quote, quote + 1
            else:
                given_stop = at = find(data, given, stop, SPACE | CLOSING)
        named = code_of(data, key, key_stop)
        for place in range(len(_CODES)):
            if named == _CODES[place] and not attributes[place, _KEY]:
                attributes[place] = key, key_stop, given, given_stop


@chained(scanning)
def _put_link(links: Bytes, size: int, data: bytes, attributes: Ints) -> int:
    for source in range(_LINKS):
        start, stop = attributes[source, _GIVEN], attributes[source, _GIVEN_STOP]
        if start < stop:
            return put(links, size, data, start, min(stop, start + LONGEST_LINK), _LINE_END)
    return size


@chained(scanning)
def _note_alt(data: bytes, tag: Ints, attributes: Ints) -> None:
    """The text that is shown for a picture or on a button."""
    is_button = code_of(data, attributes[_TYPE, _GIVEN], attributes[_TYPE, _GIVEN_STOP]) in (_SUBMIT, _BUTTON)
    if tag[NAME] == _IMAGE or is_button:
        shown = _ALT if tag[NAME] == _IMAGE else _VALUE
        tag[ALT], tag[ALT_STOP] = attributes[shown, _GIVEN], attributes[shown, _GIVEN_STOP]
