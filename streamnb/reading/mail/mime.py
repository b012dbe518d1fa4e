"""The MIME reader finds a mail's headers and parts, for every extractor.

Any bytes give a result, and a part's body is only found, not copied or decoded. The reader is our own because the
ready-made parsers lose valid mail, or can be made to take seconds, and a stored model needs a result that no upgrade of
a library changes.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from streamnb.reading.decoding import decode_header, decode_text, decode_transfer
from streamnb.reading.mail.header_fields import INDEXED, first_values
from streamnb.reading.mail.smime import signed_content

LONGEST_HEAD = 2**20
MOST_PARTS, DEEPEST_PART = 500, 12
DEEPEST_MAIL = 3  # levels of mails attached to mails that a reader opens
MOST_PARAMETERS = 50  # of one header
MOST_SIGNATURES, SIGNED_BYTES = 3, 2**22
_SIGNED_TYPES = ("application/pkcs7-mime", "application/x-pkcs7-mime")
MAIL_TYPES = ("message/rfc822", "message/global")

_PREAMBLE = re.compile(rb"(?:\xef\xbb\xbf)?\n*+(?:From (?![ \t]*:)[^\n]*\n)?")
_NAME = re.compile(rb"[!-9;-~]{1,100}+[ \t]*+:")
_INDEX_OF = {name: index for index, name in enumerate(INDEXED)}
_NO_FIELD = re.compile(rb"\n(?![ \t]|[!-9;-~]{1,100}+[ \t]*+:)")
_TOKEN = re.compile(rb'(?:[\s"]|\([^()]*+\))*+([\w.+/-]*+)')
_PARAMETER = re.compile(
    rb'[;\s]([\w-]++)(\*\d*+\*?)?\s*+=\s*+(?:\([^()]*+\)\s*+)*+(?:"((?:[^"\\]++|\\.?)*+)"?|([^;\s]*+))'
)
_QUOTED_PAIR = re.compile(rb"\\(.)")
_FILE_NAMES = (b"name", b"filename")


class Part(NamedTuple):
    """A part is a whole mail or one MIME entity in it, held as offsets into the mail's bytes.

    Its header block is `source[head:head_stop]`, and its body is `source[start:stop]`.
    """

    type: str
    parameters: Mapping[bytes, bytes]
    spans: list[list[int]]  # for each header in `INDEXED`, the start and stop of its first value
    source: bytes
    head: int
    head_stop: int
    start: int
    stop: int

    @property
    def charset(self) -> str:
        return self.parameters.get(b"charset", b"").decode("latin-1").strip("' ")

    @property
    def encoding(self) -> str:
        return _token(self.header(b"content-transfer-encoding"))

    @property
    def disposition(self) -> str:
        return _token(self.header(b"content-disposition"))

    @property
    def filename(self) -> str:
        name = _parameters(self.header(b"content-disposition")).get(b"filename") or self.parameters.get(b"name")
        return decode_header(name, "") if name else ""

    @property
    def is_mail(self) -> bool:
        """Whether the part is an attached mail, by its type or by a file name that ends in .eml."""
        if self.type == "application/octet-stream":
            return self.filename.lower().endswith(".eml")
        return self.type in MAIL_TYPES

    @property
    def is_signed(self) -> bool:
        """Whether the part may be an opaque S/MIME signature, by its type or by a file name that ends in .p7m."""
        if self.type == "application/octet-stream":
            return self.filename.lower().endswith(".p7m")
        return self.type in _SIGNED_TYPES

    def has(self, name: bytes) -> bool:
        """Return whether the part has this header, whose lower-case name must be in `INDEXED`."""
        return self.spans[_INDEX_OF[name]][0] > 0

    def header(self, name: bytes) -> bytes:
        """Return the first value of a header in `INDEXED`, still folded and encoded. A missing one is empty."""
        start, stop = self.spans[_INDEX_OF[name]]
        return self.source[start:stop]

    def headers(self, name: bytes) -> list[bytes]:
        """Return all the values of any header, from the top."""
        field = re.compile(rb"\n%b[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+)*+)" % name, re.IGNORECASE)
        return field.findall(b"\n" + self.source[self.head : self.head_stop])

    def content(self, most_bytes: int) -> bytes:
        """Return the first `most_bytes` of the body, with the transfer encoding then undone."""
        return decode_transfer(self.source[self.start : min(self.stop, self.start + most_bytes)], self.encoding)


def read_part(raw: bytes) -> Part:
    """Return a whole mail as a part. `leaves` finds the parts inside it."""
    source, start = find_mail(raw)
    if b"\r" in source and b"\n\n" not in source:  # lines end in CR, as on old Macs, or CRLF was converted twice
        source, start = find_mail(source.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    return _part(source, start, len(source), "text/plain")


def find_mail(raw: bytes) -> tuple[bytes, int]:
    """Return the bytes with plain line feeds, and where the mail starts: after a BOM, blank lines or an mbox envelope.

    Stored identities depend on the result, so it must not change.
    """
    source = raw.replace(b"\r\n", b"\n") if b"\r" in raw else raw
    preamble = _PREAMBLE.match(source)
    return source, preamble.end() if preamble else 0


def leaves(whole: Part, most: int = MOST_PARTS) -> Iterator[Part]:
    """Yield the parts that hold no others. An attached mail is a leaf, and a multipart that can't be split is text.

    Alternatives come with the last first, since that is the one that is shown. An opaque signature is followed by the
    parts that it wraps.
    """
    waiting, parts, signatures = [(whole, 0)], 1, 0
    while waiting:
        part, depth = waiting.pop()
        if not part.type.startswith("multipart/"):
            yield part
            if part.is_signed and (signatures := signatures + 1) <= MOST_SIGNATURES:
                signed = signed_content(part.content(SIGNED_BYTES))
                waiting += [(read_part(signed), depth + 1)] if signed else []
        elif depth < DEEPEST_PART and (children := _children(part, most - parts)):
            parts += len(children)
            waiting += [(child, depth + 1) for child in children[:: 1 if part.type.endswith("/alternative") else -1]]
        else:
            yield part._replace(type="text/plain")


def attached_mails(raw: bytes) -> list[bytes]:
    """Return the bytes of each mail that is attached to this one."""
    return [part.content(len(raw)) for part in leaves(read_part(raw)) if part.is_mail]


def _part(source: bytes, head: int, stop: int, default_type: str) -> Part:
    """Return the part in `source[head:stop]`."""
    head_stop = start = head
    if _NAME.match(source, head, stop):
        end = source.find(b"\n\n", head, stop)
        if end < 0:  # the body, if there is one, follows without a blank line
            body = _NO_FIELD.search(source, head, min(stop, head + LONGEST_HEAD))
            end = body.start() if body else stop
        head_stop, start = min(end, head + LONGEST_HEAD), min(end + (2 if source.startswith(b"\n\n", end) else 1), stop)
    elif source.startswith(b"\n", head, stop):  # the blank line of a part that has no headers
        start += 1
    spans = first_values(source, head, head_stop).tolist()
    first, last = spans[_INDEX_OF[b"content-type"]]
    declared = source[first:last]
    type = _token(declared)
    return Part(
        type if "/" in type else default_type, _parameters(declared), spans, source, head, head_stop, start, stop
    )


def _children(part: Part, most: int) -> list[Part]:
    """Split a multipart into at most `most` parts. If it has more, the last one holds the rest."""
    source, boundary = part.source, part.parameters.get(b"boundary", b"").rstrip()
    default_type = "message/rfc822" if part.type == "multipart/digest" else "text/plain"
    children: list[Part] = []
    delimiter, at, start = b"\n--" + boundary, max(part.start - 1, 0), None
    for _ in range(4 * most if boundary else 0):
        if len(children) == most - 1 or (found := source.find(delimiter, at, part.stop)) < 0:
            break
        at = source.find(b"\n", found + len(delimiter), part.stop)
        at = part.stop if at < 0 else at
        if (rest := source[found + len(delimiter) : at].rstrip()) in (b"", b"--"):
            if start is not None:
                children.append(_part(source, min(start, found), found, default_type))
            start = min(at + 1, part.stop)
            if rest:
                return children
    return children if start is None else [*children, _part(source, start, part.stop, default_type)]


@lru_cache(200)
def _token(value: bytes) -> str:
    """Return the first word of a header's value that is outside any comment, in lower case."""
    token = _TOKEN.match(value)
    return token[1][:100].decode().lower() if token else ""


@lru_cache(200)
def _parameters(value: bytes) -> Mapping[bytes, bytes]:
    """Return a header's parameters by lower-case name, with RFC 2231's continuations joined and decoded."""
    parameters: dict[bytes, bytes] = {}
    pieces: dict[bytes, dict[int, bytes]] = {}  # of each continued parameter, by their numbers
    charsets: dict[bytes, bytes] = {}  # of file names
    for name, continued, quoted, plain in _PARAMETER.findall(value.replace(b"\n", b""))[:MOST_PARAMETERS]:
        name, given = name.lower(), quoted or plain
        if name not in _FILE_NAMES:  # in those, mail programs write backslashes as they are
            given = _QUOTED_PAIR.sub(rb"\1", quoted) or plain
        if continued.endswith(b"*"):  # charset'language'text, with percent escapes
            labels, _, escaped = given.rpartition(b"'")
            given = unquote_to_bytes(escaped)
            if labels and name in _FILE_NAMES:
                charsets[name] = labels.partition(b"'")[0]
        if continued:
            pieces.setdefault(name, {}).setdefault(int(continued.strip(b"*")[:9] or 0), given)
        else:
            parameters.setdefault(name, given)
    parameters |= {name: b"".join(piece for _, piece in sorted(each.items())) for name, each in pieces.items()}
    for name, charset in charsets.items():
        parameters[name] = decode_text(parameters[name], charset.decode("latin-1")).encode()
    return parameters
