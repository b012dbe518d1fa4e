"""The tests of Autoclass share these streams with the benchmarks."""

import csv
import random
from collections import Counter

import numpy as np

from streamnb import Autoclass
from tests.support import data


def streamed(xs, *arguments, **options):
    model = Autoclass(*arguments, **options)
    model.learn_many(xs)
    model.search()
    return model


def burst(posts, subject, seed):
    """Cluster 200 posts on the subject among 2,000 on six others.

    Return the share of them that is in one class, and their share of that class.
    """
    usual = random.Random(f"{subject}{seed}").sample(sorted({post["label"] for post in posts} - {subject}), 6)
    settled = [post["text"] for post in posts if post["label"] in usual][:5000]
    new = [post["text"] for post in posts if post["label"] == subject][:200]
    mixed = random.Random(seed).sample(settled[-2000:] + new, 2200)
    model = streamed(settled[:-2000] + mixed, seed=seed)
    cluster, inside = Counter(model.predict_many(new)).most_common(1)[0]
    return inside / len(new), inside / model.predict_many(mixed).count(cluster)


def table(name, value=lambda cell: cell or None):
    """Return a table's records, shuffled, and their labels."""
    records = list(csv.DictReader(data(f"tables/{name}.csv").read_text().splitlines()))
    random.Random(0).shuffle(records)
    labels = [record.pop("label") for record in records]
    return [{name: value(cell) for name, cell in record.items()} for record in records], labels


def blobs(count, seed, size=1500, missing=0.0):
    """Return records of three numbers from long, tilted Gaussians that lie side by side, and the blob of each."""
    chance = np.random.default_rng(seed)
    labels = chance.integers(count, size=size)
    points = chance.normal(size=(size, 3)) @ [[3, 3, 2], [0.3, -0.3, 0], [0, 0.2, -0.3]] + np.outer(labels, [3, -3, 0])
    records = [dict(zip("xyz", point, strict=True)) for point in points.tolist()]
    return [{name: x for name, x in each.items() if chance.random() >= missing} for each in records], labels
