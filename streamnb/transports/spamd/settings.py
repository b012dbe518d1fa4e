"""The `[spamd]` section."""

from ipaddress import IPv4Network, IPv6Network

from pydantic import IPvAnyNetwork

from streamnb.sections import Section

THIS_MACHINE = (IPv4Network("127.0.0.0/8"), IPv6Network("::1/128"))


class SpamdSettings(Section):
    listen: str | None = None
    allow: tuple[IPvAnyNetwork, ...] = THIS_MACHINE
    tell: tuple[IPvAnyNetwork, ...] = THIS_MACHINE
