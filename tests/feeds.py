"""Feeds that are steady or drift, and the ways in which people label them. The tests and the benchmarks share these."""

import csv
import gzip
import math
import random
import string
from collections import Counter
from functools import cache
from itertools import groupby
from operator import itemgetter
from statistics import fmean

from streamnb.engine.history.query import ReviewQuery
from streamnb.engine.monitoring.drift import Drift
from streamnb.engine.pipeline.batch import Origin
from streamnb.messages.message import from_object
from tests.support import data, rows, unlabelled

CHUNK = 100


def send(engine, messages):
    return engine.wait(engine.pipeline.submit([from_object(each, {}) for each in messages], Origin())).answers()


def classify(engine, messages):
    return engine.wait(engine.pipeline.classify([from_object(each, {}) for each in messages])).answers()


def with_ids(messages):
    return [each | {"id": f"m{number}"} for number, each in enumerate(messages)]


def by_class(messages):
    return sorted(messages, key=lambda each: each["label"])


def are_right(answers, messages):
    return [answer["label"] == each["label"] for answer, each in zip(answers, messages, strict=True)]


@cache
def _corpus(name):
    return rows(name)


def some_classes(name, seed, count=12):
    """The training and the test messages of so many of a corpus's classes."""
    train, test = _corpus(f"{name}-train"), _corpus(f"{name}-test")
    chosen = random.Random(seed).sample(sorted({each["label"] for each in train}), count)
    return ([each for each in part if each["label"] in chosen] for part in (train, test))


def few_of_each(messages, count, seed):
    """So many messages of each class, shuffled."""
    chance = random.Random(seed)
    drawn = [
        each for _, own in groupby(by_class(messages), itemgetter("label")) for each in chance.sample(list(own), count)
    ]
    return chance.sample(drawn, len(drawn))


def names(messages):
    """Each class's name as its description."""
    return {label: label.replace("_", " ").replace(".", " ") for label in sorted({each["label"] for each in messages})}


def steady(name, seed, count=6000):
    """Twelve classes of a corpus or of synthetic tickets, well mixed."""
    if name == "tickets":
        return tickets(count, seed, vague=0.1)
    train, test = some_classes(name, seed)
    return with_ids(random.Random(seed).sample(train + test, min(count, len(train + test))))


def tickets(count, seed=0, classes=12, vague=0.15):
    """Synthetic texts, of which a `vague` share says little of its class."""
    chance, made = random.Random(seed), []
    for _ in range(count):
        label, is_vague = chance.randrange(classes), chance.random() < vague
        topics = [label, chance.randrange(classes)] if is_vague else [label] * 4
        words = [f"{chr(97 + topic) * 2}{chr(97 + chance.randrange(12))}" for topic in topics]
        words += [f"w{chr(97 + chance.randrange(26))}" for _ in range(4)]
        made.append({"text": " ".join(chance.sample(words, len(words))), "label": f"queue {label}"})
    return with_ids(made)


def relabelled(messages, old, into):
    return [each | {"label": into} if each["label"] == old else each for each in messages]


def swapped(feed, seed):
    """Two classes swap their labels. Returns the feed and those classes."""
    one, other = random.Random(seed).sample(sorted({each["label"] for each in feed}), 2)
    swap = {one: other, other: one}
    return [each | {"label": swap.get(each["label"], each["label"])} for each in feed], {one, other}


def halved(feed, seed):
    """Half of one class's messages read like those of the other classes. Returns the feed and that class."""
    chance = random.Random(seed)
    label = chance.choice(sorted({each["label"] for each in feed}))
    others = [each["text"] for each in feed if each["label"] != label]
    is_changed = [each["label"] == label and chance.random() < 0.5 for each in feed]
    return [
        each | {"text": chance.choice(others)} if changed else each
        for each, changed in zip(feed, is_changed, strict=True)
    ], {label}


def noise(count):
    chance, alphabets = random.Random(0), (string.ascii_lowercase, string.printable[:94], string.digits, "asdfjkl")

    def text(alphabet):
        return " ".join(
            "".join(chance.choices(alphabet, k=chance.randint(3, 10))) for _ in range(chance.randint(2, 12))
        )

    return [{"text": text(alphabets[number % 4])} for number in range(count)]


def thinned_adult(seed):
    """The Adult records, with the rarer class thinned to 5%. Returns them and that class."""
    with gzip.open(data("tables/adult.csv.gz"), "rt") as file:
        header, *table = csv.reader(file)
    chance, ((_, many), (rare, few)) = random.Random(seed), Counter(row[-1] for row in table).most_common()
    kept = [row for row in table if row[-1] != rare or chance.random() < many / 19 / few]
    chance.shuffle(kept)
    values = (
        {name: float(v) if v.isdigit() else v for name, v in zip(header, row[:-1], strict=False) if v} for row in kept
    )
    return with_ids({"features": each, "label": row[-1]} for each, row in zip(values, kept, strict=True)), rare


def labelled(engine, feed, how, chunk=CHUNK):
    """Send the feed in chunks, and label each chunk in these ways. Yields its answers, and the labels that were given.

    `how` is "all", or has any of "late", "random", "review" and "mistakes". The middle two label a tenth.
    """
    truths, chance = {each["id"]: each["label"] for each in feed}, random.Random(0)
    for start in range(0, len(feed), chunk):
        part = feed[start : start + chunk]
        answers, ids = send(engine, part if how == "all" else unlabelled(part)), []
        if "review" in how:
            asked = engine.wait(engine.views.review(ReviewQuery(limit=max(len(part) // 10, 1))))["messages"]
            ids += [each["id"] for each in asked if each["id"] in truths]
        for each, is_right in zip(part, are_right(answers, part), strict=True):
            if "late" in how or ("random" in how and chance.random() < 0.1) or ("mistakes" in how and not is_right):
                ids.append(each["id"])
        send(engine, [{"id": id, "label": truths[id]} for id in dict.fromkeys(ids)])
        yield answers, [each["label"] for each in part] if how == "all" else [truths[id] for id in dict.fromkeys(ids)]


def labels_until_named(engine, feed, seed):
    """After two fifths of the feed, classes swap or one halves its recall. Counts their labels until one is named."""
    start, count = len(feed) * 2 // 5, 0
    send(engine, feed[:start])
    changed, classes = (swapped, halved)[seed % 2](feed[start:], seed)
    for _, labels in labelled(engine, changed, "all", chunk=25):
        count += sum(label in classes for label in labels)
        if classes & engine.views.models()["text"]["worse_classes"].keys():
            return count
    return math.inf


def steady_trial(engine, feed, how):
    """Label a third of the feed whole, and the rest in this way.

    Returns the alarms of both signals, and how far the estimate is above the accuracy on the last third.
    """
    third, answers, drift = len(feed) // 3, [], Drift()
    send(engine, feed[:third])
    for latest, _ in labelled(engine, feed[third:], how):
        answers += latest
        drift.follow("text", "text", engine.state.fold.model("text").state.clusterer)
    model, accuracy = engine.views.models()["text"], fmean(are_right(answers[-third:], feed[-third:]))
    return model["drift_detections"] + drift.detectors["text"].detections, model["quality"]["feed_accuracy"] - accuracy
