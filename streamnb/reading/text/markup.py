"""A text that is HTML becomes plain lines here. Prose, code and maths that merely have `<` or `>` stay as they are.

What HTML says by its elements is said as plain mail says it: a quotation's lines start with `>`, and a signature
follows a line `--`.
"""

import re
from html.entities import html5

from streamnb.reading.decoding import decode_entities
from streamnb.reading.html.budget import Budget
from streamnb.reading.html.page import read_page

_INLINE = "a|b|big|code|em|font|i|s|small|span|strong|sub|sup|u"
_BLOCKS = "blockquote|body|center|div|h[1-6]|head|html|li|o:p|ol|p|pre|section|style|table|tbody|td|tr|ul"
_KNOWN = f"{_BLOCKS}|{_INLINE}|br|hr|img|meta"
_ATTRIBUTES = r"(?:\s++[\w:-]++\s*+=[^<>]*+)?+\s*+/?>"  # each has a value, so "a<b and c>d" has no tag
_TAG_STARTS_LINE = re.compile(rf"^[ \t]*+<(?:!doctype html|!--|(?:{_KNOWN}){_ATTRIBUTES})", re.I | re.M)
# A tag that a sentence only mentions, as in "<div> is ignored", is followed by a space and a small letter.
_BLOCK_IN_USE = re.compile(rf"</(?:{_BLOCKS})>|<(?:html|body|p|div|br){_ATTRIBUTES}(?! [a-z])", re.I)
_BREAK_OR_FINAL_TAG = re.compile(rf"</(?:{_BLOCKS})>\s*+\Z|<br\s*+/?>(?:(?<! <br>)|(?! (?-i:[a-z])))", re.I)
_UP_TO_LAST_TAG = re.compile(rf".*(?:</?(?:{_KNOWN}){_ATTRIBUTES}|</script>|-->)", re.I | re.S)
_INLINE_PAIR = re.compile(rf"<({_INLINE}){_ATTRIBUTES}([^<]*+)</\1>|<img(?=\s){_ATTRIBUTES}", re.I)
_MAY_BE_A_TAG = re.compile("<[a-zA-Z!]")
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]{1,200}+`", re.S)
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[\da-f]{1,6}|([a-z][a-z\d]{1,30}));", re.I)
_KEEPS_LINES = re.compile(r"<pre[\s>]|white-space:\s*+pre", re.I)
_QUOTATION = re.compile(r"<(/?)blockquote[^<>]*+>", re.I)
_SIGNATURE = re.compile(r"""<(?=\w++\s[^<>]{0,200}?(?:class|id)=["']?[\w -]{0,60}?signature)""", re.I)
_QUOTATION_START, _QUOTATION_END = "\ufdd0", "\ufdd1"  # Unicode keeps these for a program's own use
NESTED_INLINE = 3  # levels of inline tags are taken out of a text that is otherwise plain


def without_markup(text: str, budget: Budget) -> str:
    """Return the lines that a person sees of a text, which may be HTML in whole, in part or not at all."""
    if "&" in text and "<" not in text:  # some programs escape all of it, with its tags
        text = _without_entities(text)
        if not _MAY_BE_A_TAG.search(text):
            return text
    elif "<" not in text:
        return text
    prose = _CODE.sub(lambda code: "`" * len(code[0]), text) if "`" in text else text
    start, html = _start_of_html(prose), _UP_TO_LAST_TAG.match(prose)
    if start is None or not html:
        return _without_entities(_without_inline_tags(text) if _INLINE_PAIR.search(prose) else text)
    stop = end if (end := text.find("\n", html.end())) >= 0 else len(text)
    return text[:start] + _lines_of(text[start:stop], budget) + _without_entities(text[stop:])


def _start_of_html(text: str) -> int | None:
    """Return the start of the line at which a text's HTML begins, or None if it has no blocks of HTML."""
    first, block, end = (each.search(text) for each in (_TAG_STARTS_LINE, _BLOCK_IN_USE, _BREAK_OR_FINAL_TAG))
    if not ((first and block) or end):
        return None
    return text.rfind("\n", 0, min(found.start() for found in (first, block, end) if found)) + 1


def _without_entities(text: str) -> str:
    """Only entities that have their semicolon are decoded, since a link may have `&copy=1`."""
    return _ENTITY.sub(
        lambda entity: html5.get(entity[0][1:], entity[0]) if entity[1] else decode_entities(entity[0]), text
    )


def _without_inline_tags(text: str) -> str:
    for _ in range(NESTED_INLINE):
        text = _INLINE_PAIR.sub(r"\2", text)
    return text


def _lines_of(markup: str, budget: Budget) -> str:
    if not _KEEPS_LINES.search(markup):
        markup = markup.replace("\n", " ")
    markup = _QUOTATION.sub(lambda tag: f"<div>{_QUOTATION_END if tag[1] else _QUOTATION_START}</div>", markup)
    lines, depth = [], 0
    for line in read_page(_SIGNATURE.sub("<div>--</div><", markup), budget, between_blocks="\n").text.split("\n"):
        if (line := line.strip()) in (_QUOTATION_START, _QUOTATION_END):
            depth = depth + 1 if line == _QUOTATION_START else max(depth - 1, 0)
        elif line:
            lines.append(f"> {line}" if depth else line)
    return "\n".join(lines)
