"""An opaque S/MIME signature wraps the mail that it signs, and mail programs show that mail.

Only the content is found here, and the signature isn't checked. The start of a long part is enough for that, which a
full ASN.1 parser would refuse.
"""

import re

MOST_CHUNKS = 10_000

# The object identifiers of signed data and then of its content (RFC 5652), and the tag that the content is in.
_BEFORE_CONTENT = re.compile(
    rb".{2,6}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02.{0,500}?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01(?=\xa0)",
    re.S,
)
_OCTETS, _CHUNKED_OCTETS = 0x04, 0x24
_CONTENT = 0xA0  # after the content, the same tag starts the certificates


def signed_content(data: bytes) -> bytes:
    """Return the content of BER-encoded signed data, which may come in chunks. Anything else has none."""
    if not (found := _BEFORE_CONTENT.match(data)):
        return b""
    at, chunks = found.end(), list[bytes]()
    for _ in range(MOST_CHUNKS):
        if at + 1 >= len(data) or not (data[at] in (_OCTETS, _CHUNKED_OCTETS) or (data[at] == _CONTENT and not chunks)):
            break
        tag, length, at = data[at], data[at + 1], at + 2
        if length & 0x80:  # it says how many bytes the real length has
            length, at = int.from_bytes(data[at : at + (length & 0x7F)]), at + (length & 0x7F)
        if tag == _OCTETS:
            chunks.append(data[at : at + length])
            at += length
    return b"".join(chunks)
