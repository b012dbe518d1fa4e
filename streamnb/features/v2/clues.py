"""What a mail's headers say of its sender and its way here. Each clue has a name, and values without spaces."""

import re

from streamnb.features.v2.mime import Part

Clues = dict[str, str]  # the values are joined by spaces

MOST_RELAYS, MOST_VALUES = 8, 30
LONGEST_VALUE, LONGEST_CLUE = 400, 2000

_ADDRESS = re.compile(rb"(?<![\w.+=-])[\w.+=-]{1,64}+@[\w.-]{1,100}+")
_RELAY = re.compile(rb"(?<![\w.@-])(?:id|for)\s++\S++|([a-z0-9][\w.-]*+)")
_RESULT = re.compile(rb"\b(?:spf|dkim|dmarc|arc|compauth)=[a-z]++")
_SIGNER = re.compile(rb"(?:^|[;\s])d=([\w.-]++)")
_HOST = re.compile(r"(?:https?:|ftp:)?//(?:[^/@\s]*+@)?([\w.-]{1,100}+)|mailto:[^@\s]*+@([\w.-]{1,100}+)")
_SECOND_LEVELS = frozenset(["ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"])
_SHAPES = bytes.maketrans(
    bytes(range(48, 58)) + bytes(range(65, 91)) + bytes(range(97, 123)), b"9" * 10 + b"A" * 26 + b"a" * 26
)
_RUN = re.compile(rb"[9Aa]++")

_ADDRESSES = {
    b"from": "from", b"reply-to": "reply to", b"return-path": "bounces to", b"sender": "sent by", b"to": "to",
    b"cc": "cc",
}  # fmt: skip
_WORDS = {
    b"x-mailer": "mailer", b"user-agent": "mailer", b"x-mimeole": "mailer", b"precedence": "precedence",
    b"x-priority": "priority", b"importance": "priority", b"auto-submitted": "auto-submitted",
}  # fmt: skip
# Dates, other filters' verdicts, and what delivery and mail stores add: a reported copy has these, and the
# message that was scored didn't.
_NOT_EVIDENCE = re.compile(
    rb"spam|date|time|bogosity|virus|junk|^x-(?:keywords|uid|imap|mozilla|original-to|gm-|gmail-)"
    rb"|^(?:x-)?(?:status|delivered-to|envelope-to)$|^(?:content-length|lines)$"
)


def header_clues(mail: Part) -> Clues:
    found: dict[str, list[bytes]] = {}
    headers = mail.headers
    for header, name in _ADDRESSES.items():
        if header in headers:
            addresses = _ADDRESS.findall(headers[header][0][:LONGEST_VALUE].lower())
            addresses = addresses[-1:] if header == b"from" else addresses[:5]  # a display name comes first
            found[name] = addresses or [b"nobody"]
            found[f"{name} domain"] = [address.partition(b"@")[2] for address in addresses]
    for header, name in _WORDS.items():
        if header in headers:
            found.setdefault(name, []).extend(headers[header][0][:100].lower().split())
    relays = b" ".join([line[:LONGEST_VALUE].partition(b";")[0] for line in headers.get(b"received", [])[:MOST_RELAYS]])
    found["relay"] = _RELAY.findall(relays.lower())
    found["list"] = mail.header(b"list-id").lower().rpartition(b"<")[2].strip(b"> \n\t").split()[:1]
    found["authentication"] = _RESULT.findall(mail.header(b"authentication-results").lower())
    found["signed by"] = _SIGNER.findall(b";".join(headers.get(b"dkim-signature", [])[:3])[:10_000].lower())[:3]
    own, _, host = mail.header(b"message-id")[:LONGEST_VALUE].strip(b"<> \n\t").partition(b"@")
    found["message-id domain"], found["message-id shape"] = [host.lower()], [_shape(own)]
    found["has header"] = [name for name in list(headers)[:200] if not _NOT_EVIDENCE.search(name)][-MOST_VALUES:]
    return {name: b" ".join(values)[:LONGEST_CLUE].decode(errors="replace") for name, values in found.items() if values}


def linked_domains(links: list[str]) -> str:
    hosts = dict.fromkeys(host[1] or host[2] for host in map(_HOST.match, links[:1000]) if host)
    return " ".join(list(dict.fromkeys(map(_domain, hosts)))[:MOST_VALUES])


def _domain(host: str) -> str:
    """Roughly the name that its owner registered."""
    labels = host.strip(".").split(".")
    if labels[-1].isdigit():
        return "a-numeric-address"
    return ".".join(labels[-3:] if len(labels) > 2 and labels[-2] in _SECOND_LEVELS else labels[-2:])


def _shape(text: bytes) -> bytes:
    """A mail program makes its ids in one way: runs of letters and digits by their length, and the marks between."""
    return _RUN.sub(lambda run: b"%d" % len(run[0]), text[:80].translate(_SHAPES)).replace(b" ", b"")
