"""Other text classifiers, each with words and word pairs. They learn `train`, and return labels for `test`."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from benchmarks.harness import scratch

Rows = list[dict[str, str]]


def batch_svm(train: Rows, test: Rows, c: float) -> list[str]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC(C=c))
    model.fit([row["text"] for row in train], [row["label"] for row in train])
    return list(model.predict([row["text"] for row in test]))


def vowpal_wabbit(train: Rows, test: Rows, options: str) -> list[str]:
    """One pass, one against all."""
    from vowpalwabbit import Workspace

    labels, folder = sorted({row["label"] for row in train}), scratch()
    with (folder / "examples").open("w") as file:
        for number, row in enumerate(train + test):
            label = labels.index(row["label"]) + 1 if number < len(train) else ""
            file.write(f"{label} | {' '.join(map('_'.join, _words_and_pairs(row['text'])))}\n")
    Workspace(f"-d {folder}/examples -p {folder}/predictions --oaa {len(labels)} -b 26 --quiet {options}").finish()
    return [labels[int(line) - 1] for line in (folder / "predictions").read_text().splitlines()[len(train) :]]


def river_linear(train: Rows, test: Rows, setting: tuple[str, float]) -> list[str]:
    """One pass, one against the rest, on features of unit length."""
    from river import linear_model, multiclass, optim

    def features(text: str) -> dict[Any, float]:
        found = _words_and_pairs(text)
        return dict.fromkeys(found, max(len(found), 1) ** -0.5)

    loss, rate = optim.losses.Hinge() if setting[0] == "hinge" else optim.losses.Log(), setting[1]
    model = multiclass.OneVsRestClassifier(linear_model.LogisticRegression(optim.AdaGrad(rate), loss=loss))
    for row in train:
        model.learn_one(features(row["text"]), row["label"])
    return [model.predict_one(features(row["text"])) for row in test]


def _words_and_pairs(text: str) -> list[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return list(dict.fromkeys([*zip(words), *pairwise(words)]))


PEERS: dict[str, tuple[Callable[[Rows, Rows, Any], list[str]], list[Any]]] = {
    "scikit-learn's batch SVM": (batch_svm, [0.3, 1, 3]),
    "Vowpal Wabbit": (
        vowpal_wabbit,
        [
            f"--loss_function {loss} -l {rate}"
            for loss in ("squared", "logistic", "hinge")
            for rate in (0.2, 0.5, 2, 8, 32)
        ],
    ),
    "River's linear model": (river_linear, [(loss, rate) for loss in ("log", "hinge") for rate in (0.3, 1, 3)]),
}
