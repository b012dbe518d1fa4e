"""How long one message waits, and how long a command takes to start."""

import http.client
import json
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from kafka import KafkaProducer

from benchmarks.harness import broker, command, corpus, mails, main, on_cores, scratch, seconds, spread
from tests.broker import Deployment
from tests.support import ROOT, Daemon, data, eventually, free_port, rows, write_jsonl

HALF_LOAD = 3000  # about half of what `speed kafka_text` reaches


def report(name: str, rate: float, waits: Sequence[float]) -> None:
    p50, p99, longest = 1000 * np.percentile(waits, [50, 99, 100])
    print(f"  {name:<8}at {rate:>6,.0f} a second: p50 {p50:.1f} ms, p99 {p99:.1f} ms, longest {longest:.0f} ms")


def at_half_load(name: str, ask: Callable[[Any], None], messages: list[Any]) -> None:
    """One client. The first third of the messages finds its full rate; then it rests as long as it waits."""
    first, rest = messages[: len(messages) // 3], messages[len(messages) // 3 :]
    with on_cores(measured=False):
        pause, waits = seconds(lambda: list(map(ask, first))) / len(first), []
        started = time.perf_counter()
        for message in rest:
            asked = time.perf_counter()
            ask(message)
            waits.append(time.perf_counter() - asked)
            time.sleep(pause)
    report(name, len(rest) / (time.perf_counter() - started), waits)


def listeners() -> None:
    """unlabelled messages to a trained daemon with all defaults: mail by spamd, SMS by HTTP"""
    state, port = scratch() / "state", free_port()
    command("learn", corpus() / "index", data("sms.jsonl.gz"), "--state", state)
    with on_cores(measured=True):
        daemon = Daemon(state, "--spamd", f"127.0.0.1:{port}").ready()
    connection = http.client.HTTPConnection("127.0.0.1", daemon.port)

    def check(raw: bytes) -> None:
        with socket.create_connection(("127.0.0.1", port)) as client:
            client.sendall(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw))
            assert b"Spam: " in client.makefile("rb").read()

    def post(text: str) -> None:
        connection.request("POST", "/v1/messages", json.dumps({"text": text}).encode())
        assert b'"scored"' in connection.getresponse().read()

    try:
        time.sleep(3)  # for the drift detector's import
        at_half_load("spamd", check, [b"Message-ID: <%d>\n%b" % (n, raw) for n, (_, raw) in enumerate(mails() * 2)])
        at_half_load("HTTP", post, [row["text"] for row in rows("sms") * 3])
    finally:
        daemon.kill()


def kafka() -> None:
    """SMS, a tenth labelled, from the producer's send to the committed prediction's arrival at a consumer"""
    deployment, messages = Deployment(broker(), scratch(), session_timeout=10), rows("sms")
    with on_cores(measured=True):
        deployment.replica().ready()
    sent: dict[bytes, float] = {}

    def send(rate: int, count: int) -> None:
        with closing(KafkaProducer(bootstrap_servers=broker().address, linger_ms=5, metrics_enabled=False)) as producer:
            started = time.perf_counter()
            for number in range(count):
                time.sleep(max(started + number / rate - time.perf_counter(), 0))
                row, key = messages[number % len(messages)], b"%d" % len(sent)
                value = json.dumps({"text": row["text"], "label": None if number % 10 else row["label"]})
                sent[key] = time.perf_counter()
                producer.send(deployment.topics["input"], value.encode(), key)

    with on_cores(measured=False), closing(deployment.consumer("predictions")) as consumer, closing(deployment):
        for rate, measured in [(HALF_LOAD, False)] * 3 + [(200, True), (HALF_LOAD, True)]:  # the JVM warms slowly
            sender, waits = threading.Thread(target=send, args=(rate, 15 * rate)), list[float]()
            sender.start()

            def received(rate: int = rate, waits: list[float] = waits) -> bool:
                for records in consumer.poll(100, 5000).values():
                    waits += [time.perf_counter() - sent[record.key] for record in records]
                return len(waits) == 15 * rate

            eventually(received, pause=0)
            sender.join()
            if measured:
                report("Kafka", rate, waits)


def start_up() -> None:
    """seconds, with the kernels in numba's cache"""
    state, one = scratch(), write_jsonl(scratch() / "one.jsonl", [{"text": "hello"}])
    command("run", ROOT / "examples/feed.jsonl", "--state", state)
    for arguments in ["--help"], ["status", "--state", state], ["classify", one, "--state", state]:
        print(f"  {arguments[0]:<10}{spread([seconds(command, *arguments) for _ in range(7)])}")


if __name__ == "__main__":
    main(listeners, kafka, start_up)
