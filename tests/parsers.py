"""This module lists streamnb's own parsers, and makes seeded bad input for each. The fuzzing benchmark uses it too."""

import asyncio
import io
import random
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
from pydantic_core import to_json
from xxhash import xxh3_64_intdigest, xxh3_128_digest

from streamnb.errors import Failure, Refusal
from streamnb.features.extractors import EXTRACTORS
from streamnb.features.records.normalising import normalised
from streamnb.features.text.words import word_features
from streamnb.journal import snapshots
from streamnb.journal.entries import Hashes, Messages, Undo
from streamnb.messages.contents import stored_content
from streamnb.messages.layout import FieldPaths, Layout, OutputSettings
from streamnb.migrations import entries as migrated_entries
from streamnb.migrations import snapshots as migrated_snapshots
from streamnb.reading.html.budget import Budget
from streamnb.reading.html.page import read_page
from streamnb.reading.html.tag_stripper import opening_text, without_tags
from streamnb.reading.links import real_host
from streamnb.reading.mail.header_block import header_evidence, identifying_fields
from streamnb.reading.mail.mime import attached_mails
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.reading.mail.visible import read_text
from streamnb.reading.text.folding import folded_words
from streamnb.reading.text.parts import text_parts
from streamnb.transports.files.lines import read_jsonl
from streamnb.transports.files.mbox import read_mbox
from streamnb.transports.files.source import InputStream, Unreadable
from streamnb.transports.files.tables.grid import read_grid
from streamnb.transports.files.tables.reader import TableReader
from streamnb.transports.kafka.feed.avro import AvroSchema
from streamnb.transports.kafka.journal.records import journal_records, unpack
from streamnb.transports.spamd import server
from streamnb.transports.spamd.marking import mark
from tests.support import entry_of_release_1

MAIL = (
    b"Received: by mx; Mon, 1 Jan 2024\nFrom: =?utf-8?q?Ann?= <a@example.com>\nSubject: [SPAM] hi\nX-Spam-Flag: NO\n"
    b'Content-Type: multipart/mixed; boundary="b"\n\n--b\nContent-Type: text/plain; charset=utf-7\n'
    b"Content-Transfer-Encoding: base64\n\naGk=\n-- \n--b\nContent-Type: text/html\n\n<p>hi&amp;</p>\n--b\n"
    b'Content-Type: message/rfc822\n\nContent-Type: image/png; name*0="a"; name*1="b"\n\nx\n--b--\n'
)
WRAPPED = (
    b"Authentication-Results: mx (a); dkim=pass header.d=a.example\nFrom: a@a.example\nReferences: <a@b>\n"
    b"Content-Type: application/pkcs7-mime\n\n0\x80\x06\t*\x86H\x86\xf7\x0d\x01\x07\x02"
    b"\x06\t*\x86H\x86\xf7\x0d\x01\x07\x01\xa0\x80\x24\x80\x04\x81\x70"
    b"\nbegin 644 a.txt\n#86)C\n`\nend\n-----BEGIN PGP MESSAGE-----\nHash: a\n\nb"
)
LESSON = Messages(
    time=1.0,
    model="text",
    hashes=Hashes(*np.ones((len(Hashes._fields), 1), np.uint64)),
    features={"words/1": word_features("a b b")},
    spellings=["label"],
    labels=np.zeros(1, np.int32),
    sample_weights=np.ones(1),
    excerpts=["a b"],
)
OLD_LESSON = entry_of_release_1("message", 1.0, "text", "id", "hash", "label", text="a b b")


def mutated(sample, seed, repeats):
    """Return the sample with a few pieces cut, changed, moved, or repeated up to `repeats` times."""
    chance, data = random.Random(seed), bytearray(sample)
    for _ in range(chance.randint(1, 5)):
        start = chance.randrange(len(data) + 1)
        stop = start + chance.choice([1, 1, 2, 3, 8, 30, 80])
        moved = sample[chance.randrange(len(sample)) :][: chance.randint(1, 30)]
        many = data[start:stop] * (chance.randint(2, repeats) if len(data) < 10 * repeats else 1)
        data[start:stop] = chance.choice([b"", chance.randbytes(chance.randint(1, 3)), moved, many, many])
    return bytes(data)


def _rows(read, data):
    with suppress(Unreadable):
        numbers = [number for number, _ in read(InputStream("sample", io.BufferedReader(io.BytesIO(data)), False))]
        assert numbers == sorted(set(numbers))


def _mail(data):
    mail = ParsedMail(data)
    for name in ("phrases/1", "phrases/2"):
        x = EXTRACTORS[name].extract([mail])
        assert len(set(x.keys.tolist())) == len(x.keys) < 50_000
    assert to_json(
        [
            stored_content(mail),
            mail.author,
            mail.source,
            mail.authentication(None),
            mail.references,
            len(attached_mails(data)),
        ]
    )


def _headers(data):
    assert len(header_evidence(data)) <= 6000 and identifying_fields(data).count(b"\n") == 3


def _html(data):
    markup = data.decode(errors="replace")
    assert len(opening_text(markup, 3000)) < 3100 and len(without_tags(markup)) <= len(markup)


def _page(data):
    page = read_page(data.decode(errors="replace"), Budget())
    assert len(read_text(page.text, list(map(real_host, page.links))).body) < 31_000


def _marking(data):
    head, body = mark(data, ["X-Spam-Status: No"])
    assert data.endswith(body) and b"\nx-spam-flag:" not in head.lower()


def _avro(data):
    fields = [
        {"name": "text", "type": "string"},
        {"name": "replies", "type": {"type": "array", "items": ["null", "Post"]}},
    ]
    with suppress(Refusal):
        assert "text" in AvroSchema({"type": "record", "name": "Post", "fields": fields}, {}).decode(data)


def _spamd(data):
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(data)
        reader.feed_eof()
        with suppress(server.Rejected):
            await server._read_request(reader)
            headers, body = await server._read_headers(reader), bytearray()
            await server.Spamd._read_body(SimpleNamespace(_buffered=0), reader, headers, body)
            assert body in data

    asyncio.run(read())


def _entries(data):
    """Decode entries with their checksums made to match, or nothing behind those would be tried."""
    for entry in unpack(data):
        with suppress(Failure):
            checked = entry[13:] if entry[0] == 1 else entry[9:]
            migrated_entries.decode(entry[:1] + xxh3_64_intdigest(checked).to_bytes(8, "little") + entry[9:])


def _snapshot(data):
    with suppress(Failure):
        assert isinstance(migrated_snapshots.decode(data[:12] + xxh3_128_digest(data[36:]) + data[28:]), dict)


PARSERS = {
    "mail": (_mail, MAIL),
    "wrapped mail": (_mail, WRAPPED),
    "headers": (_headers, MAIL),
    "html": (_html, b'<style>p{}</style><!-- c --><a href="http://x.example/?q">caf\xc3\xa9&#233;&nbsp;</a><script>'),
    "page": (
        _page,
        "<style>/* c */ .a, p#b {font-size: 1.5em; color: rgba(1,2,3,.5)} @media x {i {}} td > [a=b] ~ *:hover {"
        "background: hsl(1 2% 3%) url(x); font: 0/0 a}</style><!--[if mso]>o<![endif]--><p class=a id=b "
        "style='opacity:0'><a href='//google.com/url?q=//xn--a.b'>z&#08203;&zwnj;i"
        '<a href="http://u@x.example/">pаy</a><img alt=𝐚><!-- c --><td>'.encode(),
    ),
    "marking": (_marking, MAIL),
    "mbox": (
        lambda data: _rows(read_mbox, data),
        b"From a Mon\nContent-Length: 9\n\n>From x\n\nFrom a Mon Jan 1 0:00 2024\n" + MAIL,
    ),
    "table": (
        lambda data: _rows(
            lambda source: TableReader(Layout()).read(read_grid(source, ",", ["label"]), lambda: iter(()), False), data
        ),
        b'Title\nn,"c d",label\n"1,234.5","two\n""lines""",a\n($3.5),x,b\r\n1 234,y;z,"a"\n',
    ),
    "json array": (
        lambda data: _rows(lambda source: read_jsonl(source, Layout()), data),
        b'[{"text": "a]\\"", "label": 1},\n {"features": {"a": [1.5]}}, "x", 5, {"counts": "a:1"}]',
    ),
    "message": (
        Layout().parse,
        b'{"id": 1, "counts": {"a": 1, "b": null}, "features": {"a": "e\xcc\x81"}, "email_b64": "aGk=", "by": "x"}',
    ),
    "paths": (
        Layout(FieldPaths(text=["a.b", "a.c"], features=["a.d", "e"], label="a.d.f"), OutputSettings(keep=["a"])).parse,
        b'{"a": {"b": "x", "c": null, "d": {"f": 1, "g": {"h": true}}}, "e": 2.5, "a.c": "y"}',
    ),
    "change event": (
        Layout(FieldPaths(id="payload.after.i", text="payload.after.t", features="payload.after")).parse,
        b'{"schema": {"fields": [{"field": "after", "fields": [{"field": "d", "name": "Decimal", "parameters": '
        b'{"scale": "2"}}]}]}, "payload": {"op": "u", "after": {"i": {"$oid": "a"}, "t": "\\ud83d", "d": "AkIg", '
        b'"v": [{"scale": 1, "value": "AQ=="}, {"$date": {"$numberLong": "1"}}], "j": "{\\"a\\": 1}"}}}',
    ),
    "ticket": (
        lambda data: list(map(folded_words, text_parts(data.decode(errors="replace")))),
        "Hi\n<p>İ&amp;<br><blockquote>a</blockquote></p>\n\fb😀\n-- \nA\nOn 1:00 A wrote:\n> c".encode(),
    ),
    "values": (
        lambda data: [normalised({"at": each}) for each in data.decode(errors="replace").split("|")],
        b"2026-03-14T15:05:00Z|14/03/26 3:05 pm|Sat, 14 Mar 2026|($1,480.00)|1773500700|20260314|2.5e3 kg",
    ),
    "avro": (_avro, b"\x02a\x02\x02\x02b\x00\x00"),
    "spamd": (_spamd, b"PROCESS SPAMC/1.5\r\nUser: ann\r\nContent-length: 12\r\n\r\nTo: b\n\nhello"),
    "entries": (_entries, next(journal_records([LESSON, Undo(time=1.0, model=None, teacher=1, since=0.0)]))),
    "entries of release 1": (_entries, len(OLD_LESSON).to_bytes(4, "little") + OLD_LESSON),
    "snapshot": (
        _snapshot,
        b"".join(snapshots.encode({"a": {"b": np.ones((2, 2))}, "c": np.arange(3), "d": [1, "x"]})),
    ),
}
