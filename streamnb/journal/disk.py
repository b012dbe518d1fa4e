"""These functions write files that appear whole or not at all, and that reach the disk."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a private file that takes the path's place once the block has ended without an error.

    On Linux it has no name until then, so a killed process leaves nothing. Elsewhere the next try reuses its name.
    """
    partial = path.with_name(f".{path.name}.partial")
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        partial.unlink(missing_ok=True)
        nameless = _open_nameless(path.parent)
        descriptor = os.open(partial, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600) if nameless is None else nameless
        with open(descriptor, "w+b") as file:
            yield file
            file.flush()
            sync(descriptor)
            if nameless is not None:
                os.link(f"/proc/self/fd/{descriptor}", partial.name, dst_dir_fd=folder)
        partial.replace(path)
        sync(folder)
    finally:
        os.close(folder)
        partial.unlink(missing_ok=True)


def sync(descriptor: int) -> None:
    """Flush a file to the disk. On macOS, fsync stops at the drive's cache, and some file systems have no more."""
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def hand_to_owner(folder: Path) -> None:
    """Give what root wrote in a service's folder to the folder's owner, so that the service can still use it."""
    with suppress(OSError):
        owner = folder.stat()
        if os.geteuid() == 0 and owner.st_uid != 0:
            for path in (
                folder / "lock",
                *folder.glob("journal.sqlite*"),
                *folder.glob("snapshot-*"),
                *folder.glob("history.json"),
            ):
                _hand_over(str(path), None, owner)
            history = os.open(folder / "history", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                os.fchown(history, owner.st_uid, owner.st_gid)
                for name in os.listdir(history):
                    _hand_over(name, history, owner)
            finally:
                os.close(history)


def _hand_over(name: str, folder: int | None, owner: os.stat_result) -> None:
    """Change one file's owner, but never through a link, which the service could have made to any file."""
    if os.lstat(name, dir_fd=folder).st_nlink == 1:
        os.chown(name, owner.st_uid, owner.st_gid, dir_fd=folder, follow_symlinks=False)


def _open_nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):  # not every file system offers it
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o600)
    return None
