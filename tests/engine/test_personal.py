"""Allow and block lists, and users who disagree."""

import pytest

from streamnb.engine.actions.requests import EraseRequest, PromoteRequest, UndoRequest
from streamnb.errors import Failure
from streamnb.messages.layout import FieldPaths, Layout
from tests.support import files_with, indexed, mail, newsletter, synthetic_mail

SPAM, HAM = (" ".join(f"{label}{number}" for number in range(30)) for label in ("spam", "ham"))
FAILED = "Authentication-Results: mx.example.com; spf=pass;\n dmarc=fail header.from=customer.example\n"
LISTS = {
    "allow": ["Boss@Customer.example", "@partner.example", "friend@pest.example"],
    "block": ["pest.example", "@.bulk.example"],
}


@pytest.fixture
def site(classroom, tmp_path):
    engine = classroom(tmp_path, mail=LISTS | {"allow_unauthenticated": True})
    engine.teach_mail(synthetic_mail(300))
    return engine


def ruled(engine, email, user=None):
    answer = engine.send(email=email, user=user)
    assert answer["label"] == answer["verdict"]
    return answer["verdict"], answer.get("rule")


def opinions(engine):
    return [
        (each["user"], each["sender"], each["label"]) for each in engine.wait(engine.views.opinions(None))["opinions"]
    ]


@pytest.mark.parametrize(
    ("head", "body", "expected"),
    [
        ("From: The Boss <boss@customer.example>\n", SPAM, ("ham", "allow")),
        ("From: anyone@PARTNER.example\n", SPAM, ("ham", "allow")),
        ("From: friend@pest.example\n", SPAM, ("ham", "allow")),
        ("From: x@pest.example\n", HAM, ("spam", "block")),
        ("From: x@mail.bulk.example\n", HAM, ("spam", "block")),
        ("From: x@notpartner.example\n", SPAM, ("spam", None)),
        ('From: "<boss@customer.example>" <x@evil.example>\n', SPAM, ("spam", None)),
        ("From: boss@customer.example <x@evil.example>\n", SPAM, ("spam", None)),
        ("From: boss@customer.example\nFrom: x@evil.example\n", SPAM, ("spam", None)),
        ('From: "Boss, The" <boss@customer.example> (a (b))\n', SPAM, ("ham", "allow")),
        (f'From: "{"x" * 900}<boss@customer.example>{"x" * 200}" <x@evil.example>\n', SPAM, ("spam", None)),
        ("From: x@evil.example (a (b) <boss@customer.example>)\n", SPAM, ("spam", None)),
        ("From: x@evil.example, <boss@customer.example>\n", SPAM, ("spam", None)),
        ("From: =?utf-8?q?<boss@customer.example>?= x@evil.example\n", SPAM, ("spam", None)),
        ('From: "x <boss@customer.example>\n', SPAM, ("spam", None)),
        (f'From: "{"x" * 5000}" <"a b"@pest.example>\n', HAM, ("spam", "block")),
        ("From: Pests: a@pest.example;\n", HAM, ("spam", "block")),
        ('Authentication-Results: mx; a="("; dmarc=fail b=")"\nFrom: boss@customer.example\n', SPAM, ("spam", None)),
        (f"{FAILED}Authentication-Results: mx; dmarc=pass\nFrom: boss@customer.example\n", SPAM, ("spam", None)),
    ],
)
def test_the_lists_go_by_the_address(site, head, body, expected):
    assert ruled(site, f"{head}\n{body}") == expected
    assert site.history(limit=1)[0].get("rule") == expected[1]


@pytest.mark.parametrize("keys", [{"allow": ["The Boss"]}, {"allow": ["@a.example"], "block": ["a.example"]}])
def test_a_list_that_cannot_be_meant_is_one_line(cli, keys):
    ran = cli("config", config="[models.mail]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items()))
    assert (ran.status, ran.err.count("\n")) == (2, 1)


@pytest.mark.parametrize("by_id", [False, True])
def test_a_dissenters_report_is_an_opinion_that_lasts_and_touches_nobody_else(site, classroom, tmp_path, by_id):
    before = site.model("mail")["digest"]
    content = {"id": site.send(email=newsletter(1), user="Ann")["id"]} if by_id else {"email": newsletter(1)}
    assert site.send(**content, label="spam", user="Ann")["personal"]
    for cleanly in (False, True):
        assert [ruled(site, newsletter(2), user) for user in ("ann", "bob")] == [("spam", "personal"), ("ham", None)]
        if cleanly:
            site.state.snapshotter.take()
        site.close()
        site = classroom(tmp_path)
    assert (site.model("mail")["digest"], opinions(site)) == (before, [("ann", "news.list.example", "spam")])


@pytest.mark.parametrize("way", ["undo", "erase", "forget", "forget by id", "ham"])
def test_an_opinion_can_be_taken_back(site, tmp_path, way):
    id = site.send(email=newsletter(1), label="spam", user="annabelle")["id"]
    match way:
        case "undo":
            assert site.do(UndoRequest(by="AnnaBelle")) == {"lessons": 1}
        case "erase":
            site.do(EraseRequest(user="annabelle"))
            assert not files_with(b"annabelle", tmp_path)
        case "ham":
            site.send(email=newsletter(3), label="ham", user="annabelle")
        case _:
            content = {"id": id} if "id" in way else {"email": newsletter(1)}
            assert site.send(**content, forget=True, user="annabelle")["outcome"] == "forgotten"
    assert (opinions(site), ruled(site, newsletter(2), "annabelle")) == ([], ("ham", None))


def test_in_one_batch_an_opinion_holds_only_after_its_report(site):
    feed = [{"email": newsletter(n), "user": "ann", "label": "spam" if n == 2 else None} for n in (1, 2, 3)]
    assert [answer.get("rule") for answer in site.answers(feed)] == [None, None, "personal"]


def test_a_list_id_cannot_borrow_the_opinion_of_an_address(site):
    site.send(email=mail(SPAM), label="ham", user="ann")
    assert ruled(site, f"From: x@evil.example\nList-Id: <a@example.com>\n\n{SPAM}", "ann") == ("spam", None)


def test_an_opinion_of_ham_does_not_hold_for_a_forgery(site):
    site.send(email=mail(SPAM), label="ham", user="ann")
    assert [ruled(site, mail(SPAM + " x", headers=more), "ann") for more in ("", FAILED)] == [
        ("ham", "personal"),
        ("spam", None),
    ]


@pytest.mark.parametrize("body", ["zircon jackpot tonight", HAM + " zircon jackpot"])
def test_new_spam_from_one_user_protects_all(site, body):
    def spam(number):
        return f"From: x{number}@new.example\nSubject: zircon\n\n{body}"

    assert "personal" not in site.send(email=spam(1), label="spam", user="ann")
    assert site.send(email=spam(2), user="bob")["score"] > 0


def are_personal(site, users, label="ham", body=SPAM, headers=""):
    reports = (
        {"email": mail(f"{body} {user}{number}", headers=headers), "label": label, "user": user}
        for number, user in enumerate(users)
    )
    return ["personal" in answer for answer in site.answers(reports)]


def test_three_users_who_agree_teach_everyone(site):
    assert are_personal(site, "abc") == [True, True, False]


def test_a_user_counts_once_however_many_mails_they_report(site):
    assert are_personal(site, "aaabc") == [True, True, True, True, False]


def test_a_user_who_is_undone_no_longer_counts(site):
    assert are_personal(site, "ab") == [True, True]
    site.do(UndoRequest(by="a"))
    assert are_personal(site, "cd") == [True, False]


def test_one_user_against_keeps_agreement_personal(site):
    listed = "List-Id: <news.example>\n"
    assert are_personal(site, "z", "spam", HAM, listed) == [True]
    assert are_personal(site, "abcd", headers=listed) == [True] * 4


def test_no_number_of_users_makes_a_list_spam_for_its_other_readers(site):
    assert are_personal(site, "abcd", "spam", HAM, "List-Id: <news.example>\n") == [True] * 4


def test_the_lists_and_opinions_stay_with_the_name_in_a_promotion(site):
    site.configure({"next": {"shadows": "mail"}})
    site.teach_mail(synthetic_mail(100, 300))
    site.send(email=newsletter(1), label="spam", user="ann")
    assert sum(site.model("next")["classes"].values()) == 400
    site.do(PromoteRequest(model="next", force=True))
    assert [ruled(site, each, "ann")[1] for each in (newsletter(2), f"From: x@pest.example\n\n{HAM}")] == [
        "personal",
        "block",
    ]


def test_they_are_for_filters(engine):
    with pytest.raises((Failure, ValueError), match="for filters"):
        engine.configure({"text": {"personal": True}})


@pytest.mark.parametrize("user", [{"id": 5}, ["ann"], True, 1.5, "a" * 257, 10**256], ids=lambda user: str(user)[:9])
def test_a_user_field_of_another_shape_is_refused_unless_it_is_turned_off(engine, user):
    refused = engine.send(text="hello", user=user)
    assert (refused["outcome"], refused["cause"]) == ("refused", "invalid")
    assert refused["error"].startswith("user must be") and 'user = "" under [fields]' in refused["error"]
    message = Layout(FieldPaths(user="")).message({"text": "hello", "user": user})
    message.check()
    assert message.user is None


@pytest.mark.parametrize(
    ("given", "user"), [(" Ann ", "ann"), (0, "0"), (" " + "a" * 256, "a" * 256), (" ", None), ("", None), (None, None)]
)
def test_a_user_is_stripped_and_lower_cased_and_a_blank_one_is_none(given, user):
    message = Layout().message({"text": "hello", "user": given})
    message.check()
    assert message.user == user


def test_on_real_mail_a_dissenter_needs_one_report_and_costs_the_others_nothing(classroom, corpus):
    """Five users share the corpus and report only mistakes. To one of them, a mailing list is spam."""
    engine, labelled = classroom(mail={"clusters": 0}), indexed(corpus / "index.shuffled")
    engine.teach_mail(labelled[:1000])
    reports, junked = 0, []
    for number, (label, raw) in enumerate(labelled[1000:]):
        user, is_of_the_list = f"user{number % 5}", label == "ham" and b"<fork.xent.com>" in raw
        wanted = "spam" if is_of_the_list and user == "user0" else label
        answer = engine.send(email=raw, user=user)
        if (answer["verdict"] == "spam") != (wanted == "spam"):
            engine.send(id=answer["id"], label=wanted, user=user)
            reports += wanted != label
        if is_of_the_list and user != "user0":
            junked.append(answer["verdict"] == "spam")
    assert 1 <= reports <= 2 and len(junked) > 300 and sum(junked) <= len(junked) / 100


def test_an_opinion_that_was_given_for_a_user_is_undone_under_either_name(site):
    for by in ("admin", "ann"):
        assert site.send(email=newsletter(1), label="spam", user="ann", by="admin")["personal"]
        assert site.do(UndoRequest(by=by)) == {"lessons": 1}
        assert site.wait(site.views.opinions("ann")) == {"opinions": []}
