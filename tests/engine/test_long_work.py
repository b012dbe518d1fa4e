"""Neither an undo nor a search holds up anything that needn't wait for it."""

import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from streamnb.engine.history.batches import HistoryBatch
from tests.support import Daemon, eventually, listening, synthetic

# The daemon, with a method that notes each call in the file `calls`, and then waits while the file `hold` exists.
HELD = """
import os, time
from {module} import {owner}
real = {owner}.{method}
def held(*arguments, **options):
    with open("calls", "a") as calls:
        calls.write(".")
    while os.path.exists("hold"):
        time.sleep(0.01)
    return real(*arguments, **options)
{owner}.{method} = held
from streamnb.cli.main import main
main()
"""


@pytest.fixture
def held(tmp_path):
    started = []

    def start(module, owner, method):
        program = [sys.executable, "-c", HELD.format(module=module, owner=owner, method=method)]
        started.append(Daemon(tmp_path / "state", program=program, cwd=tmp_path))
        started[0].hold, started[0].calls = tmp_path / "hold", tmp_path / "calls"
        return started[0].ready()

    yield start
    started[0].kill()


@pytest.fixture
def undoing(held):
    """A daemon in the middle of an undo, and the future answer to that."""
    running = held("streamnb.engine.fold.reviser", "Reviser", "undo")
    running.post([row | {"by": "ann" if number % 2 else "bob"} for number, row in enumerate(synthetic(200))])
    running.hold.touch()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(running.http.post, "/v1/undo", json={"by": "ann"})
        eventually(running.calls.exists)
        yield running, answer
        running.hold.unlink(missing_ok=True)


@pytest.mark.slow
def test_a_daemon_that_was_killed_in_an_undo_scores_while_it_finishes_that(undoing):
    running, _ = undoing
    running.kill()
    running.start()

    def can_score():
        with suppress(httpx.TransportError):
            return running.http.get("/readyz/scoring", timeout=1).status_code == 200

    eventually(can_score, 60)
    assert (running.post({"text": "spam1 spam2"})["label"], running.is_ready()) == ("spam", False)
    assert running.post({"text": "a", "model": "added"})["cause"] == "unavailable"  # its config may have that model
    running.hold.unlink()
    assert sum(running.ready().model()["classes"].values()) == 100


@pytest.mark.slow
def test_an_undo_is_answered_although_the_daemon_is_told_to_stop(undoing):
    running, answer = undoing
    running.process.send_signal(signal.SIGTERM)
    eventually(lambda: "stopping" in running.http.get("/readyz").text)
    threading.Timer(6, running.hold.unlink).start()  # longer than the listener's grace
    assert (answer.result().json(), running.process.wait(40), listening(running.port)) == ({"lessons": 100}, 0, False)


@pytest.mark.slow
def test_abandoned_searches_end_and_hold_up_neither_lessons_nor_an_undo(held):
    running = held("streamnb.engine.history.search", "_Search", "may_be_in")
    for row in synthetic(50):
        running.post(row | {"by": "ann"})
    running.hold.touch()
    for _ in range(40):
        with socket.create_connection(("127.0.0.1", running.port)) as client:
            client.sendall(b"GET /v1/history?search=nowhere HTTP/1.1\r\nHost: localhost\r\n\r\n")
            eventually(running.calls.exists)
            running.is_ready()
    assert running.post({"text": "a", "label": "b"})["outcome"] == "learned"
    assert running.http.post("/v1/undo", json={"by": "ann"}).json() == {"lessons": 50}
    running.hold.unlink()
    assert len(running.http.get("/v1/history", params={"search": "m49"}).json()["messages"]) == 1
    assert len(running.calls.read_text()) < 2 * 50  # one whole search has read the 51 blocks


@pytest.mark.parametrize("word", ["ids", "given", "kept", "users", "e"])
def test_a_search_for_a_word_of_the_historys_own_json_decodes_no_block(engine, monkeypatch, word):
    engine.teach({"id": str(number), "text": "abc"} for number in range(5))
    engine.send(id="x", text=word)
    decoded, from_block = [], HistoryBatch.from_block
    monkeypatch.setattr(HistoryBatch, "from_block", lambda block: decoded.append(block) or from_block(block))
    assert ([message["id"] for message in engine.history(search=word)], len(decoded)) == (["x"], 1)
