"""A site's checkers write what they found of a mail's sender in Authentication-Results headers (RFC 8601).

A sender can write such headers too, but only below the site's own. The reader is our own because the `authres` library
takes longer for one header than scoring takes for a mail, and refuses the headers of some common servers.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from streamnb.reading.links import plain_host, registered_domain
from streamnb.reading.mail.mime import Part

MOST_FIELDS, LONGEST_FIELD = 50, 8000

_FIELD = re.compile(rb"^(authentication-results|received)[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+)*+)", re.I | re.M)
_IN_COMMENT = r"[^()\\]++|\\."
_COMMENT = rf"\((?:{_IN_COMMENT}|\((?:{_IN_COMMENT}|\((?:{_IN_COMMENT})*+\))*+\))*+\)"
_COMMENT_OR_QUOTE = re.compile(
    rf'{_COMMENT}|"((?:[^"\\]++|\\.)*+)"|["(].*+', re.S
)  # one that never ends takes the rest
_SEPARATORS = re.compile(r"[\s;=]")
_RESULT = re.compile(r"\s*+(spf|dkim|dmarc)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w++)")
_CHECKED_NAME = {
    "spf": re.compile(r"\ssmtp\.mailfrom\s*+=\s*+(\S++)"),
    "dkim": re.compile(r"\sheader\.[di]\s*+=\s*+(\S++)"),
    "dmarc": re.compile(r"\sheader\.from\s*+=\s*+(\S++)"),
}
_LOCAL_HOP = re.compile(rb"\s*+from \S++ \((?:[\w.]++ )?\[(?:127\.0\.0\.1|(?:IPv6:)?::1)\]\)")  # as to amavis
_FAILURE = re.compile(rb"[;\s]dmarc(?:[\s/\d]|\([^()]*+\))*+=(?:\s|\([^()]*+\))*+fail", re.I)


class Authentication(NamedTuple):
    """The site's checks of a mail passed for these registered domains. Its From may have failed DMARC all the same."""

    domains: tuple[str, ...] = ()
    has_failed: bool = False


def read_authentication(mail: Part, author: str, authserv_id: str | None) -> Authentication:
    """Return what the checkers with this id found, or without one the topmost's. `author` is the From's domain.

    For each method, only the first header that reports it counts. A failure counts from any header, unless the site's
    own authenticate the author.
    """
    domains, reported, has_failed = dict[str, None](), set[str](), False
    for results in _own_results(mail, authserv_id):
        found = [(each[1], each[2], each.string) for each in map(_RESULT.match, results) if each]
        for method, result, text in found:
            has_failed |= (method, result) == ("dmarc", "fail")
            if result == "pass" and method not in reported:
                name = _CHECKED_NAME[method].search(text)
                domains[domain_of(name[1]) if name else author if method == "dmarc" else ""] = None
        reported.update(method for method, _, _ in found)
    if author not in domains:
        has_failed |= any(_FAILURE.search(b" " + each) for each in mail.headers(b"authentication-results"))
    return Authentication(tuple(each for each in domains if each and not (has_failed and each == author)), has_failed)


def domain_of(address: str) -> str:
    """Return the registered domain of an address or a host, by which DMARC compares them."""
    return registered_domain(plain_host(address.rpartition("@")[2][-255:]))


def _own_results(mail: Part, authserv_id: str | None) -> Iterator[list[str]]:
    """Yield the parts of each header with this id, down to the next Received from another machine."""
    has_begun = False
    for field in islice(_FIELD.finditer(mail.source[mail.head : mail.head_stop]), MOST_FIELDS):
        if field[1].lower() == b"received":
            if has_begun and not _LOCAL_HOP.match(field[2]):
                return
            continue
        parts = _COMMENT_OR_QUOTE.sub(_plain, field[2][:LONGEST_FIELD].decode(errors="replace").lower()).split(";")
        parts = parts[:-1] if len(field[2]) > LONGEST_FIELD else parts  # half a domain would be another's
        id = "" if not parts or "=" in parts[0] else "".join(parts[0].split()[:1])  # Exchange writes none
        id = id.partition("/")[0]  # OpenDKIM can add the job's id
        authserv_id = id if authserv_id is None else authserv_id
        if id == authserv_id:
            has_begun = True
            yield parts


def _plain(piece: re.Match[str]) -> str:
    """Return a quoted string as one word, and a comment as a space."""
    return " " if piece[1] is None else _SEPARATORS.sub("_", piece[1])
