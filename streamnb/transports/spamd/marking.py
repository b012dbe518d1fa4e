"""Adding our headers to a message."""

import re

_END_OF_HEADERS = re.compile(rb"^\r?\n", re.MULTILINE)
_FORGED = re.compile(rb"^X-Spam-[!-9;-~]*[ \t]*:.*\n?(?:[ \t].*\n?)*", re.MULTILINE | re.IGNORECASE)
_ENVELOPE = re.compile(rb"(\xef\xbb\xbf)?(From [^:\n].*\n)?")


def mark(mail: bytes, added: list[str]) -> tuple[bytes, bytes]:
    """The header block with ours in place of any X-Spam headers, and the body. No other byte changes."""
    start = envelope.end() if (envelope := _ENVELOPE.match(mail)) else 0
    end = blank.end() if (blank := _END_OF_HEADERS.search(mail)) else len(mail)
    newline = "\r\n" if mail[start : mail.find(b"\n", start)].endswith(b"\r") else "\n"
    ours = "".join(header + newline for header in added).encode()
    return mail[:start] + ours + _FORGED.sub(b"", mail[start:end]), mail[end:]
