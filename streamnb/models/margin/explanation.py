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
from streamnb.models.margin.terms import CLUSTERS, PRIOR, TERMS_OF_KINDS, by_kind, fill_sums

CLUSTER_TERM_NAME, MEANING_TERM_NAME = "(labels in its cluster)", "(meaning)"


def explain(margin: MarginLearner, x: Features, names: Mapping[int, str], positive: Hashable = None) -> Explanation:
    """Explain one message's score. Tokens of the same name make one term."""
    if len(live := margin.live.tolist()) < 2:
        return Explanation(margin.labels[live[0]] if live else None, None, 0.0, 0.0, [])
    scores, has_vector = margin.class_scores(x)
    ranking = sorted(live, key=lambda c: -scores[c])
    first = next((c for c in ranking if margin.labels[c] == positive), ranking[0])
    second = ranking[ranking[0] == first]
    weights = (margin.vector_blend if has_vector else margin.blend).weights
    keys, parts = _token_parts(margin, without_uncounted(x), weights)
    from_clusters, priors = weights[CLUSTERS] * _cluster_term(margin, x), weights[PRIOR] * np.log(margin.sizes + 1)
    terms: Counter[str] = Counter({CLUSTER_TERM_NAME: from_clusters[first] - from_clusters[second]})
    for key, part in zip(keys.tolist(), (parts[:, first] - parts[:, second]).tolist(), strict=True):
        terms[names.get(key, "?")] += part
    baseline = float(priors[first] - priors[second])
    if has_vector:  # the rest is what the vector adds, with what a described class borrows because of it
        terms[MEANING_TERM_NAME] = scores[first] - scores[second] - baseline - sum(terms.values())
    ranked = sorted(((name, float(part)) for name, part in terms.items() if part), key=lambda term: -abs(term[1]))
    return Explanation(
        margin.labels[first], margin.labels[second], float(baseline + sum(terms.values())), baseline, ranked
    )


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
