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
_SUBJECT_OR_SENT = (
    "subject|sent|betreff|gesendet|objet|envoyé|asunto|assunto|enviad[oa](?: el| em)?|oggetto|inviato|onderwerp|"
    "verzonden|ämne|emne|temat|aihe|konu|тема|主题|主旨|件名|제목"
)
_HEADER = r"[ \t*]{0,9}+[^\s:：>][^\n:：]{0,24}+[:：][^\n]*+"
_HEADERS = rf"[ \t*]{{0,9}}+(?:{_FROM}) ?[:：][^\n]*+(?:\n\n?{_HEADER}){{1,8}}+"
_ORIGINAL = r"-{2,9}+ ?(?:original ?(?:message|nachricht)|ursprüngliche nachricht|message d'origine|mensaje original)"

_HEADER_BLOCK = re.compile(rf"\n(?:[-_]{{2}}[^\n]{{0,100}}+\n++)?({_HEADERS})", re.I)
_IS_A_MAILS = re.compile(rf"\A[^\n]*@|^[ \t*]*+(?:{_SUBJECT_OR_SENT}) ?[:：]", re.I | re.M)
_ONLY_HEADERS = re.compile(rf"\s*+(?:{_HEADER}\n?)*+")
_FORWARDED = re.compile(r"forwarded|weitergeleitet|transféré|reenviado|encaminhad|inoltrato|doorgestuurd", re.I)
_DIVIDER = re.compile(rf"{_ORIGINAL}|##- [^\n]{{0,80}} -##|-- ?reply above this line", re.I)
# It names who wrote, and mail programs wrap it when it is long.
_ATTRIBUTION = re.compile(
    r"\n((?:(?:On|Am|Le|El|Em|Il|Op|In) [^\n]{0,150}+(?<![.?!:])\n)?[^\n>][^\n]{0,250}+(?<=[:：]))(?=\n++[ \t]*+(>?))"
)
_NAMES_A_WRITER = re.compile(rf"{_WROTE}|@[\w.-]++> ?:", re.I)
_HAS_A_TIME = re.compile(r"\d:\d\d|\b20\d\d\b[^\n]*@")  # or a year and an address
_UNBROKEN_ATTRIBUTION = re.compile(r" On (?:\w++,? )?(?:\w++ )?\d[^\n]{5,150}? wrote: ")
_MARKED_LINES = re.compile(r"(?:\n[ \t]{0,8}+>[^\n]*+)++")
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

    An excerpt is the author's choice: it stands between their own lines, and no mail program has introduced it.
    """
    blocks = list(_MARKED_LINES.finditer(text)) if ">" in text else []
    if not blocks:
        return text, "", ""
    attributions = {found.end(): found.start() for found in _ATTRIBUTION.finditer(text) if _is_attribution(found)}
    start_of_own, end_of_own = len(text) - len(text.lstrip()), len(split_signature(text)[0].rstrip())
    own, excerpts, quoted, done, is_attributed = list[str](), list[str](), list[str](), 0, False
    for block in blocks:
        start = attributions.get(done + len(text[done : block.start()].rstrip("\n")), block.start())
        is_attributed = is_attributed or start < block.start()
        is_outside = start < start_of_own or block.end() >= end_of_own
        if not is_attributed and _NO_QUOTE.match(block[0]):
            start = block.end()
        (quoted if is_attributed or is_outside else excerpts).append(text[start : block.end()])
        own.append(text[done:start])
        done = block.end()
    return "".join([*own, text[done:]]), "".join(excerpts), "".join(quoted)


def _is_attribution(found: re.Match[str]) -> bool:
    return bool(found[2] and (_NAMES_A_WRITER.search(found[1]) or _HAS_A_TIME.search(found[1])))


def _header_block(text: str) -> list[int]:
    """Find the first copy of a mail's headers. Those that a text starts with are its own."""
    own_headers = found.end() if (found := _ONLY_HEADERS.match(text)) else 0
    for found in _HEADER_BLOCK.finditer(text, max(own_headers - 1, 0)):
        if _IS_A_MAILS.search(found[1]) and not _FORWARDED.search(text, max(found.start() - 40, 0), found.start(1)):
            return [found.start()]
    return []


def _unmarked_attribution(text: str) -> list[int]:
    """Find an attribution whose mail has no marks. It needs a time, or it may be a sentence of the author's."""
    for found in _ATTRIBUTION.finditer(text) if ":\n" in text or "：\n" in text else ():
        if not found[2] and _NAMES_A_WRITER.search(found[1]) and _HAS_A_TIME.search(found[1]):
            return [found.start()]
    return []
