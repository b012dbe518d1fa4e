"""The journal knows messages, people and places by 64-bit hashes, and never by name. 0 stands for none."""

from xxhash import xxh3_64_intdigest

from streamnb.reading.mail.parsed import as_message_id


def hash_name(name: str | None) -> int:
    """Of an id, a teacher or a place."""
    return xxh3_64_intdigest(name.encode(errors="replace")) if name else 0


def hash_lesson(id: str, content: str) -> int:
    """A lesson's key, from its message's id and the hash of its content."""
    return xxh3_64_intdigest(f"{id} {content}".encode(errors="replace"))


def hash_alias(id: str | None) -> int:
    """Of the Message-ID that this may be."""
    return hash_name(id and as_message_id(id))


def hash_sender(address: str | None) -> int:
    return hash_name(address and f"from {address.lower()}")


def hash_user(user: str | None) -> int:
    return hash_name(user and f"for {user.lower()}")
