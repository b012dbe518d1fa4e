"""These functions decode a mail's transfer encodings, charsets, encoded words and HTML entities.

The standard library's decoders get only well-formed input, because that is where Python's versions agree.
"""

import binascii
import codecs
import encodings.aliases
import pkgutil
import re
import string
from functools import cache, lru_cache
from html import unescape

# What mail programs mean by these names.
_SUPERSETS = {
    "ascii": "utf-8", "iso8859-1": "cp1252", "iso8859-9": "cp1254", "tis-620": "cp874", "gb2312": "gb18030",
    "gbk": "gb18030", "big5": "cp950", "shift_jis": "cp932", "euc_kr": "cp949", "iso2022_jp": "iso2022_jp_ext",
}  # fmt: skip
_ALIASES = {"windows-31j": "cp932", "iso-8859-8-i": "iso8859-8", "unicode-1-1-utf-7": "utf-7", "gb_2312-80": "gb2312"}
_CHARSETS = ("utf-", "cp", "iso", "koi8", "mac-", "gb", "big5", "euc", "shift_jis", "hz", "johab")  # no other codecs
_ASCII_EXTENSIONS = ("cp1252", "iso8859-15")  # common charsets, whose decoders are slow
_NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/=".encode()))
_UUENCODINGS = ("uuencode", "x-uuencode", "uue", "x-uue")
_UUENCODED_LINE = re.compile(rb"^[!-M][ -`]{1,62}+$", re.M)
MOST_UUENCODED_LINES = 50_000
_FOOTER = re.compile(rb"\n(?:--|__| *+[^\s]++ ++[^\s])")
_SPACED_SOFT_BREAK = re.compile(rb"=[ \t]++\n")
_LEADING_ZEROS = re.compile(r"&#0+(?=\d)")
_LONG_NUMBER = re.compile(r"&#\d{10,}+;?")  # Python refuses to read one of 4,300 digits
_ENCODED_WORDS = re.compile(rb"=\?([^?\s*]{1,40}+)[^?\s]{0,20}+\?([bBqQ])\?([^?]*+)\?=(?:\s++(?==\?))?")


def decode_transfer(body: bytes, encoding: str) -> bytes:
    """Undo a Content-Transfer-Encoding: quoted-printable, base64 or uuencode. Any other leaves the body as it is."""
    if encoding in _UUENCODINGS:
        return decode_uuencoded(body) or body
    if encoding == "quoted-printable":
        return binascii.a2b_qp(_SPACED_SOFT_BREAK.sub(b"=\n", body))
    if encoding != "base64":
        return body
    if footer := _FOOTER.search(body):  # which a mailing list has added as plain text
        return b"%b\n%b" % (_decode_base64(body[: footer.start()]), body[footer.start() :])
    return _decode_base64(body)


def decode_uuencoded(body: bytes) -> bytes:
    """Decode the uuencoded lines of a body. Other lines, such as `begin`, are left out."""
    lines = _UUENCODED_LINE.findall(body)[:MOST_UUENCODED_LINES]
    return b"".join([binascii.a2b_uu(line[: 1 + ((line[0] - 32) * 4 + 2) // 3]) for line in lines])


def decode_text(data: bytes, charset: str) -> str:
    """Decode bytes in a declared charset, or as UTF-8 if that is missing or unknown. Bad bytes become U+FFFD."""
    codec = _codec(charset[:40])
    if codec in _ASCII_EXTENSIONS and data.isascii():
        return data.decode()
    try:
        text = data.decode(codec, "replace")
    except RuntimeError:  # from ISO-2022-JP-2, for some shifts
        return data.decode(errors="replace")
    return text.encode(errors="replace").decode() if codec == "utf-7" else text  # which can give surrogates


def decode_header(value: bytes, charset: str) -> str:
    """Decode a header's value, with its RFC 2047 encoded words.

    Bytes outside encoded words are UTF-8 by the standard. If they aren't, they are taken to have the body's `charset`.
    """
    if b"=?" not in value:
        return _decode_raw(value, charset)
    pieces = _ENCODED_WORDS.split(value)
    text, data = [_decode_raw(pieces[0], charset)], b""
    for at in range(1, len(pieces), 4):
        own_charset, encoding, encoded, following = pieces[at : at + 4]
        data += _decode_base64(encoded) if encoding in b"bB" else binascii.a2b_qp(encoded, header=True)
        if following or pieces[at + 4 : at + 5] != [own_charset]:  # a character may be split between two words
            text += decode_text(data, own_charset.decode("latin-1")), _decode_raw(following, charset)
            data = b""
    return "".join(text)


def decode_entities(text: str) -> str:
    """Replace HTML's character references, such as `&amp;` and `&#233;`, with their characters."""
    return unescape(_LONG_NUMBER.sub(" ", _LEADING_ZEROS.sub("&#", text)) if "&#" in text else text)


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _decode_raw(value: bytes, charset: str) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return decode_text(value, charset)


def _decode_base64(data: bytes) -> bytes:
    """Decode base64 whose padding may be missing, or may be in the middle."""
    pieces = data.translate(None, _NOT_BASE64).split(b"=", min(100 + len(data) // 20, 5000))
    runs = (run[:-1] if len(run) % 4 == 1 else run for run in pieces)
    return b"".join([binascii.a2b_base64(run + b"=" * (-len(run) % 4)) for run in runs if run and b"=" not in run])


@cache
def _codec_names() -> set[str]:
    modules = {module.name for module in pkgutil.iter_modules(encodings.__path__)}
    return {name.replace(".", "_") for name in (*modules, *encodings.aliases.aliases)}


@lru_cache(200)
def _codec(charset: str) -> str:
    """Return the name of the Python codec that reads a declared charset."""
    name = charset.lower().removeprefix("x-")
    name = encodings.normalize_encoding(_ALIASES.get(name, name.replace("windows-", "cp")))
    if name.replace(".", "_") not in _codec_names():  # Python would remember for ever that it has no such codec
        return "utf-8"
    try:
        codec = codecs.lookup(name).name
    except (LookupError, ValueError):
        return "utf-8"
    codec = _SUPERSETS.get(codec, codec)
    return codec if codec.startswith(_CHARSETS) else "utf-8"
