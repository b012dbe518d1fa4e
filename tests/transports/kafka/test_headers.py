"""A record's headers fill in what its value leaves out."""

from types import SimpleNamespace

import pytest

from streamnb.messages.layout import FieldPaths, OutputSettings
from streamnb.transports.kafka.feed.records import Reader
from streamnb.transports.kafka.settings import KafkaSettings


def read(*headers):
    record = SimpleNamespace(
        topic="streamnb.input",
        partition=0,
        offset=0,
        timestamp=1,
        key=None,
        value=b'{"text": "hello"}',
        headers=headers,
    )
    return Reader(KafkaSettings(), FieldPaths(), OutputSettings()).message(record)


def test_the_user_header_is_normalised():
    assert read(("User", b'" Ann "')).user == "ann"


@pytest.mark.parametrize("name", ["by", "user"])
def test_a_header_that_is_not_utf8_is_refused(name):
    assert read((name, b"ann\xff")).cause == "malformed"
