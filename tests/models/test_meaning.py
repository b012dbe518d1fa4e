"""The Gaussian model's mathematics, `MarginNB` with vectors, and the figures on public corpora."""

import pickle
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, normalized_mutual_info_score

import streamnb
from streamnb import MarginNB
from streamnb.engine.actions.requests import EndOfInputRequest
from streamnb.models.meaning.term import MeaningTerm
from tests import feeds
from tests.encoders import embedded, tickets
from tests.support import rows, unlabelled, write_jsonl


def split(messages):
    return [{key: each[key] for key in each.keys() & {"text", "vector"}} for each in messages], [
        each["label"] for each in messages
    ]


def test_the_term_is_the_cosine_under_the_shared_covariance():
    chance, labels = np.random.default_rng(0), np.arange(2000) % 3
    vectors = (
        chance.normal(size=(3, 10))[labels] + chance.normal(size=(2000, 10)) @ chance.normal(size=(10, 10)) / 3
    ) * 15
    vectors, term = vectors.clip(-127, 127).astype(np.int8), MeaningTerm(10, "abc")
    term.score_and_add(vectors, labels, np.ones(2000), 1.0)
    term.refit()
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    means = np.array([units[labels == c].mean(axis=0) for c in range(3)])
    scatter = (units - means[labels]).T @ (units - means[labels])
    precision = np.linalg.inv((scatter + 384 * (np.trace(scatter) + 1) / 1999 / 10 * np.eye(10)) / (1997 + 384))
    x, centred = units[0] - means.mean(axis=0), means - means.mean(axis=0)
    cosines = centred @ precision @ x / np.sqrt(np.diag(centred @ precision @ centred.T) * (x @ precision @ x))
    (terms,), (distance,), _ = term.score_and_add(vectors[:1], np.full(1, -1), np.zeros(1), 1.0)
    assert terms[0] == pytest.approx(20 * cosines / (1 + abs(cosines)), abs=0.02) and not terms[1].any()
    assert distance == pytest.approx(min(np.sqrt(gap @ precision @ gap / 10) for gap in units[0] - means), abs=0.01)


def test_one_by_one_in_a_batch_and_in_a_frame_are_the_same():
    (X, y), single, batch, framed = split(feeds.by_class(embedded(150))), MarginNB(), MarginNB(), MarginNB()
    for x, label in zip(X, y, strict=True):
        single.learn_one(x, label)
    batch.learn_many(X, y)
    framed.learn_many(pd.DataFrame({"vector": [np.array(x["vector"]) for x in X]}), y)
    probes, truths = split(embedded(50, 1000))
    assert single.predict_proba_many(probes) == batch.predict_proba_many(probes) == framed.predict_proba_many(probes)
    assert batch.score(probes, truths) == 1


def test_unlearning_an_example_finds_it_by_its_vector():
    (X, y), model = split(embedded(60)), MarginNB()
    model.learn_many(X[:40], y[:40])
    before = model._margin.digest()
    model.learn_many(X[40:], y[40:])
    for x, label in zip(X[40:], y[40:], strict=True):
        model.unlearn_one(x, label)
    assert model._margin.digest() == before
    with pytest.raises(ValueError, match="no such example"):
        model.unlearn_one(X[50], y[50])


@pytest.mark.parametrize("vector", [[1.0, 2.0], [float("nan")] * 16])
def test_a_bad_vector_leaves_the_model_as_it_was(vector):
    (X, y), model = split(embedded(20)), MarginNB()
    with pytest.raises(ValueError, match="vector"):
        model.learn_many([*X, {"vector": vector}], [*y, "a"])
    assert not model.class_counts


def test_descriptions_and_an_encoder_survive_a_pickle(encoder):
    model = MarginNB(encoder=encoder, descriptions={1: "refund", 2: "parcel"})
    assert model.predict(["my invoice", "the courier"]).tolist() == [1, 2]
    model.learn_one("password", "account")
    twin = pickle.loads(pickle.dumps(model))
    assert (
        twin.predict_proba_one("login") == model.predict_proba_one("login") and twin.predict_one("login") == "account"
    )
    assert twin.explain_one("login").terms[0][0] == "(meaning)" and twin.clone().class_counts == {1: 0, 2: 0}


def test_a_loaded_model_predicts_what_the_daemon_does(cli, tmp_path, encoder):
    feed = write_jsonl(tmp_path / "a.jsonl", [*tickets(10), *unlabelled(tickets(100, 10))])
    cli("run", feed, config=f'models.text = {{encoder = "{encoder}", descriptions.weather = "rain"}}')
    loaded = streamnb.load(tmp_path / "state").predict_proba_many([each["text"] for each in tickets(10)])
    assert loaded == [pytest.approx(each["probabilities"]) for each in cli("classify", feed).lines[:10]]


def test_names_count_only_if_they_fit_their_classes(encoder):
    X, y = split(tickets(30))
    rotated = {"billing": "delivery", "delivery": "account", "account": "billing"}
    fitting, misleading = (MarginNB(encoder=encoder).fit(X, labels) for labels in (y, list(map(rotated.get, y))))
    assert (fitting._margin.meaning.name_weight, misleading._margin.meaning.name_weight) == (1, 0)


def test_a_comparison_shows_what_an_encoder_gains(cli, tmp_path, encoder):
    train, test = (write_jsonl(tmp_path / f"{n}.jsonl", tickets(60, 100 * n, words=slice(n, n + 4))) for n in (0, 4))
    for config in ("", 'models.text.encoder = "minilm"'):
        results = cli("evaluate", train, "--test", test, "--compare", "--json", config=config).json["compare"]
        accuracies = {each["kind"]: each["accuracy"] for each in results}
        assert accuracies["margin"] < 0.6 < 0.9 < accuracies["margin with encoder"]


@pytest.mark.accuracy
def test_banking77_with_minilm(classroom):
    """These are in one test, since the encoder remembers the texts that they share."""
    train, test = rows("banking77-train"), rows("banking77-test")
    truths = [each["label"] for each in test]

    def answers_after(feed, probes=test, **keys):
        feeds.send(engine := classroom(text={"encoder": "minilm"} | keys), feed)
        engine.do(EndOfInputRequest())
        return feeds.classify(engine, probes)

    answers = answers_after(train)
    assert fmean(feeds.are_right(answers, test)) >= 0.93
    assert log_loss(truths, pd.DataFrame([each["probabilities"] for each in answers]).sort_index(axis=1)) <= 0.26
    assert normalized_mutual_info_score(truths, [each["cluster"] for each in answers]) >= 0.68
    assert fmean(fmean(feeds.are_right(answers_after(feeds.few_of_each(train, 5, s)), test)) for s in range(5)) >= 0.785
    assert fmean(feeds.are_right(answers_after(unlabelled(train), descriptions=feeds.names(train)), test)) >= 0.65
    lessons, own = feeds.some_classes("banking77", 0)
    sure = [each["sure"] for each in answers_after(lessons, own + rows("sms")[:1000])]
    assert fmean(sure[: len(own)]) >= 0.92 and fmean(sure[len(own) :]) <= 0.02
