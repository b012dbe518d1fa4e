"""A budget bounds the work that one mail's HTML and CSS may cause, before a library is given them.

The HTML standard's parser is quadratic in several things that real pages have few of. So each step is charged what the
worst input of its shape would cost. Charges depend only on the input, and so a mail is always read in the same way.
"""

import re
from collections import Counter

MICROSECONDS_A_MAIL = 500_000
_REOPENING, _COPYING, _COMPARING = 2, 0.0015, 1e-4  # microseconds for an element, a character, and a pair of characters

_ATTRIBUTE = r"""\s++[\w:-]++(?:=(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))?"""
_FORMATTING = re.compile(
    rf"<(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])(?:(?:{_ATTRIBUTE})*+\s*+>)?", re.I | re.A
)
_TEXT_RUN = re.compile(r">[ \t\n\r]*+[^<]")
_LONG_TAG = re.compile(r"<[^>]{200,}+")
# A tag goes on after a > in quotes, and the attributes of all html and body tags are merged.
_AFTER_QUOTED_END = re.compile(r"""=(?=\s*+(?:"[^">]*+>[^"]*+"|'[^'>]*+>[^']*+')([^>]*+))""")
_MERGED_TAG = re.compile(r"<(?:html|body)[^>]*+", re.I)


class OverBudget(Exception):
    """A page would take too long to read with its styles."""


class Budget:
    """A budget has the microseconds that are left for a mail's pages."""

    def __init__(self) -> None:
        self.left: float = MICROSECONDS_A_MAIL

    def charge(self, microseconds: float) -> None:
        """Take this much, and raise `OverBudget` if there wasn't enough."""
        self.left -= microseconds
        if self.left < 0:
            raise OverBudget

    def charge_parsing(self, markup: str) -> None:
        """Charge for building a page's tree, except for its elements, which the caller can count afterwards.

        A rough bound serves where it is small, since a closer one takes time.
        """
        tags, size = markup.count("<") + 1, len(markup)
        self.charge(200 + 0.002 * tags**2 + 6e-6 * size**2)  # for nesting, and for distinct names
        for rough, closer in (_COPYING * tags * size, _copying), (_COMPARING * size**2, _comparing):
            self.charge(rough if rough < self.left / 4 else closer(markup, tags))
        if _REOPENING * tags**2 / 4 > self.left and _reopening(markup, tags) > self.left:
            raise OverBudget


def _reopening(markup: str, tags: int) -> float:
    """Each block reopens the formatting elements that haven't been closed, but at most three that are alike."""
    found = Counter(_FORMATTING.findall(markup))
    return _REOPENING * tags * sum(min(count, 3) if tag.endswith(">") else count for tag, count in found.items())


def _copying(markup: str, tags: int) -> float:
    """Each run of text may be joined to a copy of all before it, and each block copies what it reopens."""
    reopened = sum(map(len, set(_FORMATTING.findall(markup)))) + max(_long_tags(markup))
    return _COPYING * (len(_TEXT_RUN.findall(markup)) * len(markup) + tags * reopened)


def _comparing(markup: str, tags: int) -> float:
    """Each attribute of a tag is compared with all before it."""
    return _COMPARING * (tags * 200**2 + sum(size**2 for size in _long_tags(markup)))


def _long_tags(markup: str) -> list[int]:
    """Return the sizes of the long tags, and then the most that the longest can have if it goes on."""
    sizes = [200, *map(len, _LONG_TAG.findall(markup))]
    return [*sizes, max(sizes) + sum(map(len, _AFTER_QUOTED_END.findall(markup) + _MERGED_TAG.findall(markup)))]
