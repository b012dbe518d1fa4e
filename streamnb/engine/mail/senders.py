"""Anyone can write any From or List-Id. These checks say which list has a sender, and whether to believe it."""

from collections.abc import Sequence

from streamnb.journal.hashes import hash_name
from streamnb.models.mail_settings import MailSettings
from streamnb.reading.mail.authentication import domain_of
from streamnb.reading.mail.parsed import ParsedMail

MOST_SENDERS = 100  # of one mail, that are looked up


class SenderChecks:
    """The checks follow a filter's sections of the config. Where those name two checkers, the first counts."""

    def __init__(self, sections: Sequence[MailSettings]) -> None:
        self._lists = [section.listed for section in sections if section.listed]
        self._authserv_id = next((section.authserv_id for section in sections if section.authserv_id), None)
        self.needs_authentication = not any(section.allow_unauthenticated for section in sections)
        self.has_lists = bool(self._lists)

    def list_with(self, mail: ParsedMail) -> str | None:
        """Name the list that has one of the mail's From addresses. If both do, that is "block"."""
        return self.list_with_any(mail.senders.found) if self._lists else None

    def list_with_any(self, addresses: Sequence[str]) -> str | None:
        listed = set(map(self._list_with_address, addresses[:MOST_SENDERS]))
        return "block" if "block" in listed else "allow" if "allow" in listed else None

    def is_believed(self, mail: ParsedMail) -> bool:
        """Say whether the From address is genuine enough for the allow list."""
        checks = mail.authentication(self._authserv_id)
        is_authenticated = domain_of(mail.sender) in checks.domains
        return _has_one_sender(mail) and not checks.has_failed and (is_authenticated or not self.needs_authentication)

    def voucher(self, mail: ParsedMail) -> int:
        """Return the hash of the authenticated domain that best vouches for the mail's source, or 0 if none does.

        For an address, only its own domain can. For a list, that of its id is best, but it may use another's servers.
        """
        if not (domains := mail.authentication(self._authserv_id).domains):
            return 0
        own = domain_of(mail.source.name), domain_of(mail.sender)
        candidates = (*own, *domains) if mail.source.name != mail.sender else own
        return hash_name(next((domain for domain in candidates if domain in domains), None))

    def is_vouched_for(self, mail: ParsedMail, voucher: int) -> bool:
        """Say whether the mail is authenticated as well as an earlier one of its source, which had this voucher."""
        if not _has_one_sender(mail) or self.seems_forged(mail, voucher):
            return False
        checks = mail.authentication(self._authserv_id)
        return not voucher or domain_of(mail.source.name) in checks.domains or voucher in map(hash_name, checks.domains)

    def seems_forged(self, mail: ParsedMail, voucher: int) -> bool:
        """Say whether the mail's authentication failed. Lists often break DMARC, so not where a list has a voucher."""
        return mail.authentication(self._authserv_id).has_failed and not (voucher and mail.source.name != mail.sender)

    def _list_with_address(self, address: str) -> str | None:
        """Name the list that has this address. The narrowest entry wins, and between equal ones, "block"."""
        address = address.rstrip(".")
        domain = address.rpartition("@")[2]
        parents = (f"@{domain[at:]}" for at in range(max(len(domain) - 255, 0), len(domain)) if domain[at] == ".")
        for entry in (address, f"@{domain}", *parents):
            if found := {listed[entry] for listed in self._lists if entry in listed}:
                return "block" if "block" in found else "allow"
        return None


def _has_one_sender(mail: ParsedMail) -> bool:
    return len(mail.senders.found) == 1 and mail.senders.is_well_formed
