"""The history's files are segments. Each is a run of blocks, which are appended, and found by the hashes in them.

SQLite would have to update a B-tree at a random place for each hash, which costs far more than scoring a short text.
"""

import os
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from streamnb.arrays.types import Keys
from streamnb.journal.disk import replacing

VERSION = 2  # of a block's layout, which doesn't follow that of the journal
_HEAD = struct.Struct("<BQdIII")  # version, checksum of the parts, time, and the length of each part
_SUFFIX = ".blocks"


class Block(NamedTuple):
    """A block is the bytes of some messages, with the hashes by which they can be found."""

    time: float
    hashes: Keys
    text: bytes  # JSON, which a search looks through without reading the frame
    frame: bytes

    def to_bytes(self) -> bytes:
        parts = b"".join([self.hashes.tobytes(), self.text, self.frame])
        lengths = self.hashes.nbytes, len(self.text), len(self.frame)
        return _HEAD.pack(VERSION, xxh3_64_intdigest(parts), self.time, *lengths) + parts


class Segment:
    """A segment is one file, named for the time of its first block. Once it is sealed, a second file has its index.

    The index is a row of hashes and a row of their blocks' offsets. In a sealed segment it is sorted.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = path.stat().st_size if path.exists() else 0
        self._index_path = path.with_suffix(".index")
        self._index: list[Keys] | None = None
        self._is_sorted = False

    @classmethod
    def starting(cls, folder: Path, microseconds: int) -> "Segment":
        return cls(folder / f"{microseconds:017}{_SUFFIX}")

    @classmethod
    def all_in(cls, folder: Path) -> list["Segment"]:
        """List the folder's segments, the oldest first."""
        return list(map(cls, sorted(folder.glob("[0-9]" * 17 + _SUFFIX))))

    @property
    def start(self) -> int:
        """The time of its first block, in microseconds."""
        return int(self.path.stem)

    @property
    def is_sealed(self) -> bool:
        return self._index_path.exists()

    def reopen(self) -> None:
        """Prepare to append to the segment of an earlier process, which may have ended within a block."""
        self.size = self._scan()
        os.truncate(self.path, self.size)

    def append(self, blocks: list[Block]) -> None:
        encoded = [block.to_bytes() for block in blocks]
        index = self._parts_of_index()
        with open(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(self.size)  # over whatever a failed write has left
            file.writelines(encoded)
        for block, data in zip(blocks, encoded, strict=True):
            index.append(_index_of(block, self.size))
            self.size += len(data)
        if len(index) > 500:
            self._whole_index()

    def seal(self) -> None:
        """Write the index. Nothing is appended afterwards."""
        index = self._whole_index()
        index = np.ascontiguousarray(index[:, np.argsort(index[0])])
        with replacing(self._index_path) as file:
            file.write(index.tobytes())
        self._index = None  # most are never asked for a hash

    def hashes(self) -> Keys:
        """Return all hashes that its blocks have."""
        hashes: Keys = self._whole_index()[0]
        return hashes

    def offsets(self, *wanted: int) -> list[int]:
        """Return the offsets of the blocks that have any of these hashes, the latest first."""
        (hashes, offsets), keys = self._whole_index(), np.array(wanted, np.uint64)
        if not self._is_sorted:
            return sorted(
                set(offsets[hashes == keys if len(keys) == 1 else np.isin(hashes, keys)].tolist()), reverse=True
            )
        spans = zip(hashes.searchsorted(keys).tolist(), hashes.searchsorted(keys, "right").tolist(), strict=True)
        return sorted(
            {offset for start, stop in spans if stop > start for offset in offsets[start:stop].tolist()}, reverse=True
        )

    def block(self, offset: int) -> Block | None:
        """Read one block, or return None if it is gone or damaged."""
        with suppress(FileNotFoundError), self.path.open("rb", 0) as file:
            head = os.pread(file.fileno(), _HEAD.size, offset).ljust(_HEAD.size, b"\0")
            size = min(_HEAD.size + sum(_HEAD.unpack(head)[3:]), max(self.size, _HEAD.size))
            return next((block for _, _, block in _blocks(os.pread(file.fileno(), size, offset))), None)
        return None

    def blocks(self) -> list[tuple[int, Block]]:
        """Read all blocks with their offsets, up to the first that is damaged."""
        return [(offset, block) for offset, _, block in _blocks(self._read())]

    def rewrite(self, change: Callable[[Block], Block | None]) -> None:
        """Replace the file by one with each block as changed. A block that is changed to None is left out."""
        was_sealed = self.is_sealed
        self._index_path.unlink(missing_ok=True)
        with replacing(self.path) as file:
            file.writelines(changed.to_bytes() for _, block in self.blocks() if (changed := change(block)))
        self.size = self._scan()
        if was_sealed:
            self.seal()

    def rename(self, microseconds: int) -> None:
        """Give it the name of a segment that starts at this time."""
        was_sealed, renamed = self.is_sealed, self.starting(self.path.parent, microseconds)
        self._index_path.unlink(missing_ok=True)
        self.path, self._index_path = self.path.rename(renamed.path), renamed._index_path
        if was_sealed:
            self.seal()

    def delete(self) -> None:
        self._index_path.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)

    def _read(self) -> bytes:
        with suppress(FileNotFoundError):
            return self.path.read_bytes()
        return b""

    def _scan(self) -> int:
        """Build the index. Returns where the last whole block ends."""
        index, size = [np.zeros((2, 0), np.uint64)], 0
        for offset, size, block in _blocks(self._read()):  # noqa: B007
            index.append(_index_of(block, offset))
        self._index, self._is_sorted = index, False
        return size

    def _parts_of_index(self) -> list[Keys]:
        if self._index is None:
            try:
                self._index, self._is_sorted = [np.fromfile(self._index_path, np.uint64).reshape(2, -1)], True
            except (FileNotFoundError, ValueError):
                self._scan()
        assert self._index
        return self._index

    def _whole_index(self) -> Keys:
        parts = self._parts_of_index()
        if len(parts) > 1:
            parts[:] = [np.concatenate(parts, axis=1)]
        return parts[0]


def _index_of(block: Block, offset: int) -> Keys:
    return np.array([block.hashes, np.full(len(block.hashes), offset, np.uint64)])


def _blocks(data: bytes) -> Iterator[tuple[int, int, Block]]:
    """Yield each whole block, preceded by the offsets at which it starts and ends."""
    start = 0
    while start + _HEAD.size <= len(data):
        version, checksum, time, hashes, text, frame = _HEAD.unpack_from(data, start)
        end = start + _HEAD.size + hashes + text + frame
        parts = data[start + _HEAD.size : end]
        if version != VERSION or checksum != xxh3_64_intdigest(parts):
            return
        yield (
            start,
            end,
            Block(
                time,
                np.frombuffer(parts, np.uint64, hashes // 8),
                parts[hashes : hashes + text],
                parts[hashes + text :],
            ),
        )
        start = end
