"""The importer knows what each stored mail is: by its folder's name, by its own marks, or by `--folder`."""

import pytest

from streamnb.transports.files.folder_names import sieve_variables
from tests.support import ROOT, data, mail
from tests.transports.test_mailboxes import mbox, put


def learned(cli, root, *flags):
    """Returns the label of each mail that was learned, by its last word."""
    ran = cli("learn", "--mailboxes", root, *flags)
    assert ran.status == 0, ran.err
    return {line["text"].split()[-1]: line["given_label"] for line in cli("history", "--json").lines}


def stored(root, *paths):
    for path in paths:
        put(root / path, mail(path.replace(" ", "_")))
    return root


def test_the_dovecot_recipe_has_the_importers_names():
    assert sieve_variables() in (ROOT / "deploy/dovecot/moved.sieve").read_text()


def test_names_and_maildir_flags(cli, tmp_path):
    expected = {
        "ann/Maildir/.Bulk/cur/1": "spam",
        "ann/Maildir/.INBOX.Bulk/cur/1": "spam",
        "ann/Maildir/.Orders.Bulk/cur/1": "ham",
        "ann/Maildir/.[Gmail].Spam/cur/1": "spam",
        "ann/Maildir/.[Gmail].Papierkorb/cur/1": None,
        "ann/Maildir/.Junk.Not spam/cur/1": "ham",
        "ann/Maildir/.Junk.Kein Spam.2025/cur/1": "ham",
        "ann/Maildir/.Junk.Old/cur/1": "spam",
        "ann/Maildir/.Gelo\u0308schte Elemente/cur/1": None,
        "ann/Maildir/cur/1:2,S": "ham",
        "ann/Maildir/cur/2:2,ST": None,
        "ann/Maildir/cur/3:2,Sb": "spam",
        "ann/Maildir/cur/4:2,Sa": "ham",
        "ann/Maildir/.Junk/cur/1:2,a": None,
        "ann/Maildir/.Junk/cur/2:2,b": "spam",
        "cat/Maildir/Work/Bulk/cur/1": "ham",
        "cat/Maildir/Bulk/cur/1": "spam",
        "cat/Maildir/Junk/Mail/cur/1": "spam",
        "dan/Junk.Old/cur/1": "spam",
        "dan/Junk-1/cur/1": "spam",
        "spam.example/max.kuka/cur/1": "ham",
        "new/Maildir/.Junk/cur/1": "spam",
        "cur/cur/1": "ham",
        "cur/.Junk/cur/1": "spam",
        "tmp/Maildir/cur/1": "ham",
        "bulk/cur/1": "ham",
        "bulk/.Trash/cur/1": None,
    }
    site = stored(tmp_path / "site", *expected)
    put(site / "ann/Maildir/dovecot-keywords", b"0 $Forwarded\n1 $Junk\n")
    put(site / "ann/Maildir/.Junk/dovecot-keywords", b"0 $NotJunk\n")
    assert learned(cli, site) == {name.replace(" ", "_"): label for name, label in expected.items() if label}


def test_the_marks_in_an_mbox(cli, tmp_path):
    def labelled(word, labels):
        return f"X-GM-THRID: 1\nX-Gmail-Labels: {labels}\n".encode() + mail(word)

    takeout = [
        labelled("inbox", "Inbox,Category Promotions"),
        labelled("spam", "Unread,\n Spam"),
        labelled("trash", "Trash,Opened"),
        labelled("draft", "=?UTF-8?Q?Entw=C3=BCrfe?="),
        labelled("own", '"Work/Spam research"'),
    ]
    put(tmp_path / "site/All mail Including Spam and Trash.mbox", mbox(takeout))
    marked = {"keyword": "X-Keywords: $label1 $Junk", "deleted": "X-Status: AD", "answered": "X-Status: A"}
    put(tmp_path / "site/bob/Inbox", mbox(mail(word, headers=f"{mark}\n") for word, mark in marked.items()))
    put(tmp_path / "site/bob/Junk", mbox([mail("forged", headers="X-Gmail-Labels: Sent\n")] * 2))
    assert learned(cli, tmp_path / "site") == {
        **dict.fromkeys(("inbox", "own", "answered"), "ham"),
        **dict.fromkeys(("spam", "keyword", "forged"), "spam"),
    }


def test_folder_overrides_a_label(cli, tmp_path):
    names = "a/.Quarantine/cur/1", "a/.Quarantine.2025/cur/1", "a/.Junk.Old/cur/1", "a/.Old/cur/1", "a/.Trash/cur/1"
    site = stored(tmp_path / "site", *names, "b/Maildir/cur/1")
    for wrong in ("Quarantine", "Quarantine=junk", "=spam", "Quarantien=spam"):
        ran = cli("learn", "--mailboxes", site, "--folder", wrong)
        assert (ran.status, ran.err.count("\n"), "--folder" in ran.err) == (2, 1, True)
    flags = [f"--folder={each}" for each in ("quarantine=Spam", "Junk/Old=skip", ".Trash=ham", "b=skip")]
    assert learned(cli, site, *flags) == {names[0]: "spam", names[1]: "spam", names[3]: "ham", names[4]: "ham"}


@pytest.mark.parametrize(
    ("path", "user"),
    [
        ("site.example/ann/Maildir/.Sent/cur/1", "ann@site.example"),
        ("site.example/ann/Maildir/.Sent/cur/1", "ann"),
        ("ann@site.example/.Gesendete Elemente.2025/cur/1", "ann@site.example"),
        ("ann/mail/Sent", "ann"),
        ("ann/Maildir/[Gmail]/Sent Mail/cur/1", "ann"),
        ("ann/Maildir/Archive/Sent/cur/1", "ann"),
        ("site.example/mail/Maildir/.Sent/cur/1", "mail@site.example"),
        ("ann-2020.01.02/Maildir/.Sent/cur/1", "a@example.com"),
        ("export/Sent Messages.mbox/mbox", "a@example.com"),
        ("ImapMail/imap.site.example/INBOX.sbd/Sent", "a@example.com"),
    ],
)
def test_replies_to_imported_sent_mail_get_through(cli, tmp_path, path, user):
    question = mail("question", headers="Message-ID: <q@x>\n")
    put(tmp_path / "site" / path, question if "cur" in path else mbox([question, mail("nameless")]))
    assert learned(cli, tmp_path / "site")["question"] == "ham"
    reply = put(tmp_path / "reply.eml", mail("reply", headers="References: <q@x>\n"))
    assert [cli("classify", "--user", each, reply).json.get("rule") for each in (user, "bob")] == ["reply", None]


def bodies(cli, path):
    cli("run", "--format", "mbox", path)
    return [" ".join(line["text"].split()[1:]) for line in reversed(cli("history", "--json").lines)]


@pytest.mark.parametrize(
    "line",
    [
        "From 9:00 to 17:00",
        "From Mon 9:00 to Fri 17:00",
        "From Monday March 2 9:00 until noon",
        "From a@b.example at 9:00",
    ],
)
def test_a_line_of_a_body_does_not_split_an_mbox(cli, tmp_path, line):
    box = put(tmp_path / "box", mbox([mail(f"open\n\n{line}\nRoom: 5"), mail("next")]))
    assert bodies(cli, box) == [f"open {line} Room: 5", "next"]


@pytest.mark.parametrize(
    "envelope",
    [
        "From MAILER-DAEMON Mon Mar  2 09:00:00 2026",
        "From 123@xxx Mon Mar 02 09:00:00 +0000 2026",
        'From "a b"@x.example  Mon Mar 2 09:00 CET 2026 remote from host',
        "From ann at x.example  Mon Mar  2 09:00:00 2026",
        "From a@x.example Mon, 2 Mar 2026 09:00:00 +0100",
        "From a@x.example 2026-03-02T09:00:00Z",
        "From  Mon Mar  2 09:00:00 2026\r",
        "From -",
    ],
)
def test_each_usual_envelope_splits_an_mbox(cli, tmp_path, envelope):
    box = put(tmp_path / "box", b"".join(f"{envelope}\n".encode() + mail(word) for word in ("one", "two")))
    assert bodies(cli, box) == ["one", "two"]


@pytest.mark.parametrize(("error", "count"), [(0, 2), (9, 3), (-9, 3), (10**8, 3)])
def test_content_length_delimits_a_mail_if_it_is_right(cli, tmp_path, error, count):
    quoted = "see\n" + mbox([mail("the quoted one")]).decode()
    first = mail(quoted, headers=f"Content-Length: {len(quoted) + 1 + error}\n")
    found = bodies(cli, put(tmp_path / "box", mbox([first, mail("the last one, which is longer")])))
    assert (len(found), found[-1]) == (count, "the last one, which is longer")


def test_a_real_mbox_with_content_lengths(cli):
    summary = data("mime/mimekit/mbox/content-length-summary.txt").read_text()
    assert len(bodies(cli, data("mime/mimekit/mbox/content-length.mbox.txt"))) == summary.count("\nFrom: ")
