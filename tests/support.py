"""Real parts for the tests and the benchmarks: the corpora, the daemon, and waiting for things."""

import gzip
import json
import os
import random
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, suppress
from itertools import cycle
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from xxhash import xxh3_64_intdigest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("STREAMNB_TEST_DATA", ROOT.parent / "shared" / "data"))
STREAMNB = [sys.executable, "-m", "streamnb"]


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name, package):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or missing(f"needs {name}: apt install {package}")


def data(name):
    if not (DATA / name).exists():
        missing(f"needs the public corpus {name} in STREAMNB_TEST_DATA; see docs/development.md")
    return DATA / name


def rows(name):
    with gzip.open(data(f"{name}.jsonl.gz")) as file:
        return [json.loads(line) for line in file]


def indexed(index):
    return [
        (label, (index.parent / path).read_bytes()) for label, path in map(str.split, index.read_text().splitlines())
    ]


def write_jsonl(path, messages):
    path.write_text("".join(json.dumps(message) + "\n" for message in messages))
    return path


def synthetic(count, start=0, labels=("ham", "spam")):
    """Labelled texts, each a function of its number."""
    for number in range(start, start + count):
        chance = random.Random(number)
        label = chance.choice(labels)
        words = [f"{label}{chance.randrange(40)}" for _ in range(6)] + [f"w{chance.randrange(300)}" for _ in range(4)]
        yield {"id": f"m{number}", "text": " ".join(words), "label": label}


def unlabelled(messages):
    return [message | {"label": None} for message in messages]


def mail(body, subject="hello", headers=""):
    return f"From: a@example.com\nTo: b@example.com\nSubject: {subject}\n{headers}\n{body}\n".encode()


def forwarded(*mails):
    head = (
        b"From: Bob <bob@example.com>\nSubject: Fwd\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nsee attached\n"
    )
    return head + b"".join(b"--b\nContent-Type: message/rfc822\n\n%b\n" % each for each in mails) + b"--b--\n"


def newsletter(number, headers="List-Id: News <news.list.example>\n"):
    """Its words are those of synthetic ham."""
    return mail(
        " ".join(f"ham{(number + at) % 40}" for at in range(20)), headers=f"{headers}Message-ID: <n{number}@x>\n"
    )


def synthetic_mail(count, start=0):
    return [
        (row["label"], mail(row["text"], headers=f"Message-ID: <{row['id']}>\n")) for row in synthetic(count, start)
    ]


def entry_of_release_1(action, time, model=None, id=None, content=None, label=None, by=None, detail=None, text=None):
    from streamnb.features.text.words import word_features

    fields = json.dumps([action, time, model, id, content, label, by, 0.0, detail]).encode()
    x = word_features(text or "")
    body = fields + (x.keys.tobytes() + x.values.tobytes() + b"v" if text else b"")
    return struct.pack("<BQI", 1, xxh3_64_intdigest(body), len(fields)) + body


def as_lists(features):
    return features.keys.tolist(), features.values.tolist()


def files_with(trace, *paths):
    """The files at or under these paths that hold these bytes, in any letter case."""
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return [file for file in files if trace.lower() in _read(file).lower()]


def _read(file):
    with suppress(FileNotFoundError):  # a running daemon has replaced it
        return file.read_bytes()
    return b""


def digests(status):
    return {name: (model["digest"], model["classes"]) for name, model in status["models"].items()}


def _own_ports():
    """Below the ephemeral range, so that no outgoing connection takes one, and apart from other workers' ports."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    ports = list(range(20000 + worker, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))))
    random.SystemRandom().shuffle(ports)
    return ports


_PORTS = cycle(_own_ports())


def free_port():
    """Each is given once, since a server that starts or restarts leaves its port unbound for seconds."""
    return next(port for port in _PORTS if not listening(port))


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def self_signed(folder):
    """A certificate for loopback, and its key."""
    certificate, key = folder / "ca.pem", folder / "key.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=server"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([program("openssl", "openssl"), *request, "-keyout", key, "-out", certificate], check=True)
    return certificate, key


def eventually(check, seconds=90, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} seconds: {check.__code__}"
        time.sleep(pause)
    return result


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)  # the signal takes a moment
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


class Daemon:
    def __init__(self, state, *flags, env=None, program=STREAMNB, **popen):
        self.state, self.port, self.log = state, free_port(), Path(f"{state}.log")
        self.command = [*program, "run", "--state", str(state), "--listen", f"127.0.0.1:{self.port}", *map(str, flags)]
        self.env, self.popen = os.environ | (env or {}), popen
        limits = httpx.Limits(keepalive_expiry=2)  # well before the daemon closes an idle connection
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=60, limits=limits, trust_env=False)
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=self.env, **self.popen)
        return self

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/readyz").status_code == 200
        except httpx.TransportError:
            return False

    def ready(self):
        eventually(self.is_ready, 180)
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(40)

    def kill(self):
        self.stop(signal.SIGKILL)

    def frozen(self, really=True):
        return frozen(self.process) if really else nullcontext()

    def post(self, messages):
        return self.http.post("/v1/messages", json=messages).json()

    def model(self, name="text"):
        return self.http.get("/v1/status").json()["models"].get(name)

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == f"streamnb_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())
