"""The allow list and users' opinions of ham hold only for senders that the site has authenticated."""

import pytest

from tests.engine.test_personal import SPAM, ruled
from tests.support import synthetic_mail

FROM = "From: sales@partner.example\n"
RECEIVED = "Received: from evil.example by mx.site.example\n"
SIGNED = "dkim=pass header.d=partner.example"


def checked(*results, id="mx.site.example"):
    return "".join(f"Authentication-Results: {id}; {each}\n" for each in results)


@pytest.fixture
def site(classroom, tmp_path):
    def make(**settings):
        engine = classroom(tmp_path, mail={"allow": ["@partner.example"]} | settings)
        engine.teach_mail(synthetic_mail(100))
        return engine

    return make


GENUINE = [
    checked("dmarc=pass header.from=partner.example"),
    checked("DMARC/1 = Pass (p=none (really); dis=none)"),
    checked(f"spf=fail smtp.mailfrom=relay.example;\n\t{SIGNED};"),
    checked("dkim=fail header.d=x.example; dkim=pass (schlüssel) header.i=@mail.partner.example"),
    checked('spf=pass smtp.mailfrom="bounce=1@partner.example"'),
    checked(SIGNED, id="mx.site.example/4F2A1"),
    checked("dkim=none") + "Received: from mx ([127.0.0.1]) by localhost\n" + checked("dmarc=pass"),
    checked("dmarc=none", "iprev=pass", SIGNED),
    RECEIVED + checked(SIGNED, id="MX.site.example 1") + RECEIVED,
    checked(SIGNED) + RECEIVED + checked("dmarc=fail", id="forwarder.example"),
    "Authentication-Results: spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=partner.example; dkim=none\n",
]
FORGED = [
    "",
    checked("none"),
    checked("spf=softfail smtp.mailfrom=partner.example; dmarc=none"),
    checked("spf=pass smtp.mailfrom=evil.example; dkim=pass header.d=partner.example.evil.example"),
    checked("spf=pass smtp.helo=partner.example"),
    checked("dmarc=pass header.from=evil.example"),
    checked(f"{SIGNED}; dmarc/1=fail"),
    checked("spf=none") + checked("dmarc=pass", id="other.example"),
    checked("spf=none") + RECEIVED + checked("dmarc=pass"),
    checked("dmarc=none", "dmarc=pass"),
    checked(f"spf=none (; {SIGNED} (a) ; dmarc=pass )"),
    checked(f'spf=pass smtp.mailfrom="; {SIGNED} "@evil.example'),
    checked('spf=pass smtp.mailfrom="a@partner.example "@evil.example'),
    checked(f"spf=none (never closed; {SIGNED}"),
    checked(f"arc=pass {SIGNED}"),
]


def test_allow_needs_an_authenticated_sender_and_status_counts_the_others(site, classroom, tmp_path, cli):
    engine = site()
    assert [head for head in GENUINE if ruled(engine, f"{head}{FROM}\n{SPAM}") != ("ham", "allow")] == []
    assert [head for head in FORGED if ruled(engine, f"{head}{FROM}\n{SPAM}") != ("spam", None)] == []
    engine.send(email=f"From: other@else.example\n\n{SPAM}")
    engine.close()
    assert f"{len(FORGED)} mails matched the list but weren't authenticated" in cli("status", "--state", tmp_path).out


def test_mail_that_is_not_sampled_is_counted_too(site):
    engine = site(sample_rate=1e-9)
    engine.answers([{"email": f"{FROM}\n{number}"} for number in range(3)])
    assert engine.model("mail")["unauthenticated"] == 3


def test_only_the_named_checker_is_believed(site):
    engine = site(authserv_id=" MX.site.example")
    heads = checked(SIGNED, id="evil.example"), checked("none", id="scanner.site.example") + checked(SIGNED)
    assert [ruled(engine, f"{head}{FROM}\n{SPAM}")[1] for head in heads] == [None, "allow"]


def test_a_site_that_checks_nothing_can_say_so(site):
    engine = site(allow_unauthenticated=True)
    heads = "", checked("dmarc/1 (a) = fail")
    assert [ruled(engine, f"{head}{FROM}\n{SPAM}")[1] for head in heads] == ["allow", None]


@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize(("rescued", "rules"), [("", ["personal", "personal"]), (checked(SIGNED), [None, "personal"])])
def test_an_opinion_needs_the_authentication_that_the_rescued_mail_had(site, rescued, rules, by_id):
    engine, first = site(allow=[]), f"{rescued}{FROM}\n{SPAM}"
    content = {"id": engine.send(email=first, user="ann")["id"]} if by_id else {"email": first}
    assert engine.send(**content, label="ham", user="ann")["personal"]
    assert [ruled(engine, f"{head}{FROM}\n{SPAM} x", "ann")[1] for head in ("", checked("dmarc=pass"))] == rules


def test_a_sender_who_is_authenticated_as_itself_cannot_pass_for_a_rescued_list(site):
    def posted(author, signer):
        results = checked(f"dkim=pass header.d={signer}; dmarc=fail")
        return f"{results}List-Id: <talk.club.example>\nFrom: a@{author}\n\n{SPAM}"

    engine = site()
    engine.send(email=posted("member.example", "lists.example"), label="ham", user="ann")
    later = posted("other.example", "lists.example"), posted("other.example", "evil.example")
    assert [ruled(engine, each, "ann")[1] for each in later] == ["personal", None]


@pytest.mark.parametrize("length", [900, 975, 1000, 3980, 5000, 200_000])
@pytest.mark.parametrize("label", ["ham", "spam"])
def test_a_long_display_name_inherits_no_opinion(site, length, label):
    engine, body = site(allow=[]), SPAM if label == "ham" else SPAM.replace("spam", "ham")
    engine.send(email=f"{FROM}\nham1", label="ham")
    assert engine.send(email=f"{FROM}\n{body}", label=label, user="ann")["personal"]
    forged = f'From: "<sales@partner.example>{"x" * length}" <x@evil.example>\n\n{body}'
    assert ruled(engine, forged, "ann")[1] is None
