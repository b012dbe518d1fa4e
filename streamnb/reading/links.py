"""A link counts by its real domain: the name that was registered for the host to which it leads in the end."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from itertools import islice
from urllib.parse import unquote

from publicsuffixlist import PublicSuffixList

MOST_LINKS, MOST_DOMAINS = 1000, 30
LONGEST_LINK = 4000
MOST_WRAPPERS = 4  # around one link

# Browsers take backslashes for slashes, any number of those, and all before the last @ for a login.
_HOST = re.compile(r"(?:(?:https?|ftp):[/\\]*+|[/\\]{2,}+|mailto:(?=[^/?#]*@))(?:[^/\\?#@]*+@)*+([^/\\?#:]++)", re.I)
_NUMBER = re.compile(r"\d++|0x[0-9a-f]++")
_PLAIN_HOST = re.compile(r"[a-z0-9.-]*+")
_IGNORED = re.compile("[\x00-\x20\xad\u200b-\u200d\u2060\ufe00-\ufe0f\ufeff]++")
_AFTER_THE_HOST = re.compile(r"[!-,/;-@\[-^`{-~][^.]*+\.*+$")  # such as the bracket that a link in a text stands in
_PROOFPOINT_ESCAPES = str.maketrans("-_", "%/")  # of its version 2


def _query(path: str, name: str) -> str:
    return rf"{path}\?(?:[^#&]*+&)*?{name}=([^&#]++)"


# For each redirector's host, how its address goes on. The group is where it leads. Only known hosts count, since anyone
# can put a good address in the query of their own.
_REDIRECTORS = {
    r"(.*\.)?safelinks\.protection\.(outlook\.com|office365\.us)": _query("[^?#]*+", "url"),
    r"((www|maps)\.)?google\.(com|(com?\.)?[a-z]{2})": _query("/url", "(?:q|url)") + "|/amp/(?:s/)?(.++)",
    r"(www\.)?youtube\.com": _query("/redirect", "q"),
    r"(l|lm|m|www)\.(facebook|instagram)\.com": _query(r"/(?:l\.php)?", "u"),
    r"(www\.)?linkedin\.com": _query("/(?:redir/redirect|safety/go)/?", "url"),
    r".*\.cdn\.ampproject\.org": "/[cv]/(?:s/)?(.++)",
    r"slack-redir\.net": _query("/link", "url"),
    r"urldefense\.(proofpoint\.com|com|us)": _query("/v[12]/url", "u") + "|/v3/__(.+?)(?:__;|$)",
    r"linkprotect\.cudasvc\.com": _query("/url", "a"),
    r"secure-web\.cisco\.com": "/[^/]++/(.++)",
    r".*\.trendmicro\.com": _query("/wis/clicktime/v1/query", "url"),
    r".*\.awstrack\.me": "/L0/([^/]++)",
}
_REDIRECTOR = re.compile("|".join(f"(?P<n{number}>{host})" for number, host in enumerate(_REDIRECTORS)))
_REDIRECTIONS = {
    f"n{number}": re.compile(rf"(?::\d++)?(?:{rest})") for number, rest in enumerate(_REDIRECTORS.values())
}


def real_host(link: str) -> str:
    """Return the host to which a link leads, in lower case and with punycode decoded. It is empty if there is none."""
    if (path := link.find("/", len("https://"), 100)) > 0 and (host := _host_at_start(link[: path + 1])):
        return host
    return _unwrapped(link)


@lru_cache(5000)
def _host_at_start(start: str) -> str:
    """Return the host of any link that starts so, if the start settles that. Most links are looked up here."""
    if not (found := _HOST.match(start)) or found.end() != len(start) - 1:
        return ""
    host, redirection = _read_host(found[1])
    return "" if redirection else host


def _unwrapped(link: str) -> str:
    host = ""
    for _ in range(MOST_WRAPPERS):
        if " " in link or not link.isprintable():
            link = _IGNORED.sub("", link)
        if not (found := _HOST.match(link)):
            break
        host, redirection = _read_host(found[1][-255:])
        if not (redirection and (wrapped := redirection.match(link, found.end(), LONGEST_LINK))):
            break
        target = wrapped[wrapped.lastindex or 0]
        link = unquote(target.translate(_PROOFPOINT_ESCAPES) if "/v2/url?" in wrapped[0][:15] else target)
        link = link if _HOST.match(link) else f"//{host}{link}" if link.startswith("/") else f"//{link}"
    return host


def linked_domains(hosts: Iterable[str]) -> str:
    """Return the hosts' distinct domains in order, with spaces between."""
    domains = dict.fromkeys(map(registered_domain, filter(None, hosts)))
    return " ".join(islice(domains, MOST_DOMAINS))


@lru_cache(5000)
def registered_domain(host: str) -> str:
    """Return the name that the host's owner registered, by the public suffix list."""
    if _NUMBER.fullmatch(host.rpartition(".")[2]):
        return "a-numeric-address"
    return str(_public_suffixes().privatesuffix(host) or host)


def plain_host(host: str) -> str:
    """Return a host's name in lower case, with percent escapes, styled letters and punycode decoded."""
    if _PLAIN_HOST.fullmatch(host) and "xn--" not in host:
        return host.strip(".")
    if host.startswith("["):  # IPv6
        return "0"
    host = unicodedata.normalize("NFKC", _IGNORED.sub("", unquote(host))).lower().replace("。", ".")
    labels = _AFTER_THE_HOST.sub("", host).split(".")
    for number, label in enumerate(labels):
        if label.startswith("xn--") and len(label) < 64:
            with suppress(UnicodeError):
                labels[number] = label[4:].encode().decode("punycode").encode().decode()
    return "".join(".".join(labels).split()).strip(".")


@lru_cache(5000)
def _read_host(written: str) -> tuple[str, re.Pattern[str] | None]:
    """Return the plain host, and if it is a redirector's, the pattern for the rest of its address."""
    host = plain_host(written)
    found = _REDIRECTOR.fullmatch(host)
    return host, _REDIRECTIONS[str(found.lastgroup)] if found else None


@cache
def _public_suffixes() -> PublicSuffixList:
    return PublicSuffixList()
