"""A compressed file is recognised by its first bytes, and unpacked as it is read."""

import bz2
import gzip
import io
import lzma
import zlib
from typing import Any

import lz4.block
import zstandard

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4")
READ_ERRORS = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zstandard.ZstdError, lz4.block.LZ4BlockError)
_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_LARGEST_CHUNK = 2**20

_READERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    **dict.fromkeys([b"BZh%d1AY&SY" % level for level in range(1, 10)], bz2.open),
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: _Zstandard(file),
    _DOVECOT_LZ4: lambda file: _DovecotLz4(file),
}
MAGICS = tuple(_READERS)


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    """Return a stream of the unpacked bytes, or the same stream if it isn't compressed."""
    start = stream.peek(len(_DOVECOT_LZ4))
    reader = next((reader for magic, reader in _READERS.items() if start.startswith(magic)), None)
    return io.BufferedReader(reader(stream), 2**16) if reader else stream


class Chunks(io.RawIOBase):
    """A subclass gives unpacked chunks of any size, and this class makes a readable stream of them."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._chunk = file, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._chunk:
            if (chunk := self._next_chunk()) is None:
                return 0
            self._chunk = memoryview(chunk)
        size = min(len(buffer), len(self._chunk))
        buffer[:size], self._chunk = self._chunk[:size], self._chunk[size:]
        return size

    def _next_chunk(self) -> bytes | None:
        raise NotImplementedError


class _DovecotLz4(Chunks):
    """Dovecot's LZ4 format has a magic number, the chunks' size, and then LZ4 blocks, each after its length."""

    def __init__(self, file: io.BufferedReader) -> None:
        super().__init__(file)
        file.read(len(_DOVECOT_LZ4) + 4)

    def _next_chunk(self) -> bytes | None:
        if not (prefix := self._file.read(4)):
            return None
        block = self._file.read(min(int.from_bytes(prefix), 2 * _LARGEST_CHUNK))
        return bytes(lz4.block.decompress(block, uncompressed_size=_LARGEST_CHUNK))


class _Zstandard(Chunks):
    """This reader fails on a zstd file that is cut short, which the library's own reader takes for a whole one."""

    def __init__(self, file: io.BufferedReader) -> None:
        super().__init__(file)
        self._frame: Any = None

    def _next_chunk(self) -> bytes | None:
        is_between_frames = not self._frame or self._frame.eof
        # Reads are small, since a kilobyte may unpack to 32 MB.
        data = (self._frame and is_between_frames and self._frame.unused_data) or self._file.read(1024)
        if not data:
            if is_between_frames:
                return None
            raise EOFError("the compressed data is cut short")
        self._frame = zstandard.ZstdDecompressor().decompressobj() if is_between_frames else self._frame
        return bytes(self._frame.decompress(data))
