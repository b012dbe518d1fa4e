"""These functions find the domains that a mail links to."""

import re
from collections.abc import Sequence
from functools import lru_cache

MOST_LINKS, MOST_DOMAINS = 1000, 30

_HOST = re.compile(r"\n(?:(?:https?:|ftp:)?//(?:[^/@\s]*+@)?|mailto:[^@\s]*+@)([\w.-]{1,100}+)")
_SECOND_LEVELS = frozenset(["ac", "co", "com", "edu", "gov", "ne", "net", "or", "org"])


def hosts_of(links: str) -> list[str]:
    """Return the hosts of some links, which are given in lower case, one on each line."""
    return _HOST.findall(f"\n{links}")


def linked_domains(hosts: Sequence[str]) -> str:
    """Return the hosts' distinct domains in order, with spaces between."""
    domains = dict.fromkeys(map(_domain, hosts[:MOST_LINKS]))
    return " ".join(list(domains)[:MOST_DOMAINS])


@lru_cache(2000)
def _domain(host: str) -> str:
    """Return roughly the name that the host's owner registered."""
    labels = host.lower().strip(".").split(".")
    if labels[-1].isdigit():
        return "a-numeric-address"
    return ".".join(labels[-3:] if len(labels) > 2 and labels[-2] in _SECOND_LEVELS else labels[-2:])
