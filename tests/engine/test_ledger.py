"""Undo is fair: it takes back what it names, and leaves what anyone else said."""

import time
from datetime import UTC, datetime

import pytest

from streamnb.engine.actions.requests import EndOfInputRequest, LabelClusterRequest, UndoRequest
from streamnb.engine.pipeline.batch import Origin
from tests.support import digests, mail, synthetic, synthetic_mail, write_jsonl


def said(by, label, id="x"):
    return {"id": id, "text": f"about {id}", "label": label, "by": by}


def test_two_teachers_agree_and_the_label_stays_until_both_are_undone(engine):
    assert engine.teach([said("ann", "a"), said("bob", "a")]) == ["learned", "already_known"]
    before = engine.model()["digest"]
    assert engine.do(UndoRequest(by="ann")) == {"lessons": 1, "unchanged": 1}
    assert (engine.model()["classes"], engine.model()["digest"]) == ({"a": 1}, before)
    engine.do(UndoRequest(by="bob"))
    assert (engine.model()["classes"], engine.model()["vocabulary"]) == ({}, 0)


@pytest.mark.parametrize("flips", [7, 600])
def test_no_number_of_flips_pushes_out_anothers_correction(engine, flips):
    engine.teach([said("ann", "first"), said("bob", "right"), *(said("mallory", "xy"[n % 2]) for n in range(flips))])
    engine.do(UndoRequest(by="mallory"))
    assert engine.model()["classes"] == {"right": 1}


def test_a_correction_makes_an_old_lesson_young(classroom):
    engine = classroom(ledger_entries=100)
    engine.teach([said("ann", "a"), *synthetic(98), said("bob", "b"), *synthetic(50, 100)])
    assert engine.do(UndoRequest(by="bob")) == {"lessons": 1}
    assert (engine.model()["classes"]["a"], "b" in engine.model()["classes"]) == (1, False)


def test_unlabelled_messages_age_no_lesson_out(classroom, tmp_path):
    engine = classroom(tmp_path, ledger_entries=100)
    engine.teach([said("ann", "a")])
    vocabulary = engine.model()["vocabulary"]
    for start in range(0, 900, 300):
        engine.teach({"text": row["text"]} for row in synthetic(300, start))
        engine.state.snapshotter.take()
    engine.close()
    engine = classroom(tmp_path)
    assert engine.teach([{"id": "x", "label": "b"}]) == ["corrected"]
    assert (engine.model()["classes"], engine.model()["vocabulary"]) == ({"b": 1}, vocabulary)


@pytest.mark.parametrize("command", ["run", "learn"])
def test_a_file_read_again_leaves_a_later_correction_and_says_so(cli, tmp_path, command):
    feed = write_jsonl(tmp_path / "feed.jsonl", synthetic(30))
    cli(command, feed)
    cli("learn", write_jsonl(tmp_path / "fix.jsonl", [{"id": "m3", "label": "other"}, {"id": "m4", "forget": True}]))
    before, again = cli("status", "--json").json, cli(command, feed)
    assert digests(cli("status", "--json").json) == digests(before)
    assert "feed.jsonl:4: this was read before and has been labelled 'other' since" in again.err
    assert "feed.jsonl:5: this was read before and has been taken back or replaced since" in again.err


def test_that_holds_for_a_folder_of_mail_through_a_running_daemon(cli, daemon, tmp_path):
    running, junk = daemon(), tmp_path / "junk"
    junk.mkdir()
    (junk / "1.eml").write_bytes(mail("a newsletter"))
    cli("learn", junk, "--label", "spam")
    assert running.post({"email": mail("a newsletter").decode(), "label": "ham"})["outcome"] == "corrected"
    assert cli("learn", junk, "--label", "spam").out == "1 already known\n"
    time.sleep(0.02)  # a file's times are coarse
    (junk / "1.eml").rename(tmp_path / "1.eml").rename(junk / "1.eml")
    assert cli("learn", junk, "--label", "spam").out == "1 corrected\n"


def test_a_file_can_be_taught_again_on_purpose(cli, tmp_path):
    feed = write_jsonl(tmp_path / "feed.jsonl", [{"id": "x", "text": "a"}])
    steps = [
        (("learn", feed, "--label", "a", "--by", "ann"), "1 learned"),
        (("learn", feed, "--label", "b"), "1 corrected"),
        (("learn", feed, "--label", "a", "--by", "ann"), "1 corrected"),
        (("forget", feed), "1 forgotten"),
        (("learn", feed, "--label", "a", "--by", "ann"), "1 learned"),
        (("undo", "--since", "1h"), "1 lessons undone"),
        (("learn", feed, "--label", "a", "--by", "ann"), "1 learned"),
        (("learn", feed, "--label", "a", "--by", "bob"), "1 already known"),
        (("undo", "--by", "ann"), "1 lessons undone"),
    ]
    assert [cli(*command).out.strip() for command, _ in steps] == [printed for _, printed in steps]
    assert cli("status", "--json").json["models"]["text"]["classes"] == {"a": 1}


def test_a_feed_read_again_does_not_bring_back_what_was_undone(engine):
    feed = Origin(is_feed=True)
    engine.send("topic:0:7", feed, **said("mallory", "a"))
    engine.do(UndoRequest(by="mallory"))
    assert engine.send("topic:0:7", feed, **said("mallory", "a"))["outcome"] == "already_known"
    assert engine.send("topic:0:8", feed, **said("mallory", "a"))["outcome"] == "learned"


def test_undo_since_alone_takes_back_everyones_lessons(engine):
    engine.teach_mail(synthetic_mail(60))
    before, since = engine.status(), datetime.now(UTC)
    engine.teach_mail(("ham" if label == "spam" else "spam", raw) for label, raw in synthetic_mail(40, 40))
    engine.teach([said("ann", "a")])
    assert engine.do(UndoRequest(since=since)) == {"lessons": 41}
    assert digests(engine.status()) == digests(before)


def test_undo_has_to_be_told_what(cli, daemon):
    running = daemon()
    running.post(said(None, "a"))
    assert "give --by, --since or --action" in cli("undo").err
    assert running.http.post("/v1/undo", json={}).status_code == 422
    for nobody in ({"by": ""}, {"action": "0" * 16}):
        assert running.http.post("/v1/undo", json=nobody).json() == {"lessons": 0}


def test_a_request_is_undone_by_itself(cli, daemon):
    running = daemon()
    running.post([said("ann", "a", "1"), said("ann", "a", "2")])
    (action,) = {result["action"] for result in running.post([said("ann", "b", "2"), said("ann", "b", "3")])}
    running.post(said("ann", "c", "4"))
    assert cli("undo", "--action", action).out == "2 lessons undone\n"
    assert running.model()["classes"] == {"a": 2, "c": 1}


def test_a_clusters_second_label_is_undone_without_its_first(engine):
    def label_spam():
        engine.do(EndOfInputRequest())
        spam = next(cluster for cluster in engine.clusters() if cluster["terms"][0].startswith("spam"))
        return engine.do(LabelClusterRequest(model="text", cluster=spam["id"], label="junk"))

    engine.teach({"text": row["text"]} for row in synthetic(300))
    first = label_spam()
    engine.teach({"text": row["text"]} for row in synthetic(20, 300))
    second = label_spam()
    assert engine.do(UndoRequest(action=second["action"]))["lessons"] == second["lessons"] > 0
    assert engine.model()["classes"] == {"junk": first["lessons"]}


def test_a_clusters_label_does_not_teach_again_what_has_left_the_ledger(classroom):
    engine = classroom(ledger_entries=100)
    engine.teach(synthetic(400))
    for cluster in engine.clusters():
        assert engine.do(LabelClusterRequest(model="text", cluster=cluster["id"], label="junk"))["lessons"] == 0


def test_the_journals_size_bounds_the_ledger_too(classroom, tmp_path):
    engine = classroom(tmp_path, text={"kind": "multinomial", "clusters": 0})
    for start in range(0, 12_000, 2000):
        engine.teach(synthetic(2000, start))
        engine.state.snapshotter.take()
    engine.wait(engine.operator.bound_journal(400_000))
    assert 4000 <= engine.views.journal().ledger_lessons < 8000
    assert engine.teach([{"id": "m0", "label": "c"}, {"id": "m9000", "label": "c"}]) == ["refused", "corrected"]
