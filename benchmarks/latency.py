"""How long one message waits, and how long a command takes to start."""

import asyncio
import json
import math
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from kafka import KafkaProducer

from benchmarks.harness import broker, command, corpus, mails, main, on_cores, scratch, seconds, spread
from tests.broker import Deployment
from tests.support import ROOT, Daemon, data, eventually, free_port, rows

BACKLOG = 60_000  # messages, by which the full rate on Kafka is found
SPELL_SECONDS = 15
CLIENTS = 2


def report(name: str, rate: float, waits: Sequence[float]) -> None:
    p50, p99, longest = 1000 * np.percentile(waits, [50, 99, 100])
    print(f"  {name:<8}at {rate:>6,.0f} a second: p50 {p50:.1f} ms, p99 {p99:.1f} ms, longest {longest:.0f} ms")


async def at_half_load(name: str, ask: Callable[[Any], Awaitable[None]], messages: list[Any]) -> None:
    """A few clients find the full rate with a third of the messages. The rest go on a schedule, whether or not
    earlier ones have been answered, and each wait counts from when its message was due.
    """
    first, rest = iter(messages[: len(messages) // 3]), messages[len(messages) // 3 :]

    async def client() -> None:
        for message in first:
            await ask(message)

    async def timed(message: Any, due: float) -> float:
        await ask(message)
        return time.perf_counter() - due

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    rate = len(messages) // 3 / (time.perf_counter() - started) / 2
    started, asked = time.perf_counter(), []
    for number, message in enumerate(rest):
        await asyncio.sleep(started + number / rate - time.perf_counter())
        asked.append(asyncio.create_task(timed(message, started + number / rate)))
    report(name, rate, await asyncio.gather(*asked))


def listeners() -> None:
    """unlabelled messages to a trained daemon with all defaults: mail by spamd, SMS by HTTP"""
    state, port = scratch() / "state", free_port()
    command("learn", corpus() / "index", data("sms.jsonl.gz"), "--state", state)
    with on_cores(measured=True):
        daemon = Daemon(state, "--spamd", f"127.0.0.1:{port}").ready()
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def check(raw: bytes) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(raw), raw))
        assert b"Spam: " in await reader.read()
        writer.close()

    async def post(body: bytes) -> None:
        idle[:] = [(reader, writer) for reader, writer in idle if not reader.at_eof()]  # the daemon closes idle ones
        reader, writer = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", daemon.port)
        writer.write(b"POST /v1/messages HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        await reader.readuntil(b'"outcome":"scored"}')
        idle.append((reader, writer))

    checked = [b"Message-ID: <%d>\n%b" % (n, raw) for n, (_, raw) in enumerate(mails() * 2)]
    posted = [json.dumps({"text": row["text"]}).encode() for row in rows("sms") * 3]
    try:
        time.sleep(3)  # for the drift detector's import
        with on_cores(measured=False):
            asyncio.run(at_half_load("spamd", check, checked))
            asyncio.run(at_half_load("HTTP", post, posted))
    finally:
        daemon.kill()


def kafka() -> None:
    """SMS, a tenth labelled, from the producer's send to the committed prediction's arrival at a consumer"""
    deployment, messages = Deployment(broker(), scratch(), session_timeout=45), rows("sms")
    with on_cores(measured=True):
        replica = deployment.replica().ready()
    sent: list[float] = []  # when each was sent, by its key

    def send(rate: float, count: int) -> None:
        with closing(KafkaProducer(bootstrap_servers=broker().address, linger_ms=5, metrics_enabled=False)) as producer:
            started = time.perf_counter()
            for number in range(count):
                if (early := started + number / rate - time.perf_counter()) > 0:  # even a sleep of 0 is slow
                    time.sleep(early)
                row, key = messages[number % len(messages)], b"%d" % len(sent)
                value = json.dumps({"text": row["text"], "label": None if number % 10 else row["label"]})
                sent.append(time.perf_counter())
                producer.send(deployment.topics["input"], value.encode(), key)

    def receive(count: int) -> list[float]:
        waits: list[float] = []

        def has_all() -> bool:
            for records in consumer.poll(100, 5000).values():
                waits.extend(time.perf_counter() - sent[int(record.key)] for record in records)
            return len(waits) == count

        eventually(has_all, pause=0)
        return waits

    def full_rate() -> float:
        with replica.frozen():
            send(math.inf, BACKLOG)
        return BACKLOG / seconds(receive, BACKLOG)

    def spell(rate: float) -> tuple[float, list[float]]:
        """With the rate that the sender reached."""
        count = int(SPELL_SECONDS * rate)
        sender = threading.Thread(target=send, args=(rate, count))
        sender.start()
        waits = receive(count)
        sender.join()
        return count / (sent[-1] - sent[-count]), waits

    with on_cores(measured=False), closing(deployment.consumer("predictions")) as consumer, closing(deployment):
        half_load = [full_rate() for _ in range(3)][-1] / 2  # the JVM warms slowly
        print(f"  half load is {half_load:,.0f} a second")
        spell(half_load)
        for rate in [200] + [half_load] * 5:
            report("Kafka", *spell(rate))


def start_up() -> None:
    """seconds for a command, with the kernels in numba's cache: by itself, and answered by a running daemon"""
    state = scratch() / "state"
    command("run", ROOT / "examples/feed.jsonl", "--state", state)

    def timed(*arguments: str) -> None:
        print(
            f"  {' '.join(arguments):<20}{spread([seconds(command, *arguments, '--state', state) for _ in range(7)])}"
        )

    timed("status")
    daemon = Daemon(state).ready()
    try:
        for arguments in ("status", "history", "explain --id t5", "review", "clusters", "undo --by nobody"):
            timed(*arguments.split())
    finally:
        daemon.kill()


if __name__ == "__main__":
    main(listeners, kafka, start_up)
