"""A record's headers fill in what its value leaves out."""

from types import SimpleNamespace

import pytest

from streamnb.messages.layout import Layout
from streamnb.transports.kafka.feed.records import Reader
from streamnb.transports.kafka.settings import KafkaSettings


def read(*headers, key=None, value=b'{"text": "hello"}', **settings):
    record = SimpleNamespace(
        topic="streamnb.input",
        partition=0,
        offset=0,
        timestamp=1,
        key=key,
        value=value,
        headers=headers,
    )
    return Reader(KafkaSettings(**settings), Layout).message(record)


def test_the_user_header_is_normalised():
    assert read(("User", b'" Ann "')).user == "ann"


@pytest.mark.parametrize("name", ["by", "user"])
def test_a_header_that_is_not_utf8_is_refused(name):
    refusal = read((name, b"ann\xff"))
    assert (refusal.cause, f"header {name}" in str(refusal)) == ("malformed", True)


def test_an_event_id_may_be_any_bytes():
    assert read(("ce_id", b"e\xff")).id == "e\\xff"


def test_the_format_header_applies_to_the_key_too():
    frame = b"\0\0\0\0\1"
    assert read(("format", b"registry-json"), key=frame + b'"7"', value=frame + b'{"text": "a"}').id == "7"


def test_a_binary_cloudevent_is_known_by_its_id_and_not_by_its_partition_key():
    assert read(("ce_id", b"event-1"), key=b"customer-9").id == "event-1"


def test_a_topics_model_gets_the_records_that_name_none():
    topics = {"streamnb.input": {"model": "tickets"}}
    assert [read(*headers, topics=topics).model for headers in ([], [("model", b"orders")])] == ["tickets", "orders"]


def test_the_sent_header_marks_a_mail_and_nothing_else():
    mail = b'{"email": "Message-ID: <1@x>\\n\\nhello", "user": "ann"}'
    assert [read(("sent", flag), value=mail).sent for flag in (b"True", b"false")] == [True, False]
    assert not read(("sent", b"true")).sent
