"""Stored mail as programs keep it, a whole site's, and reports by forwarding."""

import bz2
import gzip
import lzma

import lz4.block
import pytest
import zstandard

from tests.support import digests, forwarded, indexed, mail, synthetic_mail


def dovecot_lz4(data):
    blocks = [lz4.block.compress(data[at : at + 50], store_size=False) for at in range(0, len(data), 50)]
    return b"Dovecot-LZ4\r*\x9b\xc5\0\1\0\0" + b"".join(len(block).to_bytes(4) + block for block in blocks)


COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, zstandard.compress, dovecot_lz4]


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def mbox(mails):
    return b"".join(b"From - Mon Mar 02 09:00:00 2026\n%b\n" % each for each in mails)


def emlx(raw):
    return b"%-10d\n%b<?xml version='1.0'?><plist/>" % (len(raw), raw)


def texts(cli):
    return sorted(line["text"].split()[-1] for line in cli("history", "--json").lines)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compressed_mail_is_read_and_a_file_that_is_cut_short_is_refused(cli, tmp_path, compress):
    put(tmp_path / "box/cur/1.host", compress(mail("one")))
    put(tmp_path / "box/cur/2.host", compress(mail("cut " * 100))[:-9] if compress is not bytes else b"\x89PNG\0")
    put(tmp_path / "archive", compress(mbox([mail("two"), mail("three")])))
    ran = cli("learn", "--label", "spam", tmp_path / "box", tmp_path / "archive")
    assert (ran.status, "2.host" in ran.err, texts(cli)) == (1, True, ["one", "three", "two"])


def test_thunderbirds_and_apple_mails_folders(cli, tmp_path):
    moved = mail("moved", headers="X-Mozilla-Status: 0009\n")
    put(tmp_path / "Junk.sbd/2025", mbox([mail("one"), moved, mail("two", headers="X-Mozilla-Status: 0001\n")]))
    put(tmp_path / "Junk.sbd/2026", mbox([moved]))
    put(tmp_path / "Junk.sbd/2025.msf", b"// <!-- <mdb:mork:z")
    put(tmp_path / "Junk.mbox/Data/Messages/1.emlx", emlx(mail("three")))
    put(tmp_path / "Junk.mbox/Data/Attachments/1/a.csv", b"label,text\nham,no")
    put(tmp_path / "Junk.mbox/Info.plist", b"<plist/>")
    assert cli("learn", "--label", "spam", tmp_path / "Junk.sbd", tmp_path / "Junk.mbox").status == 0
    assert texts(cli) == ["one", "three", "two"]


def test_a_folders_name_gives_its_label(cli, tmp_path):
    expected = {
        "ann/Maildir/cur/1": "ham",
        "ann/Maildir/.Junk/new/1": "spam",
        "ann/Maildir/.INBOX.Spam.2025/cur/1": "spam",
        "ann/Maildir/.&BCEEPwQwBDw-/cur/1": "spam",
        "ann/Maildir/.Trash.Junk/cur/1": "skipped",
        "ann/Maildir/.Drafts/cur/1": "skipped",
        "ann/Maildir/.Junkyard/cur/1": "ham",
        "spam/Maildir/cur/1": "ham",
        "bob/Junk.sbd/old": "spam",
        "bob/Junk": "spam",
        "bob/Inbox": "ham",
        "bob/subscriptions": "ham",
        "cy/Junk/Mail": "spam",
        "courierpost.example/dovecot.fan/Maildir/cur/1": "ham",
        "eve/Junk.mbox/Data/Messages/1.emlx": "spam",
    }
    for name in expected:
        put(tmp_path / "site" / name, emlx(mail(name)) if "emlx" in name else mbox([mail(name)] * 2))
    put(tmp_path / "site/bob/photo.jpg", b"\xff\xd8\xff")
    ran = cli("learn", "--mailboxes", tmp_path / "site", "--dry-run", "--json")
    labels = {line["mailbox"].removeprefix(f"{tmp_path}/site/"): line["label"] for line in ran.lines}
    assert {name: labels[max(filter(name.startswith, labels), key=len)] for name in expected} == expected
    assert "photo.jpg: skipped" in ran.err and not (tmp_path / "state").exists()


def site_of(folder, labelled):
    for number, (label, raw) in enumerate(labelled):
        put(folder / f"user{number % 7}/Maildir/{'.Junk/' if label == 'spam' else ''}cur/{number:05}", raw)
    return folder


def test_a_site_larger_than_the_ledger_is_imported_with_an_estimate_and_only_once(cli, tmp_path):
    site = site_of(tmp_path / "site", synthetic_mail(600))
    figures = cli("learn", "--mailboxes", site, "--json", config="ledger_entries = 100").json
    assert (figures["learned"], sum(sum(each.values()) for each in figures["held_out"].values())) == (600, 60)
    assert figures["held_out"]["spam"]["spam"] > 20 and "spam" not in figures["held_out"]["ham"]
    cli("learn", "--mailboxes", site, "--state", tmp_path / "other")
    assert cli("learn", "--mailboxes", site, "--state", tmp_path / "other").out.startswith(
        "600 already known\nno estimate"
    )


def test_on_real_mail_the_estimate_is_what_new_mail_gets(cli, corpus, tmp_path):
    labelled = indexed(corpus / "index.shuffled")
    site = site_of(tmp_path / "site", labelled[:5000])
    held_out = cli("learn", "--mailboxes", site, "--json", config="ledger_entries = 1000").json["held_out"]["spam"]
    new = site_of(tmp_path / "new", [(label, raw) for label, raw in labelled[5000:] if label == "spam"])
    caught = [line["verdict"] == "spam" for line in cli("classify", *new.glob("*/Maildir/.Junk")).lines]
    assert 0.93 < sum(caught) / len(caught) == pytest.approx(held_out["spam"] / sum(held_out.values()), abs=0.04)


@pytest.mark.parametrize("spam", [60, 150])
def test_one_class_after_the_other_is_learned_even_if_the_ledger_holds_only_some(cli, tmp_path, spam):
    for label, count in (("spam", spam), ("ham", 150)):
        box = put(tmp_path / label, mbox([raw for each, raw in synthetic_mail(400) if each == label][:count]))
        assert cli("learn", "--label", label, box, config="ledger_entries = 100").out == f"{count} learned\n"
    new = synthetic_mail(100, 400)
    answers = cli("classify", put(tmp_path / "new", mbox([raw for _, raw in new]))).lines
    assert [answer["label"] for answer in answers] == [label for label, _ in new]


def test_a_forwarded_report_teaches_the_attached_mail_alone(cli, daemon, tmp_path):
    first, second = mail("one", headers="Message-ID: <1@x>\n"), mail("two")
    cli("learn", "--label", "spam", put(tmp_path / "a.mbox", mbox([first, second])), "--state", tmp_path / "direct")
    report = put(tmp_path / "report.eml", forwarded(first, second).replace(b"\n", b"\r\n"))
    assert cli("learn", "--attached", "--label", "spam", report).out == "2 learned\n"
    assert digests(cli("status", "--json").json) == digests(
        cli("status", "--json", "--state", tmp_path / "direct").json
    )
    assert "no mail is attached" in cli("learn", "--attached", "--label", "spam", put(report, first)).err
    answers = daemon().http.post("/v1/attached?label=ham&user=ann", content=forwarded(first)).json()
    assert [answer["outcome"] for answer in answers] == ["corrected"]


@pytest.mark.parametrize(("kind", "taught"), [("margin", "mail"), ("filter", "own")])
@pytest.mark.parametrize("has_daemon", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_site_goes_to_the_configs_model_only_if_that_is_a_filter(cli, daemon, tmp_path, kind, taught, has_daemon):
    (tmp_path / "own.toml").write_text(f'model = "own"\nmodels.own.kind = "{kind}"')
    flags = ("--config", tmp_path / "own.toml")
    if has_daemon:
        daemon(*flags)
    cli("learn", "--mailboxes", site_of(tmp_path / "site", synthetic_mail(20)), *(() if has_daemon else flags))
    assert [name for name, model in cli("status", "--json").json["models"].items() if model["classes"]] == [taught]
