"""No single user can move the shared filter far, and the administrator learns of one who tries."""

import time

import pytest

from streamnb.engine.actions.requests import EraseRequest, UndoRequest
from streamnb.engine.history.query import TeachersQuery
from streamnb.messages.message import Message
from tests import mail_users
from tests.disguises import disguised
from tests.support import files_with, indexed, synthetic, synthetic_mail


def from_strangers(count, label="ham", start=1000):
    words = " ".join(f"{label}{number}" for number in range(40))
    return [f"From: s{n}@x{n}.example\nMessage-ID: <{n}@x>\n\n{words}" for n in range(start, start + count)]


def reports(engine, mails, label="spam", user="ann", **fields):
    """Returns how many of them taught everyone."""
    answers = engine.answers({"email": each, "label": label, "user": user} | fields for each in mails)
    return sum("personal" not in answer for answer in answers)


def delivered(engine, mails):
    assert {answer["verdict"] for answer in engine.answers({"email": each} for each in mails)} == {"ham"}
    return mails


def teachers(engine, **query):
    found = engine.wait(engine.views.teachers(TeachersQuery(**query)))["teachers"]
    return {e["teacher"]: (e["lessons"], e["opinions"], e["against"], e["over_allowance"]) for e in found}


@pytest.fixture
def site(classroom, tmp_path):
    engine = classroom(tmp_path)
    engine.teach_mail(synthetic_mail(300))
    return engine


def test_beyond_the_allowance_reports_count_for_their_user_alone_until_one_undo(site, classroom, tmp_path):
    before, mails = site.model("mail")["digest"], delivered(site, from_strangers(40))
    assert reports(site, mails[:30]) == 10
    for cleanly in (False, True):
        if cleanly:
            site.state.snapshotter.take()
        site.close()
        site = classroom(tmp_path)
        assert (site.model("mail")["users_over_allowance"], reports(site, mails[30:31])) == (1, 0)
    assert site.send(email=mails[29], user="ann")["rule"] == "personal"
    assert (teachers(site)["ann"][:2], teachers(site)["ann"][3], next(iter(teachers(site)))) == ((10, 21), True, "ann")
    assert site.do(UndoRequest(by="ann")) == {"lessons": 31}
    assert (site.model("mail")["digest"], site.model("mail")["users_over_allowance"]) == (before, 0)
    assert "ann" not in teachers(site)


def test_the_allowance_is_each_users_own_and_comes_back_after_a_day(site, monkeypatch):
    mails, now = delivered(site, from_strangers(60)), time.time()
    assert [reports(site, mails[:20]), reports(site, mails[20:25], user="bob")] == [10, 5]
    for hours, expected in ((23, 0), (25, 10)):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
        assert site.model("mail")["users_over_allowance"] == (not expected)
        assert reports(site, mails[25:40] if hours == 23 else mails[40:]) == expected


@pytest.mark.parametrize("way", ["no From", "by id", "many teachers", "after calling them ham"])
def test_no_way_of_reporting_gets_past_the_allowance(site, way):
    mails = [each.partition("\n")[2] if way == "no From" else each for each in from_strangers(30)]
    ids = [answer["id"] for answer in site.answers({"email": each} for each in mails)]
    if way == "after calling them ham":
        assert reports(site, mails, "ham") == 30
    before = site.model("mail")["classes"]["spam"]
    for number, (id, each) in enumerate(pair for pair in zip(ids, mails, strict=True) for _ in range(2)):
        content = {"id": id} if way == "by id" else {"email": each}
        site.send(**content, label="spam", user="ann", by=f"client{number}" if way == "many teachers" else None)
    # The report that goes beyond the allowance is charged too, so it may be repeated for a lesson of the user's own.
    assert site.model("mail")["classes"]["spam"] == before + 10 + (way == "after calling them ham")


def test_taking_back_the_lessons_of_others_counts_against_the_allowance(site):
    before = site.model("mail")["classes"]["spam"]
    site.answers({"email": raw, "forget": True, "user": "fay"} for label, raw in synthetic_mail(300) if label == "spam")
    assert (site.model("mail")["classes"]["spam"], teachers(site)["fay"]) == (before - 10, (0, 0, 0, True))


def test_a_user_who_moves_the_mail_back_mends_it_all(site):
    mails, spam = delivered(site, from_strangers(30)), site.model("mail")["classes"]["spam"]
    reports(site, mails)
    reports(site, mails, "ham")
    assert site.model("mail")["classes"]["spam"] == spam
    assert {site.send(email=each, user="ann")["verdict"] for each in mails} == {"ham"}


@pytest.mark.parametrize("case", ["administrator", "agreeing", "turned off", "not ready"])
def test_what_has_no_allowance(classroom, case):
    engine = classroom(mail={"personal": case != "turned off"})
    engine.teach_mail(synthetic_mail(0 if case == "not ready" else 300))
    mails = (
        delivered(engine, from_strangers(150))
        if case in ("administrator", "turned off")
        else from_strangers(150, "spam")
    )
    assert reports(engine, mails, user=None if case == "administrator" else "ann", by="someone") == 150


def test_teachers_are_listed_for_any_model_and_erased_with_their_user(site, tmp_path, cli):
    site.teach(each | {"by": "Annabelle"} for each in synthetic(400))
    site.teach([{"id": "m1", "label": "other", "by": "bob"}, {"id": "new", "text": "w1", "label": "ham", "by": "bob"}])
    assert teachers(site, model="text")["bob"] == (2, 0, 1, False)
    assert teachers(site)["Annabelle"][0] == 400 and teachers(site, since="2999-01-01T00:00:00Z") == {}
    site.do(EraseRequest(user="annabelle"))
    assert not files_with(b"annabelle", tmp_path)
    reports(site, delivered(site, from_strangers(12)), user="o'neil")
    site.close()
    assert """undo --by='o'"'"'neil' --since 1d""" in cli("teachers", "--since", "1h", "--state", tmp_path).out


def test_history_lists_one_users_mail(classroom, tmp_path, cli):
    engine = classroom(tmp_path, history={"text": False})
    engine.answers({"id": f"m{n}", "text": "hello", "user": ("ann", "joanna", None)[n % 3]} for n in range(6))
    engine.close()
    assert [each["id"] for each in cli("history", "--user", " Ann", "--json", "--state", tmp_path).lines] == [
        "m3",
        "m0",
    ]


@pytest.mark.parametrize("index", ["index", "index.shuffled"])
def test_on_real_mail_a_careless_user_costs_the_others_little(classroom, corpus, index):
    labelled = indexed(corpus / index)
    junking, rescuing = (mail_users.careless(classroom(), labelled, label) for label in ("spam", "ham"))
    assert junking.junked <= 0.03 and junking.is_noticed
    assert rescuing.caught >= rescuing.caught_before - 0.08 and rescuing.is_noticed


@pytest.mark.parametrize("index", ["index", "index.shuffled"])
def test_on_real_mail_honest_users_teach_nearly_as_well_as_without_an_allowance(classroom, corpus, index):
    labelled = indexed(corpus / index)
    limited, free = (mail_users.honest(classroom(mail={"personal": each}), labelled) for each in (True, False))
    assert limited.errors <= 1.2 * free.errors


@pytest.mark.parametrize("index", ["index", "index.shuffled"])
def test_the_budget_holds_when_users_report_only_spam(classroom, corpus, index):
    assert mail_users.honest(classroom(), indexed(corpus / index), 2000, reported=["spam"]).junked <= 0.002


def test_an_undo_brings_back_the_catch_that_reports_of_spam_alone_have_cost(classroom, corpus):
    def caught():
        answers = engine.wait(engine.pipeline.classify([Message("email", raw) for raw in padded])).answers()
        return sum(answer["verdict"] == "spam" for answer in answers) / len(answers)

    engine, labelled = classroom(), indexed(corpus / "index.shuffled")
    engine.teach_mail(labelled[:4000])
    engine.answers({"email": raw} for _, raw in labelled[5000:5500])
    padded = disguised(labelled[5500:], "ham in between")
    before = caught()
    reports(engine, [raw for label, raw in labelled[4000:5000] if label == "spam"][:200])
    assert caught() < before - 0.02
    engine.do(UndoRequest(by="ann"))
    assert caught() >= before - 0.01
