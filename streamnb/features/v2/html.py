"""What a reader sees of an HTML body, and where its links lead. One pass, however the markup nests."""

import re
from html import unescape
from typing import NamedTuple

from streamnb.features.v2.cascade import Cascade
from streamnb.features.v2.styles import Look, Style

MOST_TAGS, DEEPEST = 50_000, 200
MOST_UNCLOSED = 20  # elements that the next cell or paragraph ends

_INSIDE = r"""(?:[^>=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|=)*+"""
_MARKUP = re.compile(
    rf"(<(?:!--(?:-?>|.*?(?:--!?>|\Z))|(?i:(?:style|script|title)[\s/>].*?(?:</(?:style|script|title)[^>]*+>?|\Z))"
    rf"|/?[a-zA-Z]{_INSIDE}>?|[!?/][^>]*+>?))",
    re.DOTALL,
)
_NAME = re.compile(r"</?([a-z][^\s/>]*+)")
_ATTRIBUTE = re.compile(r"""([^\s=/>]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_LEADING_ZEROS = re.compile(r"&#0+(?=\d)")
_LONG_NUMBER = re.compile(r"&#\d{10,}+;?")  # Python refuses to read one of 4,300 digits
_BLOCKS = frozenset((
    "address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center", "dd", "div", "dl", "dt",
    "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "input", "li", "main", "nav", "ol",
    "option", "p", "pre", "section", "select", "table", "tbody", "td", "textarea", "th", "thead", "tr", "ul",
))  # fmt: skip
_EMPTY = frozenset((
    "area", "base", "br", "col", "embed", "head", "hr", "img", "input", "link", "meta", "param", "script", "source",
    "style", "title", "track", "wbr",
))  # fmt: skip
# For a start tag, the open elements that it ends, and those beyond which it doesn't look.
_ENDS = dict.fromkeys(_BLOCKS - {"br", "input", "button", "select", "textarea"}, (frozenset({"p"}), _BLOCKS))
_ENDS |= dict.fromkeys(("td", "th"), (frozenset({"td", "th"}), frozenset({"table", "tr"})))
_ENDS["tr"] = frozenset({"tr", "td", "th"}), frozenset({"table"})
_ENDS["li"] = frozenset({"li", "p"}), frozenset({"ol", "ul", "table"})
_ENDS["option"] = frozenset({"option"}), _BLOCKS


class Page(NamedTuple):
    text: str
    links: list[str]
    hidden: int  # characters


class _Tag(NamedTuple):
    name: str
    is_end: bool
    gap: str  # what stands in its place in the text
    style: Style
    alt: str


def read_page(markup: str) -> Page:
    pieces = _MARKUP.split(markup, MOST_TAGS)
    reader = _Reader(pieces[1::2])
    shown, hidden, hides = [pieces[0]], 0, False
    for at in range(1, len(pieces), 2):
        tag, text = reader.tags[pieces[at]], pieces[at + 1]
        was_removed = reader.looks[-1].is_removed
        if tag.name:
            hides = reader.follow(tag)
        if tag.gap and not (was_removed if tag.is_end else reader.looks[-1].is_removed):
            shown.append(f" {tag.alt} " if tag.alt and not reader.looks[-1].styled(tag.style).is_removed else tag.gap)
        if not hides:
            shown.append(text)
        else:
            hidden += len(text.strip())
    return Page(_unescaped("".join(shown).replace("&nbsp;", " ")), reader.links, hidden)


class _Reader:
    """`names` and `looks` are those of the open elements."""

    def __init__(self, markup: list[str]) -> None:
        self.links: list[str] = []
        self._cascade = Cascade()
        distinct = dict.fromkeys(markup)
        for text in distinct:
            if text[:6].lower() == "<style":
                self._cascade.add_sheet(text.lower())
        implied = Look().styled(self._cascade.style("html", {})).styled(self._cascade.style("body", {}))
        self.names, self.looks, self._hides = [""], [Look(background=implied.background)], [False]
        self.tags = {text: self._tag(text) for text in distinct}

    def follow(self, tag: _Tag) -> bool:
        """Returns whether the text after it is hidden."""
        names = self.names
        if tag.is_end:
            if tag.name in names:
                while self._close() != tag.name:
                    pass
        elif tag.name not in _EMPTY:
            if tag.name in _ENDS:
                self._end_unclosed(*_ENDS[tag.name])
            if len(names) == DEEPEST:
                del names[1:-1], self.looks[1:-1], self._hides[1:-1]
            look = self.looks[-1].styled(tag.style) if tag.style else self.looks[-1]
            self._hides.append(look.hides_text if tag.style else self._hides[-1])
            self.looks.append(look)
            names.append(tag.name)
        return self._hides[-1]

    def _end_unclosed(self, ended: frozenset[str], bounds: frozenset[str]) -> None:
        for name in self.names[: -MOST_UNCLOSED - 1 : -1]:
            if name in ended:
                while self._close() != name:
                    pass
            elif name in bounds:
                return

    def _close(self) -> str:
        del self.looks[-1], self._hides[-1]
        return self.names.pop()

    def _tag(self, text: str) -> _Tag:
        lowered = text.lower()
        if not (named := _NAME.match(lowered)):
            return _Tag("", False, "", {}, "")
        name, is_end = named[1], text[1] == "/"
        gap = " " if name in _BLOCKS else ""
        if is_end or name in ("style", "script", "title"):
            return _Tag(name, is_end, gap, {}, "")
        attributes = {key: a or b or c for key, a, b, c in reversed(_ATTRIBUTE.findall(lowered, named.end()))}
        if link := attributes.get("href") or attributes.get("src") or attributes.get("action"):
            self.links.append(unescape(link[:300]) if "&#" in link else link[:300])
        is_button = attributes.get("type") in ("submit", "button")
        alt = attributes.get("alt", "") if name == "img" else attributes.get("value", "") if is_button else ""
        if "&" in attributes.get("style", ""):
            attributes["style"] = _unescaped(attributes["style"])
        return _Tag(name, False, gap or (alt and " "), self._cascade.style(name, attributes), alt)


def _unescaped(text: str) -> str:
    return unescape(_LONG_NUMBER.sub(" ", _LEADING_ZEROS.sub("&#", text)) if "&#" in text else text)
