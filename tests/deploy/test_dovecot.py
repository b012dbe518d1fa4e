"""The recipes in deploy/dovecot."""

import smtplib
import subprocess

import pytest

from tests.deploy.dovecot import running_dovecot
from tests.deploy.postfix import start_postfix
from tests.support import eventually, free_port, listening, mail, newsletter, program, synthetic_mail

pytestmark = pytest.mark.mail_server

SPAM = mail(" ".join(f"spam{number}" for number in range(40)))


@pytest.fixture
def personal_filter(daemon):
    port = free_port()
    running = daemon("--spamd", f"127.0.0.1:{port}")
    running.spamd = port
    running.post([{"email": raw.decode(), "label": label} for label, raw in synthetic_mail(300)])
    return running


@pytest.fixture(params=["2.3", "2.4"])
def dovecot(request, personal_filter, spawn):
    with running_dovecot(request.param, personal_filter.spamd, spawn) as running:
        yield running


def test_moving_or_uploading_mail_teaches_except_from_junk_to_trash(dovecot, personal_filter):
    def lessons():
        return personal_filter.model("mail")["classes"]

    before = lessons()
    with dovecot.imap("ann") as imap:
        imap.append("INBOX", None, None, mail("moved about"))
        assert lessons() == before
        for source, target, label in [
            ("INBOX", "Junk", "spam"),
            ("Junk", "INBOX", "ham"),
            ("INBOX", "Junk", "spam"),
            ("Junk", "Trash", "spam"),
        ]:
            imap.select(source)
            assert imap.uid("MOVE", "1:*", target)[0] == "OK"
            imap.noop()
            assert lessons() == before | {label: before[label] + 1}
        assert personal_filter.http.post("/v1/undo", json={"by": "ann"}).json() == {"lessons": 1}
        for target, label in [("Junk", "spam"), ("INBOX", "ham")]:
            imap.append(target, None, None, mail("uploaded again", headers="X-Spam-Flag: YES\n"))
            imap.noop()
            assert lessons() == before | {label: before[label] + 1}


def test_each_recipient_gets_their_own_verdict_and_their_own_rule_wins(dovecot, personal_filter):
    users = "ann@example.com", "bob@example.com"
    assert dovecot.deliver(SPAM, *users) == dict.fromkeys(users, "Junk")
    with dovecot.imap(users[0]) as imap:
        imap.append("Junk", None, None, newsletter(1))
        imap.noop()
    assert dovecot.deliver(newsletter(2), *users) == dict(zip(users, ["Junk", "INBOX"], strict=True))
    rule = 'require "fileinto"; if header :contains "subject" "hello" { fileinto "INBOX"; }'
    (dovecot.folder / "mail" / users[1] / "own.sieve").write_text(rule)
    assert dovecot.deliver(SPAM, *users) == dict(zip(users, ["Junk", "INBOX"], strict=True))
    personal_filter.stop()
    assert dovecot.deliver(SPAM, users[0]) == {users[0]: "INBOX"}


def moved(imap, word, source, target):
    for name in (source, target):
        imap.create(f'"{name}"')
    imap.select(f'"{source}"')
    assert imap.uid("MOVE", imap.uid("SEARCH", "TEXT", word)[1][0].decode(), f'"{target}"')[0] == "OK"
    imap.noop()


def test_folders_are_known_by_their_marks_and_by_their_names(dovecot, personal_filter):
    moves = {
        **{("Junk", name): None for name in ("Papierkorb", "Corbeille", "deleted", "Gel&APY-schte Elemente")},
        **{("Junk", name): None for name in ("&BBoEPgRABDcEOAQ9BDA-", "Abfall", "Abfall.2020", "Trash.Junk")},
        **{("Junk", name): None for name in ("Spam", "Junk.Old", "Reklame", "Drafts", "Sent")},
        **{(name, "INBOX"): "ham" for name in ("Spam", "Junk.Old", "Reklame", "Reklame.Alt", "Bulk")},
        **{("INBOX", name): "spam" for name in ("Spam", "Junk.Old", "Reklame", "Courrier ind&AOk-sirable")},
        **{("INBOX", name): None for name in ("Junk.Not spam", "Orders.Bulk", "Spammers", "Papierkorb")},
        ("Junk", "Junk.Not spam"): "ham",
        ("Junk", "Trashy novels"): "ham",
    }
    taught = {}
    with dovecot.imap("ann") as imap:
        for number, (source, target) in enumerate(moves):
            imap.create(f'"{source}"')
            box = dovecot.folder / "mail/ann/Maildir" / ("" if source == "INBOX" else f".{source}")
            (box / "new" / str(number)).write_bytes(mail(f"word{number}x", headers=f"Message-ID: <{number}@x>\n"))
            moved(imap, f"word{number}x", source, target)
            found = personal_filter.http.get("/v1/history", params={"id": f"<{number}@x>"}).json()["messages"]
            taught[source, target] = found[0]["given_label"] if found else None
    assert taught == moves


def test_spam_is_filed_in_the_folder_that_the_server_marks(dovecot):
    with dovecot.imap("ann@example.com") as imap:
        imap.create("Reklame")
    assert dovecot.deliver(SPAM, "ann@example.com") == {"ann@example.com": "Reklame"}


@pytest.mark.parametrize("sent_folder", ["Gesendete Elemente", "Ausgang"])
def test_through_postfix_a_reply_gets_through_and_deleting_junk_teaches_nothing(
    dovecot,
    personal_filter,
    folder,
    spawn,
    sent_folder,
):
    smtp, (ann, bob) = free_port(), ("ann@example.com", "bob@example.com")
    settings = f"virtual_transport = lmtp:inet:127.0.0.1:{dovecot.lmtp_port}\n"
    start_postfix(folder, smtp, spawn, settings, "lmtp unix - - n - - lmtp\nscache unix - - n - 1 scache\n")

    def sent(message, sender, recipient):
        """Returns the folder that it is delivered to, and its text there."""
        before = set(dovecot.folder.glob(f"mail/{recipient}/**/new/*"))
        with smtplib.SMTP("127.0.0.1", smtp, "client.example.com", timeout=60) as client:
            client.sendmail(sender, recipient, message.decode())
        (path,) = eventually(lambda: set(dovecot.folder.glob(f"mail/{recipient}/**/new/*")) - before)
        return path.parent.parent.name, path.read_text()

    question = mail("what does it cost?", headers="Message-ID: <question@example.com>\n")
    reply, digest = b"In-Reply-To: <question@example.com>\n" + SPAM, personal_filter.model("mail")["digest"]
    try:
        eventually(lambda: listening(smtp))
        sent(question, ann, "shop@example.com")
        with dovecot.imap(ann) as imap:
            imap.create(f'"{sent_folder}"')
            imap.append(f'"{sent_folder}"', None, None, question)
            imap.noop()
            box, text = sent(reply, "shop@example.com", ann)
            assert box == "Maildir" and "rule=reply" in text
            assert [sent(*each)[0] for each in ((reply, ann, bob), (SPAM, bob, ann))] == [".Junk", ".Junk"]
            moved(imap, "spam39", "Junk", "Papierkorb")
    finally:
        subprocess.run([program("postfix", "postfix"), "-c", folder, "stop"])
        print((folder / "log").read_text())
    assert len(list(dovecot.folder.glob(f"mail/{ann}/Maildir/.Papierkorb/*/*"))) == 1
    assert personal_filter.model("mail")["digest"] == digest
    assert personal_filter.http.get("/v1/opinions").json() == {"opinions": []}
