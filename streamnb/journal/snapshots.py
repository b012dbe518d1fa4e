"""A snapshot is the fold's state as a checksummed frame. The state folder keeps the two newest as files."""

import struct
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_digest

from streamnb.arrays.types import Dump
from streamnb.errors import Failure
from streamnb.journal import frames
from streamnb.journal.disk import replacing
from streamnb.journal.frames import Buffer
from streamnb.journal.version import FORMAT, refuse_newer

MAGIC = b"streamnb"
_HEAD = struct.Struct("<8sI16s")  # magic, version, and the checksum of the frame after its first field
_CHECKED_FROM = 8
_NAME = "snapshot-" + "[0-9]" * 15


class DamagedSnapshot(Failure):
    """The bytes are not those of a whole snapshot."""


def encode(state: Dump) -> list[Buffer]:
    """Return parts to be written end to end. They share the state's arrays, so write them before it changes."""
    length, *parts = frames.pack(state)
    checksum = xxh3_128()
    for part in parts:
        checksum.update(part)
    return [_HEAD.pack(MAGIC, FORMAT, checksum.digest()), length, *parts]


def decode(data: bytes) -> tuple[int, Dump]:
    """Return the version of a snapshot's format, and its content."""
    magic, version, checksum = _HEAD.unpack(data[: _HEAD.size].ljust(_HEAD.size))
    frame = memoryview(data)[_HEAD.size :]
    if magic != MAGIC or checksum != xxh3_128_digest(frame[_CHECKED_FROM:]):
        raise DamagedSnapshot("its checksum doesn't match")
    refuse_newer(version, "a snapshot")
    try:
        return version, frames.unpack(frame)
    except frames.UNREADABLE:
        raise DamagedSnapshot("its content can't be read") from None


def files(folder: Path | None) -> list[Path]:
    """List the folder's snapshots, the newest first."""
    return sorted([*folder.glob(_NAME), *folder.glob(f"{_NAME}-copy")], reverse=True) if folder else []


def position_of(path: Path) -> int:
    return int(path.name.split("-")[1])


def write(folder: Path, position: int, parts: list[Buffer], replaces_all: bool = False) -> None:
    """Write a snapshot, and keep two in case one is damaged.

    The second is the one before. With `replaces_all`, as after an erasure, it is a copy, and no older file stays.
    """
    name = f"snapshot-{position:015}"
    for path in (folder / name, folder / f"{name}-copy") if replaces_all else (folder / name,):
        with replacing(path) as file:
            file.writelines(parts)
    for path in files(folder)[2:]:
        path.unlink()
    for path in (*folder.glob("snapshot-*.damaged-*"), *folder.glob(".snapshot-*.partial")) if replaces_all else ():
        path.unlink()
