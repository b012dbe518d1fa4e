"""What a filter knows of its users stands beside its counts, and stays with its name in a promotion."""

from dataclasses import dataclass, field

from streamnb.arrays.types import Dump
from streamnb.engine.fold.users.allowances import Allowances
from streamnb.engine.fold.users.sent_mail import SentRecords
from streamnb.journal.opinions import Opinions


@dataclass
class MailUsers:
    """These are the users' opinions, allowances and sent mail. Long work replaces a part whole."""

    opinions: Opinions = field(default_factory=Opinions)
    allowances: Allowances = field(default_factory=Allowances)
    sent: SentRecords = field(default_factory=SentRecords)
    unauthenticated: int = 0  # how many of their mails matched the allow list, but weren't authenticated

    def dump(self) -> Dump:
        parts = {"opinions": self.opinions.dump(), "allowances": self.allowances.dump(), "sent": self.sent.dump()}
        return parts | {"unauthenticated": self.unauthenticated}

    @classmethod
    def from_dump(cls, dump: Dump) -> "MailUsers":
        allowances, sent = Allowances.from_dump(dump["allowances"]), SentRecords.from_dump(dump["sent"])
        return cls(Opinions.from_dump(dump["opinions"]), allowances, sent, dump["unauthenticated"])
