"""A new shadow starts from what its model was taught, and is compared with it before it is promoted."""

import random
from collections import deque

import pytest

from streamnb.engine.actions.requests import EraseRequest, PromoteRequest, RetireRequest, UndoRequest
from streamnb.engine.monitoring.comparison import BothPredictions, Comparison
from streamnb.errors import Refusal
from tests.engine.test_class_changes import accuracy, feed
from tests.feeds import labelled, tickets
from tests.replicas import InputRecord
from tests.support import eventually, files_with, rows, synthetic, synthetic_mail, unlabelled, write_jsonl

SAME, OTHER = {"shadows": "text"}, {"shadows": "text", "kind": "multinomial"}


def learned(engine, name="text"):
    return engine.model(name)["digest"], engine.model(name)["classes"]


def inverted(messages):
    return [row | {"label": "ham" if row["label"] == "spam" else "spam", "model": "candidate"} for row in messages]


@pytest.mark.parametrize("settings", [{}, {"kind": "multinomial"}, {"half_life": 100}, {"encoder": "minilm"}])
def test_with_its_models_settings_it_has_the_same_counts_at_once(classroom, encoder, settings):
    engine = classroom(history={"text": "encoder" in settings}, text=settings)
    engine.teach(feed(450))
    engine.configure({"candidate": SAME | settings})
    assert learned(engine, "candidate") == learned(engine)
    assert engine.model("candidate")["seeded"] == {"lessons": 450, "of": 450, "done": True}


def test_messages_own_vectors_are_seeded_too(engine):
    engine.teach({"vector": [n % 2, n % 3, 1], "label": str(n % 2)} for n in range(40))
    engine.configure({"candidate": SAME})
    assert learned(engine, "candidate") == learned(engine) and engine.model("candidate")["vector_lessons"] == 40


@pytest.mark.parametrize("cleanly", [False, True])
def test_other_features_come_from_the_history_and_everything_can_still_be_undone(classroom, tmp_path, cleanly):
    def teach(each):
        each.teach(row | {"by": "ann"} for row in feed(250))
        each.teach(unlabelled(feed(50, 250)))
        each.teach({"id": row["id"], "label": row["label"], "by": "late"} for row in feed(30, 250))
        each.teach([{"id": "m1", "label": "wrong", "by": "bob"}, {"id": "m2", "forget": True, "by": "bob"}])

    engine, expected = classroom(tmp_path), classroom(text={"kind": "multinomial"})
    teach(engine)
    teach(expected)
    engine.configure({"candidate": OTHER})
    if cleanly:
        engine.state.snapshotter.take()
    engine.close()
    engine = classroom(tmp_path, candidate=OTHER)
    assert learned(engine, "candidate") == learned(expected)
    for by in ("bob", "late"):
        assert engine.do(UndoRequest(by=by)) == expected.do(UndoRequest(by=by))
        assert learned(engine, "candidate") == learned(expected)


def test_an_encoder_gets_its_vectors_from_the_history(classroom, encoder):
    engine, expected = classroom(), classroom(text={"encoder": "minilm"})
    for each in (engine, expected):
        each.teach({"text": f"{word} {n}", "label": word} for n in range(20) for word in ("refund", "parcel"))
    engine.configure({"candidate": SAME | {"encoder": "minilm"}})
    assert learned(engine, "candidate") == learned(expected)
    assert engine.classify([{"text": "invoice", "model": "candidate"}])[0]["label"] == "refund"


@pytest.mark.parametrize("old", [{}, {"extractor": "phrases/1"}])
def test_a_filters_shadow_is_ready_at_once(classroom, old):
    engine = classroom(mail=old)
    engine.teach_mail(synthetic_mail(200))
    engine.configure({"next": {"shadows": "mail"}})
    assert engine.model("next")["classes"] == engine.model("mail")["classes"] and engine.model("next")["ready"]
    assert accuracy(engine, [{"email": raw, "label": label} for label, raw in synthetic_mail(50, 200)], "next") > 0.95


def test_records_seed_another_kind(classroom):
    engine, expected = classroom(), classroom(records={"kind": "mixed"})
    for each in (engine, expected):
        each.teach({"features": {"Size": n % 9, "zip": 100 + n % 4, "tags": ["a"]}, "label": n % 2} for n in range(50))
    engine.configure({"next": {"shadows": "records", "kind": "mixed"}})
    assert learned(engine, "next") == learned(expected, "records")


def test_without_text_it_says_that_it_got_nothing(cli, tmp_path):
    cli("learn", write_jsonl(tmp_path / "a.jsonl", feed(30)), config="history.text = false")
    ran = cli("status", config='[models.candidate]\nshadows = "text"\nkind = "multinomial"')
    assert "seeded    with 0 of the 30 lessons that text had; it can't take" in ran.out


@pytest.mark.parametrize("kind", ["margin", "multinomial"])
def test_a_command_that_only_reads_sees_it_seeded_and_changes_nothing(cli, tmp_path, kind):
    cli("learn", write_jsonl(tmp_path / "a.jsonl", sorted(feed(300), key=lambda row: row["label"])))
    before, config = cli("status", "--json").json, f'[models.candidate]\nshadows = "text"\nkind = "{kind}"'
    status = cli("status", "--json", config=config).json
    assert status["models"]["candidate"]["classes"] == before["models"]["text"]["classes"]
    assert (status["position"], cli("status", "--json").json) == (before["position"], before)


def test_sorted_lessons_retired_classes_and_erasures_carry_over(classroom, tmp_path):
    engine = classroom(tmp_path)
    engine.teach(
        [*sorted(feed(600), key=lambda row: row["label"]), {"id": "x", "text": "zanzibar", "label": "returns"}]
    )
    engine.do(RetireRequest(label="returns"))
    engine.configure({"candidate": SAME, "other": OTHER})
    assert engine.model("candidate")["retired"] == ["returns"] and engine.model("candidate")["seeded"]["lessons"] == 601
    engine.do(RetireRequest(label="returns", undo=True))
    assert accuracy(engine, feed(200, 600), "candidate") > 0.97
    assert engine.do(EraseRequest(id="x"))["lessons"] == 1 and not files_with(b"zanzibar", tmp_path)
    assert engine.model("other")["classes"] == engine.model()["classes"]


def test_each_replica_gives_what_its_history_has(cluster):
    for number, replica in enumerate(cluster):
        replica.read(*(InputRecord(number, **row) for row in feed(30, 30 * number)))
    first = cluster.settle()
    first.wait(first.act(first.configuration({"same": SAME, "other": OTHER}, None)))
    for replica, others in zip(cluster, (30, 60), strict=True):
        cluster.settle()
        replica.wait(replica.seeder.run())
        models = replica.views.status()["models"]
        assert (models["same"]["seeded"]["lessons"], models["other"]["seeded"]["lessons"]) == (60, others)
    cluster.restart(0, cleanly=False)
    assert cluster.settle().views.status()["models"]["other"]["classes"] == models["text"]["classes"]


@pytest.mark.slow
def test_a_daemon_scores_and_learns_meanwhile_and_goes_on_after_being_killed(cli, daemon, tmp_path):
    cli("learn", write_jsonl(tmp_path / "a.jsonl", feed(30_000)))
    (tmp_path / "pair.toml").write_text('[models.candidate]\nshadows = "text"\nkind = "multinomial"')
    running = daemon("--config", tmp_path / "pair.toml")
    eventually(lambda: running.model("candidate")["seeded"]["lessons"], pause=0.01)
    assert running.post(feed(1, 30_000)[0])["outcome"] == "learned"
    assert not running.model("candidate")["seeded"]["done"]
    running.kill()
    running.start().ready()
    eventually(lambda: running.model("candidate")["seeded"]["done"])
    assert running.model("candidate")["classes"] == running.model()["classes"]


def test_a_shadow_is_promoted_only_once_it_has_been_compared_and_can_be_taken_back_at_once(engine):
    engine.teach(synthetic(300))
    engine.configure({"candidate": SAME})
    for count in (0, 150):
        engine.teach(synthetic(count, 300))
        with pytest.raises(Refusal, match=f"on only {count} messages.*--force"):
            engine.do(PromoteRequest(model="candidate"))
    engine.teach(synthetic(100, 450))
    found = engine.model("candidate")["comparison"]
    assert (found["messages"], found["lead"], found["verdict"]) == (250, 0, "close") and 0 < found["uncertainty"] < 0.02
    assert [engine.do(PromoteRequest(model="candidate"))["section"] for _ in range(2)] == ["candidate", "text"]


def test_a_shadow_that_is_clearly_worse_needs_force(cli, tmp_path):
    config = '[models.candidate]\nshadows = "text"\nkind = "multinomial"'
    lessons = [*inverted(synthetic(2000, 1000)), *synthetic(300)]
    cli("learn", write_jsonl(tmp_path / "a.jsonl", lessons), config=config)
    assert "points, clearly worse" in cli("status").out
    ran = cli("promote", "candidate")
    assert (ran.status, ran.err.count("\n"), "is clearly worse than text: 0.0% against" in ran.err) == (2, 1, True)
    assert cli("promote", "candidate", "--force").status == 0


def test_labels_that_are_undone_no_longer_count(classroom):
    engine = classroom(candidate=SAME)
    engine.teach([*synthetic(100), *(row | {"by": "bob"} for row in synthetic(150, 100))])
    engine.do(UndoRequest(by="bob"))
    assert engine.model("candidate")["comparison"]["messages"] == 100


def test_while_only_mistakes_are_reported_a_bad_shadow_does_not_look_better(classroom):
    """On the reports alone, the model is never right, and the shadow sometimes is."""
    engine, messages = classroom(), tickets(5000)
    engine.teach(messages[:1500])
    engine.configure({"candidate": OTHER | {"half_life": 20}})
    deque(labelled(engine, messages[1500:], "mistakes"), maxlen=0)
    found = engine.model("candidate")["comparison"]
    assert (found["counts_unreported"], found["verdict"]) == (True, "worse")
    assert found["leader_accuracy"] == pytest.approx(accuracy(engine, tickets(1000, seed=1)), abs=0.03)
    with pytest.raises(Refusal, match="wherever nobody reported it"):
        engine.do(PromoteRequest(model="candidate"))


def test_the_uncertainty_covers_the_true_difference_about_as_often_as_it_should():
    chance, covered = random.Random(0), 0
    for _ in range(300):
        comparison = Comparison()
        said = (("a" if chance.random() < 0.9 else "b", "a" if chance.random() < 0.87 else "b") for _ in range(300))
        comparison.add("", ((key, True, BothPredictions(key, 1.0, *both)) for key, both in enumerate(said)))
        found = comparison.difference("", lambda keys: ["a"] * len(keys), has_only_reports=False)
        covered += abs(found.lead + 0.03) <= found.uncertainty
    assert 0.92 < covered / 300 < 0.98


@pytest.mark.accuracy
@pytest.mark.parametrize("share", [1.0, 0.1])
def test_on_banking77_a_seeded_shadow_is_within_a_point_at_once(engine, share):
    train, test, chance = rows("banking77-train"), rows("banking77-test"), random.Random(0)
    chance.shuffle(train)
    engine.teach(row if chance.random() < share else row | {"label": None} for row in train)
    engine.configure({"candidate": SAME})
    assert accuracy(engine, test, "candidate") > accuracy(engine, test) - 0.01
