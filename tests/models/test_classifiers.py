"""The textbook estimators agree with their peers, and learn, unlearn, merge and forget exactly."""

import copy
import math
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from river import checks, evaluate, feature_extraction, metrics
from river import naive_bayes as river_bayes
from sklearn import naive_bayes

import streamnb
from streamnb import Autoclass, BernoulliNB, CategoricalNB, MixedNB, MultinomialNB
from tests.support import synthetic

MODELS = [MultinomialNB, BernoulliNB, CategoricalNB, MixedNB]
every_model = pytest.mark.parametrize("kind", MODELS)
seeds = given(st.integers(0, 2**32 - 1))


def examples(kind, seed, count=30):
    """Make random examples, in which features and classes come and go."""
    chance = np.random.default_rng(seed)
    for _ in range(count):
        x = {f"f{i}": int(chance.integers(1, 4)) for i in chance.choice(12, chance.integers(1, 6), replace=False)}
        if kind is MixedNB:
            x = {name: f"v{value}" for name, value in x.items()} | {"size": chance.normal(1000, 3)}
        yield x, int(chance.integers(3)), float(chance.uniform(0.1, 3))


def trained(model, stream):
    for x, y, w in stream:
        model.learn_one(x, y, w)
    return model


def assert_alike(a, b, kind):
    assert (a.class_counts, a.vocabulary_size) == (approx(b.class_counts), b.vocabulary_size)
    for x, _, _ in examples(kind, 1, 5):
        assert a.predict_proba_one(x) == approx(b.predict_proba_one(x), abs=1e-6 if kind is MixedNB else 1e-9)


@pytest.mark.parametrize("model", [*(kind() for kind in MODELS), Autoclass()], ids=str)
@pytest.mark.slow
def test_rivers_checks_pass(model):
    checks.check_estimator(model)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (MultinomialNB(0.3), naive_bayes.MultinomialNB(alpha=0.3)),
        (BernoulliNB(0.3), naive_bayes.BernoulliNB(alpha=0.3)),
        (CategoricalNB(0.3), naive_bayes.CategoricalNB(alpha=0.3)),
        (MixedNB(), naive_bayes.GaussianNB(var_smoothing=0)),
    ],
)
@seeds
def test_posteriors_match_scikit_learn(ours, theirs, seed):
    chance = np.random.default_rng(seed)
    X = (
        chance.normal(5, 2, (60, 6))
        if isinstance(ours, MixedNB)
        else chance.permuted(np.arange(360).reshape(60, 6) // 6 % 4, axis=0)
    )
    y, w = chance.permutation(np.arange(60) % 3), chance.uniform(0.1, 3, 60)
    ours = ours.clone()
    ours.learn_many(pd.DataFrame(X), pd.Series(y), w)
    posterior = ours.predict_proba_many(pd.DataFrame(X))[[0, 1, 2]].to_numpy()
    assert posterior == approx(theirs.fit(X, y, w).predict_proba(X), abs=1e-9)


@every_model
@pytest.mark.parametrize("options", [{}, {"half_life": 7, "max_features": 10}])
@seeds
def test_one_by_one_equals_batch(kind, options, seed):
    xs, ys, ws = zip(*examples(kind, seed), strict=True)
    batch, single = kind(**options), kind(**options)
    batch.learn_many(xs, ys, ws)
    for x, y, w in examples(kind, seed):
        single.predict_one(x)
        single.learn_one(x, y, w)
    assert_alike(batch, single, kind)
    assert batch.predict_proba_many(xs) == [approx(single.predict_proba_one(x)) for x in xs]
    assert batch.vocabulary_size <= options.get("max_features", 100)


@every_model
@seeds
def test_unlearning_restores_the_model(kind, seed):
    extra = [*examples(kind, seed + 1, 10), ({"new": 1}, "another class", 2.0)]
    model = trained(kind(), [*extra[:5], *examples(kind, seed), *extra[5:]])
    for x, y, w in extra:
        model.predict_one(x)
        model.unlearn_one(x, y, w)
    assert_alike(model, trained(kind(), examples(kind, seed)), kind)


@every_model
@seeds
def test_merging_equals_learning_both_streams(kind, seed):
    model = trained(kind(), examples(kind, seed))
    model.merge(trained(kind(), examples(kind, seed + 1)))
    assert_alike(model, trained(kind(), [*examples(kind, seed), *examples(kind, seed + 1)]), kind)


@every_model
@pytest.mark.parametrize("half_life", [0.1, 5])
@seeds
def test_forgetting_equals_weights_that_halve(kind, half_life, seed):
    stream = list(examples(kind, seed, 40))
    model = trained(kind(half_life=half_life), stream)
    model.unlearn_one(*stream[-2], age=1)
    wanted = {}
    for age, (_, y, w) in enumerate(reversed(stream)):
        wanted[y] = wanted.get(y, 0) + w * 0.5 ** (age / half_life) * (age != 1)
    assert all(model.class_counts.get(y, 0) == approx(weight, abs=1e-9) for y, weight in wanted.items())
    assert sum(model.predict_proba_one(stream[0][0]).values()) == approx(1)


@every_model
@seeds
def test_scoring_changes_nothing_and_explanations_add_up(kind, seed):
    model = trained(kind(), examples(kind, seed))
    before = pickle.dumps(model._bayes.dump())
    for x, _, _ in examples(kind, seed + 1, 5):
        label, against, score, baseline, terms = model.explain_one(x | {"unseen": 1})
        joint = model.joint_log_likelihood(x)
        assert label == model.predict_one(x)
        assert score == approx(joint[label] - joint[against]) == approx(baseline + sum(weight for _, weight in terms))
        assert {name.partition("=")[0] for name, _ in terms} <= set(x)
    assert pickle.dumps(model._bayes.dump()) == before


@every_model
@pytest.mark.parametrize(
    ("x", "y", "w"), [({"a": 1, "b": math.inf}, "new", 1), ({"a": 1}, "new", math.nan), ({"a": 1}, None, 1)]
)
def test_a_bad_example_leaves_no_half_update(kind, x, y, w):
    model = trained(kind(), examples(kind, 0))
    before = copy.deepcopy(model)
    with pytest.raises(ValueError):
        model.learn_one(x, y, w)
    with pytest.raises(ValueError):
        model.learn_many([{"c": 1}, x], ["other", y], [1, w])
    assert_alike(model, before, kind)


@every_model
def test_no_smoothing_and_an_empty_first_example_give_probabilities(kind):
    model = trained(kind(alpha=0), [({}, "a", 1), ({"x": 1}, "b", 1), ({"y": 1}, "c", 1)])
    for x in ({}, {"x": 1}, {"x": 1, "y": 1}, {"z": 1}):
        assert sum(model.predict_proba_one(x).values()) == approx(1)


def test_the_cap_keeps_common_words_and_unlearning_spares_a_word_learned_anew():
    model = MultinomialNB(alpha=0, max_features=50)
    model.learn_one("common rare", "a")
    for number in range(500):
        model.learn_one(f"common new{number}", "a")
    model.learn_one("rare", "a")
    rare = model.p_feature_given_class("rare")["a"]
    model.unlearn_one("common rare", "a", age=501)
    assert model.vocabulary_size <= 50
    assert 0.9 < model.p_feature_given_class("common")["a"] < 1
    assert rare < model.p_feature_given_class("rare")["a"] < 0.01


def test_unseen_words_are_skipped_unless_asked_for():
    skipping, scoring = (
        trained(MultinomialNB(skip_unseen=skip), [("a a b", 0, 1), ("c", 1, 1)]) for skip in (True, False)
    )
    assert skipping.predict_proba_one("nonsense") == approx({0: 0.5, 1: 0.5})
    assert scoring.predict_proba_one("nonsense") == approx({0: 0.4, 1: 0.6})


def test_it_works_in_a_river_pipeline():
    stream = [(row["text"], row["label"]) for row in synthetic(200)]
    pipeline = feature_extraction.BagOfWords() | MultinomialNB()
    assert evaluate.progressive_val_score(stream, pipeline, metrics.Accuracy()).get() > 0.9
    texts, labels = map(pd.Series, zip(*stream, strict=True))
    batch = pipeline.clone()
    batch.learn_many(texts, labels)
    assert batch.predict_proba_many(texts).iloc[0].to_dict() == approx(pipeline.predict_proba_one(texts[0]))


def test_decimals_are_numbers():
    model = MixedNB()
    model.learn_many([{"a": Decimal(value)} for value in (1, 2, 10, 11)], "aabb")
    assert model.predict_one({"a": Decimal("10.5")}) == "b"


@pytest.mark.parametrize(
    "options", [{}, {"prior": "smoothed", "skip_unseen": False}, {"half_life": 1}, {"max_features": 300, "alpha": 0}]
)
def test_single_texts_give_exactly_what_batches_of_one_give(options):
    single, batched = MultinomialNB(**options), MultinomialNB(**options)
    for row in synthetic(800, labels="abc"):
        assert [single.predict_proba_one(row["text"])] == batched.predict_proba_many([row["text"]])
        single.learn_one(row["text"], row["label"])
        batched.learn_many([row["text"]], [row["label"]])


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
@pytest.mark.parametrize("labels", [("spam", "ham"), (0, 1)])
def test_a_words_estimate_for_one_class_is_rivers(name, labels):
    ours, theirs = getattr(streamnb, name)(), getattr(river_bayes, name)()
    for model in (ours, theirs):
        model.learn_one({"a": 2, "b": 1}, labels[0])
        model.learn_one({"b": 1}, labels[1])
    wanted = {label: pytest.approx(theirs.p_feature_given_class("a", label)) for label in labels}
    assert {label: ours.p_feature_given_class("a", label) for label in labels} == wanted
    assert ours.p_feature_given_class("a") == wanted
    with pytest.raises(ValueError, match="no class"):
        ours.p_feature_given_class("a", "neither")
