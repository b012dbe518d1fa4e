"""These functions find the earlier mail that a reply quotes, and a mail that is forwarded.

A mail program either marks each quoted line with `>`, or puts the whole earlier mail below a heading. The patterns
start with a line's end, which is quick to search for, so the text must start with one too.
"""

import re
from collections.abc import Iterator

from streamnb.reading.text.signatures import is_signature

_WROTE = (
    "wrote|schrieb|écrit|escribió|escreveu|scritto|schreef|skrev|kirjoitti|napisał|pisze|napsal|yazdı|"
    "написал|пишет|写道|寫道|書きました|작성"
)
_FROM = "from|von|de|da|van|från|fra|od|lähettäjä|kimden|от|发件人|寄件者|差出人|보낸 사람"
_SUBJECT = "subject|betreff|objet|asunto|assunto|oggetto|onderwerp|ämne|emne|temat|aihe|konu|тема|主题|主旨|件名|제목"
_RECIPIENT = "to|an|à|para|a|aan|till|til|do|vastaanottaja|kime|кому|收件人|收件者|宛先|받는 사람"
_HEADER = r"[ \t*]{0,9}+[^\s:：>][^\n:：]{0,24}+[:：][^\n]*+(?:\n[^\n:@]{0,80}+@[^\n:]*+){0,5}+"  # addresses wrap

# "From: ..." and the headers below it, perhaps under a dividing line.
_HEADER_BLOCK = re.compile(
    rf"\n(?P<divider>[-_]{{2}}[^\n]{{0,100}}+\n++)?[ \t*]{{0,9}}+(?:{_FROM}) ?[:：][^\n]*+(?:\n\n?{_HEADER}){{1,8}}+",
    re.I,
)
_HAS_SUBJECT = re.compile(rf"\n[ \t*]*+(?:{_SUBJECT}) ?[:：]([^\n]*+)", re.I)
_HAS_RECIPIENT = re.compile(rf"\n[ \t*]*+(?:sent|{_RECIPIENT}) ?[:：]", re.I)
_OWN_HEADERS = re.compile(
    r"(?:\s*+(?:[\w-]{1,30}+:[^\n]*+|[^\s.!,]*+[.!,]\S++(?=\n)))*+"
)  # or the rest of a wrapped one
_DIVIDER = re.compile(
    r"--(?<!---)-{0,9}+ ?(?:original ?(?:message|nachricht)|ursprüngliche nachricht|message d'origine|mensaje original"
    r"|reply above this line|on [^\n]{5,150}? wrote ?--"  # Zoho
    r"|-*+\n++[^\n,]{1,60}+, \w{3} \d\d?, \d{4},? \d\d?:\d\d)"  # Zendesk's "Ann Lee, Mar 2, 2026, 09:14"
    r"|##- [^\n]{0,80} -##",
    re.I,
)
# Some exports put a whole mail on one line.
_UNBROKEN_HEADING = re.compile(
    r" (?:On (?:\w++,? ){0,4}?20\d\d\b[^\n]{0,20}?\d:\d\d[^\n]{1,120}? wrote: "
    r"|From: [^\n]{3,120}? Sent: [^\n]{5,60}? To: )"
)
_FORWARDING = re.compile(
    r"\n[-> ]{0,20}+(?:(?:begin )?forwarded message|weitergeleitete nachricht|message transféré"
    r"|mensaje reenviado)[-: ]*+\n",
    re.I,
)
# A line that ends in a colon, as "On Monday, Ann wrote:" does, which may be wrapped. `mark` is that of the next line.
_INTRODUCTION = re.compile(
    r"\n(?P<line>(?:(?:On|Am|Le|El|Em|Il|Op|In) [^\n]{0,150}+(?<![.?!:])\n)?[^\n>][^\n]{0,250}+(?<=[:：]))"
    r"(?=\n++[ \t]*+(?P<mark>\S{0,3}>|))"
)
_NAMES_A_WRITER = re.compile(rf"{_WROTE}|@[\w.-]++> ?:", re.I)
_HAS_A_TIME = re.compile(r"\d:\d\d|\b20\d\d\b[^\n]*@")  # or a year and an address
_MARKED_LINES = re.compile(r"(?:\n[ \t]{0,8}+\|?>[^\n]*+)++")
_NO_QUOTE = re.compile(r"\s*+>(?:>> | ?[=$€£]?[=\d][^\n]*+\Z)")  # Python's prompt, or a comparison


def split_history(text: str) -> tuple[str, str]:
    """Split a text where the unmarked copy of an earlier mail begins."""
    headings = [next(_header_blocks(text), None), next(_unmarked_attributions(text), None)]
    headings.append(_DIVIDER.search(text) if "--" in text or "##" in text else None)
    headings.append(_UNBROKEN_HEADING.search(text) if " wrote: " in text or " Sent: " in text else None)
    start = min((heading.start() for heading in headings if heading), default=len(text))
    return text[:start], text[start:]


def split_forwarded(text: str, is_announced: bool) -> tuple[str, str]:
    """Return what comes before a forwarded mail, and that mail's subject and body, which are empty if there is none.

    Outlook heads a forwarded mail as it does a quoted one, so there only the subject `is_announced` by "FW:".
    """
    heading = _FORWARDING.search(text) or (next(_header_blocks(text), None) if is_announced else None)
    if not heading or split_history(text[: heading.start()])[1]:
        return text, ""
    mail = "\n" + text[heading.end() if heading.re is _FORWARDING else heading.start() :].strip()
    mail = re.sub(r"\n> ?", "\n", mail) if mail.startswith("\n>") else mail
    if headers := _HEADER_BLOCK.match(mail):
        mail = "\n" + "".join(_HAS_SUBJECT.findall(headers[0])).strip() + mail[headers.end() :]
    return text[: heading.start()], mail


def split_marked(text: str) -> tuple[str, str, str]:
    """Return a text without its marked lines, those of them that are excerpts, and the others.

    An excerpt is the author's choice. It stands between their own lines, or below one that ends in a colon. Once a mail
    program's line with a date has introduced its copy, no marked line is an excerpt.
    """
    blocks = list(_MARKED_LINES.finditer(text)) if ">" in text else []
    if not blocks:
        return text, "", ""
    introductions = {found.end(): found for found in _INTRODUCTION.finditer(text)}
    start_of_own = len(text) - len(text.lstrip())
    end_of_own = blocks[-1].end() if is_signature(text[blocks[-1].end() :]) else len(text)
    own, excerpts, quoted, done, is_copy = list[str](), list[str](), list[str](), 0, False
    for block in blocks:
        start, stop = block.span()
        introduction = introductions.get(_end_of_line_before(text, start))
        if introduction and (_NAMES_A_WRITER.search(line := introduction["line"]) or "@" in line):
            start, is_copy = introduction.start(), is_copy or bool(_HAS_A_TIME.search(line))
        elif not is_copy and _NO_QUOTE.match(block[0]):
            continue
        is_announced = introduction and start == block.start()
        is_excerpt = not is_copy and (is_announced or (start >= start_of_own and stop < end_of_own))
        (excerpts if is_excerpt else quoted).append(text[start:stop])
        own.append(text[done:start])
        done = stop
    return "".join([*own, text[done:]]), "".join(excerpts), "".join(quoted)


def _end_of_line_before(text: str, at: int) -> int:
    while at and text[at - 1] == "\n":
        at -= 1
    return at


def _header_blocks(text: str) -> Iterator[re.Match[str]]:
    """Find the copies of a mail's headers. Those that come before any sentence are the text's own."""
    own_headers = found.end() if (found := _OWN_HEADERS.match(text)) else 0
    for block in _HEADER_BLOCK.finditer(text, max(own_headers - 1, 0)):
        if (_HAS_SUBJECT.search(block[0]) and _HAS_RECIPIENT.search(block[0])) or (
            block["divider"] and "@" in block[0]
        ):
            yield block


def _unmarked_attributions(text: str) -> Iterator[re.Match[str]]:
    """Find the lines that say who wrote the unmarked mail below. Without a time, one may be the author's sentence."""
    for found in _INTRODUCTION.finditer(text) if ":\n" in text or "：\n" in text else ():
        if not found["mark"] and _NAMES_A_WRITER.search(found["line"]) and _HAS_A_TIME.search(found["line"]):
            yield found
