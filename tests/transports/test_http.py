import json
import socket
from contextlib import ExitStack, suppress

import pytest

from streamnb.messages.parsing import LARGEST_MESSAGE
from tests.support import eventually, rows, synthetic, write_jsonl


def test_messages_singly_and_in_lists(daemon):
    running = daemon()
    results = running.post([{"id": 1, "text": "a", "label": "x"}, {"text": 5}, {"id": 1, "label": "y"}, {"text": "a"}])
    assert [result["outcome"] for result in results] == ["learned", "refused", "corrected", "scored"]
    assert results[3]["probabilities"] == {"y": 1}
    for body in (b"nope", b'{"counts": {"a": NaN}}', b'{"text": "\xff"}', b"[" * 9999):
        assert running.http.post("/v1/messages", content=body).status_code == 422
    assert running.http.post("/v1/messages", json=[{}] * 10_001).status_code == 413
    assert running.http.post("/v1/undo", json={"by": 1}).status_code == 422
    assert running.http.post("/v1/undo", json=dict.fromkeys(range(999))).status_code == 413
    assert "almost like 'y'" in running.post({"text": "a", "label": "y."})["warning"]
    assert running.metric("messages_total", outcome="refused") == 5
    assert running.metric("predictions_total", label="y") == 2
    assert {"/v1/messages", "/v1/clusters/label"} < set(running.http.get("/openapi.json").json()["paths"])
    assert running.stop() == 0
    assert {json.loads(line)["level"] for line in running.log.read_text().splitlines()} == {"info", "warning"}


def test_oversized_requests_are_refused_before_they_are_read(daemon):
    running = daemon()
    with socket.create_connection(("127.0.0.1", running.port), 10) as client:
        client.sendall(
            b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % (LARGEST_MESSAGE + 1)
        )
        assert client.recv(12) == b"HTTP/1.1 413"
    with socket.create_connection(("127.0.0.1", running.port), 10) as client:
        client.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 70_000)
        assert client.recv(12) == b""


def refused_and_silent(port):
    client = socket.create_connection(("127.0.0.1", port), 30)
    client.sendall(b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000000\r\n\r\n")
    assert client.recv(12) == b"HTTP/1.1 413"
    client.sendall(b"x" * 1000)
    return client


@pytest.mark.slow
def test_clients_that_go_silent_after_a_refusal_give_way_and_are_closed(daemon):
    running = daemon()
    with ExitStack() as stack:
        clients = [stack.enter_context(refused_and_silent(running.port)) for _ in range(700)]
        assert running.http.get("/healthz").status_code == 200
        assert running.post({"text": "a"})["outcome"] == "scored"
        with suppress(ConnectionResetError):
            assert b"too_large" in clients[-1].makefile("rb").read()  # which returns once it is closed


def test_a_token_guards_everything_but_health_and_metrics(daemon):
    running = daemon(env={"STREAMNB_TOKEN": "s3cret"})
    for path in ("/", "/v1/status", "/v1/clusters", "/openapi.json"):
        assert running.http.get(path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        assert running.http.get(path, headers={"Authorization": "Bearer s3cret"}).status_code == 200
    assert running.http.post("/v1/messages", json={"text": "a", "label": "b"}).status_code == 401
    assert {running.http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")} == {200}
    assert "s3cret" not in running.log.read_text()


def test_another_sites_page_can_neither_read_nor_teach(daemon):
    running, lesson = daemon(), {"text": "a", "label": "b"}
    for headers in (
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Host": "rebound.example"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert running.http.post("/v1/messages", json=lesson, headers=headers).status_code == 403
        assert running.http.get("/v1/status", headers=headers).status_code == 403
    assert running.model()["classes"] == {}


@pytest.mark.slow
def test_commands_go_through_the_daemon_that_holds_the_state(daemon, cli, tmp_path):
    running, feed = (
        daemon(env={"STREAMNB_TOKEN": "s3cret"}),
        write_jsonl(tmp_path / "feed.jsonl", [*synthetic(600), {}]),
    )

    def commands(*state):
        steps = [
            ("learn", feed, "--by", "me"),
            ("classify", feed),
            ("explain", feed),
            ("status", "--json"),
            ("undo", "--by", "me"),
        ]
        return [cli(*step, *state) for step in steps]

    remote, alone = commands(), commands("--state", tmp_path / "alone")
    notice = f"streamnb: made a new state in {tmp_path / 'alone'}\n"
    assert remote == [ran._replace(err=ran.err.replace(notice, "")) for ran in alone]
    assert running.metric("lessons_total", outcome="learned") == 600


@pytest.mark.slow
def test_swapped_labels_raise_the_drift_metric(daemon):
    running, sms = daemon(), rows("sms")
    eventually(lambda: "streamnb_drift{" in running.http.get("/metrics").text)
    running.post(sms[:3000])
    assert running.metric("drift") == 0
    assert running.metric("accuracy_ratio") > 0.97
    running.post([row | {"label": "ham" if row["label"] == "spam" else "spam"} for row in sms[3000:3100]])
    assert running.metric("drift", signal="error") == 1
