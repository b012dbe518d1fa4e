"""A sample of texts with its words numbered, and the kernels that sort it into classes.

Each text is in one class, and has each word once. The model is the clusterer's multinomial:
P(w | c) = (n_wc + a_w) / (n_c + alpha V), where the a_w share out alpha V by the words' overall frequency.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats, Ints

Words = NDArray[np.uint32]
Logs = NDArray[np.float32]
Counts = NDArray[np.int32]

_NEGLIGIBLE = 12.0  # a class that is so many nats behind is never drawn


class Texts(NamedTuple):
    """Text `i` stops at `ends[i]`, and word `w` is in `frequencies[w]` texts.

    `logs[starts[w] + n]` is log(1 + n / a_w).
    """

    words: Words
    ends: Ints
    frequencies: Ints
    starts: Words
    logs: Logs
    imagined: float  # alpha V


@kernel
def texts_of(words: Words, ends: Ints, rows: Ints, least: int, alpha: float) -> Texts:
    """These rows, with only the words that are in at least so many of them."""
    found = np.zeros(words.max() + 1 if len(words) else 0, np.int64)
    for row in rows:
        for word in words[ends[row - 1] if row else 0 : ends[row]]:
            found[word] += 1
    numbers, frequencies = np.cumsum(found >= least) - 1, found[found >= least]
    kept, kept_ends, count = np.empty(frequencies.sum() + 1, np.uint32), np.empty(len(rows), np.int64), 0
    for place, row in enumerate(rows):
        for word in words[ends[row - 1] if row else 0 : ends[row]]:
            kept[count] = numbers[word]
            count += found[word] >= least
        kept_ends[place] = count
    imagined = alpha * max(len(frequencies), 1)
    starts, logs = _logarithms(frequencies, imagined / max(count, 1))
    return Texts(kept[:count], kept_ends, frequencies, starts, logs, imagined)


@kernel
def _logarithms(frequencies: Ints, per_count: float) -> tuple[Words, Logs]:
    """Words of one frequency share theirs."""
    distinct = np.flatnonzero(np.bincount(frequencies))
    by_frequency = np.zeros(distinct[-1] + 1 if len(distinct) else 0, np.uint32)
    logs, start = np.empty((distinct + 1).sum(), np.float32), 0
    for frequency in distinct:
        by_frequency[frequency] = start
        for n in range(frequency + 1):
            logs[start + n] = math.log(1 + n / (frequency * per_count))
        start += int(frequency) + 1
    return by_frequency[frequencies], logs


@kernel
def reassign(texts: Texts, classes: Ints, count: int, heats: Floats, chances: Floats) -> Ints:
    """Draw each text a class, as if it were in none, once for each heat: the words that a text counts for at most.

    The last time it goes to the likeliest. Changes `classes`, and returns each text's second likeliest.
    """
    counts, sizes, masses = _counted(texts, classes, count)
    logs = np.empty(counts.shape, np.float32)
    for word in range(len(counts)):
        for c in range(count):
            logs[word, c] = texts.logs[texts.starts[word] + np.uint32(counts[word, c])]
    costs, priors = np.log(1 + masses / texts.imagined), np.log(sizes + 1.0)
    sums, scores, seconds = np.empty(count, np.float32), np.empty(count), classes.copy()
    for sweep, heat in enumerate(heats):
        for text in range(len(classes)):
            words, old = texts.words[texts.ends[text - 1] if text else 0 : texts.ends[text]], np.uint64(classes[text])
            own = np.float32(0)
            sums[:] = 0
            for word in words:
                for c in range(count):
                    sums[c] += logs[word, c]
                own += texts.logs[texts.starts[word] + np.uint32(counts[word, old] - 1)]
            weight = min(1.0, heat / max(len(words), 1))
            for c in range(count):
                scores[c] = weight * (sums[c] - len(words) * costs[c]) + priors[c]
            own_cost = math.log(1 + (masses[old] - len(words)) / texts.imagined)
            scores[old] = weight * (own - len(words) * own_cost) + math.log(sizes[old])
            if sweep + 1 < len(heats):
                new = np.uint64(_drawn(scores, chances[(sweep * len(classes) + text) % len(chances)]))
            else:
                new = np.uint64(scores.argmax())
                scores[new] = -math.inf
                seconds[text] = scores.argmax()
            if new != old:
                classes[text] = new
                for k, change in ((old, -1), (new, 1)):
                    sizes[k], masses[k] = sizes[k] + change, masses[k] + change * len(words)
                    costs[k], priors[k] = math.log(1 + masses[k] / texts.imagined), math.log(sizes[k] + 1)
                    for word in words:
                        counts[word, k] += change
                        logs[word, k] = texts.logs[texts.starts[word] + np.uint32(counts[word, k])]
    return seconds


@kernel
def _counted(texts: Texts, classes: Ints, count: int) -> tuple[Counts, Ints, Ints]:
    """By word and class; and each class's texts and words."""
    counts = np.zeros((len(texts.starts), count), np.int32)
    sizes, masses = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for text, c in enumerate(classes):
        words = texts.words[texts.ends[text - 1] if text else 0 : texts.ends[text]]
        for word in words:
            counts[word, c] += 1
        sizes[c], masses[c] = sizes[c] + 1, masses[c] + len(words)
    return counts, sizes, masses


@kernel
def _drawn(scores: Floats, chance: float) -> int:
    """By the softmax. Overwrites the scores."""
    top, total = scores[0], 0.0
    for score in scores:
        top = max(top, score)
    for c in range(len(scores)):
        if scores[c] > top - _NEGLIGIBLE:
            total += math.exp(scores[c] - top) if scores[c] < top else 1.0
        scores[c] = total
    drawn = 0
    while scores[drawn] <= chance * total:
        drawn += 1
    return drawn


@kernel
def weighted_counts(texts: Texts, classes: Ints, count: int, most_words: float) -> Floats:
    """By class and word, where a text counts for at most so many words."""
    counts = np.zeros((count, len(texts.starts)))
    for text, c in enumerate(classes):
        words = texts.words[texts.ends[text - 1] if text else 0 : texts.ends[text]]
        weight = min(1.0, most_words / max(len(words), 1))
        for word in words:
            counts[c, word] += weight
    return counts


@kernel
def gain(first: Floats, second: Floats, alpha: float) -> float:
    """The log marginal likelihood of these counts as two classes, less that of both as one."""
    masses = first.sum(), second.sum()
    imagined = alpha * np.count_nonzero(first + second)
    if not imagined:
        return -math.inf
    total = 0.0
    for word in range(len(first)):
        if first[word] and second[word]:  # the others add the same to both scores
            total += _apart(first[word], second[word], imagined * (first[word] + second[word]) / sum(masses))
    return total - _apart(masses[0], masses[1], imagined)


@kernel
def _apart(a: float, b: float, imagined: float) -> float:
    return math.lgamma(a + imagined) + math.lgamma(b + imagined) - math.lgamma(a + b + imagined) - math.lgamma(imagined)
