"""Learning from messages without labels, and asking for the labels that teach most."""

import pickle
import random

import pytest

from streamnb import load
from streamnb.engine.actions.requests import EndOfInputRequest, EraseRequest, UndoRequest
from streamnb.features.tokens import token_features
from streamnb.messages.message import from_object
from tests.models.streams import blobs
from tests.support import data, files_with, synthetic, unlabelled, write_jsonl

SUBJECTS = ("a", "b", "c", "d")
HINT = "(labels in its cluster)"


def seldom_labelled(count, every):
    return [row if number % every == 0 else row | {"label": None} for number, row in enumerate(topics(count))]


def topics(count, start=0):
    """Each subject has so many words that a few labelled texts show little of it."""
    for number in range(start, start + count):
        chance = random.Random(number)
        subject = chance.choice(SUBJECTS)
        words = [f"{chance.randrange(300)}{subject}" for _ in range(12)]
        yield {"id": f"m{number}", "counts": dict.fromkeys(words, 1), "label": subject, "by": "feed"}


def classified(engine, rows):
    return engine.wait(engine.pipeline.classify([from_object(row, {}) for row in rows])).answers()


def probabilities(answers):
    return [answer["probabilities"] for answer in answers]


def test_unlabelled_messages_make_a_few_labels_go_further(classroom):
    feed, test, right = seldom_labelled(2000, every=100), list(topics(400, start=2000)), {}
    for clusters in (0, "auto"):
        engine = classroom(text={"clusters": clusters})
        engine.teach(feed)
        answers = classified(engine, test)
        right[clusters] = sum(answer["label"] == row["label"] for answer, row in zip(answers, test, strict=True))
    assert right["auto"] >= 396
    assert right[0] < 385


def test_clusters_that_say_nothing_of_the_labels_do_no_harm(classroom):
    feed = [
        row | {"counts": row["counts"] | {f"cue{number % 2}": 1}, "label": f"class{number % 2}"}
        for number, row in enumerate(topics(1500))
    ]
    answers = classroom().answers(feed)
    assert all(answer["label"] == row["label"] for answer, row in zip(answers[500:], feed[500:], strict=True))


def test_the_clusters_term_is_in_the_explanation_and_all_adds_up(engine):
    engine.teach(seldom_labelled(1000, every=20))
    explanation = engine.wait(engine.views.explain(from_object(next(topics(1, 5000)), {})))["explanation"]
    terms = dict(explanation["terms"])
    assert terms[HINT] > 0
    assert explanation["baseline"] + sum(terms.values()) == pytest.approx(explanation["score"])


@pytest.mark.parametrize("content", ["words", pytest.param("records", marks=pytest.mark.slow)])
def test_the_result_depends_on_neither_batches_nor_restarts(classroom, tmp_path, content):
    feed = seldom_labelled(900, every=7)
    if content == "records":
        records = zip(feed, *blobs(3, seed=0, size=900), strict=True)
        feed = [{"id": row["id"], "features": x, "label": row["label"] and f"c{blob}"} for row, x, blob in records]
    whole, answers = classroom(), []
    for start in range(0, 900, 130):
        engine = classroom(tmp_path)
        answers += engine.answers(feed[start : start + 130])
        if start % 260:
            engine.state.snapshotter.take()
        engine.close()
    assert probabilities(answers) == probabilities(whole.answers(feed))


def test_undoing_every_lesson_leaves_nothing_of_them(engine):
    empty = engine.model()["digest"]
    engine.teach(seldom_labelled(1000, every=10))
    assert engine.do(UndoRequest(by="feed"))["lessons"] == 100
    assert (engine.model()["digest"], engine.model()["vocabulary"]) == (empty, 0)
    assert not engine.state.fold.model("text").state.classifier.margin.cluster_term.recent.counts.any()


def test_an_erased_lesson_is_not_kept_for_the_clusters(classroom, tmp_path):
    engine = classroom(tmp_path)
    engine.teach([*synthetic(300), {"id": "secret", "text": "zebrafish", "label": "ham"}])
    traces = [key.tobytes() for key in token_features(["zebrafish"], normalises=True).keys]
    engine.state.snapshotter.take()
    assert any(files_with(trace, tmp_path) for trace in traces)
    engine.do(EraseRequest(id="secret"))
    assert not any(files_with(trace, tmp_path) for trace in traces)


def test_a_loaded_model_and_its_pickle_score_as_the_daemon_does(classroom, tmp_path):
    engine = classroom(tmp_path)
    engine.teach(row if number % 9 == 0 else row | {"label": None} for number, row in enumerate(synthetic(900)))
    engine.do(EndOfInputRequest())
    (answer,) = classified(engine, [{"text": "ham1 spam2 spam3"}])
    engine.close()
    for model in (loaded := load(tmp_path, "text"), pickle.loads(pickle.dumps(loaded))):
        assert model.predict_proba_one("ham1 spam2 spam3") == pytest.approx(answer["probabilities"])


def test_review_asks_for_doubtful_messages_once_each_and_for_some_by_lot(engine):
    engine.teach(synthetic(300))
    torn = [{"id": f"torn{n}", "text": f"ham{n} spam{n} ham{n + 9} spam{n + 9}"} for n in range(8)]
    copies = [{"id": f"copy{n}", "text": "ham30 spam30 ham31 spam31"} for n in range(20)]
    engine.teach([*unlabelled(synthetic(200, 300)), *torn, *copies])
    asked = engine.review(limit=10)
    assert [message["reason"] for message in asked] == ["doubt"] * 4 + ["random"] + ["doubt"] * 4 + ["random"]
    assert all(message["id"].startswith(("torn", "copy")) for message in asked if message["reason"] == "doubt")
    assert sum(each["id"].startswith("copy") for each in engine.review(limit=100) if each["reason"] == "doubt") == 1
    assert all(message["text"] for message in asked)


def test_the_lot_is_drawn_from_all_and_near_copies_come_last(engine):
    engine.teach(synthetic(100))
    bulk = [{"id": f"bulk{n}", "text": f"your parcel is on its way to you today, number {n}"} for n in range(900)]
    engine.teach([*unlabelled(synthetic(100, 100)), *bulk])
    asked = [(each["reason"], each["id"].startswith("bulk")) for each in engine.review(limit=100)]
    assert asked.count(("random", True)) >= 15 and asked.count(("doubt", True)) <= 1
    assert len(engine.review(limit=500)) == 500


def test_review_is_simulated_on_a_short_feed_too(cli, tmp_path):
    feed = write_jsonl(tmp_path / "feed.jsonl", synthetic(150))
    assert cli("evaluate", feed, "--label-share", 0.2, "--feedback", "review", "--json").json["accuracy"] > 0.6
    assert cli("evaluate", feed, "--label-share", 0.0001, "--json").json["log_loss"] is None


def test_a_labelled_message_leaves_the_queue_and_returns_when_that_is_undone(engine):
    engine.teach([*synthetic(50), {"id": "open", "text": "ham1 spam1"}])
    assert [message["id"] for message in engine.review()] == ["open"]
    engine.send(id="open", label="ham", by="ann")
    assert engine.review() == []
    engine.do(UndoRequest(by="ann"))
    assert [message["id"] for message in engine.review()] == ["open"]


def test_the_review_command_and_its_answers_make_a_round_trip(cli, tmp_path):
    cli("run", write_jsonl(tmp_path / "feed.jsonl", unlabelled(synthetic(60))))
    asked = cli("review", "--limit", 7, "--json").lines
    answers = write_jsonl(tmp_path / "labels.jsonl", ({"id": each["id"], "label": each["text"][:3]} for each in asked))
    assert cli("learn", answers).out.startswith("7 learned")
    assert len(cli("review", "--limit", 100, "--json").lines) == 53


def test_the_estimate_of_accuracy_allows_for_labels_that_review_chose(engine):
    chance = random.Random(0)
    engine.teach(synthetic(300))
    for round in range(10):
        torn = [f"ham{n} spam{chance.randrange(40)} x{chance.random()}" for n in range(20)]
        engine.teach(unlabelled(synthetic(380, 1000 * (round + 1))))
        engine.teach({"id": text, "text": text} for text in torn)
        for message in engine.review(limit=20):
            is_torn = " x" in message["text"]
            label = chance.choice(["ham", "spam"]) if is_torn else "ham" if message["text"][0] == "h" else "spam"
            engine.send(id=message["id"], label=label)
    quality = engine.model()["quality"]
    truth = 0.975  # a twentieth of the feed is a toss of a coin
    assert quality["accuracy"] < truth - 0.1
    assert quality["feed_accuracy"] == pytest.approx(truth, abs=0.015)


def held_out(cli, name, *flags, config=None):
    test = data(f"{name}-test.jsonl.gz")
    return cli("evaluate", data(f"{name}-train.jsonl.gz"), "--test", test, "--json", *flags, config=config).json[
        "accuracy"
    ]


@pytest.mark.accuracy
@pytest.mark.parametrize(("share", "least"), [(0.02, 0.62), (0.1, 0.72)])
def test_20_newsgroups_with_few_labels(cli, share, least):
    assert held_out(cli, "20news", "--label-share", share) >= least


@pytest.mark.accuracy
@pytest.mark.parametrize("share", [0.1, 1])
def test_clusters_cost_banking77_less_than_a_point(cli, share):
    without = held_out(cli, "banking77", "--label-share", share, config="[models.text]\nclusters = 0")
    assert held_out(cli, "banking77", "--label-share", share) >= without - 0.01


@pytest.mark.accuracy
def test_2000_labels_of_banking77_chosen_by_review(cli):
    assert held_out(cli, "banking77", "--label-share", 0.2, "--feedback", "review") >= 0.85
