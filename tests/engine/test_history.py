import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from tests.support import STREAMNB, files_with, mail, synthetic, synthetic_mail, write_jsonl

DAY = 86_400
INVOICE = (
    b"From: =?utf-8?q?J=C3=BCrgen?= <Juergen@Example.org>\r\nMessage-ID:\r\n <42@example.org>\r\n"
    b'Subject: The "March" invoice\r\n'
    b"\r\nspam1 spam2 spam3 spam4 spam5\r\n"
)


def test_it_has_each_prediction_as_it_was_newest_first(cli, tmp_path):
    started = datetime.now(UTC)
    printed = cli("run", write_jsonl(tmp_path / "feed.jsonl", synthetic(2300))).lines
    listed = cli("history", "--json").lines
    assert [{key: row[key] for key in printed[0]} for row in listed] == printed[::-1]
    assert started < datetime.fromisoformat(listed[0]["time"]) < datetime.now(UTC)
    assert (listed[-1]["text"], listed[-1]["given_label"]) == tuple(
        next(synthetic(1))[key] for key in ("text", "label")
    )
    assert len(cli("history").out.splitlines()) == 51


def test_classify_explain_and_refused_messages_leave_no_record(cli, tmp_path):
    feed = write_jsonl(tmp_path / "feed.jsonl", [{"text": "a"}])
    cli("run", write_jsonl(tmp_path / "bad.jsonl", [{"email": "a", "label": "maybe"}, {"counts": {"a": 1e12}}]))
    assert cli("classify", feed).status == cli("explain", feed).status == 0
    assert cli("history").out == "no such messages\n"


@pytest.mark.parametrize(
    "query",
    [
        {"id": "<42@example.org>"},
        {"id": "42@example.org"},
        {"search": "juergen@example.org"},
        {"search": "JÜRGEN"},
        {"search": '"march" inv'},
        {"search": "42@exam"},
    ],
)
def test_a_mail_is_found_by_what_people_know_of_it(engine, query):
    sent = engine.teach_mail([*synthetic_mail(20), (None, INVOICE), *synthetic_mail(20, 20)])[20]
    (found,) = engine.history(**query)
    assert (found["id"], found["verdict"], found["subject"]) == (sent["id"], sent["verdict"], 'The "March" invoice')
    assert (found["message_id"], found["from"]) == ("<42@example.org>", "Jürgen <Juergen@Example.org>")


def test_a_message_id_is_taken_for_a_label_and_a_forgetting(engine):
    engine.send(email=INVOICE)
    steps = [{"label": "ham"}, {"label": "spam"}, {"forget": True}]
    assert engine.teach({"id": "42@example.org"} | step for step in steps) == ["learned", "corrected", "forgotten"]


def test_why_a_mail_was_junked_is_known_after_the_model_has_moved_on(cli, mail_filter):
    junked = mail_filter.post({"email": INVOICE.decode()})
    then = mail_filter.http.post("/v1/explain", json={"email": INVOICE.decode()}).json()["explanation"]["terms"]
    mail_filter.post([{"email": mail(f"spam1 spam2 spam3 spam4 spam5 {n}").decode(), "label": "ham"} for n in range(9)])
    answer = cli("explain", "--id", "<42@example.org>", "--json").json
    assert (answer["then"]["verdict"], answer["then"]["score"]) == ("spam", junked["score"])
    assert [weight for _, weight in answer["then"]["terms"]] == [weight for _, weight in then[:12]]
    assert answer["then"]["terms"][0] in then
    assert answer["score"] == pytest.approx(sum(weight for _, weight in answer["explanation"]["terms"]))
    assert answer["score"] < junked["score"]
    printed = cli("explain", "--id", junked["id"]).out
    assert printed.startswith("Jürgen <Juergen@Example.org>: The") and "\nnow: " in printed
    assert "no message in the history" in cli("explain", "--id", "other").err
    assert 0 < mail_filter.metric("history_seconds") < 600


def test_pages_follow_one_another_by_http(daemon):
    running, found, before = daemon(), [], {}
    running.post(list(synthetic(700)))
    while before is not None:
        page = running.http.get("/v1/history", params={"limit": 130} | before).json()
        found += [message["id"] for message in page["messages"]]
        before = page["next"] and {"before": page["next"]}
    assert found == [f"m{number}" for number in reversed(range(700))]
    assert running.http.get("/v1/history", params={"since": "yesterday"}).status_code == 422


def test_it_is_bounded_by_bytes(classroom, tmp_path):
    engine = classroom(tmp_path, history={"max_bytes": 2**20}, text={"clusters": 0})
    for start in range(0, 12_000, 100):
        engine.teach({"id": row["id"], "text": row["text"]} for row in synthetic(100, start))
    assert 2**19 < sum(path.stat().st_size for path in (tmp_path / "history").iterdir()) < 1.05 * 2**20
    assert engine.teach([{"id": "m0", "label": "a"}, {"id": "m11000", "label": "a"}]) == ["refused", "learned"]


def test_it_is_bounded_by_days(classroom, tmp_path, monkeypatch):
    engine, now = classroom(tmp_path, history={"days": 2}), time.time()
    for day in range(4):
        monkeypatch.setattr(time, "time", lambda day=day: now + day * 86_000)
        engine.send(id=f"day {day}", text=f"secret{day}")
    assert [message["id"] for message in engine.history()] == ["day 3", "day 2", "day 1"]
    assert not any(b"secret0" in path.read_bytes() for path in (tmp_path / "history").iterdir())
    assert engine.views.journal().history_seconds == pytest.approx(2 * 86_000)


def set_clock(monkeypatch, seconds_ahead):
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + seconds_ahead)


def kept_ids(engine):
    engine.state.history.expire()
    return [message["id"] for message in engine.history()]


@pytest.mark.parametrize("restart", [None, "with the clock's notes", "without them"])
def test_a_clock_that_jumps_forward_and_back_deletes_nothing(classroom, tmp_path, monkeypatch, restart):
    engine = classroom(tmp_path)
    engine.send(id="before", text="a")
    set_clock(monkeypatch, 400 * DAY)
    if restart:
        engine.close()
        if restart == "without them":  # as after an upgrade
            (tmp_path / "history.json").unlink()
        engine = classroom(tmp_path)
    engine.send(id="during", text="b")
    assert kept_ids(engine) == ["during", "before"]
    monkeypatch.undo()
    assert (kept_ids(engine), engine.send(id="before", label="x")["outcome"]) == (["during", "before"], "learned")


def test_what_was_recorded_while_the_clock_was_behind_is_kept_when_it_is_put_right(engine, monkeypatch):
    engine.send(id="before", text="a")
    set_clock(monkeypatch, -400 * DAY)
    engine.send(id="during", text="b")
    monkeypatch.undo()
    assert kept_ids(engine) == ["during", "before"]


def test_a_jump_that_has_lasted_for_a_day_is_believed(engine, monkeypatch):
    engine.send(id="before", text="a")
    found = []
    for days in (400, 400.5, 401.1):
        set_clock(monkeypatch, days * DAY)
        found.append(kept_ids(engine))
    assert found == [["before"], ["before"], []]


def test_what_was_recorded_while_the_clock_was_ahead_is_not_kept_longer(classroom, tmp_path, monkeypatch):
    engine = classroom(tmp_path, history={"days": 2}, text={"clusters": 0})
    set_clock(monkeypatch, 400 * DAY)
    engine.send(id="future", text="secret")
    for half_days in range(10):
        set_clock(monkeypatch, half_days * 0.45 * DAY)
        engine.send(id="other", text="b")
        found = kept_ids(engine)
    assert (set(found), files_with(b"secret", tmp_path / "history")) == ({"other"}, [])


def test_with_text_off_no_file_has_any_and_that_is_remembered(cli, tmp_path):
    (tmp_path / "a.eml").write_bytes(INVOICE)
    cli("run", tmp_path / "a.eml", config="history.text = false")
    cli("run", write_jsonl(tmp_path / "feed.jsonl", [{"text": "spam1"}]))
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file())
    assert not any(word in stored.lower() for word in (b"spam1", b"invoice", b"example.org"))
    assert len(cli("history", "--json", "--search", "juergen@example.org").lines) == 1


def test_a_record_that_a_crash_cut_short_costs_only_itself(classroom, tmp_path):
    engine = classroom(tmp_path)
    engine.send(id="whole", text="a"), engine.send(id="cut", text="b")
    engine.close()
    (segment,) = (tmp_path / "history").iterdir()
    segment.write_bytes(segment.read_bytes()[:-5])
    engine = classroom(tmp_path)
    engine.send(id="next", text="c")
    assert [message["id"] for message in engine.history()] == ["next", "whole"]


@pytest.mark.slow
def test_a_reader_waiting_on_a_pipe_does_not_make_the_log_grow(cli, daemon, tmp_path):
    cli("learn", write_jsonl(tmp_path / "a.jsonl", synthetic(5)))
    with subprocess.Popen([*STREAMNB, "classify", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdin.write(b'{"text": "a"}\n')
        reader.stdin.flush()
        assert reader.stdout.readline()
        daemon().post(list(synthetic(5, 5)))
        with closing(sqlite3.connect(tmp_path / "state/journal.sqlite")) as db:
            assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)


@pytest.mark.parametrize("label", [None, "spam"])
@pytest.mark.parametrize(
    ("settings", "has_text", "has_record"),
    [
        ({}, True, False),
        ({}, False, True),
        ({"positive": "spam", "half_life": 50}, True, True),
        ({"encoder": "minilm"}, True, False),
        ({"kind": "multinomial"}, True, False),
        ({"kind": "multinomial", "alpha": 0}, True, False),
        ({"kind": "bernoulli"}, True, False),
        ({"kind": "mixed"}, False, True),
        ({"kind": "categorical"}, False, True),
    ],
)
def test_an_explanation_by_id_has_the_terms_as_they_were(classroom, encoder, settings, has_text, has_record, label):
    def message(row):
        text = f"{row['text']} refund\n\nOn Monday, Ann wrote:\n> ham3 spam7"
        values = {"word": row["text"][:4], "size": len(row["text"])}
        return row | {"text": text if has_text else None, "features": values if has_record else None, "model": "own"}

    engine, asked = classroom(own=settings), message({"id": "asked", "text": "ham1 ham2 spam1 other3 w5"})
    engine.teach(map(message, synthetic(300, labels=("ham", "spam", "other"))))
    before = engine.explain(**asked)
    later = [row | {"label": "spam"} for row in synthetic(200, 300)]
    engine.teach([asked | {"label": label}, *map(message, later)])
    answer = engine.wait(engine.views.explain_id("asked", None))
    then = answer["then"]["explanation"]
    assert (then["label"], then["against"]) == (before["label"], before["against"]) and then["terms"]
    assert dict(answer["then"]["terms"]) == pytest.approx(dict(before["terms"]), rel=1e-4, abs=1e-6)
    assert then["baseline"] + sum(dict(then["terms"]).values()) == pytest.approx(answer["then"]["score"], rel=1e-4)
    assert answer["explanation"]["score"] != pytest.approx(before["score"])


def test_a_search_has_several_words_a_verdict_and_an_end(engine):
    engine.teach(synthetic(40))
    engine.teach([{"id": "a", "text": "Lost parcel ham1 ham2"}, {"id": "b", "text": "parcel not lost spam1 spam2"}])
    middle = datetime.now(UTC)
    engine.send(id="c", text="parcel ham1")

    def found(**query):
        return "".join(each["id"] for each in engine.history(**query))

    assert (found(search=" lost  PARCEL"), found(search='"lost parcel" ham'), found(search="lost zebra")) == (
        "ba",
        "a",
        "",
    )
    assert (found(search="parcel", verdict="Ham"), found(search="parcel", until=middle)) == ("ca", "ba")
