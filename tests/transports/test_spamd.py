import re
import socket
import subprocess
from base64 import b64encode
from collections import Counter
from contextlib import ExitStack
from itertools import product

import pytest
from sklearn.metrics import roc_auc_score

from streamnb import SpamFilter
from streamnb.transports.spamd.marking import mark, to_points
from tests.support import free_port, indexed, mail, program

SPAM, HAM = (mail(" ".join(f"{label}{i}" for i in range(8))) for label in ("spam", "ham"))


def spamc(where, *flags, message=SPAM):
    place = ["-U", where] if isinstance(where, str) else ["-d", "127.0.0.1", "-p", str(where)]
    done = subprocess.run([program("spamc", "spamc"), *place, *flags], input=message, capture_output=True, timeout=30)
    return done.returncode, done.stdout


def ask(port, request):
    with socket.create_connection(("127.0.0.1", port), 20) as client:
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return client.makefile("rb").read()


def test_spamc_through_every_verb(mail_filter):
    port = mail_filter.spamd
    assert spamc(port, "-K") == (0, b"SPAMD/1.5 0\n")
    (is_spam, high), (is_ham, low) = spamc(port, "-c"), spamc(port, "-c", message=HAM)
    assert (is_spam, is_ham) == (1, 0)
    assert float(high.split(b"/")[0]) > 5 > float(low.split(b"/")[0])
    assert spamc(port, "-y")[1] == b"STREAMNB_SPAM"
    assert b"'spam1'" in spamc(port, "-R")[1] == spamc(port, "-r")[1]
    assert spamc(port, "-r", message=HAM)[1] == b""
    for flags in ([], ["--headers"]):
        flag, status, rest = spamc(port, *flags, message=b"X-Spam-Flag: NO\n" + SPAM)[1].split(b"\n", 2)
        assert (flag, status[:19], rest) == (b"X-Spam-Flag: YES", b"X-Spam-Status: Yes,", SPAM)
    told = [spamc(port, "-L", kind, "-u", "ann")[1] for kind in ("spam", "spam", "ham", "forget", "forget")]
    assert [b"already" in answer for answer in told] == [False, True, False, False, True]
    assert mail_filter.http.post("/v1/undo", json={"by": "ann", "dry_run": True}).json() == {
        "lessons": 1,
        "unchanged": 1,
    }
    assert ask(port, b"SKIP SPAMC/1.5\r\n\r\n") == b""
    exim = ask(port, b"REPORT SPAMC/1.2\r\nUser: nobody\r\nContent-length: %d\r\n\r\n%s" % (len(SPAM), SPAM))
    assert re.match(rb"SPAMD/1.1 0 EX_OK\r\nSpam: True ; \d+\.\d / 5.0\r\n\r\nstreamnb", exim)


def test_a_users_reports_have_an_allowance_and_roots_have_none(mail_filter):
    words = " ".join(f"ham{number}" for number in range(40))
    for flags, user, number in product((["-c"], ["-L", "spam"]), ("ann", "root"), range(12)):
        message = f"From: s@{user}{number}.example\nMessage-ID: <{number}@{user}>\n\n{words}".encode()
        spamc(mail_filter.spamd, *flags, "-u", user, message=message)
    found = {each["teacher"]: each for each in mail_filter.http.get("/v1/teachers").json()["teachers"]}
    assert [(found[user]["lessons"], found[user]["over_allowance"]) for user in ("ann", "root")] == [
        (10, True),
        (12, False),
    ]


def test_ham_gets_no_flag_and_loses_a_forged_one(mail_filter):
    status, rest = spamc(mail_filter.spamd, message=b"X-Spam-Flag: YES\n" + HAM)[1].split(b"\n", 1)
    assert (status[:18], rest) == (b"X-Spam-Status: No,", HAM)


def test_mail_gets_verdicts_while_the_cut_off_is_zero(cli, corpus, daemon, tmp_path):
    lines = (corpus / "index").read_text().splitlines(True)[:3615]
    (tmp_path / "index").write_text("".join(line.replace(" ", f" {corpus}/") for line in lines))
    cli("run", tmp_path / "index", config="models.mail.false_positive_budget = 0.01")
    running = daemon("--spamd", f"127.0.0.1:{(port := free_port())}", "--config", tmp_path / "config.toml")
    assert running.model("mail")["spam_cutoff"] == 0
    for label, raw in dict(indexed(tmp_path / "index")[-500:]).items():
        assert f"verdict={label}".encode() in spamc(port, message=raw)[1]


@pytest.mark.parametrize("cutoff", [0, 1e-9, 0.4])
def test_points_rise_with_the_score_and_cross_five_at_the_cut_off(cutoff):
    points = [to_points(cutoff + lead, cutoff, lead > 0) for lead in (-1, -0.1, 0, 0.001, 0.1, 1)]
    assert points == sorted(set(points)) and points[2] < 5 < points[3] and points[-1] < 100


@pytest.mark.slow
def test_silent_clients_give_way_to_mail(mail_filter):
    with ExitStack() as stack:
        for number in range(520):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", mail_filter.spamd)))
            client.sendall(b"CHECK SPAMC/1.5\r\nContent-length: 99\r\n\r\nhalf" if number % 2 else b"")
        assert spamc(mail_filter.spamd, "-c")[0] == 1
        assert mail_filter.metric("unscored_mail_total", cause="disconnected") >= 21


def test_slow_oversized_and_broken_requests_affect_no_one_else(mail_filter):
    port = mail_filter.spamd
    with socket.create_connection(("127.0.0.1", port)) as slow:
        slow.sendall(b"CHECK SPAMC/1.5\r\nContent-length: 99\r\n\r\nhalf")
        for request in (
            b"HELLO\r\n",
            b"x" * 100_000,
            b"CHECK SPAMC/1.5\r\nContent-length: -1\r\n\r\n",
            b"CHECK SPAMC/1.5\r\nContent-length: 9\r\n\r\nx",
        ):
            assert ask(port, request) == b"SPAMD/1.0 76 EX_PROTOCOL\r\n"
        assert ask(port, b"CHECK SPAMC/1.5\r\nContent-length: 99999999999\r\n\r\n") == b"SPAMD/1.0 65 EX_DATAERR\r\n"
        assert spamc(port, "-c")[0] == 1
        assert [mail_filter.metric("unscored_mail_total", cause=cause) for cause in ("malformed", "refused")] == [2, 1]


def test_when_scoring_fails_mail_goes_through_unmarked_and_is_counted(daemon):
    port = free_port()
    running = daemon(
        "--spamd", f"127.0.0.1:{port}", "--model", "records", env={"STREAMNB_MODELS__RECORDS__KIND": "mixed"}
    )
    assert spamc(port) == (0, SPAM)
    assert running.metric("unscored_mail_total") == 1


def test_a_unix_socket_and_a_config_that_forbids_tell(daemon, tmp_path):
    path = str(tmp_path / "spamd")
    running = daemon("--spamd", path, env={"STREAMNB_SPAMD__TELL": "[]"})
    assert b"verdict=unsure" in spamc(path)[1]
    assert spamc(path, "-L", "spam")[0] != 0
    assert running.model("mail")["classes"] == {}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_marking_removes_forged_headers_and_changes_no_other_byte(newline):
    def lines(*parts):
        return newline.join([b"From a Mon Jan  1 00:00:00 2024", *parts, b"", b"X-Spam-Flag: in the body \xff"])

    forged = lines(b"x-spam-flag : NO", b"To: \xfe", b"X-Spam-Status: No,", b"\tfolded", b"X-Spammer: kept")
    assert b"".join(mark(forged, ["X-Spam-Flag: YES"])) == lines(b"X-Spam-Flag: YES", b"To: \xfe", b"X-Spammer: kept")


@pytest.mark.parametrize("first", ["spam", "ham"])
def test_one_class_after_the_other_ranks_about_as_well_as_the_mixed_order(daemon, corpus, first):
    labelled, port = indexed(corpus / "index.shuffled"), free_port()
    lessons, new = labelled[:3000], labelled[3000:]
    running, mixed = daemon("--spamd", f"127.0.0.1:{port}"), SpamFilter()
    for label, raw in sorted(lessons, key=lambda pair: pair[0] != first):
        head = f"TELL SPAMC/1.5\r\nMessage-class: {label}\r\nSet: local\r\nContent-length: {len(raw)}\r\n\r\n"
        assert ask(port, head.encode() + raw).startswith(b"SPAMD/1.1 0")
    mixed.learn_many([raw for _, raw in lessons], [label for label, _ in lessons])
    mails = [{"email_b64": b64encode(raw).decode()} for _, raw in new]
    answers = [running.http.post("/v1/classify", json=each).json() for each in mails]
    are_spam = [label == "spam" for label, _ in new]
    error = 1 - roc_auc_score(are_spam, [answer["score"] for answer in answers])
    usual = 1 - roc_auc_score(are_spam, [mixed.score_one(raw) for _, raw in new])
    verdicts = Counter((label, answer["verdict"]) for (label, _), answer in zip(new, answers, strict=True))
    print(f"ROC error {100 * error:.4f} against {100 * usual:.4f}; {verdicts}")
    assert error <= 2 * usual
    assert verdicts["ham", "spam"] <= 0.004 * are_spam.count(False)
    assert verdicts["spam", "spam"] >= 0.93 * are_spam.count(True)
