"""A scored mail is marked as SpamAssassin would mark it, with X-Spam headers and a score in points."""

import re

REQUIRED = 5.0  # SpamAssassin's usual threshold, which stands for the cut-off
SMALLEST_SPAN = 0.1  # the least range of scores that maps to those five points, since a cut-off may be 0

_END_OF_HEADERS = re.compile(rb"^\r?\n", re.MULTILINE)
_FORGED = re.compile(rb"^(?:X-Spam-[!-9;-~]*+[ \t]*+:.*\n?(?:[ \t].*\n?)*+)++", re.MULTILINE | re.IGNORECASE)
_ENVELOPE = re.compile(rb"(\xef\xbb\xbf)?(From [^:\n].*\n)?")


def mark(mail: bytes, added: list[str]) -> tuple[bytes, bytes]:
    """Return the header block, with the added headers in place of any X-Spam ones, and the body.

    No other byte changes. They go first, unless another header quotes a status: Rspamd believes the last that it sees.
    """
    start = envelope.end() if (envelope := _ENVELOPE.match(mail)) else 0
    end = blank.end() if (blank := _END_OF_HEADERS.search(mail)) else len(mail)
    newline = "\r\n" if mail[start : mail.find(b"\n", start)].endswith(b"\r") else "\n"
    ours = "".join(header + newline for header in added).encode()
    theirs, gap = _FORGED.sub(b"", mail[start : blank.start() if blank else end]), blank[0] if blank else b""
    is_quoted = b"X-Spam-Status:" in theirs and theirs.endswith(b"\n")
    return mail[:start] + (theirs + ours if is_quoted else ours + theirs) + gap, mail[end:]


def to_points(score: float, cutoff: float, spam: bool) -> float:
    """Convert a score to SpamAssassin's scale.

    Exim compares the points with the threshold itself, so they keep clear of it, and rounding can't take them to the
    wrong side.
    """
    points = REQUIRED + REQUIRED * (score - cutoff) / max(cutoff, SMALLEST_SPAN)
    return min(max(points, REQUIRED + 0.1), 999) if spam else max(min(points, REQUIRED - 0.1), -999)
