"""A million messages through two replicas and fifty faults, checked like the fault tests."""

import random
import shutil
import time
from collections import Counter
from contextlib import closing

from benchmarks.harness import broker, main, megabytes, scratch
from streamnb import MultinomialNB
from tests.broker import PLAIN_SHADOW, Deployment
from tests.support import Daemon, synthetic

MESSAGES, FAULTS = 1_000_000, 50


def kill(victim: Daemon) -> None:
    victim.kill()
    victim.start()


def wipe(victim: Daemon) -> None:
    victim.kill()
    shutil.rmtree(victim.state)
    victim.start()


def freeze(victim: Daemon) -> None:
    with victim.frozen():
        time.sleep(5)  # the session timeout is 3


def leave(victim: Daemon) -> None:
    assert victim.stop() == 0
    victim.start()


def kill_broker(_: Daemon) -> None:
    broker().kill()
    broker().start()


def send(deployment: Deployment, messages: list[dict[str, str]], chance: random.Random) -> None:
    """Every other label goes apart from its message: half of those before it, and half after."""
    apart = chance.sample(messages[::20], len(messages[::20]))
    deployment.send_labels(apart[::2])
    deployment.send(row if n % 20 else {"id": row["id"], "text": row["text"]} for n, row in enumerate(messages))
    deployment.send_labels(apart[1::2])


def faults() -> None:
    """a tenth are labelled, half of them on a second topic; the memory is a replica's that is never restarted"""
    chance, done, step = random.Random(0), Counter[str](), MESSAGES // FAULTS
    messages = [
        row if n % 10 == 0 else {"id": row["id"], "text": row["text"]} for n, row in enumerate(synthetic(MESSAGES))
    ]
    config = f"ledger_entries = 50000\n{PLAIN_SHADOW}"
    with closing(Deployment(broker(), scratch(), config, has_labels=True, snapshot_entries=20_000)) as deployment:
        steady, victim = deployment.replica().ready(), deployment.replica().ready()
        for start in range(0, MESSAGES, step):
            send(deployment, messages[start : start + step], chance)
            time.sleep(chance.random())
            fault = chance.choices([kill, wipe, freeze, leave, kill_broker], [8, 4, 4, 3, 2])[0]
            fault(chance.choice([steady, victim]) if fault is freeze else victim)
            done[fault.__name__] += 1
            steady.ready(), victim.ready()
            if done.total() % 10 == 0:
                deployment.drained(600)
                print(f"  {start + step:>9,} messages: {megabytes(steady.process.pid)} MB", flush=True)
        deployment.verify(messages, 600)
        assert not deployment.read("dead_letters")
        independent, lessons = MultinomialNB(), messages[::10]
        independent.learn_many([row["text"] for row in lessons], [row["label"] for row in lessons])
        assert deployment.agreed("plain")["digest"] == independent._bayes.digest()
    print(f"  {dict(done)}: one prediction each, and both digests equal an independent count's")


if __name__ == "__main__":
    main(faults)
