"""This benchmark times small inputs that could cost much, under a cap of 1 GiB on the process's data."""

import gzip
import json
import logging
import resource
import socket
import sys
import time
from contextlib import ExitStack

from benchmarks.harness import engine, main, megabytes, scratch, seconds, submit
from streamnb.messages.layout import Layout
from streamnb.messages.message import Message
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.source import InputOptions
from tests.pages import COSTLY_PAGES
from tests.parsers import PARSERS, mutated
from tests.support import Daemon

FUZZ_SECONDS = 15  # for each parser
SECONDS_A_MEGABYTE = 10  # enough for a megabyte of the shortest rows, and far too little for anything quadratic


def _lists(count: int) -> bytes:
    return json.dumps({"features": {str(number): [] for number in range(count)}}).encode()


def messages() -> None:
    """each from its bytes to its result"""
    nested = b"".join(b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (i, i) for i in range(300))
    semicolons = b'Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: a/b; name="' + b";" * 60_000
    empty_parts = b"Content-Type: multipart/mixed; boundary=c\n\n" + b"--c\n" * 499
    digest = b"Content-Type: multipart/digest; boundary=b\n\n" + (b"--b\n\n" + empty_parts) * 60
    inputs = {
        "90,000 lists as attributes": _lists(90_000),
        "2.3 MB of them": _lists(175_000),
        "12 MB of them": _lists(900_000),
        "120,000 combining accents": json.dumps({"text": "a" + "\u0301\u0316" * 60_000}).encode(),
        "300 nested parts, then blank lines": Message("email", nested + b"Content-Type: a/b\n" + b"\n" * 60_000),
        "60,000 semicolons after an open quote": Message("email", semicolons + b"\n\nx"),
        "60 attached mails of 499 empty parts": Message("email", digest),
    }
    running = engine(text={}, mail={}, records={})
    submit(running, [Message("text", "é")])  # the first call of a kernel loads it
    for name, given in inputs.items():
        started = time.perf_counter()
        (result,) = submit(running, [Layout().parse(given) if isinstance(given, bytes) else given])
        print(f"  {name:<42}{1000 * (time.perf_counter() - started):5.0f} ms, {result['outcome']}")
    print(f"  peak memory {megabytes(field='VmHWM')} MB")


def mail() -> None:
    """hostile mail from its bytes to its verdict, and then the slowest of each page cut to shorter lengths"""
    html, megabyte = b"Content-Type: text/html\n\n", 2**20

    def parts(part: bytes, count: int) -> bytes:
        return b"Content-Type: multipart/mixed; boundary=b\n\n" + (b"--b\n%b\n" % part) * count

    def took(raw: bytes) -> float:
        message = Message("email", raw)
        message.user = "ann"
        return 1000 * seconds(lambda: submit(running, [message])[0]["verdict"])

    parameters = b"Content-Type: a/b" + b"".join(b"; name*%d*=%%41" % number for number in range(250)) + b"\n"
    running = engine(mail={"allow": ["@a.example"]})
    took(html + b"<a href=//a.example>")
    for name, make in COSTLY_PAGES.items():
        page = make().encode()
        shorter = [page[: int(len(page) * 0.8**step)] + page[-int(len(page) * 0.8**step / 8) :] for step in range(25)]
        print(f"  {name:<34}{took(html + page):5.0f} ms{max(took(html + each) for each in shorter):6.0f} ms")
    for name, raw in {
        "499 pages of unclosed formatting": parts(
            html + b"".join(b"<b a=%d>" % n for n in range(99)) + b"<p>x" * 99, 499
        ),
        "attached mails of many parameters": parts(
            b"Content-Type: message/rfc822\n\n" + parts(parameters, 499).replace(b"=b", b"=c").replace(b"--b", b"--c"),
            20,
        ),
        "padding within base64": parts(b"Content-Transfer-Encoding: base64\n\n" + b"AA=" * 5000, 499),
        "30 MB of HTML": html + b"<i>a</i> " * 3 * megabyte,
        "entities": html + b"<div>" * 20_000 + b"&#1234;&am" * megabyte,
        "wrapped links": b"\n" + b"".join(b"http://google.com/url?q=//xn--%d.a " % n for n in range(50_000)),
        "uuencoded lines": b"Content-Transfer-Encoding: uuencode\n\n" + b"!80\n" * megabyte,
        "a From of comments": b"From: " + b'("' * 60_000 + b" <a@a.example>\n\n",
        "Authentication-Results": b"Authentication-Results: mx; dkim=pass (()) d=a\n" * 20_000
        + b"From: a@a.example\n\n",
        "References": b"References: " + b"<a@b> " * 150_000 + b"\n\n",
    }.items():
        print(f"  {name:<34}{took(raw):5.0f} ms")
    print(f"  peak memory {megabytes(field='VmHWM')} MB")


def long_line() -> None:
    """a .csv.gz with a line of 1 GiB between two rows"""
    with gzip.open(path := scratch() / "long.csv.gz", "wb", 1) as file:
        file.write(b"text,label\na,b\n")
        file.writelines(b"x" * 2**20 for _ in range(1024))
        file.write(b"\nc,d\n")
    started = time.perf_counter()
    for place, found in Inputs(Layout(), InputOptions()).read([str(path)]):
        print(f"  line {place[-1]}: {type(found).__name__} after {time.perf_counter() - started:.2f} s")
    print(f"  peak memory {megabytes(field='VmHWM')} MB")


def silent_clients() -> None:
    """600 clients announce 60 MB, read the 413, send a little more and go silent"""
    daemon = Daemon(scratch() / "state").ready()
    with ExitStack() as stack:
        stack.callback(daemon.kill)
        for _ in range(600):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port)))
            client.sendall(b"POST /v1/messages HTTP/1.1\r\nHost: localhost\r\nContent-Length: 60000000\r\n\r\n")
            client.recv(1000)
            client.sendall(b"x" * 1000)
        print(f"  the next message takes {1000 * seconds(lambda: daemon.post({'text': 'a'})['score']):.0f} ms")


def fuzz() -> None:
    """mutated samples of up to 4 MB through each parser; the exit status is 1 if one crashes or is slow"""
    logging.disable(logging.WARNING)
    faults = 0
    for name, (check, sample) in PARSERS.items():
        deadline, seed, slowest = time.monotonic() + FUZZ_SECONDS, 0, (0.0, 0, 0)
        check(sample)
        while time.monotonic() < deadline:
            seed += 1
            data, started = mutated(sample, seed, repeats=50_000 if seed % 4 == 0 else 20), time.perf_counter()
            try:
                check(data)
            except Exception as error:
                faults += 1
                print(f"  {name}, seed {seed}: {error!r:.200}")
            slowest = max(slowest, (time.perf_counter() - started, len(data), seed))
        took, size, worst = slowest
        faults += took > SECONDS_A_MEGABYTE * max(0.05, size / 2**20)
        print(f"  {name:<21}{seed:>8,} inputs; slowest {1000 * took:4.0f} ms for {size:>9,} bytes (seed {worst})")
    print(f"  peak memory {megabytes(field='VmHWM')} MB")
    sys.exit(bool(faults))


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    main(messages, mail, long_line, silent_clients, fuzz)
