"""These functions find the earlier mail that a reply quotes.

A mail program either marks each quoted line with `>`, or puts the whole earlier mail below a heading. Every pattern
starts with a line's end, which is quick to search for, so the text must start with one too.
"""

import re

from streamnb.reading.text.signatures import split_signature

_WROTE = (
    "wrote|schrieb|écrit|escribió|escreveu|scritto|schreef|skrev|kirjoitti|napisał|pisze|napsal|yazdı|"
    "написал|пишет|写道|寫道|書きました|작성"
)
_FROM = "from|von|de|da|van|från|fra|od|lähettäjä|kimden|от|发件人|寄件者|差出人|보낸 사람"
_SUBJECT = "subject|betreff|objet|asunto|assunto|oggetto|onderwerp|ämne|emne|temat|aihe|konu|тема|主题|主旨|件名|제목"
_RECIPIENT = "to|an|à|para|a|aan|till|til|do|vastaanottaja|kime|кому|收件人|收件者|宛先|받는 사람"
_HEADER = r"[ \t*]{0,9}+[^\s:：>][^\n:：]{0,24}+[:：][^\n]*+"
_HEADERS = rf"[ \t*]{{0,9}}+(?:{_FROM}) ?[:：][^\n]*+(?:\n\n?{_HEADER}){{1,8}}+"
_ORIGINAL = r"-{2,9}+ ?(?:original ?(?:message|nachricht)|ursprüngliche nachricht|message d'origine|mensaje original)"

_HEADER_BLOCK = re.compile(rf"\n(?:[-_]{{2}}[^\n]{{0,100}}+\n++)?({_HEADERS})", re.I)
_HAS_SUBJECT = re.compile(rf"\n[ \t*]*+(?:{_SUBJECT}) ?[:：]", re.I)
_HAS_DATE_OR_RECIPIENT = re.compile(rf"\n[ \t*]*+(?:sent|date|{_RECIPIENT}) ?[:：]", re.I)
_ONLY_HEADERS = re.compile(r"(?:\s*+(?:[\w-]{1,30}+:[^\n]*+|\S*[.!,]\S++(?=\n)))*+")
_FORWARDED = re.compile(r"forwarded|weitergeleitet|transféré|reenviado|encaminhad|inoltrato|doorgestuurd", re.I)
_DIVIDER = re.compile(rf"{_ORIGINAL}|##- [^\n]{{0,80}} -##|-- ?reply above this line", re.I)
# It names who wrote, and mail programs wrap it when it is long. The second group is the next line's mark, if any.
_ATTRIBUTION = re.compile(
    r"\n((?:(?:On|Am|Le|El|Em|Il|Op|In) [^\n]{0,150}+(?<![.?!:])\n)?[^\n>][^\n]{0,250}+(?<=[:：]))"
    r"(?=\n++[ \t]*+(\S{0,3}>|))"
)
_NAMES_A_WRITER = re.compile(rf"{_WROTE}|@[\w.-]++> ?:", re.I)
_HAS_A_TIME = re.compile(r"\d:\d\d|\b20\d\d\b[^\n]*@")  # or a year and an address
_UNBROKEN_ATTRIBUTION = re.compile(r" On (?:\w++,? )?(?:\w++ )?\d[^\n]{5,150}? wrote: ")
_MARKED_LINES = re.compile(r"(?:\n[ \t]{0,8}+\|?>[^\n]*+)++")
_NO_QUOTE = re.compile(r"\s*+>(?:>> | ?[=$€£]?[=\d][^\n]*+\Z)")  # Python's prompt, or a comparison


def split_history(text: str) -> tuple[str, str]:
    """Split a text where the unmarked copy of an earlier mail begins. A forwarded mail is the message, and stays."""
    starts = [len(text), *_header_block(text), *_unmarked_attribution(text)]
    if "--" in text or "##" in text:
        starts += [found.start()] if (found := _DIVIDER.search(text)) else []
    if " wrote: " in text and (found := _UNBROKEN_ATTRIBUTION.search(text)) and _HAS_A_TIME.search(found[0]):
        starts.append(found.start())  # an export has put the whole mail on one line
    return text[: min(starts)], text[min(starts) :]


def split_marked(text: str) -> tuple[str, str, str]:
    """Return a text without its marked lines, those of them that are excerpts, and the others with their attributions.

    An excerpt is the author's choice: it stands between their own lines, and is no part of the copy that a mail
    program puts below a line with its date.
    """
    blocks = list(_MARKED_LINES.finditer(text)) if ">" in text else []
    if not blocks:
        return text, "", ""
    attributions = {found.end(): found for found in _ATTRIBUTION.finditer(text) if _is_attribution(found[1])}
    start_of_own, end_of_own = len(text) - len(text.lstrip()), len(split_signature(text)[0].rstrip())
    own, excerpts, quoted, done, is_copy = list[str](), list[str](), list[str](), 0, False
    for block in blocks:
        attribution = attributions.get(done + len(text[done : block.start()].rstrip("\n")))
        start = attribution.start() if attribution else block.start()
        is_copy = is_copy or bool(attribution and _HAS_A_TIME.search(attribution[1]))
        if not (is_copy or attribution) and _NO_QUOTE.match(block[0]):
            start = block.end()
        is_excerpt = not is_copy and start >= start_of_own and block.end() < end_of_own
        (excerpts if is_excerpt else quoted).append(text[start : block.end()])
        own.append(text[done:start])
        done = block.end()
    return "".join([*own, text[done:]]), "".join(excerpts), "".join(quoted)


def _is_attribution(line: str) -> bool:
    return bool(_NAMES_A_WRITER.search(line) or _HAS_A_TIME.search(line))


def _header_block(text: str) -> list[int]:
    """Find the first copy of a mail's headers. Those that come before any sentence are the text's own."""
    own_headers = found.end() if (found := _ONLY_HEADERS.match(text)) else 0
    for found in _HEADER_BLOCK.finditer(text, max(own_headers - 1, 0)):
        is_a_mails = _HAS_SUBJECT.search(found[1]) and _HAS_DATE_OR_RECIPIENT.search(found[1])
        if is_a_mails or (found.start() + 1 < found.start(1) and "@" in found[1]):  # below a dividing line
            return [] if _FORWARDED.search(text, max(found.start() - 40, 0), found.start(1)) else [found.start()]
    return []


def _unmarked_attribution(text: str) -> list[int]:
    """Find an attribution whose mail has no marks. It needs a time, or it may be a sentence of the author's."""
    for found in _ATTRIBUTION.finditer(text) if ":\n" in text or "：\n" in text else ():
        if not found[2] and _NAMES_A_WRITER.search(found[1]) and _HAS_A_TIME.search(found[1]):
            return [found.start()]
    return []
