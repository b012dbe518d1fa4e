"""Stored models with the extractors words/1, presence/1 and phrases/1 depend on a mail's opening."""

import base64

import pytest
from xxhash import xxh3_64_hexdigest

from streamnb.features.extractors import EXTRACTORS
from streamnb.reading.mail import mime, opening
from streamnb.reading.mail.parsed import ParsedMail


def part(kind, body, headers=""):
    return f"Content-Type: {kind}\n{headers}\n".encode() + (body if isinstance(body, bytes) else body.encode())


def encoded(kind, data, headers=""):
    return part(kind, base64.encodebytes(data), f"Content-Transfer-Encoding: base64\n{headers}")


def multipart(kind, *parts):
    inside = b"".join(b"--%b\n%b\n" % (kind.encode(), each) for each in parts)
    return part(f'multipart/{kind}; boundary="{kind}"', b"This is MIME.\n%b--%b--\n" % (inside, kind.encode()))


def whole(body, subject="[SPAM] Minutes of\n\t=?iso-8859-1?q?Z=FCrich?="):
    head = (
        "Received: from a.example by mx.example;\n Mon, 1 Jan 2024 10:00:00 +0000\nFrom: Ann <ann@a.example>\n"
        f"To: bob@b.example\nDate: Mon, 1 Jan 2024\nMessage-ID: <1@a.example>\nSubject: {subject}\nMIME-Version: 1.0\n"
    )
    return (head.encode() + body).replace(b"\n", b"\r\n")


LONG = "\n".join(f"line{number} of the minutes" for number in range(400))
PLAIN = part(
    "text/plain; charset=iso-8859-1", "Gr=FC=DFe, see you to=\nmorrow.", "Content-Transfer-Encoding: quoted-printable\n"
)
HTML = encoded("text/html; charset=utf-8", '<p>Grüße &amp; <a href="https://a.example/x?y">more</a>'.encode())
PDF = encoded("application/pdf", b"%PDF", "Content-Disposition: attachment; filename*=iso-8859-1''M%E4rz.pdf\n")
CSV = part("text/csv", "a,b", 'Content-Disposition: attachment; filename="the \\"best\\" rows.csv"\n')
NOTES = part("text/plain", "attached notes", "Content-Disposition: attachment; filename=notes.txt\n")
INNER = part("message/rfc822", b"Subject: inner\n" + multipart("alternative", PLAIN, HTML))
JAPANESE = "会議は10時〜12時です".encode("iso-2022-jp")
ORDINARY = {
    "alternatives": whole(multipart("alternative", PLAIN, HTML)),
    "attachments": whole(multipart("mixed", multipart("alternative", PLAIN, HTML), PDF, CSV, NOTES)),
    "long": whole(multipart("mixed", f"\n{LONG}".encode(), part("text/html", f"<p>{LONG.upper()[::-1]}"))),
    "large": whole(multipart("mixed", PLAIN, encoded("image/png; name=a.png", bytes(200_000)), PDF)),
    "forwarded": whole(multipart("mixed", PLAIN, INNER)),
    "no words of its own": whole(multipart("mixed", part("text/plain", ""), INNER, NOTES, PDF)),
    "japanese": whole(
        multipart("mixed", part("text/plain; charset=ISO-2022-JP", JAPANESE), PDF),
        f"=?ISO-2022-JP?B?{base64.b64encode(JAPANESE).decode()}?=",
    ),
}


@pytest.mark.parametrize(
    ("name", "count", "digest", "identity"),
    [
        ("alternatives", 122, "8e5e1ec49c283973", "2500814e2217d29912c1b5b103e75465"),
        ("attachments", 157, "d75a723dabbdd97a", "544f4c822b0a6db91020852b3bbc0496"),
        ("long", 504, "2763e557a731db90", "552094f4d805dcc1397d6c021244a529"),
        ("large", 115, "df4d754573410593", "c091a161797d77e26e0430d3e58a6df4"),
        ("forwarded", 110, "94051ba6031ed940", "7cb77292d2f8eeee541bc09c804a0d7d"),
        ("no words of its own", 137, "c485f8ccc84d26ce", "bb49bc93a11413dc0f90101c0502c592"),
        ("japanese", 124, "ae28b79478a888cd", "6e7b633c078d83504f4202a93199e896"),
    ],
)
def test_ordinary_mail_keeps_the_fingerprints_and_the_identity_that_release_2_gave_it(name, count, digest, identity):
    mail = ParsedMail(ORDINARY[name])
    keys = EXTRACTORS["phrases/1"].extract([mail]).keys
    assert (len(keys), xxh3_64_hexdigest(keys.astype("<u8").tobytes()), mail.identity) == (count, digest, identity)


@pytest.mark.parametrize("charset", ["utf-8", "cp1252"])
def test_text_that_declares_no_charset_is_read(charset):
    assert opening.read_opening(mime.read_part(part("text/plain", "grüße".encode(charset)))).body == "grüße"


@pytest.mark.parametrize(
    "raw",
    [
        b"".join(b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (i, i) for i in range(3000)),
        b"Content-Type: message/rfc822\n\n" * 4000,
        multipart("digest", *[b"\n" + part("multipart/mixed; boundary=c", "--c\n" * 499)] * 60),
        multipart("mixed", part('a/b; name="' + ";" * 60_000, "")),
        multipart("mixed", part("a/b; name*=punycode''" + "9" * 60_000, "")),
    ],
    ids=["nested parts", "nested mails", "mails of many parts", "semicolons", "a quadratic codec"],
)
def test_only_a_bounded_number_of_a_hostile_mails_parts_is_read(raw, monkeypatch):
    calls, read = [], mime._part
    monkeypatch.setattr(mime, "_part", lambda *arguments: calls.append(1) or read(*arguments))
    assert len("".join(opening.read_opening(mime.read_part(raw)))) < 10_000
    assert len(calls) <= (2 + mime.DEEPEST_MAIL) * mime.MOST_PARTS
