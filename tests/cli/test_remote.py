"""A command says in one line what went wrong when the daemon's answer is none of ours."""

import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import UnixStreamServer
from tempfile import TemporaryDirectory

import pytest

from streamnb.cli.config import Config
from streamnb.cli.sessions.remote import RemoteSession
from streamnb.cli.sockets import API_SOCKET
from streamnb.errors import Failure


@pytest.mark.parametrize(
    ("status", "body", "wanted"),
    [
        (404, b'{"detail": "Not Found"}', "answered /v1/status with status 404"),
        (500, b"Internal Server Error", "answered /v1/status with status 500"),
        (503, b'{"error": "the disk is full"}', "^the disk is full$"),
    ],
)
def test_an_error_status_is_one_failure(status, body, wanted):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 %d No\r\n\r\n%s" % (status, body))

    with TemporaryDirectory() as state, UnixStreamServer(f"{state}/{API_SOCKET}", Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(Failure, match=wanted):
            RemoteSession(Config(state=Path(state))).status()
