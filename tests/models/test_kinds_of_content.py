"""A margin model weighs a message's text, its attributes and its quoted mail apart."""

import math
import pickle
import random

import pytest

from streamnb import MarginNB
from tests import helpdesk
from tests.feeds import are_right, classify, send, tickets
from tests.support import data, rows, write_jsonl


def test_quoted_mail_counts_once_it_proves_useful_and_is_never_learned(engine):
    feed = tickets(900, classes=4, vague=0)
    replies = [each | {"text": f"any news?\n\n> {each['text']} zircon"} for each in feed[600:]]
    send(engine, feed[:600])
    assert sum(are_right(classify(engine, replies[200:]), replies[200:])) < 40
    send(engine, replies[:200])
    assert sum(are_right(classify(engine, replies[200:]), replies[200:])) > 90
    assert engine.send(text="zircon")["probabilities"] == pytest.approx(engine.send(text="qqqq")["probabilities"])


def test_every_kind_is_explained_pickled_and_unlearned():
    chance, model = random.Random(0), MarginNB()
    feed = [
        ({"text": f"{each['text']}\n> aab bbc"} | helpdesk.useless_attributes(chance), each["label"])
        for each in tickets(200, classes=3)
    ]
    for x, y in feed[:-1]:
        model.learn_one(x, y)
    (x, y), digest = feed[-1], model._margin.digest()
    why, best = model.explain_one(x), sorted(model.predict_proba_one(x).values())
    assert why.score == pytest.approx(math.log(best[-1] / best[-2]))
    assert "?" not in dict(why.terms) and any("=" in name for name, _ in why.terms)
    assert pickle.loads(pickle.dumps(model)).predict_proba_one(x) == model.predict_proba_one(x)
    model.learn_one(x, "new")
    model.unlearn_one(x, "new")
    assert model._margin.digest() == digest


@pytest.mark.accuracy
@pytest.mark.parametrize("form", [*helpdesk.DRESSES, "csv"])
def test_banking77_as_a_help_desk_stores_it_loses_under_two_points(cli, tmp_path, form):
    def written(part):
        if form == "csv":
            return helpdesk.write_export(tmp_path / f"{part}.csv", rows(f"banking77-{part}"))
        dressed = helpdesk.dressed(rows(f"banking77-{part}"), helpdesk.DRESSES[form])
        return write_jsonl(tmp_path / f"{part}.jsonl", dressed)

    assert cli("evaluate", written("train"), "--test", written("test"), "--json").json["accuracy"] >= 0.917 - 0.02


@pytest.mark.accuracy
@pytest.mark.parametrize("has_useless", [False, True])
def test_a_label_that_depends_on_the_text_and_an_attribute_is_learned(cli, tmp_path, has_useless):
    feed = helpdesk.with_gold_customers(rows("sms"))
    feed = helpdesk.dressed(feed, helpdesk.with_useless_attributes) if has_useless else feed
    assert cli("evaluate", write_jsonl(tmp_path / "sms.jsonl", feed), "--json").json["accuracy"] >= 0.94


@pytest.mark.accuracy
@pytest.mark.parametrize(("kind", "least"), [("margin", 0.858), ("multinomial", 0.802)])
def test_20_newsgroups_loses_nothing_by_how_its_quotes_are_read(cli, kind, least):
    files = data("20news-train.jsonl.gz"), "--test", data("20news-test.jsonl.gz")
    config = f'models.text = {{kind = "{kind}", clusters = 0}}'
    assert cli("evaluate", *files, "--json", config=config).json["accuracy"] >= least
