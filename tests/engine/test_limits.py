"""The bounds that keep a small input cheap. benchmarks/hostile.py times them."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from streamnb.errors import Refusal
from streamnb.features.text import words
from streamnb.messages import parsing
from streamnb.messages.layout import Layout
from streamnb.messages.message import MessageFields
from streamnb.reading.text.folding import MOST_ACCENTS

VALUES = st.recursive(
    st.none() | st.integers() | st.text(',[{"\\a'),
    lambda inner: st.lists(inner, min_size=1) | st.dictionaries(st.text(',"\\'), inner, min_size=1),
)


def count_values(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + count_values(child) for child in children)


@given(VALUES)
def test_values_are_counted_exactly_whatever_their_strings_hold(value):
    data, count = json.dumps([value]).encode(), count_values([value])
    assert parsing.parse_json(data, count) == [value]
    with pytest.raises(Refusal, match="limit"):
        parsing.parse_json(data, count - 1)


@pytest.mark.parametrize(
    "fields",
    [{"features": {str(i): [] for i in range(175_000)}}, {"ignored": [0] * 200_001}, {"counts": "a:1 " * 200_001}],
    ids=["attributes", "an ignored field", "a LibSVM row"],
)
def test_too_many_values_are_refused_before_they_are_built(fields):
    assert Layout().parse(json.dumps(fields).encode()).cause == "too_large"


def test_commas_in_a_long_text_are_no_values():
    assert len(Layout().parse(json.dumps({"text": '",[\\' * 300_000}).encode()).content) == 1_200_000


@pytest.mark.parametrize("field", ["features", "counts"])
def test_validation_stops_at_the_first_bad_value(field):
    with pytest.raises(ValidationError) as raised:
        MessageFields(**{field: {str(i): {} for i in range(1000)}})
    assert raised.value.error_count() < 5


def test_a_run_of_accents_is_normalised_in_short_pieces(monkeypatch):
    lengths, normalize = [], unicodedata.normalize
    monkeypatch.setattr(unicodedata, "normalize", lambda form, text: lengths.append(len(text)) or normalize(form, text))
    words.word_features("a" + "\u0301\u0316" * 1000)
    assert max(lengths) <= 1 + MOST_ACCENTS
    assert words.encode("cafe\u0301 " + "─" * 99) == ("café " + "─" * 99).encode()


def test_each_message_of_a_batch_has_the_limit_of_one():
    small, large = {"text": "a", "ignored": [[0]] * 500}, {"ignored": [0] * 200_001}
    assert len(parsing.parse_batch(json.dumps([small] * 900).encode())) == 900
    for body in ([small, large, small], [large], large, [small] * 2100):
        with pytest.raises(Refusal, match="limit"):
            parsing.parse_batch(json.dumps(body).encode())
