"""What the encoder minilm and messages' own vectors gain, and what they cost."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import starmap
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, normalized_mutual_info_score

from benchmarks.harness import engine, main, megabytes, scratch, seconds, spread
from streamnb.arrays.dense import unit_rows
from streamnb.engine.actions.requests import EndOfInputRequest
from streamnb.features.encoders import encoder as encoders
from streamnb.features.encoders.files import find_files
from streamnb.features.encoders.network import Network
from tests import feeds
from tests.support import STREAMNB, rows, unlabelled, write_jsonl

CORPORA, SEEDS, ROUNDS = ("banking77", "20news"), range(5), 3
MINILM, FEW = 'models.text.encoder = "minilm"', 20
Rows = list[dict[str, Any]]

encoders.REMEMBERED = 100_000  # so that each corpus is encoded once


def answers_after(feed: Rows, probes: Rows, **keys: Any) -> Rows:
    feeds.send(running := engine(text={"encoder": "minilm"} | keys), feed)
    running.wait(running.operator.act(EndOfInputRequest()))
    return feeds.classify(running, probes)


def right_after(feed: Rows, test: Rows, **keys: Any) -> float:
    return fmean(feeds.are_right(answers_after(feed, test, **keys), test))


def vectors(messages: Rows) -> Any:
    return unit_rows(encoders.load_encoder("minilm").vectors([each["text"] for each in messages]))


def logistic(train: Rows, test: Rows) -> float:
    """The best of three strengths of regularisation, on the test set."""
    x, probes, labels, truths = vectors(train), vectors(test), *([e["label"] for e in part] for part in (train, test))
    return max(LogisticRegression(C=c, max_iter=1000).fit(x, labels).score(probes, truths) for c in (1, 10, 100))


def labels() -> None:
    """held-out accuracy with words alone, with minilm, and of scikit-learn's logistic regression on minilm's vectors"""
    for name in CORPORA:
        train, test = rows(f"{name}-train"), rows(f"{name}-test")
        fives = [feeds.few_of_each(train, 5, seed) for seed in SEEDS]
        for title, draws in {"all": [train], "a tenth": [train[: len(train) // 10]], "five a class": fives}.items():
            learners = partial(right_after, encoder=None), right_after, logistic
            figures = (fmean(learn(feed, test) for feed in draws) for learn in learners)
            print(f"  {name:<12}{title:<14}" + "".join(f"{each:>9.4f}" for each in figures), flush=True)
        answers, truths = answers_after(train, test), [each["label"] for each in test]
        loss = log_loss(truths, [[p for _, p in sorted(each["probabilities"].items())] for each in answers])
        clusters = [each["cluster"] for each in answers]
        agreement = normalized_mutual_info_score(truths, clusters)
        print(f"  {name:<12}log-loss {loss:.3f}; {len(set(clusters))} clusters, NMI {agreement:.3f}", flush=True)


def unlabelled_feed() -> None:
    """held-out accuracy before and after the unlabelled training feed"""
    for name in CORPORA:
        train, test = rows(f"{name}-train"), rows(f"{name}-test")
        starts = {"names only": [], "five a class": feeds.few_of_each(train, 5, 0), "half": train[: len(train) // 2]}
        for title, lessons in starts.items():
            keys, taught = {} if lessons else {"descriptions": feeds.names(train)}, {each["text"] for each in lessons}
            rest = unlabelled(each for each in train if each["text"] not in taught)
            figures = (right_after(feed, test, **keys) for feed in (lessons, lessons + rest))
            print(f"  {name:<12}{title:<14}" + "".join(f"{each:>9.4f}" for each in figures), flush=True)


def unknown() -> None:
    """the share that is sure after learning twelve of Banking77's classes, over five draws of them"""
    shares: dict[str, list[float]] = {"own": [], "other queues": [], "SMS": []}
    for seed in SEEDS:
        train, test = feeds.some_classes("banking77", seed)
        others = [row for row in rows("banking77-test") if row not in test]
        for found, feed in zip(shares.values(), (test, others, rows("sms")), strict=True):
            found.append(fmean(answer["sure"] for answer in answers_after(train, feed)))
    print("".join(f"  {name} {spread(each, '.1%')}" for name, each in shares.items()))


def speed() -> None:
    """texts a second through `run` on a new state, beside the encoder alone; and the seconds of its start"""
    network, cores = Network(find_files("minilm")), sorted(os.sched_getaffinity(0))
    for name, feed in (("banking77", rows("banking77-train")), ("20news", rows("20news-train")[:2000])):
        own = vectors(feed).astype(float).round(6).tolist()
        embedded = [each | {"vector": vector} for each, vector in zip(feed, own, strict=True)]
        runs = {"with the encoder": (feed, MINILM), "with words alone": (feed, ""), "with own vectors": (embedded, "")}
        for used in (cores[:1], cores):
            os.sched_setaffinity(0, used)
            rounds = [[(alone(network, feed), 0.0), *starmap(through_run, runs.values())] for _ in range(ROUNDS)]
            rates, starts = np.array(rounds).T
            print(f"  {name}, {len(used)} of {len(cores)} cores")
            for title, rate, start in zip(("the encoder alone", *runs), rates, starts, strict=True):
                print(f"    {title:<20}{spread(rate.tolist(), ',.0f'):<28}{np.median(start):.1f} s")
            ratios = (spread((rates[ours] / rates[ours - 1]).tolist()) for ours in (1, 3))
            print("    with the encoder / alone {}; own vectors / words {}".format(*ratios), flush=True)


def alone(network: Network, feed: Rows) -> float:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return len(feed) / seconds(lambda: list(pool.map(network.encode, [each["text"] for each in feed])))


def through_run(feed: Rows, config: str) -> tuple[float, float]:
    """Return the rate after the first few messages, and the time that a run of only those takes."""
    few, whole = (seconds(run, write_jsonl(scratch() / "a.jsonl", part), config) for part in (feed[:FEW], feed))
    return (len(feed) - FEW) / (whole - few), few


def memory() -> None:
    """the peak of `run` with minilm on Banking77"""
    process, peak = (
        launch(write_jsonl(scratch() / "a.jsonl", rows("banking77-train")), MINILM),
        0,
    )
    while process.poll() is None:
        peak = max(peak, megabytes(process.pid, "VmHWM"))
        time.sleep(0.02)
    print(f"  {peak} MB")


def launch(feed: Path, config: str) -> "subprocess.Popen[bytes]":
    ((folder := scratch()) / "config.toml").write_text(config)
    command = [*STREAMNB, "run", feed, "--state", folder / "state", "--config", folder / "config.toml"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def run(feed: Path, config: str) -> None:
    assert launch(feed, config).wait() == 0


if __name__ == "__main__":
    main(labels, unlabelled_feed, unknown, speed, memory)
