"""Streams for Autoclass, shared with the benchmarks."""

import random
from collections import Counter

from streamnb import Autoclass


def streamed(xs, *arguments, **options):
    model = Autoclass(*arguments, **options)
    model.learn_many(xs)
    model.search()
    return model


def burst(posts, usual, subject, seed):
    """200 posts on the subject among 2,000: their share in one class, and their share of that class."""
    settled = [post["text"] for post in posts if post["label"] in usual][:5000]
    new = [post["text"] for post in posts if post["label"] == subject][:200]
    mixed = random.Random(seed).sample(settled[-2000:] + new, 2200)
    model = streamed(settled[:-2000] + mixed, seed=seed)
    cluster, inside = Counter(model.predict_many(new)).most_common(1)[0]
    return inside / len(new), inside / model.predict_many(mixed).count(cluster)
