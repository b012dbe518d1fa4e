"""Style attributes and style sheets are parsed here, with tinycss2, into the declarations that can hide text."""

import re
from typing import NamedTuple

import tinycss2

from streamnb.reading.html.properties import PROPERTIES, Tokens, Value, read_property
from streamnb.reading.html.selectors import Selector, read_selectors

# tinycss2 is slow, so it is spared the declarations of other properties, and then the rules that have none left. What
# can't open or end a string, a comment or a block can be cut out wherever it stands.
_PLAIN_VALUE = r"""(?:[^;{}()\[\]"'\\/*\n]++|"[\w -]*+"|'[\w -]*+')*+\s*+"""
_IRRELEVANT = re.compile(
    rf"""(?<![^;{{])\s*+(?!(?:{"|".join(PROPERTIES)})\s*+:)[a-z-]++\s*+:{_PLAIN_VALUE}(?:;|(?=\}})|\Z)""", re.I
)
_EMPTY_RULE = re.compile(r"(?<![^}])[\w\s.#,:>-]*+\{\s*+\}")
_NEEDS_SPACING = re.compile("overflow|margin-left", re.I)  # only beside these do margins and paddings matter
_LONG_NUMBER = re.compile(r"\d{20,}+")  # Python refuses to read one of 4,300 digits


class Declaration(NamedTuple):
    """A declaration gives one property a value."""

    name: str
    value: Value
    is_important: bool


class Rule(NamedTuple):
    """A rule of a style sheet has one selector."""

    selector: Selector
    declarations: tuple[Declaration, ...]


def read_style(text: str) -> tuple[Declaration, ...]:
    """Return the declarations of a style attribute."""
    return _declarations(tinycss2.parse_blocks_contents(_shortened(text), True, True))


def read_sheet(text: str, is_doubtful: bool) -> tuple[Rule, ...]:
    """Return a style sheet's rules in order. Those that are nested, as in @media, or have nested ones are doubtful."""
    rules: list[Rule] = []
    waiting = [(tinycss2.parse_stylesheet(_EMPTY_RULE.sub("", _shortened(text)), True, True), is_doubtful)]
    while waiting:
        nodes, is_doubtful = waiting.pop()
        for node in nodes:
            if node.type in ("qualified-rule", "at-rule") and node.content:
                inside = tinycss2.parse_blocks_contents(node.content, True, True)
                waiting.append((inside, True))
                if node.type == "qualified-rule" and (declarations := _declarations(inside)):
                    has_nested = any(each.type in ("qualified-rule", "at-rule") for each in inside)
                    rules += [
                        Rule(each, declarations) for each in read_selectors(node.prelude, is_doubtful or has_nested)
                    ]
    return tuple(rules)


def _shortened(text: str) -> str:
    text = text if _NEEDS_SPACING.search(text) else _IRRELEVANT.sub("", text)
    return _LONG_NUMBER.sub(lambda number: number[0].lstrip("0")[:9] or "0", text)


def _declarations(nodes: Tokens) -> tuple[Declaration, ...]:
    """Of several for one property, only the last of each importance is kept."""
    last = {
        (name, node.important): Declaration(name, value, node.important)
        for node in nodes
        if node.type == "declaration"
        for name, value in read_property(node.lower_name, [each for each in node.value if each.type != "whitespace"])
    }
    return tuple(last.values())
