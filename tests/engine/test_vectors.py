"""Vectors in the engine: how they are read, kept, taken back and erased."""

import csv
import json
import math
from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from streamnb.engine.actions.requests import EndOfInputRequest, EraseRequest, PromoteRequest, RenameRequest, UndoRequest
from streamnb.errors import Failure
from streamnb.features.encoders import encoder as encoders
from streamnb.journal import codec
from streamnb.messages.message import from_object
from streamnb.messages.values.vectors import as_vector
from tests.encoders import TOPICS, embedded, tickets
from tests.feeds import are_right, by_class, classify
from tests.replicas import Cluster
from tests.support import digests, files_with, unlabelled, write_jsonl

DESCRIPTIONS = {"billing": "invoice", "delivery": "parcel", "account": "password"}
SEEN, UNSEEN = slice(4), slice(4, None)  # of each topic's words


def accuracy(engine, messages):
    return np.mean(are_right(classify(engine, unlabelled(messages)), messages))


def scores(engine, messages):
    return [{key: each[key] for key in ("probabilities", "sure", "cluster")} for each in classify(engine, messages)]


def probabilities(engine, messages):
    return [each["probabilities"] for each in classify(engine, messages)]


def explained(engine, message):
    return engine.wait(engine.views.explain(from_object(message, {})))


def test_an_encoder_knows_words_that_no_lesson_had(classroom, encoder):
    plain, encoding = classroom(), classroom(text={"encoder": encoder})
    for engine in (plain, encoding):
        engine.teach(tickets(60, words=SEEN))
    held_out = tickets(200, 1000, words=UNSEEN)
    assert accuracy(plain, held_out) < 0.5 < 0.95 < accuracy(encoding, held_out)


@pytest.mark.parametrize("length", [2, 16, 1030])
def test_messages_that_have_only_a_vector(engine, length):
    assert set(engine.teach(embedded(60, labels="ab", length=length, noise=0.1))) == {"learned"}
    assert accuracy(engine, embedded(50, 1000, labels="ab", length=length, noise=0.1)) == 1
    assert (engine.model()["vector_length"], engine.model()["vector_lessons"]) == (length, 60)


@pytest.mark.parametrize(
    "vector",
    [[1.0] * 15, [1.0] * 5000, [math.nan] * 16, [1.0] * 15 + [math.inf], [1, None] * 8, [[1.0] * 16], [], "no", {}, 7],
)
def test_a_bad_vector_refuses_its_message_alone(engine, vector):
    first, second = embedded(2)
    answers = engine.answers([first, {"text": "hello", "vector": vector, "label": "a"}, second])
    assert [each["outcome"] for each in answers] == ["learned", "refused", "learned"]
    assert "vector" in answers[1]["error"]


def test_a_refused_or_erased_vector_fixes_no_length(classroom):
    engine = classroom(text={"max_classes": 2})
    engine.teach(tickets(30, labels=["billing", "account"]))
    feed = [
        {"id": id, "vector": [1] * length, "label": label} for id, length, label in (("a", 2, "c"), ("b", 3, "billing"))
    ]
    assert [engine.teach([each]) for each in feed] == [["refused"], ["learned"]]
    engine.do(EraseRequest(id="b"))
    assert set(engine.teach(unlabelled(embedded(200)))) == {"scored"} and engine.model()["vector_length"] == 16


def test_a_feed_may_have_another_field_of_that_name(engine):
    feed = [{"text": "hello", "vector": value, "label": "a"} for value in ("network", ["sms", "mail"], 3)]
    assert engine.teach(feed) == ["learned"] * 3 and "vector_length" not in engine.model()


def test_only_the_direction_counts(engine):
    engine.teach(embedded(50))
    (message,) = unlabelled(embedded(1, 100))
    scaled = [
        message | {"vector": [factor * each for each in message["vector"]]} for factor in (1, 2.0**-900, 2.0**900)
    ]
    assert scores(engine, scaled) == scores(engine, [message]) * 3


def test_a_message_without_a_vector_is_scored_by_its_words_as_ever(classroom):
    lessons, plain, mixed = tickets(200), classroom(text={"clusters": 0}), classroom(text={"clusters": 0})
    plain.teach(lessons)
    mixed.teach([each | {"vector": other["vector"]} for each, other in zip(lessons, embedded(200), strict=True)])
    probes = unlabelled(tickets(20, 1000))
    assert probabilities(mixed, probes) == probabilities(plain, probes)


def test_a_messages_own_vector_takes_the_encoders_place(classroom, encoder):
    engine = classroom(text={"encoder": encoder, "descriptions": DESCRIPTIONS})
    (of_parcel,) = encoders.load_encoder(encoder).vectors(["parcel"]).tolist()
    assert engine.send(text="refund", vector=of_parcel)["label"] == "delivery"
    assert engine.send(text="refund", vector=of_parcel[1:])["outcome"] == "refused"


def test_a_lesson_that_comes_again_with_a_vector_replaces_the_first(engine):
    engine.send(id="a", text="hello", label="x")
    engine.send(id="a", text="hello", label="x", vector=[1, 2])
    assert (engine.model()["classes"], engine.model()["vector_lessons"]) == ({"x": 1}, 1)


@pytest.mark.parametrize(
    "spell", [json.dumps, lambda each: str(np.array(each)), lambda each: f"{{{json.dumps(each)[1:-1]}}}"]
)
def test_a_tables_column(cli, tmp_path, spell):
    feed = [each | {"vector": as_vector(each["vector"]).tolist()} for each in embedded(30)]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("ID", "Vector", "Label"), *((e["id"], spell(e["vector"]), e["label"]) for e in feed)]
        )
    cli("learn", tmp_path / "a.csv")
    nested = write_jsonl(tmp_path / "a.jsonl", [{"label": e["label"], "at": {"embedding": e["vector"]}} for e in feed])
    cli("learn", nested, "--state", tmp_path / "other", config='fields.vector = "at.embedding"')
    ours, theirs = (cli("status", "--json", *flags).json for flags in ((), ("--state", tmp_path / "other")))
    assert digests(ours) == digests(theirs) and ours["models"]["text"]["vector_lessons"] == 30


# Learning and unlearning


@pytest.mark.parametrize("order", [list, by_class])
def test_unlearning_restores_the_digest(classroom, encoder, order):
    engine = classroom(text={"encoder": encoder})
    blank = engine.model()["digest"]
    engine.teach(each | {"by": "ann"} for each in tickets(100))
    before = engine.model()["digest"]
    engine.teach(each | {"by": "bob"} for each in order(tickets(150, 100, labels=list(TOPICS))))
    engine.teach([{"id": "t1", "label": "weather", "by": "bob"}, {"id": "t2", "forget": True, "by": "bob"}])
    assert engine.model()["digest"] != before
    engine.do(UndoRequest(by="bob"))
    assert engine.model()["digest"] == before
    engine.do(UndoRequest(by="ann"))
    assert (engine.model()["digest"], engine.model()["vector_lessons"]) == (blank, 0)


def test_the_digest_covers_the_vectors(classroom):
    engines = [classroom(), classroom()]
    for engine, vector in zip(engines, ([1, 2], [2, 1]), strict=True):
        engine.send(text="hello", vector=vector, label="a")
    assert engines[0].model()["digest"] != engines[1].model()["digest"]


def test_with_a_half_life_old_vectors_fade_and_can_still_be_taken_back(classroom):
    engine, swapped = classroom(text={"half_life": 1}), {"a": "b", "b": "a"}
    engine.teach(embedded(500, labels="ab"))
    later = [each | {"label": swapped[each["label"]]} for each in embedded(150, 500, labels="ab")]
    engine.teach(later[:100])
    engine.teach({"id": f"v{number}", "forget": True} for number in (0, 300, 598))
    assert accuracy(engine, later[100:]) > 0.95 and engine.model()["vector_lessons"] == 597


def test_a_text_is_encoded_once_with_a_shadow_and_a_late_label(classroom, encoder, monkeypatch):
    late, prompt = (classroom(text={"encoder": encoder}, next={"shadows": "text", "encoder": encoder}) for _ in "ab")
    feed, loaded = tickets(40), encoders.load_encoder(encoder)
    prompt.teach(feed)
    monkeypatch.setattr(encoders, "REMEMBERED", 0)
    monkeypatch.setattr(loaded, "_latest", type(loaded._latest)())
    texts, encode = [], loaded._encode
    monkeypatch.setattr(loaded, "_encode", lambda text: texts.append(text) or encode(text))
    late.teach(unlabelled(feed))
    late.teach({"id": each["id"], "label": each["label"]} for each in feed)
    assert sorted(text for text in texts if text not in TOPICS) == sorted(each["text"] for each in feed)
    assert digests(late.status()) == digests(prompt.status()) and late.model("next")["vector_lessons"] == 40


def test_a_shadow_tries_an_encoder_and_is_promoted(classroom, encoder):
    engine, plain = classroom(next={"shadows": "text", "encoder": encoder}), classroom()
    for each in (engine, plain):
        each.teach(tickets(60, words=SEEN))
    assert engine.model()["digest"] == plain.model()["digest"]
    engine.do(PromoteRequest(model="next", force=True))
    assert accuracy(engine, tickets(100, 1000, words=UNSEEN)) > 0.95


def test_a_taught_model_may_get_an_encoder_and_still_unlearns_its_earlier_lessons(classroom, encoder):
    engine = classroom(next={"shadows": "text", "encoder": encoder})  # so the journal has vectors that it didn't count
    blank = engine.model()["digest"]
    engine.teach(each | {"by": "ann"} for each in tickets(60, words=SEEN))
    engine.configure({"text": {"encoder": encoder}})
    assert accuracy(engine, tickets(100, 1000, words=SEEN)) > 0.95
    engine.teach(each | {"by": "ann"} for each in tickets(60, 60, words=SEEN))
    assert accuracy(engine, tickets(100, 1000, words=UNSEEN)) > 0.9
    engine.do(UndoRequest(by="ann"))
    assert engine.model()["digest"] == blank


def test_lessons_that_are_taught_again_get_their_vectors_and_corrections_stand(cli, tmp_path, encoder):
    feed, probes = write_jsonl(tmp_path / "a.jsonl", tickets(300, words=SEEN)), tmp_path / "probes.jsonl"
    config = f'models.text = {{encoder = "{encoder}", descriptions.weather = "rain"}}'

    def predictions(messages):
        return cli("classify", write_jsonl(probes, unlabelled(messages))).lines

    cli("learn", feed)
    cli("learn", write_jsonl(probes, [{"id": "t0", "label": "other"}]))
    sure = sum(each["sure"] for each in predictions(tickets(100, 1000, words=SEEN)))
    cli("learn", write_jsonl(probes, []), config=config)
    before = cli("status", "--json").json["models"]["text"]
    assert "no lesson with a vector" in before["warnings"][0]
    assert sum(each["sure"] for each in predictions(tickets(100, 1000, words=SEEN))) >= sure - 2 > 50
    cli("learn", feed)
    after, held_out = cli("status", "--json").json["models"]["text"], tickets(100, 1000, list(TOPICS), UNSEEN)
    assert (after["classes"], after["vector_lessons"], after["warnings"]) == (before["classes"], 300, [])
    assert np.mean(are_right(predictions(held_out), held_out)) > 0.9
    cli("undo", "--since", "1h")
    assert cli("status", "--json").json["models"]["text"]["digest"] == "0" * 16


def test_a_reader_says_that_edited_descriptions_are_not_in_force(cli, tmp_path, encoder):
    feed, config = write_jsonl(tmp_path / "a.jsonl", tickets(3)), f'[models.text]\nencoder = "{encoder}"\n'
    cli("learn", feed, config=config)
    assert cli("classify", feed, config=config).err == ""
    assert "not in force" in cli("classify", feed, config=f'{config}descriptions.weather = "rain"').err


def test_an_encoder_cannot_follow_vectors_of_ones_own(engine, encoder):
    engine.teach(embedded(5))
    with pytest.raises(Failure, match="shadow"):
        engine.configure({"text": {"encoder": encoder}})


@pytest.mark.parametrize("kind", ["encoded", "own"])
def test_batches_snapshots_and_replays_change_nothing(classroom, encoder, tmp_path, kind):
    keys = {"encoder": encoder, "descriptions": {"billing": "refund"}} if kind == "encoded" else {"half_life": 300}
    feed = tickets(700) if kind == "encoded" else [*tickets(75), *embedded(625)]
    feed = [each if number % 9 == 8 else each | {"label": None} for number, each in enumerate(feed)]
    whole, cut = classroom(text=keys), classroom(tmp_path, text=keys)
    answers, pieces = whole.answers(feed), []
    for start in range(0, len(feed), 70):
        pieces += cut.answers(feed[start : start + 3]) + cut.answers(feed[start + 3 : start + 70])
        if start % 140:
            cut.state.snapshotter.take()
        cut.close()
        cut = classroom(tmp_path)
    assert pieces == answers


def test_replicas_agree(tmp_path, encoder):
    with closing(Cluster(tmp_path, text={"encoder": encoder, "descriptions": DESCRIPTIONS})) as cluster:
        for number, each in enumerate(tickets(60)):
            cluster[number % 2].post(**each | {"label": None})
            if number % 3 == 0:
                cluster[number % 4 // 2].post(id=each["id"], label=each["label"])
        cluster.restart(1)
        assert cluster.settle().views.status()["models"]["text"]["vector_lessons"] == 20
        assert scores(cluster[0], tickets(20, 100)) == scores(cluster[1], tickets(20, 100))


def test_of_two_replicas_first_vectors_the_journals_first_fixes_the_length(cluster):
    cluster[0].post(vector=[1, 2, 3], label="a")
    answer = cluster[1].post(vector=[1, 2], label="b")  # before it has read the journal
    assert (answer["outcome"], cluster.settle().views.status()["models"]["text"]["classes"]) == ("refused", {"a": 1})


# Descriptions


def test_descriptions_predict_before_any_label_and_are_never_sure(classroom, encoder):
    engine, feed = classroom(text={"encoder": encoder, "descriptions": DESCRIPTIONS}), tickets(500)
    answers = engine.answers(unlabelled(feed))
    assert np.mean(are_right(answers, feed)) > 0.95 and not any(each["sure"] for each in answers)
    assert (engine.model()["classes"], engine.model()["ready"]) == ({}, True)
    assert np.mean([each["sure"] for each in engine.answers(tickets(300, 500))[-100:]]) > 0.8


def test_labels_take_over_from_wrong_descriptions(classroom, encoder):
    engine = classroom(text={"encoder": encoder, "descriptions": {"billing": "parcel", "delivery": "refund"}})
    feed = tickets(900, labels=["billing", "delivery"])
    engine.teach(unlabelled(feed[:500]))
    assert accuracy(engine, feed[600:]) < 0.1
    engine.teach(feed[500:540])
    assert accuracy(engine, feed[600:]) > 0.95


def test_a_described_class_joins_taught_ones_and_goes_with_its_description(classroom, encoder):
    engine, weather = classroom(text={"encoder": encoder}), tickets(100, 1000, labels=["weather"])
    engine.teach(tickets(300))
    before = engine.model()["digest"]
    engine.configure({"text": {"descriptions": {"weather": "rain snow"}}})
    assert accuracy(engine, weather) > 0.9 < accuracy(engine, tickets(100, 1000))
    engine.configure({"text": {}})
    assert "weather" not in engine.send(text="rain")["probabilities"] and engine.model()["digest"] == before


def test_a_description_follows_its_class_in_any_spelling_and_through_a_rename(classroom, encoder):
    keys = {"encoder": encoder, "descriptions": {"Billing": "refund", "delivery": "parcel"}}
    engine = classroom(text=keys)
    engine.send(text="invoice", label="BILLING")
    engine.do(RenameRequest(old="billing", new="money"))
    engine.configure({"text": keys | {"precision": 0.9}})
    assert engine.send(text="refund")["probabilities"].keys() == {"money", "delivery"}


@pytest.mark.parametrize(
    ("section", "fault"),
    [
        ('descriptions.a = "b"', "add encoder"),
        ('encoder = "minilm"\ndescriptions.a = " "', "descriptions"),
        ('encoder = "minilm"\ndescriptions = {a = "b", A = "c"}', "one class"),
        ('encoder = "minilm"\nkind = "multinomial"', "margin"),
    ],
)
def test_mistakes_in_the_config(cli, section, fault):
    ran = cli("config", config=f"[models.text]\n{section}")
    assert (ran.status, fault in ran.err) == (2, True)


# Unlabelled messages, sure, clusters and explanations


def test_unlabelled_messages_help_few_labels_and_leave_many_alone(classroom):
    few, many, held_out = classroom(), classroom(), embedded(500, 5000, length=64, noise=2)
    few.teach(embedded(6, length=64, noise=2))
    many.teach(embedded(150, length=64, noise=2))
    before = accuracy(few, held_out), probabilities(many, held_out), few.model()["digest"]
    for engine in (few, many):
        engine.teach(unlabelled(embedded(1000, 1000, length=64, noise=2)))
    assert accuracy(few, held_out) > before[0] + 0.1 and few.model()["digest"] == before[2]
    assert probabilities(many, held_out) == [pytest.approx(each, abs=0.02) for each in before[1]]  # by the cluster term


def test_a_message_that_is_far_from_every_class_is_not_sure(engine):
    engine.teach(embedded(400, labels="ab", length=64))
    own, others = (classify(engine, embedded(200, 1000, labels, length=64)) for labels in ("ab", "cdefgh"))
    assert np.mean([each["sure"] for each in own]) > 0.9 and not any(each["sure"] for each in others)
    assert any(max(each["probabilities"].values()) > 0.9 for each in others)


@pytest.mark.parametrize("clusters", ["auto", 5])
def test_clusters_follow_the_vectors_and_are_described_in_words(classroom, clusters):
    engine = classroom(text={"clusters": clusters})
    feed = [
        each | {"text": f"w{n % 7} {each['label'] * 3 * (n % 4 == 0)}"}
        for n, each in enumerate(embedded(900, labels="abcde"))
    ]
    engine.teach(unlabelled(each | ({} if n % 10 else {"vector": None}) for n, each in enumerate(feed)))
    engine.do(EndOfInputRequest())
    found = [each["cluster"] for each in classify(engine, feed)]
    assert adjusted_rand_score([each["label"] for each in feed], found) > 0.95
    assert sorted(each["terms"][0] for each in engine.clusters()) == ["aaa", "bbb", "ccc", "ddd", "eee"]


def test_an_explanation_has_the_meanings_share_and_the_most_similar_lessons(classroom, encoder, cli, tmp_path):
    engine = classroom(tmp_path / "state", text={"encoder": encoder, "descriptions": {"weather": "rain"}})
    engine.teach([*tickets(50, words=SEEN), {"id": "no lesson", "text": "money"}, {"id": "late", "text": "money wa"}])
    engine.send(id="late", label="account")
    answer = explained(engine, {"text": "money"})
    why = answer["explanation"]
    assert why["terms"][0][0] == "(meaning)"
    assert why["baseline"] + sum(weight for _, weight in why["terms"]) == pytest.approx(answer["score"])
    assert [each["label"] for each in why["similar"]] == ["account", "billing", "billing"]
    assert (why["similar"][0]["id"], why["similar"][0]["text"]) == ("late", "money wa")
    engine.close()
    assert "(meaning)" in (out := cli("explain", "--id", "no lesson").out) and "account: money wa" in out


# A vector can reveal its text

SECRET = {"id": "secret", "text": "hello", "vector": np.random.default_rng(7).normal(size=16).tolist()}
TRACE = as_vector(SECRET["vector"]).tobytes()


@pytest.mark.parametrize(("label", "later"), [("a", 50), ("its own", 50), (None, 50), (None, 3130), (None, 3600)])
def test_erasing_leaves_no_vector(classroom, cli, tmp_path, label, later):
    engine = classroom(tmp_path / "state")
    engine.teach([*embedded(9), SECRET | {"label": label}, *unlabelled(embedded(later, 9))])
    engine.state.snapshotter.take()
    assert files_with(TRACE, tmp_path)
    engine.do(EraseRequest(id="secret"))
    engine.close()
    cli("export", tmp_path / "export")
    assert files_with(TRACE, tmp_path) == []
    never = classroom()
    never.teach(embedded(9))
    assert digests(cli("status", "--json").json) == digests(never.status())


def test_without_text_only_lessons_keep_their_vectors(classroom, tmp_path):
    engine = classroom(tmp_path, history={"text": False})
    engine.teach([*embedded(30), SECRET, SECRET | {"id": "bare", "text": None}, *unlabelled(embedded(300, 30))])
    engine.state.snapshotter.take()
    assert files_with(TRACE, tmp_path) == [] and accuracy(engine, embedded(50, 500)) == 1
    assert engine.teach({"id": id, "label": "a"} for id in ("secret", "bare")) == ["learned", "refused"]
    engine.teach([SECRET | {"id": "lesson", "label": "a"}])
    assert files_with(TRACE, tmp_path) and not files_with(TRACE, tmp_path / "history")


def test_erasing_reaches_a_lone_vector_that_has_left_the_sample(classroom, tmp_path):
    engine = classroom(tmp_path)
    engine.teach(unlabelled([*tickets(200), SECRET, *tickets(3300, 200)]))
    engine.do(EraseRequest(id="secret"))
    engine.state.snapshotter.take()
    assert files_with(TRACE, tmp_path) == []


def test_without_text_neither_a_forget_nor_a_shadow_stores_a_vector(classroom, encoder, tmp_path):
    engine = classroom(tmp_path, history={"text": False}, next={"shadows": "text", "encoder": encoder})
    engine.teach([*unlabelled(feed := tickets(300)), SECRET | {"forget": True}])
    (encoded,) = encoders.load_encoder(encoder).vectors([feed[0]["text"]])
    assert files_with(TRACE, tmp_path) == files_with(encoded.tobytes(), tmp_path) == []
    assert engine.model()["clusters"] == 3


def test_an_entry_holds_a_byte_for_each_number(classroom):
    engine = classroom()
    engine.teach(embedded(100, length=384))
    *_, (_, entry) = engine.state.store.entries(0)
    assert sum(len(data) for _, data in codec.encode(entry)) < 100 * (384 + 150)
