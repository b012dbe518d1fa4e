"""The recipes in deploy/, with only ports and folders changed."""

import imaplib
import os
import re
import shlex
import shutil
import smtplib
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT, STREAMNB, Daemon, eventually, free_port, listening, mail, missing, program

pytestmark = pytest.mark.mail_server


@pytest.fixture
def folder():
    """The servers' own users can't enter pytest's folders."""
    if os.geteuid():
        missing("Postfix and Dovecot start only as root")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        os.chmod(name, 0o755)
        (Path(name) / "mail").mkdir()
        os.chown(Path(name) / "mail", 65534, 65534)
        yield Path(name)


def test_postfix_delivers_mail_marked_and_unmarked_when_streamnb_is_away(folder, mail_filter, spawn):
    postfix, smtp, milter = program("postfix", "postfix"), free_port(), free_port()

    def recipe(name):
        return (
            (ROOT / "deploy/postfix" / name)
            .read_text()
            .replace("7830", str(milter))
            .replace("7783", str(mail_filter.spamd))
        )

    defaults = dict(word.split("=", 1) for word in shlex.split(recipe("spamass-milter"), comments=True))
    spawn(
        program("spamass-milter", "spamass-milter"),
        "-p",
        defaults["SOCKET"],
        "-b",
        "quarantine@example.com",
        *defaults["OPTIONS"].split(),
    )
    (folder / "queue").mkdir()
    (folder / "main.cf").write_text(f"""compatibility_level = 3.6
queue_directory = {folder}/queue\ndata_directory = {folder}/data
maillog_file = {folder}/log\nmaillog_file_prefixes = {folder}
myhostname = mx.example.com\nmydestination =\nalias_maps =\ninet_protocols = ipv4\nsmtpd_peername_lookup = no
virtual_mailbox_domains = example.com\nvirtual_mailbox_base = {folder}/mail\nvirtual_mailbox_maps = static:box/
virtual_uid_maps = static:65534\nvirtual_gid_maps = static:65534\n{recipe("main.cf")}""")
    services = f"""127.0.0.1:{smtp} inet n - n - - smtpd\ncleanup unix n - n - 0 cleanup\nqmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite\nbounce unix - - n - 0 bounce\ndefer unix - - n - 0 bounce
virtual unix - n n - - virtual\nanvil unix - - n - 1 anvil\npostlog unix-dgram n - n - 1 postlogd
proxymap unix - - n - - proxymap\n"""
    (folder / "master.cf").write_text(services)
    spawn(postfix, "-c", folder, "start-fg")

    def delivered(word):
        with smtplib.SMTP("127.0.0.1", smtp, "client.example.com", timeout=60) as client:
            message = mail(" ".join(f"{word}{i}" for i in range(40)), headers="X-Spam-Flag: forged\n")
            client.sendmail("a@example.com", "b@example.com", message.decode())
        (path,) = eventually(lambda: list(folder.glob("mail/box/new/*")))
        text = path.read_text()
        path.unlink()
        return text

    try:
        eventually(lambda: listening(smtp))
        eventually(lambda: listening(milter))
        spam, ham = delivered("spam"), delivered("ham")
        assert "X-Spam-Flag: YES\n" in spam and "X-Spam-Status: Yes" in spam and "spam39" in spam
        assert "Delivered-To: quarantine@" in spam and "Delivered-To: b@" in ham
        assert "X-Spam-Status: No" in ham and "forged" not in spam + ham
        mail_filter.stop()
        assert "X-Spam-Status" not in delivered("spam")
    finally:
        subprocess.run([postfix, "-c", folder, "stop"])
        print((folder / "log").read_text())


def test_moving_mail_in_dovecot_teaches_except_from_junk_to_trash(folder, mail_filter, spawn):
    dovecot, port = program("dovecot", "dovecot-imapd dovecot-sieve"), free_port()
    shutil.copytree(ROOT / "deploy/dovecot", folder / "recipe")
    for path in (folder / "recipe").iterdir():
        path.write_text(
            path.read_text().replace("/etc/dovecot/streamnb", str(path.parent)).replace("7783", str(mail_filter.spamd))
        )
    (folder / "dovecot.conf").write_text(f"""base_dir = {folder}/run\nstate_dir = {folder}/lib\nlog_path = /dev/stderr
protocols = imap\nlisten = 127.0.0.1\nssl = no\nmail_location = maildir:~/Maildir
passdb {{\ndriver = static\nargs = password=secret\n}}
userdb {{\ndriver = static\nargs = uid=65534 gid=65534 home={folder}/mail\n}}
service imap-login {{\nchroot =\ninet_listener imap {{\nport = {port}\n}}\n}}\nservice anvil {{\nchroot =\n}}
!include {folder}/recipe/90-streamnb.conf\n""")
    spawn(dovecot, "-F", "-c", folder / "dovecot.conf")
    eventually(lambda: listening(port))
    before = mail_filter.model("mail")["classes"]
    with imaplib.IMAP4("127.0.0.1", port, timeout=30) as imap:
        imap.login("ann", "secret")
        imap.create("Junk")
        imap.create("Trash")
        imap.append("INBOX", None, None, mail("moved about"))
        for source, target, label in [
            ("INBOX", "Junk", "spam"),
            ("Junk", "INBOX", "ham"),
            ("INBOX", "Junk", "spam"),
            ("Junk", "Trash", "spam"),
        ]:
            imap.select(source)
            assert imap.uid("MOVE", "1:*", target)[0] == "OK"
            imap.noop()
            assert mail_filter.model("mail")["classes"] == before | {label: before[label] + 1}
    assert mail_filter.http.post("/v1/undo", json={"by": "ann"}).json() == {"lessons": 1}


def test_the_guides_first_lessons_reach_the_services_state_whether_it_runs_or_not(folder, tmp_path):
    """The commands of docs/mail.md, with the unit's folder and program moved."""
    state, guide = folder / "state", (ROOT / "docs/mail.md").read_text()
    unit_folder = re.search(r"STREAMNB_STATE=(\S+)", (ROOT / "deploy/streamnb.service").read_text())[1]
    commands = re.findall(r"^sudo (\S+streamnb learn .*)", guide, re.M)
    script = (
        "\n".join(commands).replace(unit_folder, str(state)).replace("/opt/streamnb/bin/streamnb", shlex.join(STREAMNB))
    )
    state.mkdir(0o700)
    os.chown(state, 65534, 65534)

    def teach(text):
        for box in ("Maildir/cur", "Maildir/.Junk/cur"):
            (tmp_path / box).mkdir(parents=True, exist_ok=True)
            (tmp_path / box / text).write_bytes(mail(box + text))
        subprocess.run(["bash", "-ec", script], env={"HOME": tmp_path}, check=True)

    teach("before")
    assert {path.stat().st_uid for path in state.iterdir()} == {65534}
    running = Daemon(state)
    try:
        running.ready()
        teach("after")
        assert running.model("mail")["classes"] == {"ham": 2, "spam": 2}
    finally:
        running.kill()
    assert not (tmp_path / ".local").exists()
