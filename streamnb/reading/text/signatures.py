"""`split_signature` finds where a text's signature begins.

Losing the author's question costs far more than keeping a signature. So only two signs are believed whatever follows
them: a line `--`, and a farewell with a name below it. After any other, there must be no sentence of the author's.
"""

import re

from streamnb.reading.text.sentences import is_sentence

MOST_LINES = 60  # of a signature, with its legal notice
CARD_LINES = 6  # from a name to the first telephone number or address

_FAREWELLS = (
    r"(?:with )?(?:(?:kind|best|warm|many)(?:est)? )?(?:regards|wishes|thanks)|(?:all the )?best|br|rgds|cheers|"
    r"thank(?:s| you)(?: again| in advance| a lot| (?:so|very) much| for your (?:help|time))?|respectfully|"
    r"(?:yours )?sincerely|sincerely yours|yours(?: faithfully| truly)?|take care|"
    r"(?:mit )?(?:freundliche|beste|viele|liebe)n? grü(?:ß|ss)en?|gru(?:ß|ss)|mfg|danke|vielen dank|"
    r"(?:bien )?cordialement|merci|(?:un )?saludos?(?: cordiales)?|atentamente|gracias|atenciosamente|cumprimentos|"
    r"(?:cordiali|distinti) saluti|grazie|(?:met )?vriendelijke groet(?:en)?|pozdrawiam|saygılarımla|с уважением|"
    r"med (?:vänliga? hälsning(?:ar)?|venlig hilsen|vennlig hilsen)|mvh"
)
# "Kind regards," or "Thanks and regards", and perhaps a name on the same line.
_FAREWELL = re.compile(rf"(?:{_FAREWELLS})(?:,? ?(?:and|&|/) ?(?:{_FAREWELLS}))?(?:[,.!]*|, (?P<name>.+))", re.I)
_DEVICE = re.compile(
    r"(?:sent from|get outlook for|von meinem|envoyé de mon|enviado (?:desde mi|do meu)) [\w ]{0,20}?"
    r"(?:phone|ipad|ios|android|galaxy|samsung|blackberry|mobile|tablet|outlook|mail)\b.{0,50}",
    re.I,
)
_NOTICE = re.compile(
    r"[\W_]{0,80}+(?:confidentiality not|please consider the environment|(?:[\w ]{0,20}: )?"
    r"(?:the (?:information|contents?) [\w ]{0,30}?)?this (?:e-?mail|message|communication|transmission)\b"
    r"(?!.{0,80}\b(?:says|I|my)\b).{0,150}?(?:confidential|privileged|intended (?:solely|only)))",
    re.I,
)
# "Tel: +44 20 7946 0000", or a bare address, at the start of a line or of a part of one.
_CONTACT = re.compile(
    r"(?:^|[|•·] )(?:(?:tel|phone|mobile|mob|cell|fax|e-?mail|web|office|direct|[tmpew])\b[.:]* ?)?"
    r"(?:[+(]?\d[\d ().-]{7}|[\w.+-]{1,60}@\w|www\.|https?://)",
    re.I,
)
# These two pass over most lines quickly. Any sign but a notice has at most nine words before its end or a comma or bar.
_WORDS_OF_NOTICES = ("confidential", "privileged", "intended solely", "intended only", "consider the environment")
_MAY_BEGIN = re.compile(r"(?:[^ ,|]++ ?){1,9}+(?:$|[,|])")
_AFTER_A_NAME = re.compile(r" ?[,|(–] ?| - ")
_TWO_CAPITALS = re.compile(r"[^a-z]\S*+ (?:[a-z]{2,3} ){0,2}[^a-z]")
_PARTICLES = {"van", "von", "de", "der", "da", "di", "bin", "al"}
_GREETING = re.compile(r"(?:hi|hello|hey|dear|good \w+|hallo|bonjour|hola)\b[^.?]{0,30}", re.I)
_POSTSCRIPT = re.compile(r"\nP\.? ?S\b[^\n]*+(?:\n[^\n]++)*+")


def split_signature(text: str) -> tuple[str, str]:
    """Return a text without its signature, and the signature. A postscript is the author's own again."""
    pieces = text.rsplit("\n", 2 * MOST_LINES)
    filled = [at for at, piece in enumerate(pieces) if piece.strip()]
    lines = [pieces[at].strip(" \t*_") for at in filled]
    first = 2 if lines and _GREETING.fullmatch(lines[0]) else 1  # the author has said something before it
    may_have_notice = any(map(text.lower().__contains__, _WORDS_OF_NOTICES))
    for number in range(max(first, len(lines) - MOST_LINES), len(lines)):
        if (may_have_notice and _is_notice(lines[number:])) or (
            _MAY_BEGIN.match(lines[number]) and _begins_signature(lines[number:])
        ):
            own, signature = "\n".join(pieces[: filled[number]]), "\n" + "\n".join(pieces[filled[number] :])
            return own + "".join(_POSTSCRIPT.findall(signature)), _POSTSCRIPT.sub("", signature)
    return text, ""


def is_signature(text: str) -> bool:
    """Say whether a text is a signature from its first line on, or is empty."""
    lines = [stripped for line in text.split("\n", 2 * MOST_LINES) if (stripped := line.strip(" \t*_"))]
    return not lines or _is_notice(lines) or _begins_signature(lines)


def _begins_signature(lines: list[str]) -> bool:
    line, rest = lines[0], lines[1:]
    if line == "--":
        return not any(each.endswith(";") for each in rest)  # it begins a comment in SQL too
    if len(line) > 120:
        return False
    if farewell := _FAREWELL.fullmatch(line):
        if name := farewell["name"]:
            return _is_name(name.rstrip("."), 1) and _has_no_sentence(rest)
        return not rest or _is_name(rest[0].lstrip("-– "), 1) or (line.endswith(",") and _has_no_sentence(rest))
    is_card = _TWO_CAPITALS.match(line) and _is_name(line, 2) and any(map(_CONTACT.search, lines[:CARD_LINES]))
    return bool(is_card or _DEVICE.fullmatch(line)) and _has_no_sentence(rest)


def _is_notice(lines: list[str]) -> bool:
    """Say whether a legal notice begins here. Its first sentence may be wrapped."""
    return bool(_NOTICE.match(" ".join(line[:200] for line in lines[:3])))


def _is_name(line: str, least_words: int) -> bool:
    """Say whether a line is a name, perhaps with a title or a firm after it, as in "Ann de Vries, Purchasing"."""
    if not line[:1].isupper() or line.endswith((",", ":", "?", "!")):
        return False
    name, *rest = _AFTER_A_NAME.split(line, 1)
    words = [word for word in name.split() if word not in _PARTICLES]
    is_capitalised = all(word[0].isupper() and not any(map(str.isdigit, word)) for word in words)
    return (
        least_words <= len(words) <= 4
        and is_capitalised
        and not any(each[:1].islower() and "@" not in each for each in rest)
    )


def _has_no_sentence(lines: list[str]) -> bool:
    """Say whether these lines have nothing of the author's, up to any notice or postscript."""
    for number, line in enumerate(lines):
        if _is_notice(lines[number : number + 3]) or _POSTSCRIPT.match(f"\n{line}"):
            return True
        if line.endswith("?") or (is_sentence(line) and not (_DEVICE.fullmatch(line) or " | " in line)):
            return False
    return True
