"""Requests to a schema registry or a token endpoint are bounded, and keep their secrets."""

import base64
import gzip
import json
import os
import ssl
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kafka.errors import KafkaError
from kafka.net.sasl.oauth import SaslMechanismOAuth

from streamnb.transports.kafka.client import web
from streamnb.transports.kafka.client.oauth import OAuthTokenProvider
from streamnb.transports.kafka.client.web import NoAnswer, fetch_json
from streamnb.transports.kafka.settings import KafkaSettings
from tests.support import self_signed

LOGIN = ("ann", "right-secret")
AUTHORIZATION = f"Basic {base64.b64encode(b'ann:right-secret').decode()}"
OK = b"HTTP/1.0 200 OK\r\n\r\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        with suppress(OSError):
            self.wfile.write(self.server.reply)
            while self.server.is_endless:
                self.wfile.write(b" " * 2**16)
            if not self.server.reply:
                self.rfile.read()  # says nothing until the client gives up

    do_POST = do_GET


@pytest.fixture
def serve(monkeypatch):
    """Start servers that answer every request with the same bytes."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    servers = []

    def start(reply, is_endless=False, tls=None):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.reply, server.is_endless, server.requests = reply, is_endless, []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def redirect(location):
    return f"HTTP/1.0 307 Temporary Redirect\r\nLocation: {location}\r\n\r\n".encode()


def test_a_token_is_fetched_with_the_client_credentials(serve):
    server = serve(OK + b'{"access_token": "abc", "expires_in": 600}')
    settings = KafkaSettings(token_url=server.url, username="ann", password="right-secret", scope="a b")
    assert OAuthTokenProvider(settings).token() == "abc"
    assert server.requests == [("/", AUTHORIZATION, b"grant_type=client_credentials&scope=a+b")]


def provider(server, **settings):
    return OAuthTokenProvider(KafkaSettings(token_url=server.url, username="ann", password="secret", **settings))


def test_a_token_is_renewed_early_by_its_own_expiry_and_outlasts_a_failed_renewal(serve, monkeypatch):
    now = time.time()
    token = f"x.{base64.urlsafe_b64encode(json.dumps({'exp': now + 100}).encode()).decode().rstrip('=')}."
    server = serve(OK + json.dumps({"access_token": token, "expires_in": 3600}).encode())
    tokens, server.reply = provider(server), b"HTTP/1.0 503 Busy\r\n\r\n"
    for seconds, requests in ((60, 1), (80, 2), (81, 2)):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now + seconds)
        assert (tokens.token(), len(server.requests)) == (token, requests)
    monkeypatch.setattr(time, "time", lambda: now + 101)
    with pytest.raises(KafkaError, match="gave no token"):
        tokens.token()


def test_the_extensions_go_to_the_broker_with_the_token(serve):
    tokens = provider(serve(OK + b'{"access_token": "abc"}'), sasl_extensions={"logicalCluster": "lkc-1"})
    sent = SaslMechanismOAuth(sasl_oauth_token_provider=tokens).auth_bytes()
    assert sent == b"n,,\1auth=Bearer abc\1logicalCluster=lkc-1\1\1"


def test_the_token_endpoint_is_trusted_by_kafkas_ca_file(serve, tmp_path):
    (certificate, key), tls = self_signed(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    assert provider(serve(OK + b'{"access_token": "abc"}', tls=tls), ca_file=certificate).token() == "abc"


def test_an_error_status_comes_with_its_reply_if_that_is_an_object(serve):
    assert fetch_json(serve(b'HTTP/1.0 404 No\r\n\r\n{"a": 1}').url, None, None) == (404, {"a": 1})
    for body in (b"[1]", b"<html>", b""):
        assert fetch_json(serve(OK + body).url, None, None) == (200, {})


def test_a_redirect_to_another_server_is_followed_without_the_login_or_reading_its_body(serve):
    other = serve(OK + b'{"a": 1}')
    first = serve(redirect(f"{other.url}/moved"), is_endless=True)
    assert fetch_json(first.url, LOGIN, None) == (200, {"a": 1})
    assert (first.requests, other.requests) == ([("/", AUTHORIZATION, b"")], [("/moved", None, b"")])


def test_a_loop_of_redirects_ends(serve):
    with pytest.raises(NoAnswer, match="redirects too often"):
        fetch_json(serve(redirect("/again")).url, LOGIN, None)


def test_a_reply_is_bounded_and_never_unpacked(serve):
    assert fetch_json(serve(OK + b'{"a": 1}', is_endless=True).url, None, None) == (200, {})
    packed = b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(b'{"a": 1}')
    assert fetch_json(serve(packed).url, None, None) == (200, {})


def test_a_silent_server_times_out(serve, monkeypatch):
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 0.1)
    with pytest.raises(NoAnswer, match="timed out"):
        fetch_json(serve(b"").url, LOGIN, None)


def test_an_error_quotes_neither_the_reply_nor_the_password_of_a_proxy(serve, monkeypatch):
    server = serve(b'{"access_token": "secret"}\r\n\r\n')
    with pytest.raises(NoAnswer) as without_a_status_line:
        fetch_json(server.url, LOGIN, None)
    monkeypatch.setenv("http_proxy", f"http://ann:secret/@127.0.0.1:{server.server_port}")
    with pytest.raises(NoAnswer) as with_a_bad_proxy:
        fetch_json(server.url, LOGIN, None)
    assert "secret" not in f"{without_a_status_line.value} {with_a_bad_proxy.value}"


def test_a_certificate_must_be_in_the_given_context_or_the_system_store(serve, tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    url = serve(OK + b'{"a": 1}', tls=tls).url
    with pytest.raises(NoAnswer, match="CERTIFICATE_VERIFY_FAILED"):
        fetch_json(url, None, None)
    assert fetch_json(url, None, ssl.create_default_context(cafile=certificate)) == (200, {"a": 1})
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert fetch_json(url, None, None) == (200, {"a": 1})


def test_the_proxy_variables_are_obeyed(serve, monkeypatch):
    server, proxy = serve(OK + b'{"from": "server"}'), serve(OK + b'{"from": "proxy"}')
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.server_port}")
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{proxy.server_port}")
    assert fetch_json(server.url, None, None) == (200, {"from": "proxy"})
    monkeypatch.setenv("no_proxy", "::1/128,127.0.0.1")
    assert fetch_json(server.url, None, None) == (200, {"from": "server"})
