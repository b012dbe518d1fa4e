"""A mail that a user sent is neither scored nor learned. It becomes an entry with a few hashes, for its replies."""

import time

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.named_model import NamedModel
from streamnb.errors import Refusal, Skipped
from streamnb.journal.entries import SentMail
from streamnb.journal.hashes import hash_alias, hash_sender, hash_user
from streamnb.messages.message import Message
from streamnb.reading.mail.parsed import ParsedMail


def sent_entry(fold: Fold, model: NamedModel, message: Message) -> tuple[str, SentMail]:
    """Return the id and the entry of a sent mail, or refuse it."""
    mail, now = ParsedMail(message.content), time.time()
    if not fold.model(model.family).settings.gives_verdicts:
        raise Refusal("invalid", f"only a filter remembers sent mail, and {model.family} is none")
    if not mail.message_id:
        raise Skipped("this sent mail has no Message-ID, so no reply can name it")
    users = list(map(hash_user, _names(str(message.user), mail.sender)))
    entry = SentMail(
        time=now, model=model.family, users=users, alias=hash_alias(mail.message_id), sender=hash_sender(mail.sender)
    )
    if message.written and fold.erasures.cover([*users, entry.alias, entry.sender], entry.alias, message.written, now):
        raise Skipped("this sent mail has been erased")
    return message.id or mail.message_id, entry


def _names(user: str, address: str) -> list[str]:
    """Return the user's name with and without a domain, since a login and a mailbox's folder often differ so."""
    if "@" in user:
        return [user, user.partition("@")[0]]
    return [user, address] if address.partition("@")[0] == user else [user]
