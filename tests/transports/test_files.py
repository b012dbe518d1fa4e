import csv
import gzip
import json

import pytest

from streamnb.errors import Failure, Refusal
from streamnb.messages.layout import Layout
from streamnb.messages.parsing import LARGEST_MESSAGE
from streamnb.transports.files.inputs import Inputs
from streamnb.transports.files.source import InputOptions
from streamnb.transports.files.tables.grid import LONGEST_ROW, REREADS, GridLine, _rows
from tests.support import mail

TABLE = "size,colour,ripe,label\n1.5,red,true,a\n,green,false,b\n"
RECORDS = [("a", {"size": 1.5, "colour": "red", "ripe": "true"}), ("b", {"colour": "green", "ripe": "false"})]


@pytest.fixture
def read(tmp_path):
    def read(name, content=None, **columns):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        items = Inputs(Layout(columns=columns), InputOptions()).read([str(tmp_path / name)])
        return [
            f"{place.rpartition(':')[2]}: {m}" if isinstance(m, Refusal) else (m.label, m.content) for place, m in items
        ]

    return read


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";").replace("1.5", "1,5"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", ", "),
        "\n" + TABLE.replace("\n", "\n,,,\n\n"),
        TABLE.replace("label", " Label").replace("size", "SIZE").replace("true", "TRUE"),
        "Fruit, autumn\n\n" + TABLE,
        "Fruit,,,\n" + TABLE,
        "sep=,\n" + TABLE.replace("\n", ",\n"),
        TABLE.replace(",green", "NA,green"),
        TABLE.replace(",green", "size,colour,ripe,label\n,green"),
        TABLE.encode("utf-16"),
        gzip.compress(TABLE.encode(), mtime=0),
    ],
)
@pytest.mark.parametrize("name", ["table.csv", "TABLE"])
def test_a_table_as_people_save_it_reads_like_the_clean_one(read, name, content):
    assert read(name, content) == RECORDS


def test_a_column_that_mixes_numbers_and_words_is_never_misread_in_silence(read, caplog):
    doors = "doors,label\n2,a\n4,a\nmany,b\n"
    assert read("t.csv", doors)[2].startswith("4: column 'doors' holds numbers, but here 'many'")
    assert read("t.csv", doors, Doors="category") == [
        ("a", {"doors": "2"}),
        ("a", {"doors": "4"}),
        ("b", {"doors": "many"}),
    ]
    assert not caplog.text
    assert read("t.csv", doors.replace("4", "few"))[0] == ("a", {"doors": "2"})
    assert "'doors' mixes numbers and words" in caplog.text
    assert "thousands or decimals" in read("t.tsv", "n\tlabel\n1,234\ta\n")[0]


def test_a_stray_quote_or_a_bad_row_costs_no_other_row(read):
    content = b'label\ttext\na\t"Hello he said\nb\t"two\nlines"\nc\tx\ty\nd\t\xff\ne\tl\xc3\xa4st\n'
    assert read("t.tsv", content) == [
        ("a", '"Hello he said'),
        ("b", "two\nlines"),
        "5: 3 cells under a header of 2, split at '\\t'",
        "6: invalid UTF-8, or a NUL; if the file has another encoding, give --encoding",
        ("e", "läst"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.csv", "1,2,x\n3,4,y\n", "not a header"),
        ("t.mbox", "just words\n", "not an mbox"),
        ("t.bin", b"\0\1", "--format"),
        ("absent.csv", None, "no such file"),
    ],
)
def test_an_unreadable_file_names_the_cause(read, name, content, words):
    with pytest.raises(Failure, match=words):
        read(name, content)


def test_bad_lines_are_named_and_the_rest_is_read(read):
    lines = [
        b'\xef\xbb\xbf{"text": "a"}\r',
        b"",
        b"nope",
        b'{"text": "\xff"}',
        b"[1]",
        b"x" * (LARGEST_MESSAGE + 9),
        b'{"text": "z"}',
    ]
    found = read("t.jsonl", b"\n".join(lines))
    assert (found[0], found[-1]) == ((None, "a"), (None, "z"))
    assert [text[:15] for text in found[1:-1]] == [
        "3: not JSON: ex",
        "4: invalid UTF-",
        "5: a message mu",
        "6: the message ",
    ]
    assert "rest can't be read" in read("t.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 99_999)[:-20])[-1]


def test_libsvm(read):
    assert read("train", "+1 3:2 7:0.5 # note\n\n2\t3:1\n") == [("+1", {"3": 2, "7": 0.5}), ("2", {"3": 1})]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_an_mbox_splits_only_at_envelopes(read, newline):
    envelope = b"From a@example.com Mon Jan  1 00:00:00 2024\n"
    box = b"\xef\xbb\xbf" + envelope + mail("From here on\n>From there") + b"\n" + envelope + mail("two")
    found = [content.replace(newline, b"\n").strip() for _, content in read("Junk", box.replace(b"\n", newline))]
    assert found == [mail("From here on\nFrom there").strip(), mail("two").strip()]


def test_a_maildir_leaves_out_its_other_folders(read, tmp_path):
    for name in ("cur/1:2,S", "new/2", "tmp/3", ".Junk/cur/4", "dovecot.index"):
        (tmp_path / "box" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "box" / name).write_text(f"Subject: {name}")
    assert read("box") == [(None, b"Subject: cur/1:2,S"), (None, b"Subject: new/2")]
    assert read("index", "spam box/new/2\nham gone\n")[0] == ("spam", b"Subject: new/2")
    assert "can't read" in read("index")[1]


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "12.5", "2,000", "-1,000,000"],
        ["1.234,5", "12,5", "2.000", "-1.000.000"],
        ["1 234,5", "12,5", "2\u00a0000", "\u22121\u202f000\u202f000"],
        ["1'234.5", "12.5", "2'000", "-10,00,000"],
        ["$1,234.50", "$12.50", "$2,000", "($1,000,000.00)"],
        ["1.234,50 €", "12,50 €", "2.000 €", "-1.000.000 €"],
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_numbers_as_spreadsheets_write_them(read, cells, separator):
    table = "".join(f'"{cell}"{separator}a\n' for cell in cells)
    assert [record["n"] for _, record in read("t.csv", f"n{separator}label\n{table}")] == [
        1234.5,
        12.5,
        2000,
        -1e6,
    ]


def test_a_number_that_could_be_read_in_two_ways_is_named(read):
    assert "thousands or decimals" in read("t.tsv", "n\tlabel\n1,5\ta\n1.5\ta\n1.234\ta\n")[2]
    assert "thousands or decimals" in read("t.csv", "n;label\n1.200 €;a\n950 €;a\n", n="number")[0]
    assert read("t.csv", 'n,label\n"$1,200",a\n$950,a\n', n="number")[0] == ("a", {"n": 1200})
    assert read("t.csv", "n,label\n" + "".join(f"{i}.5 knots,a\n" for i in range(12)))[0] == ("a", {"n": 0.5})


@pytest.mark.parametrize("name", ["t.json", "t"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_reads_like_json_lines(read, name, indent):
    messages = [{"text": '"]},\\' * size, "label": "a"} for size in (1, 100_000, 2)]
    wanted = [("a", message["text"]) for message in messages]
    assert read(name, json.dumps(messages, indent=indent)) == wanted
    assert read(name, "".join(json.dumps(message, indent=1) for message in messages)) == wanted


def test_a_bad_element_of_an_array_costs_the_others_nothing(read):
    first, number, broken, last, rest = read("t.json", '[{"text": "a"}, 5, {"text": oops}, {"text": "z"}, {"te')
    assert (first, last) == ((None, "a"), (None, "z"))
    assert (number[:12], broken[:11], "cut short" in rest) == ("2: a message", "3: not JSON", True)


@pytest.mark.parametrize("line", ["x" * (LONGEST_ROW + 1), "," * 300_000 + "x"], ids=["long", "wide"])
def test_a_row_over_the_limit_is_refused_and_the_rest_is_read(read, line):
    first, refused, last = read("t.csv.gz", gzip.compress(f"text,label\na,b\n{line}\nc,d\n".encode(), 1))
    assert (first, refused[:28], last) == (("b", "a"), "3: the row is over the limit", ("d", "c"))


def test_unpaired_quotes_send_the_reader_back_only_a_few_times(monkeypatch):
    reads, reader = [], csv.reader
    monkeypatch.setattr(csv, "reader", lambda lines, **how: reader((reads.append(1) or x for x in lines), **how))
    assert len(list(_rows((GridLine(number, 'a","b\n') for number in range(2000)), ","))) == 2000
    assert len(reads) <= 2000 * (REREADS + 2)


def test_another_columns_decimal_mark_never_changes_a_number_in_silence(read, caplog):
    assert read("t.csv", "kilos;rate;label\n1,250;2.1;a\n")[0] == ("a", {"kilos": 1.25, "rate": 2.1})
    assert "column 'kilos' has '1,250'" in caplog.text


def test_a_first_line_that_only_starts_like_an_array_costs_no_other_line(read):
    assert read("t.jsonl", '[{"text": "a"\n{"text": "b"}\n')[1:] == [(None, "b")]
