"""The cascade works out an element's effect from its tag, its attributes and the page's style sheets.

A rule that may or may not apply, such as one for some screens or for `:hover`, can only reveal text.
"""

from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from streamnb.reading.html.budget import A_CSS_CHARACTER, A_STYLE, Budget
from streamnb.reading.html.css import Declaration, Rule, read_sheet, read_style
from streamnb.reading.html.looks import Effect
from streamnb.reading.html.properties import UNKNOWN
from streamnb.reading.html.selectors import SelectorMatcher
from streamnb.reading.html.styles import STYLING_ATTRIBUTES, default_style, effect_of, may_reveal

# Senders reuse their templates, so sheets and effects are remembered.
LONGEST_REMEMBERED_SHEET, LONGEST_REMEMBERED_STYLE = 20_000, 1000
_STYLED = "[style], [hidden], [color], [bgcolor], [background], [text], dialog"
_ABSENT = False  # since None is the value of an attribute such as `hidden`
_ALL_ABSENT = (_ABSENT,) * len(STYLING_ATTRIBUTES)

_remembered_sheet = lru_cache(200)(read_sheet)


def styled_elements(
    tree: LexborHTMLParser, doubtful_sheets: list[str], budget: Budget
) -> dict[int, tuple[LexborNode, Effect]]:
    """Return the elements that have a styling attribute or a rule, with their effects, by `mem_id`."""
    sheets = [
        *((each.text(), _is_doubtful(each)) for each in tree.tags("style")),
        *((each, True) for each in doubtful_sheets),
    ]
    rules = [rule for text, is_doubtful in sheets for rule in _rules_in(text, is_doubtful, budget)]
    rules.sort(key=attrgetter("selector.specificity"))  # so that the last to set a property wins
    elements = {element.mem_id: element for element in tree.css(_STYLED)}
    matched: dict[int, list[int]] = {}
    matcher = SelectorMatcher(tree, budget)
    rules = [rule._replace(selector=matcher.within_page(rule.selector)) for rule in rules]
    for number, rule in enumerate(rules):
        for element in matcher.select(rule.selector):
            elements[element.mem_id] = element
            matched.setdefault(element.mem_id, []).append(number)
    styled, effects = {}, dict[tuple[Any, ...], Effect]()
    for id, element in elements.items():
        values: tuple[Any, ...] = tuple(map(element.attributes.get, STYLING_ATTRIBUTES, _ALL_ABSENT))
        tag, numbers = element.tag or "", matched.get(id, ())
        if (key := (tag, values, *numbers)) not in effects:
            size = len(tag) + sum(map(len, filter(None, values))) + 20 * len(numbers)
            budget.charge(A_STYLE + A_CSS_CHARACTER * size)
            find = _remembered_effect if size < LONGEST_REMEMBERED_STYLE else _effect
            effects[key] = find(tag, values, *map(rules.__getitem__, numbers))
        styled[id] = element, effects[key]
    return styled


def _is_doubtful(sheet: LexborNode) -> bool:
    media, type = ((sheet.attributes.get(name) or "").strip().lower() for name in ("media", "type"))
    return media not in ("", "all", "screen") or type not in ("", "text/css")


def _rules_in(text: str, is_doubtful: bool, budget: Budget) -> tuple[Rule, ...]:
    budget.charge(A_STYLE + A_CSS_CHARACTER * len(text))
    return (_remembered_sheet if len(text) < LONGEST_REMEMBERED_SHEET else read_sheet)(text, is_doubtful)


def _effect(tag: str, values: tuple[Any, ...], *rules: Rule) -> Effect:
    own = {name: value for name, value in zip(STYLING_ATTRIBUTES, values, strict=True) if value is not _ABSENT}
    style, certain = default_style(tag, own), _declared(rule for rule in rules if not rule.selector.is_doubtful)
    certain += read_style(text) if (text := own.get("style")) else ()
    style |= {name: value for name, value, _ in sorted(certain, key=attrgetter("is_important"))}
    doubtful = _declared(rule for rule in rules if rule.selector.is_doubtful)
    revealing = {name for name, value, _ in doubtful if may_reveal(name, value)}
    if style["display"] != "none":
        revealing.discard("display")
    return effect_of(style | dict.fromkeys(revealing, UNKNOWN))


_remembered_effect = lru_cache(5000)(_effect)


def _declared(rules: Iterable[Rule]) -> list[Declaration]:
    return [declaration for rule in rules for declaration in rule.declarations]
