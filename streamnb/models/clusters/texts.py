"""These kernels sort a sample of texts into classes, after its words have been numbered.

Each text is in one class, and has each word once. The model is the clusterer's multinomial:
P(w | c) = (n_wc + a_w) / (n_c + alpha V), where the a_w share out alpha V by the words' overall frequency.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.arrays.kernels import kernel
from streamnb.arrays.types import Floats, Ints

WordIndices = NDArray[np.uint32]
LogTable = NDArray[np.float32]
WordCounts = NDArray[np.int32]

_NEGLIGIBLE = 12.0  # a class that is so many nats behind the best is never drawn


class TextSample(NamedTuple):
    """A sample holds texts end to end. Text `i` stops at `ends[i]`, and word `w` is in `frequencies[w]` texts.

    `logs[starts[w] + n]` is log(1 + n / a_w).
    """

    words: WordIndices
    ends: Ints
    frequencies: Ints
    starts: WordIndices
    logs: LogTable
    pseudocount: float  # alpha V


@kernel
def select_texts(words: WordIndices, ends: Ints, rows: Ints, least: int, alpha: float) -> TextSample:
    """Return a sample of these rows, with only the words that are in at least `least` of them."""
    found = np.zeros(words.max() + 1 if len(words) else 0, np.int64)
    for row in rows:
        for word in words[ends[row - 1] if row else 0 : ends[row]]:
            found[word] += 1
    numbers, frequencies = np.cumsum(found >= least) - 1, found[found >= least]
    kept, kept_ends, count = np.empty(frequencies.sum() + 1, np.uint32), np.empty(len(rows), np.int64), 0
    for number, row in enumerate(rows):
        for word in words[ends[row - 1] if row else 0 : ends[row]]:
            kept[count] = numbers[word]
            count += found[word] >= least
        kept_ends[number] = count
    pseudocount = alpha * max(len(frequencies), 1)
    starts, logs = _logarithms(frequencies, pseudocount / max(count, 1))
    return TextSample(kept[:count], kept_ends, frequencies, starts, logs, pseudocount)


@kernel
def _logarithms(frequencies: Ints, per_count: float) -> tuple[WordIndices, LogTable]:
    """Tabulate the sample's `starts` and `logs`. Words of the same frequency share their part of the table."""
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
def reassign(texts: TextSample, classes: Ints, count: int, word_limits: Floats, uniforms: Floats) -> Ints:
    """Draw each text a new class by Gibbs sampling, as if it were in none, in one sweep for each of `word_limits`.

    In a sweep, a text counts for at most that many words. The last sweep gives it its likeliest class. This changes
    `classes`, and returns each text's second likeliest.
    """
    counts, sizes, masses = _count_words(texts, classes, count)
    logs = np.empty(counts.shape, np.float32)
    for word in range(len(counts)):
        for c in range(count):
            logs[word, c] = texts.logs[texts.starts[word] + np.uint32(counts[word, c])]
    costs, priors = np.log(1 + masses / texts.pseudocount), np.log(sizes + 1.0)
    sums, scores, runners_up = np.empty(count, np.float32), np.empty(count), classes.copy()
    for sweep, word_limit in enumerate(word_limits):
        for text in range(len(classes)):
            words, old = texts.words[texts.ends[text - 1] if text else 0 : texts.ends[text]], np.uint64(classes[text])
            own = np.float32(0)
            sums[:] = 0
            for word in words:
                for c in range(count):
                    sums[c] += logs[word, c]
                own += texts.logs[texts.starts[word] + np.uint32(counts[word, old] - 1)]
            weight = min(1.0, word_limit / max(len(words), 1))
            for c in range(count):
                scores[c] = weight * (sums[c] - len(words) * costs[c]) + priors[c]
            own_cost = math.log(1 + (masses[old] - len(words)) / texts.pseudocount)
            scores[old] = weight * (own - len(words) * own_cost) + math.log(sizes[old])
            if sweep + 1 < len(word_limits):
                new = np.uint64(_draw(scores, uniforms[(sweep * len(classes) + text) % len(uniforms)]))
            else:
                new = np.uint64(scores.argmax())
                scores[new] = -math.inf
                runners_up[text] = scores.argmax()
            if new != old:
                classes[text] = new
                for k, change in ((old, -1), (new, 1)):
                    sizes[k], masses[k] = sizes[k] + change, masses[k] + change * len(words)
                    costs[k], priors[k] = math.log(1 + masses[k] / texts.pseudocount), math.log(sizes[k] + 1)
                    for word in words:
                        counts[word, k] += change
                        logs[word, k] = texts.logs[texts.starts[word] + np.uint32(counts[word, k])]
    return runners_up


@kernel
def _count_words(texts: TextSample, classes: Ints, count: int) -> tuple[WordCounts, Ints, Ints]:
    """Return the counts by word and class, and each class's number of texts and of words."""
    counts = np.zeros((len(texts.starts), count), np.int32)
    sizes, masses = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for text, c in enumerate(classes):
        words = texts.words[texts.ends[text - 1] if text else 0 : texts.ends[text]]
        for word in words:
            counts[word, c] += 1
        sizes[c], masses[c] = sizes[c] + 1, masses[c] + len(words)
    return counts, sizes, masses


@kernel
def _draw(scores: Floats, uniform: float) -> int:
    """Draw a class from the softmax of the scores, given a random number from 0 to 1. This overwrites the scores."""
    top, total = scores[0], 0.0
    for score in scores:
        top = max(top, score)
    for c in range(len(scores)):
        if scores[c] > top - _NEGLIGIBLE:
            total += math.exp(scores[c] - top) if scores[c] < top else 1.0
        scores[c] = total
    drawn = 0
    while scores[drawn] <= uniform * total:
        drawn += 1
    return drawn


@kernel
def weighted_counts(texts: TextSample, classes: Ints, count: int, most_words: float) -> Floats:
    """Return the counts by class and word, where a text counts for at most `most_words` words."""
    counts = np.zeros((count, len(texts.starts)))
    for text, c in enumerate(classes):
        words = texts.words[texts.ends[text - 1] if text else 0 : texts.ends[text]]
        weight = min(1.0, most_words / max(len(words), 1))
        for word in words:
            counts[c, word] += weight
    return counts


@kernel
def gain(first: Floats, second: Floats, alpha: float) -> float:
    """Return the log marginal likelihood of these counts as two classes, minus that of both as one."""
    masses = first.sum(), second.sum()
    pseudocount = alpha * np.count_nonzero(first + second)
    if not pseudocount:
        return -math.inf
    total = 0.0
    for word in range(len(first)):
        if first[word] and second[word]:  # the others add the same to both scores
            total += _log_gamma_ratio(
                first[word], second[word], pseudocount * (first[word] + second[word]) / sum(masses)
            )
    return total - _log_gamma_ratio(masses[0], masses[1], pseudocount)


@kernel
def _log_gamma_ratio(a: float, b: float, pseudocount: float) -> float:
    return (
        math.lgamma(a + pseudocount)
        + math.lgamma(b + pseudocount)
        - math.lgamma(a + b + pseudocount)
        - math.lgamma(pseudocount)
    )
