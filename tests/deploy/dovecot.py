"""Dovecot runs the recipes of deploy/dovecot, with only ports and folders changed. 2.4 is in a chroot of Debian 13."""

import imaplib
import os
import shutil
import smtplib
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import ROOT, eventually, free_port, listening, missing, program

TRIXIE = os.environ.get("STREAMNB_TEST_TRIXIE")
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


@contextmanager
def running_dovecot(version, spamd, spawn):
    if os.geteuid():
        missing("Dovecot starts only as root")
    program("dovecot", "dovecot-imapd dovecot-lmtpd dovecot-sieve")
    root = "/" if version == "2.3" else TRIXIE
    if not root:
        pytest.skip("needs a chroot with Dovecot 2.4 in STREAMNB_TEST_TRIXIE; .ci/run makes one")
    with tempfile.TemporaryDirectory(dir=Path(root, "tmp"), ignore_cleanup_errors=True) as name:
        yield Dovecot(version, Path(root), Path(name), spamd, spawn)
        log = Path(name, "log").read_text()
        assert "Error" not in log and "Fatal" not in log, log
