"""A mail's identity is a hash that every copy of it shares, whatever headers were added on the way.

Ledgers and histories store identities, so the hash of any given bytes must never change. That is why this module finds
the end of the headers by a rule of its own, which mending the MIME reader can't move.
"""

import re

from xxhash import xxh3_128_hexdigest

from streamnb.reading.mail.header_block import LONGEST_BLOCK, identifying_fields
from streamnb.reading.mail.mime import find_mail

_FIELD_NAME = re.compile(rb"[!-9;-~]+[ \t]*:")


def identity_of(raw: bytes) -> str:
    """Return the hash of a mail's Message-ID, From, Date and body, as 32 hexadecimal digits."""
    source, start = find_mail(raw)
    head, body = b"", source[start:]
    if _FIELD_NAME.match(body, 0, 1000):
        head, _, body = body.partition(b"\n\n")
    return xxh3_128_hexdigest(identifying_fields(head[:LONGEST_BLOCK]) + body.rstrip(b"\n"))
