"""The classifiers under scikit-learn's own checks, and with tables that change their form."""

import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import check_estimator

from streamnb import Autoclass, BernoulliNB, CategoricalNB, MarginNB, MixedNB, MultinomialNB
from tests.support import ROOT

RIVERS = {"check_estimator_tags_renamed", "check_do_not_raise_errors_in_init_or_set_params"}
IN_ORDER = {f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [MarginNB, MultinomialNB, BernoulliNB, CategoricalNB, MixedNB])
def test_only_the_checks_that_the_manual_lists_fail(kind):
    results = check_estimator(kind(), on_fail=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert len(results) > 50 and failed == (RIVERS | IN_ORDER if kind is MarginNB else RIVERS)
    assert all(name in (ROOT / "docs/library.md").read_text() for name in failed)


@pytest.mark.parametrize("kind", [MarginNB, MultinomialNB, CategoricalNB, MixedNB])
def test_arrays_and_frames_with_the_same_columns_are_the_same(kind):
    frame, y = load_wine(return_X_y=True, as_frame=True)
    forms = [
        frame.to_numpy(),
        frame,
        pl.from_pandas(frame),
        pd.DataFrame(frame.to_numpy()),
        pl.DataFrame(frame.to_numpy()),
    ]
    for taught in forms:
        model = kind().fit(taught, y)
        for asked in forms:
            assert model.predict_proba(asked) == pytest.approx(model.predict_proba(taught))
    with pytest.raises(ValueError, match="12 features"):
        kind().fit(forms[0], y).predict(frame.iloc[:, 1:])


def test_so_they_are_to_autoclass():
    frame, _ = load_wine(return_X_y=True, as_frame=True)
    (model := Autoclass(3, kind="mixed")).fit(frame.to_numpy())
    assert model.predict_many(frame).tolist() == model.predict_many(frame.to_numpy())


def test_to_the_categorical_model_a_quoted_number_is_still_a_category():
    assert CategoricalNB().fit([{"plan": "1.1"}, {"plan": "1.10"}], "ab").predict_one({"plan": " 1.10"}) == "b"
