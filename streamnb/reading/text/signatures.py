"""`split_signature` finds where a text's signature begins: at a line `--`, a farewell, a name or a legal notice.

Every pattern starts with a line's end, so none matches the first line.
"""

import re

LONGEST = 3000  # characters of a signature, with its legal notice

_FAREWELLS = (
    r"(?:with )?(?:(?:kind|best|warm|many)(?:est)? )?(?:regards|wishes|thanks)|thank you|thanks (?:again|in advance)|"
    r"thanks (?:and|&) (?:best |kind )?regards|(?:all the )?best|br|rgds|cheers|respectfully|(?:yours )?sincerely|"
    r"sincerely yours|yours(?: faithfully| truly)?|(?:mit )?(?:freundliche|beste|viele|liebe)n? grü(?:ß|ss)en?|"
    r"gru(?:ß|ss)|mfg|danke|vielen dank|(?:bien )?cordialement|merci|(?:un )?saludos?(?: cordiales)?|atentamente|"
    r"gracias|atenciosamente|cumprimentos|(?:cordiali|distinti) saluti|grazie|(?:met )?vriendelijke groet(?:en)?|"
    r"med (?:vänliga? hälsning(?:ar)?|venlig hilsen|vennlig hilsen)|mvh|pozdrawiam|saygılarımla|с уважением"
)
_NAME_PART = r"(?:(?-i:[^\W\d_a-zß-ÿа-я])[^\s\d,|:?!]{0,24}+|van|von|de|der|da|di|bin|al)"
_NAME = rf"{_NAME_PART}(?: {_NAME_PART}){{0,3}}+(?: ?[,|(–-][^\n?]{{0,100}}+)?[ \t]*+(?=\n|\Z)"
_FULL_NAME = rf"(?={_NAME_PART} {_NAME_PART}){_NAME}"
_CONTACT = r"[^\n]{0,80}?(?:\b(?:tel|phone|mobile|mob|fax|[tmp])[.:]? ?[+(\d]|\+\d\d|@\w+\.|www\.|https?://)"
_SHORT_LINE = r"(?:[^\s]++[ \t]*+){0,10}+"
_DEVICES = r"sent from (?:my|mail for|outlook|yahoo)|get outlook for|von meinem \w+ gesendet|envoyé de mon"
_THIS_MAIL = r"(?:this|the (?:information|contents?) [\w ]{0,30}?this) (?:e-?mail|message|communication|transmission)\b"
_STARTS = (
    r"--[ \t]?(?=\n)",
    rf"(?:{_FAREWELLS})(?:[,.!]?[ \t]*+(?:\s*+\Z|\n\s*+{_NAME})|, {_NAME})",
    rf"(?:{_DEVICES})[^\n.,?]{{0,40}}+(?:[.,]?[ \t]*+(?=\n|\Z)|[.,] please excuse)",
    r"[ *_-]{0,80}+(?:confidentiality not|disclaimer:)",
    rf"(?:notice: )?{_THIS_MAIL}[^.?]{{0,120}}?(?:confidential|privileged|intended (?:solely|only))",
    rf"{_FULL_NAME}(?:\n{_SHORT_LINE}){{0,4}}?\n{_CONTACT}",
)
_START = re.compile(rf"\n[ \t]{{0,8}}+(?:{'|'.join(_STARTS)})", re.I)
_POSTSCRIPT = re.compile(r"\nP\.? ?S\b[^\n]*+(?:\n[^\n]++)*+")
_GREETING = re.compile(
    r"\s*+(?:(?:hi|hello|hey|dear|good \w++|hallo|bonjour|hola)\b[^\n.?]{0,30}+(?=\n|\Z))?\s*+", re.I
)


def split_signature(text: str) -> tuple[str, str]:
    """Return a text without its signature, and the signature. A postscript is the author's own again."""
    greeting = _GREETING.match(text)
    found = _START.search(text, max(len(text) - LONGEST, greeting.end() if greeting else 0))
    if not found:
        return text, ""
    own, signature = text[: found.start()], text[found.start() :]
    return own + "".join(_POSTSCRIPT.findall(signature)), _POSTSCRIPT.sub("", signature)
