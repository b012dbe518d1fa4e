"""The journal knows messages, people and places by 64-bit hashes, where 0 stands for none.

Only teachers, open labels and users' reports have names in the clear.
"""

from xxhash import xxh3_64_intdigest

from streamnb.reading.mail.parsed import as_message_id

UNKNOWN_SENDER = 1  # in place of the sender of a migrated message, whose sender and Message-ID were never recorded
UNKNOWN_USER = 1  # in place of the user of a migrated message of the sample
UNKNOWN_VOUCHER = 1  # in place of the domain that vouched for a mail whose headers are gone
ANY_TEXT = 1  # in place of the text of a row's update, which replaces the row's earlier lessons whatever their text


def hash_name(name: str | None) -> int:
    """Hash an id, a teacher or a place."""
    return xxh3_64_intdigest(name.encode(errors="replace")) if name else 0


def hash_lesson(id: str, content: str) -> int:
    """Make a lesson's key from its message's id and the hash of its content."""
    return xxh3_64_intdigest(f"{id} {content}".encode(errors="replace"))


def hash_alias(id: str | None) -> int:
    """Hash an id as a mail's Message-ID, or return 0 if it can't be one."""
    return hash_name(id and as_message_id(id))


def hash_sender(address: str | None) -> int:
    return hash_name(address and f"from {address.lower()}")


def hash_user(user: str | None) -> int:
    return hash_name(user and f"for {user.lower()}")
