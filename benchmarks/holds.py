"""How long scoring has to wait while a daemon does its heaviest work, with ten times the usual state."""

import resource
import threading
import time
from collections.abc import Callable
from functools import partial

import httpx

from benchmarks.harness import command, mails, main, scratch
from benchmarks.scaling import texts
from tests.support import Daemon, write_jsonl

LESSONS = 1_000_000  # ten times the default ledger
COPIES = 10  # of the SpamAssassin corpus


def longest_wait(daemon: Daemon, name: str, probe: dict[str, str], work: Callable[[], object]) -> None:
    """An unlabelled message is sent every 10 ms, for as long as the work takes."""
    waits, started = [0.0], time.perf_counter()
    working = threading.Thread(target=work)
    working.start()
    with httpx.Client(base_url=daemon.http.base_url, trust_env=False, timeout=600) as client:
        while working.is_alive():
            sent = time.perf_counter()
            client.post("/v1/messages", json=probe).raise_for_status()
            waits.append(time.perf_counter() - sent)
            time.sleep(0.01)
    print(f"  {name:<44}took {time.perf_counter() - started:6.1f} s; longest wait {max(waits):.2f} s", flush=True)


def text() -> None:
    """a million lessons in the ledger, a million words and ten classes"""
    state = scratch() / "state"
    (config := scratch() / "config.toml").write_text(f"ledger_entries = {LESSONS}")
    lessons = (
        {"id": f"m{n}", "text": text, "label": label, "by": "many" if n % 10 < 3 else None}
        for n, (text, label) in enumerate(texts(LESSONS, 20, 1_000_000, 10))
    )
    command("learn", write_jsonl(scratch() / "feed.jsonl", lessons), "--state", state, "--config", config)
    daemon = Daemon(state).ready()
    measure = partial(longest_wait, daemon, probe={"text": "w1 w2 w3"})
    try:
        for arguments in (
            ("undo", "--by", "many"),
            ("erase", "--id", "m5"),
            ("history", "--search", "nowhere"),
            ("clusters",),
            ("status",),
            ("export", scratch() / "backup"),
        ):
            measure(str(arguments[0]), work=partial(command, *arguments, "--state", state))
        late = [{"id": f"m{n}", "label": "c0"} for n in range(7, LESSONS, 200)]
        measure("5,000 corrections by id", work=partial(daemon.post, late))
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2000, resource.RLIM_INFINITY))
        measure("a full disk", work=partial(time.sleep, 15))
    finally:
        daemon.kill()


def mail() -> None:
    """the SpamAssassin corpus ten times under new ids, one class after the other, which ends in a rebuild"""
    daemon = Daemon(scratch() / "state").ready()
    measure = partial(longest_wait, daemon, probe={"email": "Subject: hello\n\nlunch?"})
    try:
        for label in ("spam", "ham"):
            lessons = (
                {"id": f"{copy}-{n}", "email": raw.decode(errors="replace")}
                for copy in range(COPIES)
                for n, (truth, raw) in enumerate(mails())
                if truth == label
            )
            feed = write_jsonl(scratch() / "feed.jsonl", lessons)
            learn = partial(command, "learn", feed, "--label", label, "--by", label, "--state", daemon.state)
            measure(f"learn {label}", work=learn)
        measure("undo", work=partial(command, "undo", "--by", "spam", "--state", daemon.state))
    finally:
        daemon.kill()


if __name__ == "__main__":
    main(text, mail)
