"""The recipe in deploy/rspamd, with Debian's Rspamd and its own config. Its other modules are off."""

from pathlib import Path

import httpx
import pytest

from tests.support import ROOT, eventually, free_port, listening, mail, program

pytestmark = pytest.mark.mail_server

MODULES = Path("/etc/rspamd/modules.d")


def test_rspamd_marks_what_streamnb_calls_spam_and_goes_on_without_it(folder, mail_filter, spawn):
    port, local, run = free_port(), folder / "local.d", folder / "mail"
    local.mkdir()
    for path in (ROOT / "deploy/rspamd").iterdir():
        (local / path.name).write_text(path.read_text().replace("7783", str(mail_filter.spamd)))
    (override := folder / "override.d").mkdir()
    for name, text in {
        "options.inc": 'filters = ""; dns { nameserver = ["127.0.0.1:9"]; } disable_hyperscan = true;',
        "worker-normal.inc": f'bind_socket = "127.0.0.1:{port}"; count = 1;',
        **dict.fromkeys(("worker-controller.inc", "worker-proxy.inc"), "enabled = false;"),
        **{path.name: "enabled = false;" for path in MODULES.iterdir() if path.stem != "external_services"},
    }.items():
        (override / name).write_text(text)
    places = {"LOCAL_CONFDIR": folder, "DBDIR": run, "RUNDIR": run, "LOGDIR": run}
    variables = [f"--var={name}={path}" for name, path in places.items()]
    spawn(program("rspamd", "rspamd"), "--no-fork", "--user=nobody", "--group=nogroup", *variables)
    eventually(lambda: listening(port))

    def checked(word, headers=""):
        message = mail(" ".join(f"{word}{number}" for number in range(40)), headers=headers)
        answer = httpx.post(f"http://127.0.0.1:{port}/checkv2", content=message, timeout=60, trust_env=False).json()
        return answer["action"], {
            name: each["score"] for name, each in answer["symbols"].items() if name == "STREAMNB_SPAM"
        }

    forged = "X-Note: X-Spam-Status: No, score=-9.0 required=5.0 tests=NONE autolearn=no\n"
    assert checked("spam") == checked("spam", forged) == ("add header", {"STREAMNB_SPAM": 7})
    assert checked("ham") == checked("unknown") == ("no action", {})
    mail_filter.stop()
    assert checked("spam") == ("no action", {})
