"""A budget bounds the work that one mail's HTML and CSS may cause, before a library is given them.

The HTML standard's parser is quadratic in several things that real pages have few of. So each step is charged what the
worst input of its shape would cost. Charges depend only on the input, and so a mail is always read in the same way.
"""

import re
from collections import Counter

# All costs are in microseconds. `benchmarks.hostile` has the inputs that they were measured with.
A_MAIL = 500_000
A_PAGE, AN_ELEMENT, A_STYLE, A_CSS_CHARACTER, A_STEP = 200, 8, 30, 4, 0.3
_A_PAIR_OF_TAGS = 0.002  # which may be nested
_A_PAIR_OF_CHARACTERS, _A_PAIR_IN_ONE_TAG = 6e-6, 1e-4  # which may be in distinct names of attributes
_A_COPIED_ELEMENT, _A_COPIED_ATTRIBUTE, _A_COPIED_CHARACTER = 2, 0.5, 0.0015
_SHORT_TAG, _SHORTEST_ATTRIBUTE, _MOST_ATTRIBUTES = 200, 3, 40

# This finds the formatting elements that aren't closed at once. Of a tag that is unusual, it gives only the start.
_ATTRIBUTE = r"""[\s/]*+[^\s/><][^\s/>=<]*+(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|(?!["'])[^\s><]*+))?+"""
_FORMATTING = re.compile(
    r"(<(a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])"
    rf"(?:(?:{_ATTRIBUTE}){{0,{_MOST_ATTRIBUTES}}}+[\s/]*+>)?+)(?!(?<=>)[^<]*+</\2>)",
    re.I | re.A,
)
_ONE_ATTRIBUTE = re.compile(_ATTRIBUTE, re.A)
_TEXT_RUN = re.compile(r">[ \t\n\r]*+[^<]")
_LONG_TAG = re.compile(rf"<[^>]{{{_SHORT_TAG},}}+")
# A tag goes on after a > in quotes, and the attributes of all html and body tags are merged.
_AFTER_QUOTED_END = re.compile(r"""=(?=\s*+(?:"[^">]*+>[^"]*+"|'[^'>]*+>[^']*+')([^>]*+))""")
_MERGED_TAG = re.compile(r"<(?:html|body)[^>]*+", re.I)


class OverBudget(Exception):
    """A page would take too long to read with its styles."""


class Budget:
    """A budget has the microseconds that are left for a mail's pages."""

    def __init__(self) -> None:
        self.left: float = A_MAIL

    def charge(self, microseconds: float) -> None:
        """Take this much, and raise `OverBudget` if there wasn't enough."""
        self.left -= microseconds
        if self.left < 0:
            raise OverBudget

    def charge_parsing(self, markup: str) -> None:
        """Charge for building a page's tree. A rough bound serves while it is small, since a closer one takes time."""
        tags, size = markup.count("<") + 1, len(markup)
        self.charge(A_PAGE + _A_PAIR_OF_TAGS * tags**2 + _A_PAIR_OF_CHARACTERS * size**2)
        for rough, closer in (
            (_A_COPIED_CHARACTER * tags * size, _joining),
            (_A_PAIR_IN_ONE_TAG * size**2, _comparing),
            (tags * (_A_COPIED_ELEMENT * tags / 4 + _A_COPIED_ATTRIBUTE * size / _SHORTEST_ATTRIBUTE), _reopening),
        ):
            self.charge(rough if rough < self.left / 2 else min(rough, closer(markup, tags)))


def _joining(markup: str, tags: int) -> float:
    """Each run of text may be joined to a copy of all the text before it."""
    return _A_COPIED_CHARACTER * len(_TEXT_RUN.findall(markup)) * len(markup)


def _comparing(markup: str, tags: int) -> float:
    """Each attribute of a tag is compared with all before it."""
    sizes = list(map(len, _LONG_TAG.findall(markup)))
    continued = sum(map(len, _AFTER_QUOTED_END.findall(markup) + _MERGED_TAG.findall(markup)))
    longest = max(sizes, default=_SHORT_TAG) + continued
    return _A_PAIR_IN_ONE_TAG * (tags * _SHORT_TAG**2 + sum(size**2 for size in sizes) + longest**2)


def _reopening(markup: str, tags: int) -> float:
    """Each block copies the formatting elements that are still open: one link, and of the rest three that are alike."""
    link = others = 0.0
    for (tag, name), count in Counter(_FORMATTING.findall(markup)).items():
        if not tag.endswith(">"):
            return float("inf")
        attributes = len(_ONE_ATTRIBUTE.findall(tag, len(name) + 1))
        cost = _A_COPIED_ELEMENT + _A_COPIED_ATTRIBUTE * attributes + _A_COPIED_CHARACTER * len(tag)
        link, others = (max(link, cost), others) if name in "aA" else (link, others + cost * min(count, 3))
    return tags * (link + others)
