"""A selector is read from its tokens here, and the elements that it selects are found."""

from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from streamnb.reading.html.budget import A_STEP, AN_ELEMENT, Budget
from streamnb.reading.html.properties import Tokens

_COMBINATORS = (">", "+", "~")


class Selector(NamedTuple):
    """A selector is a chain of compound selectors, each after the combinator that leads to it: a space, >, + or ~.

    Pseudo-classes are left out of it. It is then `is_doubtful`, and may find more elements than it should.
    """

    steps: tuple[tuple[str, str], ...]
    specificity: int
    is_doubtful: bool


class SelectorMatcher:
    """A matcher serves one page. lexbor gets one compound selector at a time, since a chain can take it minutes."""

    def __init__(self, tree: LexborHTMLParser, budget: Budget) -> None:
        self._tree, self._budget = tree, budget
        self._found: dict[str, list[LexborNode]] = {}

    def within_page(self, selector: Selector) -> Selector:
        """A chain that starts outside the page may be meant for a mail program's own elements, and so is doubtful."""
        if len(selector.steps) > 1 and not self._find(selector.steps[0][1]):
            return Selector(selector.steps[-1:], selector.specificity, is_doubtful=True)
        return selector

    def select(self, selector: Selector) -> list[LexborNode]:
        found: list[LexborNode] = []
        for number, (combinator, compound) in enumerate(selector.steps):
            before, found = {each.mem_id for each in found}, self._find(compound)
            self._budget.charge(1 + len(found))
            if number:
                found = [each for each in found if self._follows(each, combinator, before)]
            if not found:
                break
        return found

    @cached_property
    def _search_cost(self) -> float:
        """A search takes a step for each element, and for each hundred characters of their attributes."""
        return AN_ELEMENT + A_STEP * (len(self._tree.css("*")) + len(self._tree.raw_html) / 100)

    def _find(self, compound: str) -> list[LexborNode]:
        if compound not in self._found:
            self._budget.charge(self._search_cost * (1 + len(compound) // 20))
            try:
                self._found[compound] = self._tree.css(compound)
            except SelectolaxError:  # a browser drops such a rule too
                self._found[compound] = []
        return self._found[compound]

    def _follows(self, element: LexborNode, combinator: str, before: set[int]) -> bool:
        """Say whether one of those elements is this one's ancestor, parent, earlier sibling or previous sibling."""
        step, steps = attrgetter("parent" if combinator in " >" else "prev"), 0
        other = step(element)
        while other and other.mem_id not in before and (combinator in " ~" or not other.is_element_node):
            other, steps = step(other), steps + 1
        self._budget.charge(A_STEP * steps)
        return bool(other) and other.mem_id in before


def read_selectors(prelude: Tokens, is_doubtful: bool) -> Iterator[Selector]:
    """A browser drops a whole list for one selector that it doesn't know, so one doubtful selector makes all so."""
    groups = (list(tokens) for is_comma, tokens in groupby(prelude, lambda token: token == ",") if not is_comma)
    selectors = list(map(_selector, groups))
    has_empty = len(selectors) <= sum(token == "," for token in prelude)
    is_doubtful = is_doubtful or has_empty or any(each.is_doubtful for each in selectors)
    return (each._replace(is_doubtful=is_doubtful) for each in selectors)


def _selector(tokens: Tokens) -> Selector:
    steps, specificity, is_doubtful, before = [[" ", ""]], 0, False, None
    for token in tokens:
        if token.type == "whitespace" or token in _COMBINATORS:
            if steps[-1][1]:
                steps.append([" ", ""])
            if token.type != "whitespace":
                is_doubtful |= len(steps) == 1 or steps[-1][0] != " "
                steps[-1][0] = token.value
        elif before != ":" and (weight := _weight(token, before == ".")) is not None:
            steps[-1][1] += token.serialize()
            specificity += weight
        else:
            is_doubtful, steps[-1][1] = True, steps[-1][1] or "*"
        before = token
    found = tuple((combinator, compound) for combinator, compound in steps if compound)
    return Selector(found, specificity, is_doubtful or not found or steps[-1] in ([each, ""] for each in _COMBINATORS))


def _weight(token: Any, follows_a_dot: bool) -> int | None:
    """Return what a token adds to a selector's specificity, or None if it is no part of a plain compound selector."""
    if token in (".", "*"):
        return 0
    if token.type == "ident":
        return 1000 if follows_a_dot else 1
    if token.type == "[] block" and all(each.type in ("ident", "literal", "string") for each in token.content):
        return 1000
    return 1000**2 if token.type == "hash" and token.is_identifier else None
