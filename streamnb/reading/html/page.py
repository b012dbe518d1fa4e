"""`read_page` finds the text that a person sees of an HTML body, and where its links lead.

selectolax builds the tree as a browser does. What isn't seen is taken out of it, and inline elements are unwrapped, so
that only blocks part the text that is left. A page that would take too long only has its tags stripped.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from streamnb.reading.html.budget import Budget, OverBudget
from streamnb.reading.html.cascade import styled_elements
from streamnb.reading.html.hidden import remove_hidden
from streamnb.reading.html.styles import DISPLAY
from streamnb.reading.html.tag_stripper import links_in, without_tags

MICROSECONDS_AN_ELEMENT = 8
MUCH_HIDDEN = 500  # characters; a newsletter's preview line is shorter

_PICTURE = re.compile(r";base64,(?:[A-Za-z0-9+/=]{40,}+\s*+)++")
_FOR_OUTLOOK = re.compile(r"\[if [^\]!]{0,40}?(?:mso|ie|vml)[^\]]{0,40}+\]>", re.I)
_NEVER_SHOWN = frozenset(tag for tag, display in DISPLAY.items() if display == "none")
_HAVE_LINKS = frozenset(("a", "area", "base", "embed", "form", "frame", "iframe", "img", "input", "link", "script"))
_OF_INTEREST = _NEVER_SHOWN | _HAVE_LINKS | {"-comment"}


class Page(NamedTuple):
    """A page has its visible text, the addresses of its links and pictures, and the names of its disguises."""

    text: str
    links: list[str]
    tricks: list[str]


def read_page(markup: str, budget: Budget) -> Page:
    """Read a page, and charge the work to its mail's budget."""
    if ";base64," in markup:
        markup = _PICTURE.sub(";", markup)
    try:
        budget.charge_parsing(markup)
        tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
        # A frameset has no body, but mail programs show the text that follows it.
        if tree.body and tree.root:
            return _read_tree(tree, tree.root, budget)
    except OverBudget:
        pass
    return Page(without_tags(markup).replace("\xa0", " "), links_in(markup), ["unusual-markup"])


def _read_tree(tree: LexborHTMLParser, root: LexborNode, budget: Budget) -> Page:
    document = root.parent or root  # comments may stand before the root
    nodes = list(document.traverse())
    budget.charge(MICROSECONDS_AN_ELEMENT * len(nodes))
    styled = styled_elements(tree, budget)
    links: list[str] = []
    captions: list[tuple[LexborNode, str]] = []
    inline: dict[int, LexborNode] = {}
    for node in nodes[1:]:
        if (tag := node.tag) not in DISPLAY:
            inline[node.mem_id] = node
        if tag not in _OF_INTEREST:
            continue
        if attributes := node.attributes:
            if link := attributes.get("href") or attributes.get("src") or attributes.get("action"):
                links.append(link)
            if caption := _caption(tag, attributes):
                captions.append((node, caption))
        if tag in _NEVER_SHOWN:
            node.decompose(recursive=False)
        elif tag == "-comment" and (condition := _FOR_OUTLOOK.match(comment := node.comment_content or "")):
            node.insert_before(without_tags(comment[condition.end() :]))
    hidden = remove_hidden(styled, budget)
    for element, caption in captions:
        element.insert_child(f" {caption} ")
    for id, (element, effect) in styled.items():
        if effect.is_block:
            inline.pop(id, None)
        else:
            inline[id] = element
    inline.pop(root.mem_id, None)
    for element in inline.values():
        element.unwrap(True)
    root.merge_text_nodes()
    tricks = ["much-hidden-text" if hidden > MUCH_HIDDEN else "hidden-text"] if hidden else []
    return Page(document.text(separator=" ", strip=True, skip_empty=True).replace("\xa0", " "), links, tricks)


def _caption(tag: str, attributes: dict[str, str | None]) -> str | None:
    """Return the text that is shown for a picture or on a button."""
    if tag == "img":
        return attributes.get("alt")
    return attributes.get("value") if (attributes.get("type") or "").lower() in ("submit", "button") else None
