"""`read_page` finds the text that a person sees of an HTML body, and where its links lead.

selectolax builds the tree as a browser does. What isn't seen is taken out of it, and inline elements are unwrapped, so
that only blocks part the text that is left. A page that can't be read so only has its tags stripped.
"""

import re
from contextlib import suppress
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from streamnb.reading.html.budget import A_PAGE, AN_ELEMENT, Budget
from streamnb.reading.html.cascade import styled_elements
from streamnb.reading.html.hidden import StyledElements, remove_hidden
from streamnb.reading.html.looks import UNTOLD, Look
from streamnb.reading.html.styles import DISPLAY
from streamnb.reading.html.tag_stripper import links_in, without_tags

MUCH_HIDDEN = 500  # characters; a newsletter's preview line is shorter

_PICTURE = re.compile(r";base64,(?:[A-Za-z0-9+/=]{40,}+\s*+)++")
_FOR_OUTLOOK = re.compile(r"\[if [^\]!]{0,40}?(?:mso|ie|vml)[^\]]{0,40}+\]>", re.I)
_SHEET = re.compile(r"<style[^<>]*+>([^<]*+)", re.I)
_NEVER_SHOWN = frozenset(tag for tag, display in DISPLAY.items() if display == "none")
_HAVE_LINKS = frozenset(("a", "area", "base", "embed", "form", "frame", "iframe", "img", "input", "link", "script"))
_MAY_BE_DARK = Look(colour=UNTOLD, background=UNTOLD)


class Page(NamedTuple):
    """A page has its visible text, the addresses of its links and pictures, and the names of its disguises."""

    text: str
    links: list[str]
    tricks: list[str]


def read_page(markup: str, budget: Budget, between_blocks: str = " ") -> Page:
    """Read a page, and charge the work to its mail's budget."""
    if ";base64," in markup:
        markup = _PICTURE.sub(";", markup)
    with suppress(Exception):  # it is over the budget, or a library fails on it, and it still needs a verdict
        budget.charge_parsing(markup)
        tree = LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)
        if tree.body and tree.root:  # a frameset has no body, but mail programs show the text that follows it
            canvas = _MAY_BE_DARK if "color-scheme" in markup else Look()
            return _read_tree(tree, tree.root, canvas, budget, between_blocks)
    return Page(without_tags(markup, between_blocks).replace("\xa0", " "), links_in(markup), ["unusual-markup"])


def _read_tree(tree: LexborHTMLParser, root: LexborNode, canvas: Look, budget: Budget, between_blocks: str) -> Page:
    """Styles are matched while the tree is whole. Captions go in last, since a picture's shows in any colour."""
    document = root.parent or root  # comments may stand before the root
    found = _Nodes(document, budget)
    styled = styled_elements(
        tree, [sheet for _, markup in found.for_outlook for sheet in _SHEET.findall(markup)], budget
    )
    for element in found.never_shown:
        element.decompose(recursive=False)
    for comment, markup in found.for_outlook:
        budget.charge(A_PAGE)
        comment.insert_before(without_tags(markup))
    hidden = remove_hidden(styled, canvas, budget)
    for element, caption in found.captions:
        element.insert_child(f" {caption} ")
    _join_inline(root, found.inline, styled)
    tricks = ["much-hidden-text" if hidden > MUCH_HIDDEN else "hidden-text"] if hidden else []
    text = document.text(separator=between_blocks, strip=True, skip_empty=True)
    return Page(text.replace("\xa0", " "), found.links, tricks)


class _Nodes:
    """These are a page's nodes that need attention, and its links. `inline` goes by tags alone, and is by `mem_id`."""

    def __init__(self, document: LexborNode, budget: Budget) -> None:
        self.links: list[str] = []
        self.captions: list[tuple[LexborNode, str]] = []
        self.never_shown: list[LexborNode] = []
        self.for_outlook: list[tuple[LexborNode, str]] = []  # conditional comments, with their markup
        self.inline: dict[int, LexborNode] = {}
        nodes = list(document.traverse())[1:]
        budget.charge(AN_ELEMENT * len(nodes))
        for node in nodes:
            if (tag := node.tag) not in DISPLAY:
                self.inline[node.mem_id] = node
            elif tag in _NEVER_SHOWN:
                self.never_shown.append(node)
            if tag in _HAVE_LINKS:
                self._add_link(node, node.attributes, tag == "img")
            elif tag == "-comment" and (condition := _FOR_OUTLOOK.match(node.comment_content or "")):
                self.for_outlook.append((node, condition.string[condition.end() :]))

    def _add_link(self, element: LexborNode, attributes: dict[str, str | None], is_picture: bool) -> None:
        """Add an element's address, and the text that is shown for a picture or on a button."""
        if link := attributes.get("href") or attributes.get("src") or attributes.get("action"):
            self.links.append(link)
        is_button = "value" in attributes and (attributes.get("type") or "").lower() in ("submit", "button")
        if caption := attributes.get("alt") if is_picture else is_button and attributes["value"]:
            self.captions.append((element, caption))


def _join_inline(root: LexborNode, inline: dict[int, LexborNode], styled: StyledElements) -> None:
    """Make one node of each stretch of text that no block interrupts. A style may overrule an element's tag."""
    for id, (element, effect) in styled.items():
        if effect.is_block:
            inline.pop(id, None)
        else:
            inline[id] = element
    inline.pop(root.mem_id, None)
    for element in inline.values():
        element.unwrap(delete_empty=True)
    root.merge_text_nodes()
