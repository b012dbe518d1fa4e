"""Listening sockets, bound before anything else starts so that a taken port is one clear line."""

import os
import socket
from contextlib import chdir, suppress
from pathlib import Path

from streamnb.engine.errors import Failure

API_SOCKET = "api.sock"


def listen(address: str, mode: int = 0o666) -> socket.socket:
    """`HOST:PORT`, a port alone for loopback, or the path of a Unix socket."""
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
    """None if nothing listens there."""
    client = socket.socket(socket.AF_UNIX)
    with suppress(OSError), chdir(path.parent):  # a socket's whole path may not exceed about 100 bytes
        client.connect(path.name)
        return client
    client.close()
    return None


def _listen_on_path(path: Path, mode: int) -> socket.socket:
    if path.is_socket() and not connect(path):
        path.unlink()
    server = socket.socket(socket.AF_UNIX)
    with chdir(path.parent):
        server.bind(path.name)
        os.chmod(path.name, mode)
    server.listen()
    return server
