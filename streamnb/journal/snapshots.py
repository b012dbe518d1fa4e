"""Snapshots: the fold's state as a checksummed frame, and their files in the state folder."""

import struct
from pathlib import Path

from xxhash import xxh3_128, xxh3_128_digest

from streamnb.arrays.types import Dump
from streamnb.errors import Failure
from streamnb.journal import frames
from streamnb.journal.disk import replacing
from streamnb.journal.frames import Buffer
from streamnb.migrations.format_1 import snapshots as release_1

MAGIC, VERSION = b"streamnb", 2
_HEAD = struct.Struct("<8sI16s")  # magic, version, and the checksum of the frame after its first field
_CHECKED_FROM = 8
_NAME = "snapshot-" + "[0-9]" * 15


class DamagedSnapshot(Failure):
    pass


def encode(state: Dump) -> list[Buffer]:
    """Parts to be written end to end, before the state changes."""
    length, *parts = frames.pack(state)
    checksum = xxh3_128()
    for part in parts:
        checksum.update(part)
    return [_HEAD.pack(MAGIC, VERSION, checksum.digest()), length, *parts]


def decode(data: bytes) -> Dump:
    magic, version, checksum = _HEAD.unpack(data[: _HEAD.size].ljust(_HEAD.size))
    frame = memoryview(data)[_HEAD.size :]
    if magic != MAGIC or checksum != xxh3_128_digest(frame[_CHECKED_FROM:]):
        raise DamagedSnapshot("its checksum doesn't match")
    if version > VERSION:
        raise Failure(f"a snapshot has version {version}, and this release reads {VERSION}: upgrade streamnb")
    try:
        state = frames.unpack(frame)
        return release_1.translate(state) if version == 1 else state
    except frames.UNREADABLE:
        raise DamagedSnapshot("its content can't be read") from None


def files(folder: Path | None) -> list[Path]:
    """Newest first."""
    return sorted([*folder.glob(_NAME), *folder.glob(f"{_NAME}-copy")], reverse=True) if folder else []


def position_of(path: Path) -> int:
    return int(path.name.split("-")[1])


def write(folder: Path, position: int, parts: list[Buffer], alone: bool = False) -> None:
    """Two are kept, in case one is damaged: this and the one before, or if it is to be `alone`, a copy."""
    name = f"snapshot-{position:015}"
    for path in (folder / name, folder / f"{name}-copy") if alone else (folder / name,):
        with replacing(path) as file:
            file.writelines(parts)
    for path in files(folder)[2:]:
        path.unlink()
    for path in (*folder.glob("snapshot-*.damaged-*"), *folder.glob(".snapshot-*.partial")) if alone else ():
        path.unlink()
