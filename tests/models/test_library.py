"""Every estimator offers scikit-learn's methods, data frames, pickles, `load`, and documentation with examples."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from river import checks
from scipy.sparse import csr_matrix
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import streamnb
from streamnb import Autoclass, BernoulliNB, CategoricalNB, MarginNB, MixedNB, MultinomialNB, SpamFilter, load
from tests.support import synthetic, synthetic_mail, write_jsonl

TEXTS, LABELS = (list(column) for column in zip(*((row["text"], row["label"]) for row in synthetic(150)), strict=True))
RECORDS = {"size": [1.5, 2.0, None, 40.0, 55.0, 48.0], "shape": ["flat", None, "flat", "round", "round", "round"]}
SIZES = ["small"] * 3 + ["large"] * 3
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize("model", [MarginNB(), MarginNB(counts=True), SpamFilter()], ids=repr)
@pytest.mark.slow
def test_rivers_checks_pass(model):
    checks.check_estimator(model)


@pytest.mark.parametrize("kind", [MarginNB, MultinomialNB, BernoulliNB, SpamFilter])
@pytest.mark.parametrize(
    "steps", [[], [CountVectorizer()], [HashingVectorizer(alternate_sign=False, norm=None)]], ids=str
)
def test_scikit_learn_cross_validates_it_on_text_and_sparse_matrices(kind, steps):
    assert cross_val_score(make_pipeline(*steps, kind()), TEXTS, LABELS, cv=3, scoring="roc_auc").min() > 0.98


@pytest.mark.parametrize("kind", [MarginNB, MixedNB])
def test_scikit_learn_tunes_it_on_arrays_that_are_sorted_by_class(kind):
    search = GridSearchCV(make_pipeline(StandardScaler(), kind()), {f"{kind.__name__.lower()}__alpha": [0.5, 1]})
    assert search.fit(*load_iris(return_X_y=True)).best_score_ > 0.9
    assert search.predict(load_iris().data[:1]).tolist() == [0]


def test_a_table_means_the_same_as_a_frame_an_array_and_a_sparse_matrix():
    frame, labels = load_iris(return_X_y=True, as_frame=True)
    array, model = frame.to_numpy(), MarginNB().fit(frame, labels)
    for same in (model.predict_proba(array), MarginNB().fit(csr_matrix(array), labels).predict_proba(array)):
        assert same == approx(model.predict_proba(frame), abs=0.05)
    words = CountVectorizer().fit_transform(TEXTS)
    assert MarginNB().fit(words, LABELS).score(words.toarray(), LABELS) == 1
    with pytest.raises(ValueError, match="3 features"):
        model.predict(array[:, :3])
    assert MarginNB().fit(pa.record_batch(RECORDS), SIZES).score(pa.table(RECORDS), SIZES) == 1


def test_fit_starts_again_and_a_bad_fit_changes_nothing():
    model = MarginNB().fit(["x"], ["old"]).fit(np.array(TEXTS), pd.Series(LABELS))
    with pytest.raises(ValueError, match="one label"):
        model.fit(TEXTS, LABELS[1:])
    assert model.classes_.tolist() == ["ham", "spam"]
    assert model.predict_proba(TEXTS[:1])[0].tolist() == [model.predict_proba_one(TEXTS[0])[c] for c in model.classes_]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("kind", [MarginNB, MixedNB, CategoricalNB])
def test_a_frame_of_records_gives_what_its_rows_do(frame, kind):
    model, by_row, table = kind(), kind(), frame(RECORDS)
    records = [dict(zip(RECORDS, row, strict=True)) for row in zip(*RECORDS.values(), strict=True)]
    model.learn_many(table, frame({"y": SIZES})["y"])
    by_row.learn_many(records, SIZES)
    probabilities = model.predict_proba_many(table)
    assert type(probabilities) is type(table)
    assert np.asarray(probabilities["large"]).tolist() == approx(
        [p["large"] for p in by_row.predict_proba_many(records)]
    )
    assert np.asarray(model.predict_many(table)).tolist() == SIZES


@pytest.mark.parametrize("frame", FRAMES)
def test_frames_of_counts_and_series_of_text_are_read(frame):
    counts, texts = frame({"red": [2, None], "blue": [0, 1]}), frame({"text": ["red red", "blue"]})["text"]
    for model in (MultinomialNB(), SpamFilter(), MarginNB(counts=True)):
        model.learn_many(counts, ["spam", "ham"])
        assert np.asarray(model.predict_many(texts)).tolist() == ["spam", "ham"]
    clusters = Autoclass(2, kind="mixed")
    clusters.fit(frame(RECORDS))
    assert len(set(np.asarray(clusters.predict_many(frame(RECORDS))))) == 2


def test_the_spam_filter_scores_as_the_daemons_does(engine):
    model, labelled = SpamFilter(), synthetic_mail(100)
    for (label, raw), answer in zip(labelled, engine.teach_mail(labelled), strict=True):
        assert (model.score_one(raw), model.verdict_one(raw)) == (answer["score"], answer["verdict"])
        model.learn_one(raw, label)
    model = pickle.loads(pickle.dumps(model))
    for label, raw in labelled:
        model.unlearn_one(raw, label)
    assert model._model.digest() == SpamFilter()._model.digest()


@pytest.mark.parametrize("source", ["folder", "export"])
@pytest.mark.parametrize("kind", ["margin", "multinomial", "bernoulli", "filter", "mixed", "categorical"])
def test_a_loaded_model_predicts_what_the_daemon_does(cli, tmp_path, source, kind):
    is_record = kind in ("mixed", "categorical")
    contents = [{"Word": text.split()[0], "n": len(text)} if is_record else text for text in TEXTS]
    messages = [{"features" if is_record else "text": x, "label": y} for x, y in zip(contents, LABELS, strict=True)]
    feed = write_jsonl(tmp_path / "a.jsonl", messages)
    cli("learn", feed, "--model", "mine", config=f'models.mine.kind = "{kind}"')
    cli("export", tmp_path / "export")
    model = load(tmp_path / ("state" if source == "folder" else "export"))
    for x, answer in zip(contents, cli("classify", feed, "--model", "mine").lines, strict=True):
        assert model.predict_proba_one(x) == approx(answer["probabilities"])
    pickle.loads(pickle.dumps(model)).learn_one(contents[0], "ham")


def test_load_says_what_is_wrong(cli, tmp_path):
    with pytest.raises(ValueError, match="no state"):
        load(tmp_path)
    cli("learn", feed := write_jsonl(tmp_path / "a.jsonl", synthetic(5)))
    for arguments, fault in (([feed], "not a streamnb export"), ([tmp_path / "state", "x"], "no model is named")):
        with pytest.raises(ValueError, match=fault):
            load(*arguments)


def public_callables():
    for name in streamnb.__all__:
        yield (public := getattr(streamnb, name))
        for method, function in inspect.getmembers(public, inspect.isfunction):
            if not method.startswith("_") and function.__module__.startswith("streamnb"):
                yield function


def test_every_public_class_and_method_documents_its_parameters_with_an_example():
    for public in public_callables():
        text = inspect.getdoc(public)
        parameters = set(inspect.signature(public).parameters) - {"self", "kwargs"}
        named = {word.strip("*,") for line in text.splitlines() if not line.startswith(" ") for word in line.split()}
        assert ">>> " in text and parameters <= named, public


def test_a_message_that_is_changed_between_predicting_and_learning_is_read_again():
    model, batch, record = MarginNB(), ["card declined"], {"text": "card"}
    model.predict_many(batch)
    batch[0] = "parcel lost"
    model.learn_many(batch, ["post"])
    model.predict_one(record)
    record["text"] = "invoice"
    model.learn_one(record, "billing")
    model.unlearn_one("parcel lost", "post")
    model.unlearn_one({"text": "invoice"}, "billing")
    assert model.vocabulary_size == 0
