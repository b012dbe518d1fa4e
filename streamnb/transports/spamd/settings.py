"""The config's `[spamd]` section is declared here."""

from ipaddress import IPv4Network, IPv6Network

from pydantic import IPvAnyNetwork

from streamnb.sections import Section

THIS_MACHINE = (IPv4Network("127.0.0.0/8"), IPv6Network("::1/128"))


class SpamdSettings(Section):
    """These settings say where spamd listens, which networks may use it (`allow`), and which may teach (`tell`)."""

    listen: str | None = None
    allow: tuple[IPvAnyNetwork, ...] = THIS_MACHINE
    tell: tuple[IPvAnyNetwork, ...] = THIS_MACHINE
