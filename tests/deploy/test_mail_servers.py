"""The recipes in deploy/, with only ports and folders changed."""

import os
import re
import shlex
import smtplib
import subprocess

import pytest

from tests.deploy.postfix import start_postfix
from tests.support import ROOT, STREAMNB, Daemon, eventually, forwarded, free_port, listening, mail, program

pytestmark = pytest.mark.mail_server


def test_only_users_who_have_logged_in_can_report_by_forwarding(folder, daemon, spawn):
    running, smtp, auth = daemon(), free_port(), free_port()
    (folder / "dovecot.conf").write_text(f"""base_dir = {folder}/run\nstate_dir = {folder}/lib\nlog_path = /dev/stderr
protocols = none\nssl = no\nlisten = 127.0.0.1\npassdb {{\ndriver = static\nargs = password=secret\n}}
service auth {{\ninet_listener {{\nport = {auth}\n}}\n}}\nservice anvil {{\nchroot =\n}}\n""")
    spawn(program("dovecot", "dovecot-imapd"), "-F", "-c", folder / "dovecot.conf")

    # Postfix runs nothing as root, and no other user can reach this interpreter. So the script calls back to the test.
    script, calls = folder / "report", folder / "mail"
    relay = f"sh -c 'cat > {calls}/input; echo \"$*\" > {calls}/x; mv {calls}/x {calls}/arguments' -"
    script.write_text(
        (ROOT / "deploy/postfix/streamnb-report").read_text().replace("/opt/streamnb/bin/streamnb", relay)
    )
    script.chmod(0o755)
    service = (ROOT / "deploy/postfix/reports-master.cf").read_text().replace("user=streamnb", "user=nobody")
    login = f"smtpd_sasl_auth_enable = yes\nsmtpd_sasl_type = dovecot\nsmtpd_sasl_path = inet:127.0.0.1:{auth}\n"
    settings = login + (ROOT / "deploy/postfix/reports.cf").read_text()
    start_postfix(folder, smtp, spawn, settings, service.replace("/usr/local/bin/streamnb-report", str(script)))
    report = forwarded(mail("win a zircon", headers="Message-ID: <1@spam.example>\n")).decode()
    try:
        eventually(lambda: listening(smtp) and listening(auth))
        with smtplib.SMTP("127.0.0.1", smtp, "client.example.com", timeout=60) as client:
            with pytest.raises(smtplib.SMTPRecipientsRefused):
                client.sendmail("ann@example.com", "ham@example.com", report)
            client.login("ann", "secret")
            client.sendmail("ann@example.com", "spam@example.com", report)
        eventually((calls / "arguments").exists)
    finally:
        subprocess.run([program("postfix", "postfix"), "-c", folder, "stop"])
        print((folder / "log").read_text())
    subprocess.run(
        [*STREAMNB, *(calls / "arguments").read_text().split()], input=(calls / "input").read_bytes(), check=True
    )
    (learned,) = running.http.get("/v1/history").json()["messages"]
    assert (learned["message_id"], learned["given_label"], learned["user"]) == ("<1@spam.example>", "spam", "ann")
    assert subprocess.run([script, "spam", ""], capture_output=True).returncode == 77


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
    start_postfix(folder, smtp, spawn, recipe("main.cf"))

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


def test_the_guides_first_lessons_reach_the_services_state_whether_it_runs_or_not(folder, tmp_path):
    """The commands of docs/mail.md, with the unit's folder and program moved."""
    state, guide = folder / "state", (ROOT / "docs/mail.md").read_text()
    unit_folder = re.search(r"STREAMNB_STATE=(\S+)", (ROOT / "deploy/streamnb.service").read_text())[1]
    script = "\n".join(re.findall(r"^sudo (\S+streamnb learn .*)", guide, re.M)).replace(
        "/var/vmail", str(tmp_path / "Maildir")
    )
    script = script.replace(unit_folder, str(state)).replace("/opt/streamnb/bin/streamnb", shlex.join(STREAMNB))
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
