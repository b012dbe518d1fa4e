"""What a reader sees of an HTML body, and where its links lead. One pass, however the markup nests."""

import re
from html import unescape
from typing import NamedTuple

from streamnb.features.v2.styles import Declarations, Look, declarations, read_sheet

MOST_TAGS, DEEPEST = 50_000, 200

_INSIDE = r"""(?:[^>=]++|=\s*+"[^"]*+"|=\s*+'[^']*+'|=)*+"""
_MARKUP = re.compile(
    rf"(<(?:!--(?:-?>|.*?(?:--!?>|\Z))|(?i:(?:style|script|title)\b.*?(?:</(?:style|script|title)[^>]*+>?|\Z))"
    rf"|/?[a-zA-Z]{_INSIDE}>?|[!?/][^>]*+>?))",
    re.DOTALL,
)
_NAME = re.compile(r"</?([a-z][^\s/>]*+)")
_ATTRIBUTE = re.compile(r"""([^\s=/>]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]*+)))?""")
_LEADING_ZEROS = re.compile(r"&#0+(?=\d)")
_LONG_NUMBER = re.compile(r"&#\d{10,}+;?")  # Python refuses to read one of 4,300 digits
_BLOCKS = frozenset(
    [
        "address",
        "article",
        "aside",
        "blockquote",
        "body",
        "br",
        "button",
        "caption",
        "center",
        "dd",
        "div",
        "dl",
        "dt",
        "figure",
        "footer",
        "form",
        "h1",
        "h2",
        "h3",
        "h4",
        "h5",
        "h6",
        "header",
        "hr",
        "input",
        "li",
        "main",
        "nav",
        "ol",
        "option",
        "p",
        "pre",
        "section",
        "select",
        "table",
        "tbody",
        "td",
        "textarea",
        "th",
        "thead",
        "tr",
        "ul",
    ]
)
_EMPTY = frozenset(
    [
        "area",
        "base",
        "br",
        "col",
        "embed",
        "hr",
        "img",
        "input",
        "link",
        "meta",
        "param",
        "script",
        "source",
        "style",
        "title",
        "track",
        "wbr",
    ]
)
_ENDED_BY = {"p": _BLOCKS - {"br", "input", "button", "select", "textarea"}, "li": {"li"}, "option": {"option"}}
_ENDED_BY |= dict.fromkeys(("td", "th"), frozenset(("td", "th", "tr"))) | {"tr": {"tr"}}
_AS_STYLE = {"color": "color", "text": "color", "bgcolor": "background-color", "background": "background-image"}


class Page(NamedTuple):
    text: str
    links: list[str]
    hidden: int  # characters


class _Tag(NamedTuple):
    name: str
    is_end: bool
    gap: str  # what stands in its place in the text
    style: Declarations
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
    text = "".join(shown).replace("&nbsp;", " ")
    if "&#" in text:
        text = _LONG_NUMBER.sub(" ", _LEADING_ZEROS.sub("&#", text))
    return Page(unescape(text), reader.links, hidden)


class _Reader:
    """`names` and `looks` are those of the open elements."""

    def __init__(self, markup: list[str]) -> None:
        self.links: list[str] = []
        self.names, self.looks, self._hides = [""], [Look()], [False]
        self._rules: dict[str, Declarations] = {}
        distinct = dict.fromkeys(markup)
        for text in distinct:
            if text[:6].lower() == "<style":
                read_sheet(text.lower().partition(">")[2].lstrip(), self._rules)
        self.tags = {text: self._tag(text) for text in distinct}

    def follow(self, tag: _Tag) -> bool:
        """Returns whether the text after it is hidden."""
        names = self.names
        if tag.is_end:
            if tag.name in names:
                while self._close() != tag.name:
                    pass
        elif tag.name not in _EMPTY:
            while names[-1] in _ENDED_BY and tag.name in _ENDED_BY[names[-1]]:
                self._close()
            if len(names) == DEEPEST:
                del names[1:-1], self.looks[1:-1], self._hides[1:-1]
            look = self.looks[-1].styled(tag.style) if tag.style else self.looks[-1]
            self._hides.append(look.hides_text if tag.style else self._hides[-1])
            self.looks.append(look)
            names.append(tag.name)
        return self._hides[-1]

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
        return _Tag(name, False, gap or (alt and " "), self._style(name, attributes), alt)

    def _style(self, name: str, attributes: dict[str, str]) -> Declarations:
        style = {_AS_STYLE[key]: value.strip() for key, value in attributes.items() if key in _AS_STYLE}
        if "hidden" in attributes or name == "template":
            style["display"] = "none"
        if name == "a":
            style["color"] = "blue"
        if name == "font" and "size" in attributes:
            style["font-size"] = "small"
        if self._rules:
            classes = (f".{each}" for each in attributes.get("class", "").split()[:20])
            for selector in (name, *classes, f"#{attributes.get('id')}"):
                style |= self._rules.get(selector, {})
        return style | declarations(attributes["style"]) if "style" in attributes else style
