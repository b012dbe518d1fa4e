"""Users of a filter report the mail of a corpus, carelessly or honestly. The tests and the benchmarks share them."""

from typing import NamedTuple

import numpy as np

from streamnb.engine.pipeline.batch import Origin
from streamnb.messages.message import from_object


class Harm(NamedTuple):
    junked: float  # of the others' ham
    caught: float
    caught_before: float
    is_noticed: bool


class Errors(NamedTuple):
    errors: int
    junked: float
    missed: float


def sent(engine, rows):
    return engine.wait(engine.pipeline.submit([from_object(row, {}) for row in rows], Origin())).answers()


def careless(engine, labelled, label, learned=3000):
    """One user gives this label to 500 hams, or to 200 spams, after the filter has learned the corpus's start."""

    def called_spam(mails):
        messages = [from_object({"email": raw, "user": "bob"}, {}) for raw in mails]
        return np.mean(
            [each["verdict"] == "spam" for each in engine.wait(engine.pipeline.classify(messages)).answers()]
        )

    sent(engine, [{"email": raw, "label": each} for each, raw in labelled[:learned]])
    ham, spam = ([raw for each, raw in labelled[learned:] if each == wanted] for wanted in ("ham", "spam"))
    before = called_spam(spam[200:])
    sent(
        engine,
        [{"email": raw, "label": label, "user": "ann"} for raw in (ham[:500] if label == "spam" else spam[:200])],
    )
    is_noticed = engine.views.models()["mail"]["users_over_allowance"] == 1
    return Harm(called_spam(ham[500:]), called_spam(spam[200:]), before, is_noticed)


def honest(engine, labelled, learned=1000, reported=("ham", "spam")):
    """Five users share the rest of the corpus within one day, and report the mail that is filed wrongly."""
    sent(engine, [{"email": raw, "label": label} for label, raw in labelled[:learned]])
    wrong = {"ham": [], "spam": []}
    for number, (label, raw) in enumerate(labelled[learned:]):
        (answer,) = sent(engine, [{"email": raw, "user": (user := f"user{number % 5}")}])
        wrong[label].append((answer["verdict"] == "spam") != (label == "spam"))
        if wrong[label][-1] and label in reported:
            sent(engine, [{"id": answer["id"], "label": label, "user": user}])
    return Errors(sum(wrong["ham"] + wrong["spam"]), np.mean(wrong["ham"]), np.mean(wrong["spam"]))
