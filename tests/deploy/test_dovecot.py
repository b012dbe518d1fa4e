"""The recipes in deploy/dovecot, with only ports and folders changed. Dovecot 2.4 runs in a chroot of Debian 13."""

import imaplib
import os
import shutil
import smtplib
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.deploy.postfix import start_postfix
from tests.support import ROOT, eventually, free_port, listening, mail, missing, newsletter, program, synthetic_mail

pytestmark = pytest.mark.mail_server

TRIXIE = os.environ.get("STREAMNB_TEST_TRIXIE")
SPAM = mail(" ".join(f"spam{number}" for number in range(40)))
SITE = {
    "2.3": """mail_location = maildir:~/Maildir\npassdb {{\ndriver = static\nargs = password=secret\n}}
userdb {{\ndriver = static\nargs = uid=65534 gid=65534 home={folder}/mail/%u\n}}
plugin {{\nsieve = file:~/own.sieve\n}}""",
    "2.4": """dovecot_config_version = 2.4.0\ndovecot_storage_version = 2.4.0\nmail_driver = maildir
mail_path = ~/Maildir
mail_home = {folder}/mail/%{{user}}\nmail_uid = 65534\nmail_gid = 65534\nauth_allow_cleartext = yes
passdb static {{\npassword = secret\n}}\nuserdb static {{\n}}\nsieve_script personal {{\npath = ~/own.sieve\n}}""",
}
COMMON = """base_dir = {folder}/run\nstate_dir = {folder}/lib\nlog_path = {folder}/log
protocols = imap lmtp\nlisten = 127.0.0.1\nssl = no\nnamespace inbox {{\ninbox = yes
mailbox Abfall {{\nspecial_use = \\Trash\n}}\nmailbox Reklame {{\nspecial_use = \\Junk\n}}
mailbox Ausgang {{\nspecial_use = \\Sent\n}}\n}}
service imap-login {{\nchroot =\ninet_listener imap {{\nport = {imap}\n}}\n}}\nservice anvil {{\nchroot =\n}}
service lmtp {{\ninet_listener lmtp {{\nport = {lmtp}\n}}\n}}\n!include conf.d/*.conf\n"""


class Dovecot:
    def __init__(self, version, root, folder, spamd, spawn):
        self.folder, self.imap_port, self.lmtp_port = folder, free_port(), free_port()
        inside, enter = Path("/", folder.relative_to(root)), ["chroot", root] if version == "2.4" else []
        folder.chmod(0o755)
        for name in ("mail", "conf.d"):
            (folder / name).mkdir()
        os.chown(folder / "mail", 65534, 65534)
        for path in Path(shutil.copytree(ROOT / "deploy/dovecot", folder / "recipe")).iterdir():
            path.write_text(path.read_text().replace("7783", str(spamd)))
        config = f"{SITE[version]}\n{COMMON}".format(folder=inside, imap=self.imap_port, lmtp=self.lmtp_port)
        (folder / "dovecot.conf").write_text(config)
        path = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
        subprocess.run([*enter, inside / "recipe/install", inside], check=True, env=path)
        spawn(*enter, "/usr/sbin/dovecot", "-F", "-c", inside / "dovecot.conf", env=path)
        eventually(lambda: listening(self.imap_port) and listening(self.lmtp_port))

    @contextmanager
    def imap(self, user):
        with imaplib.IMAP4("127.0.0.1", self.imap_port, timeout=30) as imap:
            imap.login(user, "secret")
            imap.create("Junk")
            imap.create("Trash")
            yield imap

    def deliver(self, message, *users):
        """Returns the folder that each one's copy is in."""
        before = set(self.folder.glob("mail/**/new/*"))
        with smtplib.LMTP("127.0.0.1", self.lmtp_port, "client.example.com", timeout=60) as client:
            client.sendmail("a@example.com", users, message.decode())
            for _ in users[1:]:
                client.getreply()
        new = [path.relative_to(self.folder / "mail").parts for path in set(self.folder.glob("mail/**/new/*")) - before]
        return {user: rest[1][1:] if rest[1] != "new" else "INBOX" for user, *rest in new}


@pytest.fixture
def personal_filter(daemon):
    port = free_port()
    running = daemon("--spamd", f"127.0.0.1:{port}")
    running.spamd = port
    running.post([{"email": raw.decode(), "label": label} for label, raw in synthetic_mail(300)])
    return running


@pytest.fixture(params=["2.3", "2.4"])
def dovecot(request, personal_filter, spawn):
    if os.geteuid():
        missing("Dovecot starts only as root")
    program("dovecot", "dovecot-imapd dovecot-lmtpd dovecot-sieve")
    root = "/" if request.param == "2.3" else TRIXIE
    if not root:
        pytest.skip("needs a chroot with Dovecot 2.4 in STREAMNB_TEST_TRIXIE; .ci/run makes one")
    with tempfile.TemporaryDirectory(dir=Path(root, "tmp"), ignore_cleanup_errors=True) as name:
        yield Dovecot(request.param, Path(root), Path(name), personal_filter.spamd, spawn)
        log = Path(name, "log").read_text()
        assert "Error" not in log and "Fatal" not in log, log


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
