"""An explanation splits a margin learner's score into a part for each token, for the clusters and for the meaning."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Floats, Keys
from streamnb.features.roles import CONTEXT, all_marked
from streamnb.messages.predictions import Explanation
from streamnb.models.margin.cluster_term import fill_term
from streamnb.models.margin.learner import MarginLearner, without_uncounted
from streamnb.models.margin.terms import CLUSTERS, PRIOR, TERMS, TERMS_OF_KINDS, by_kind, fill_sums

CLUSTER_TERM_NAME, MEANING_TERM_NAME = "(labels in its cluster)", "(meaning)"


def explain(margin: MarginLearner, x: Features, names: Mapping[int, str], positive: Hashable = None) -> Explanation:
    """Explain one message's score. Tokens of the same name make one term."""
    labels, live = margin.labels, margin.live
    if len(live) < 2:
        return Explanation(labels[live[0]] if len(live) else None, None, 0.0, 0.0, [])
    weights, from_meaning = _weights_and_meaning(margin, x)
    wholes = {CLUSTER_TERM_NAME: weights[CLUSTERS] * _cluster_term(margin, x), MEANING_TERM_NAME: from_meaning}
    keys, parts = _token_parts(margin, without_uncounted(x), weights)
    baseline = weights[PRIOR] * np.log(margin.sizes + 1)
    scores = parts.sum(axis=0) + baseline + sum(wholes.values())
    ranking = live[np.argsort(-scores[live], kind="stable")].tolist()
    first = next((c for c in ranking if labels[c] == positive), ranking[0])
    second = ranking[ranking[0] == first]
    terms: Counter[str] = Counter({name: whole[first] - whole[second] for name, whole in wholes.items()})
    for key, part in zip(keys.tolist(), (parts[:, first] - parts[:, second]).tolist(), strict=True):
        terms[names.get(key, "?")] += part
    ranked = sorted(((name, float(part)) for name, part in terms.items() if part), key=lambda term: -abs(term[1]))
    lead = float(baseline[first] - baseline[second])
    return Explanation(labels[first], labels[second], lead + sum(terms.values()), lead, ranked)


def _weights_and_meaning(margin: MarginLearner, x: Features) -> tuple[Floats, Floats]:
    """Return the weights of the blend that scores this message, and its vector's part in each class's score."""
    if margin.meaning:
        (terms,), (distance,) = margin.meaning.score_and_add(x.vectors, np.full(1, -1), np.zeros(1), 1.0)
        if distance >= 0:
            return margin.vector_blend.weights, margin.vector_blend.weights[TERMS:] @ terms
    return margin.blend.weights, np.zeros(len(margin.labels))


def _cluster_term(margin: MarginLearner, x: Features) -> Floats:
    cluster_term, term = margin.cluster_term, np.empty(len(margin.labels))
    fill_term(cluster_term.recent, cluster_term.shares(cluster_term.view(x))[0], margin.sizes, term)
    return term


def _token_parts(margin: MarginLearner, x: Features, blend_weights: Floats) -> tuple[Keys, Floats]:
    """Return the tokens' keys, and each one's part in each class's score."""
    table, tokens, sums, parts = margin.table, by_kind(x.keys), np.empty((2, len(margin.labels))), []
    for keys, terms in zip(tokens, TERMS_OF_KINDS, strict=True):
        weights = np.where(terms >= 0, blend_weights[terms], 0.0) / math.sqrt(len(keys) + 1)
        for row in table.find(keys)[:, None]:
            fill_sums(table.arrays, table.scale, margin.alpha, row, margin.sizes > 0, sums)
            parts.append(weights @ sums)
    keys = np.concatenate([tokens.text, tokens.attributes, all_marked(tokens.context, CONTEXT)])
    return keys, np.reshape(parts, (len(keys), len(margin.labels)))
