"""Mail that answers what a user has sent is ham for that user."""

import pytest

from streamnb.engine.actions.requests import EraseRequest, PromoteRequest
from streamnb.engine.fold.users import sent_mail
from streamnb.engine.fold.users.sent_mail import SentRecord, SentRecords
from tests.engine.test_personal import SPAM, ruled
from tests.support import files_with, mail, synthetic_mail

QUESTION = b"From: ann@site.example\nMessage-ID: <zircon.1@site.example>\nSubject: quartz\n\nhow much?"
REPLY = mail(SPAM, headers="In-Reply-To: <zircon.1@site.example>\n")


@pytest.fixture
def site(classroom, tmp_path):
    engine = classroom(tmp_path, mail={"block": ["@pest.example"]})
    engine.teach_mail(synthetic_mail(100))
    return engine


def test_sent_mail_is_neither_scored_nor_learned_and_only_hashes_of_it_last(site, classroom, tmp_path):
    before = site.model("mail")["digest"], len(site.history(limit=1000))
    answers = [site.send(email=QUESTION, user="Ann", sent=True) for _ in range(2)]
    assert answers[0] == {"id": "<zircon.1@site.example>", "model": "mail", "outcome": "remembered"}
    assert answers[1]["outcome"] == "already_known"
    assert (site.model("mail")["digest"], len(site.history(limit=1000))) == before
    assert not files_with(b"zircon", tmp_path) and not files_with(b"quartz", tmp_path)
    for cleanly in (False, True):
        if cleanly:
            site.state.snapshotter.take()
        site.close()
        site = classroom(tmp_path)
        assert ruled(site, REPLY, "ann") == ("ham", "reply")


@pytest.mark.parametrize(
    ("head", "user", "rule"),
    [
        ("references: <a@b>\n <zircon.1@site.example> <c@d>", "ann", "reply"),
        (f"References: {'<a@b> ' * 2000}<zircon.1@site.example>", "ann", "reply"),
        ("In-Reply-To: <zircon.1@site.example> (Ann's message)", "ann@site.example", "reply"),
        ("In-Reply-To: <zircon.1@site.example>", "ann@other.example", None),
        ("In-Reply-To: <zircon.1@site.example>", "bob", None),
        ("In-Reply-To: <zircon.1@site.example>", None, None),
        ("In-Reply-To: <zircon.2@site.example>", "ann", None),
        ("Message-ID: <zircon.1@site.example>", "ann", None),
        ("In-Reply-To: <zircon.1@site.example>\nFrom: x@pest.example", "ann", "block"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_reply_gets_through_only_to_the_user_who_wrote(site, head, user, rule):
    site.send(email=QUESTION, user="ann", sent=True)
    assert ruled(site, f"{head}\n\n{SPAM}", user) == ("ham" if rule == "reply" else "spam", rule)


@pytest.mark.parametrize("reported", [REPLY, mail(SPAM.replace("spam", "ham"))], ids=["a reply", "other mail"])
def test_of_writing_to_someone_and_calling_them_spam_the_later_holds(site, reported):
    site.send(email=QUESTION, user="ann", sent=True)
    for user in ("ann", "bob"):
        site.send(email=reported, user=user)
    site.send(email=reported, user="ann", label="spam")
    assert ruled(site, REPLY, "ann") == ("spam", "personal")
    site.send(email=QUESTION.replace(b".1@", b".2@"), user="ann", sent=True)
    assert ruled(site, REPLY.replace(b".1@", b".2@"), "ann") == ("ham", "reply")


@pytest.mark.parametrize(
    "erased",
    [{"user": "ann"}, {"user": "ann@site.example"}, {"address": "ann@site.example"}, {"id": "zircon.1@site.example"}],
)
def test_sent_mail_is_erased_under_both_of_its_users_names(site, erased):
    site.send(email=QUESTION, user="ann", sent=True)
    site.send(email=mail("", headers="Message-ID: <b@b>\n"), user="bob", sent=True)
    site.do(EraseRequest(**erased))
    assert [ruled(site, REPLY, user)[1] for user in ("ann", "ann@site.example")] == [None, None]
    assert ruled(site, f"References: <b@b>\n\n{SPAM}", "bob")[1] == "reply"


def test_sent_mail_stays_with_the_name_in_a_promotion(site):
    site.configure({"next": {"shadows": "mail"}})
    site.teach_mail(synthetic_mail(100, 300))
    site.send(email=QUESTION, user="ann", sent=True, model="next")
    site.do(PromoteRequest(model="next", force=True))
    assert ruled(site, REPLY, "ann") == ("ham", "reply")


@pytest.mark.parametrize("fields", [{}, {"user": "ann", "label": "ham"}, {"user": "ann", "model": "text"}])
def test_sent_mail_that_cannot_be_meant_is_refused(engine, fields):
    assert engine.send(email=QUESTION, sent=True, **fields)["cause"] == "invalid"


@pytest.mark.parametrize("fields", [{"text": "hello", "sent": True}, {"email": QUESTION, "sent": "2026-03-02"}])
def test_a_feeds_own_field_of_that_name_is_left_alone(engine, fields):
    assert engine.send(**fields)["outcome"] == "scored"


def test_the_records_are_bounded_and_no_user_pushes_out_anothers(monkeypatch):
    monkeypatch.setattr(sent_mail, "MOST_SENT", 100)
    records = SentRecords(SentRecord(1 if number < 10 else 2, number, 0, number) for number in range(1000))
    assert 90 <= len(records) == len(list(records)) <= 100
    assert (records.latest(1, [0]), records.latest(2, [10]), records.latest(2, [999])) == (0, None, 999)
    assert len(SentRecords(SentRecord(number, 1, 0, 0) for number in range(1000))) <= 100


def test_learn_takes_sent_mail(cli, tmp_path):
    (tmp_path / "sent.eml").write_bytes(QUESTION)
    (tmp_path / "reply.eml").write_bytes(REPLY)
    assert cli("learn", "--sent", tmp_path / "sent.eml").status == 2
    assert cli("learn", "--sent", "--user", "Ann", tmp_path / "sent.eml").out == "1 remembered\n"
    assert cli("classify", "--user", "ann", tmp_path / "reply.eml").json["rule"] == "reply"
