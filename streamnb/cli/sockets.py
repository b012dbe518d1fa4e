"""The daemon binds its sockets before anything else starts, so that a taken port is reported in one clear line."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from streamnb.errors import Failure

API_SOCKET = "api.sock"
LONGEST_PATH = 100  # bytes, for a socket on any Unix


def listen(address: str, mode: int = 0o666) -> socket.socket:
    """Bind and listen on `HOST:PORT`, on a port alone for loopback, or on the path of a Unix socket with this mode."""
    try:
        if "/" in address:
            return _listen_on_path(Path(address.removeprefix("unix:")), mode)
        host, _, port = address.rpartition(":")
        if not port.isdecimal() or int(port) > 65535:
            raise Failure(f"can't listen on {address!r}: give HOST:PORT or the path of a socket")
        host = host.strip("[]") or "127.0.0.1"
        server = socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return server
    except OSError as error:
        raise Failure(f"can't listen on {address}: {str(error.strerror or error).partition(' (')[0]}") from None


def connect(path: Path) -> socket.socket | None:
    """Connect to a Unix socket, or return None if nothing listens there."""
    client = socket.socket(socket.AF_UNIX)
    with suppress(OSError), _shortened(path) as short:
        client.connect(short)
        return client
    client.close()
    return None


def _listen_on_path(path: Path, mode: int) -> socket.socket:
    if path.is_socket() and not connect(path):
        path.unlink()
    server = socket.socket(socket.AF_UNIX)
    with _shortened(path) as short:
        server.bind(short)
    path.chmod(mode)
    server.listen()
    return server


@contextmanager
def _shortened(path: Path) -> Iterator[str]:
    """Yield a path to the same socket that is short enough to use, through a temporary link if need be.

    Changing the working folder would do too, but there might be no way back to the old one.
    """
    if len(os.fsencode(path)) <= LONGEST_PATH:
        yield str(path)
        return
    with TemporaryDirectory(dir="/tmp") as folder:
        Path(folder, "to").symlink_to(path.parent.absolute())
        yield f"{folder}/to/{path.name}"
