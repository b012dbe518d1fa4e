"""A million messages through two replicas and fifty faults, checked like the fault tests."""

import random
import shutil
import time
from collections import Counter
from contextlib import closing

from benchmarks.harness import broker, main, megabytes, scratch
from streamnb import MultinomialNB
from tests.broker import PLAIN_SHADOW, Deployment
from tests.support import Daemon, eventually, synthetic

MESSAGES, FAULTS = 1_000_000, 50
ERASE_AT, RESET_AT = 160_000, 200_000  # while every lesson is in the ledger
REPEATED_IDS = 9973  # more than one step has, so that a label is sent before its id is used again

Row = dict[str, str]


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


def feed() -> list[Row]:
    """A tenth of the messages have labels. A third have ids that start with r, each of which has some 33 contents."""
    rows = []
    for number, row in enumerate(synthetic(MESSAGES)):
        id = row["id"] if number % 3 else f"r{number // 3 % REPEATED_IDS}"
        rows.append({"id": id, "text": row["text"]} | ({} if number % 10 else {"label": row["label"]}))
    return rows


def send(deployment: Deployment, messages: list[Row], chance: random.Random) -> None:
    """Every other label goes apart from its message: by HTTP to either replica, or on a second topic.

    On the topic, the labels for ids that don't repeat go before their messages.
    """
    apart = chance.sample(messages[::20], len(messages[::20]))
    by_http, by_topic = apart[::3], apart[1::3] + apart[2::3]
    deployment.send_labels(row for row in by_topic if row["id"][0] != "r")
    deployment.send(row if n % 20 else {"id": row["id"], "text": row["text"]} for n, row in enumerate(messages))
    deployment.send_labels(row for row in by_topic if row["id"][0] == "r")
    answers = chance.choice(deployment.replicas).post([{"id": row["id"], "label": row["label"]} for row in by_http])
    assert not any("error" in answer for answer in answers), answers


def erase(replica: Daemon, sent: list[Row]) -> None:
    """Erase ten ids that repeat and ten that don't, and take their labels out of what is expected."""
    ids = {row["id"] for row in [*sent[-300::30], *sent[-320::30][:10]]}
    for id in ids:
        replica.http.post("/v1/erase", json={"id": id}).raise_for_status()
    for row in sent:
        if row["id"] in ids:
            row.pop("label", None)


def reset_offsets(deployment: Deployment) -> None:
    deployment.drained(600)
    assert [replica.stop() for replica in deployment.replicas] == [0, 0]
    deployment.reset_offsets()
    for replica in deployment.replicas:
        replica.start()
    deployment.drained(600)


def faults() -> None:
    """with repeated ids, late labels, an erasure and an offset reset; the memory is a replica's that is never killed"""
    chance, done, step, messages = random.Random(0), Counter[str](), MESSAGES // FAULTS, feed()
    config = f"ledger_entries = 50000\n{PLAIN_SHADOW}"
    with closing(Deployment(broker(), scratch(), config, has_labels=True, snapshot_entries=20_000)) as deployment:
        steady, victim = deployment.replica().ready(), deployment.replica().ready()
        for end in range(step, MESSAGES + 1, step):
            send(deployment, messages[end - step : end], chance)
            if end == ERASE_AT:
                erase(steady, messages[:end])
            time.sleep(chance.random())
            fault = chance.choices([kill, wipe, freeze, leave, kill_broker], [8, 4, 4, 3, 2])[0]
            fault(chance.choice([steady, victim]) if fault is freeze else victim)
            done[fault.__name__] += 1
            steady.ready(), victim.ready()
            if done.total() % 10 == 0:
                deployment.drained(600)
                print(f"  {end:>9,} messages: {megabytes(steady.process.pid)} MB", flush=True)
            if end == RESET_AT:
                reset_offsets(deployment)
        independent, lessons = MultinomialNB(), [row for row in messages if "label" in row]
        independent.learn_many([row["text"] for row in lessons], [row["label"] for row in lessons])
        deployment.verify(messages + [{"id": row["id"]} for row in messages[:RESET_AT]], 600)
        eventually(lambda: deployment.agreed("plain")["digest"] == independent._bayes.digest())
        assert not (deployment.read("dead_letters") or steady.metric("waiting_labels"))
    print(f"  {dict(done)}: a prediction for each reading, and both digests equal an independent count's")


if __name__ == "__main__":
    main(faults)
