"""These tests try a mail's opening with the faults that have been reported against other filters."""

import base64
import encodings
import quopri

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.features.mail.phrases_1 import spam_features, spam_names
from streamnb.reading.mail.identity import identity_of
from streamnb.reading.mail.mime import read_part
from streamnb.reading.mail.opening import read_opening
from tests.support import as_lists, data, mail, synthetic_mail

TEXT = "Dear friend, 1 = 1 and this line is long enough for quoted-printable to have to fold it somewhere.\nBye\n" * 50


def read_mail(raw):
    return read_opening(read_part(raw))


def body_names(raw):
    return {name for name in spam_names(read_mail(raw)).values() if not name.startswith("header: ")}


@pytest.mark.parametrize("envelope", [b"", b"From a@example.com Mon Jan  1 00:00:00 2024\n", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("name", "encode"), [("7bit", bytes), ("quoted-printable", quopri.encodestring), ("base64", base64.encodebytes)]
)
def test_encoding_line_ends_and_envelope_leave_the_body_features_alone(name, encode, newline, envelope):
    raw = mail(encode(TEXT.encode()).decode(), headers=f"Content-Transfer-Encoding: {name}\n")
    assert body_names(envelope + raw.replace(b"\n", newline)) == body_names(mail(TEXT))


@pytest.mark.parametrize(
    ("header", "body", "word"),
    [
        (b"Content-Type: text/plain; charset=uft-8", b"readable text", "readable"),
        (b"Content-Type: text/plain; charset=windows-874", "ok สว".encode("cp874"), "สว"),
        (b"Content-Type: text/plain; charset=gb2312", "镕基".encode("gbk"), "镕基"),
        (b"Content-Type: text/plain; name*", b"readable text", "readable"),
        (b"Subject: =?utf-8?q?one=0Atwo?=", b"text", "two"),
        (b"Content-Transfer-Encoding: base64", b"cmVhZGFibGUgdGV4dCE=\n-- \nlist footer", "readable"),
        (b"Content-Type: multipart/mixed; boundary=missing", b"readable text", "readable"),
        (b"Content-Type: text/plain; charset=utf-8", "请立即领取免费发票".encode(), "免费"),
    ],
)
def test_readable_text_still_counts(header, body, word):
    assert word in body_names(header + b"\n\n" + body)


def test_verdicts_of_other_filters_and_delivery_headers_are_never_features():
    tagged = mail(
        "text", "***SPAM*** [SPAM] hello", "X-Spam-Flag: YES\nx-spam-status: Yes,\n\tscore=9\nDelivered-To: b\n"
    )
    assert as_lists(spam_features(read_mail(tagged))) == as_lists(spam_features(read_mail(mail("text"))))


def test_a_reported_copy_corrects_and_does_not_count_twice(engine):
    original = mail("text", headers="Message-ID: <1@example.com>\n")
    copy = b"Received: by mx\nDelivered-To: b\nX-Spam-Flag: NO\n" + original.replace(b"hello", b"[SPAM] hello")
    results = engine.teach_mail([("ham", original), ("spam", copy.replace(b"\n", b"\r\n"))])
    assert [result["outcome"] for result in results] == ["learned", "corrected"]
    assert engine.model("mail")["classes"] == {"spam": 1}


@pytest.mark.parametrize("headers", ["", "Message-ID: <same@example.com>\n"])
def test_different_messages_have_different_identities(headers):
    assert identity_of(mail("one", headers=headers)) != identity_of(mail("two", headers=headers))


def test_only_a_pdf_is_learned_from_headers_and_structure(engine):
    def pdf(number):
        headers = f'Message-ID: <{number}>\nContent-Type: application/pdf; name="invoice.pdf"\n'
        return mail("JVBERi0xLjQK", "", headers + "Content-Transfer-Encoding: base64\n")

    engine.teach_mail([*synthetic_mail(60), *(("spam", pdf(number)) for number in range(5))])
    assert "attachment: invoice" in body_names(pdf(9))
    assert engine.send(email=pdf(9))["verdict"] == "spam"


@pytest.mark.parametrize(
    "raw",
    [
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nspam1 spam2 spam3\n--b\nContent-Type: application/zip\n"
        b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(bytes(25 * 2**20)) + b"--b--\n",
        b"".join(b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (i, i) for i in range(1000)) + b"\ntext",
        b"Subject: " + b"=?utf-8?q?a?= " * 80_000 + b"\n\ntext",
        b"Content-Type: text/html\n\n" + b"<div>" * 200_000,
        b"",
    ],
    ids=["25 MB attachment", "1000 nested parts", "1 MB header", "nested html", "empty"],
)
def test_extreme_mail_gets_a_verdict(engine, raw):
    engine.teach_mail(synthetic_mail(60))
    assert engine.send(email_b64=base64.b64encode(raw).decode())["verdict"] in ("spam", "ham", "unsure")


def test_every_sample_of_real_mime_gets_a_verdict(cli, tmp_path):
    paths = [path for path in data("mime").rglob("*") if path.suffix in (".eml", ".txt") and path.parent.name != "mime"]
    ran = cli("run", "--format", "eml", *paths)
    assert len(paths) > 50
    assert (ran.status, [line["verdict"] for line in ran.lines]) == (0, ["unsure"] * len(paths))


PIECES = [b"Content-Type: ", b"multipart/mixed; boundary=b", b"text/html", b"; charset=utf-7", b"\n", b"\n\n", b"--b\n"]


@given(st.lists(st.sampled_from([*PIECES, b"+2AA-", b"Subject: =?x?b?", b"\xff", b"From ", b" "]) | st.binary()))
def test_any_bytes_can_be_read_and_stored(pieces):
    read = read_mail(b"".join(pieces))
    assert read.text.encode() and len(identity_of(b"".join(pieces))) == 32


def test_invented_charsets_are_not_remembered():
    def read(number):
        raw = mail("héllo", f"=?word{number}?q?a?=", f"Content-Type: text/plain; charset=body{number}\n")
        return read_mail(raw).subject, read_mail(raw).body

    read(0)
    remembered = len(encodings._cache)  # this is where `codecs.lookup` keeps each name that it doesn't know
    assert ({read(number) for number in range(1, 50)}, len(encodings._cache)) == ({("a", "héllo\n")}, remembered)
