"""These tests cover the tokeniser and the tag stripper."""

import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from streamnb.features.mail.phrases_1 import spam_features, spam_names
from streamnb.features.text.words import word_features, word_features_many, word_names
from streamnb.reading.html.tag_stripper import opening_text
from tests.support import as_lists


def counted(x):
    features, names = word_features(x), word_names(x)
    return {names[key]: value for key, value in zip(features.keys.tolist(), features.values, strict=True)}


@given(st.text("abAB_19 éÉßжЖ.,!\n\0€😀"))
def test_words_are_the_lower_cased_runs_of_word_characters(text):
    assert counted(text) == Counter(re.findall(r"\w+", text.lower()))


@given(st.lists(st.text(), min_size=1))
def test_a_batch_equals_its_messages(texts):
    for together, text in zip(word_features_many(texts).split(), texts, strict=True):
        assert as_lists(together) == as_lists(word_features(text))


@given(st.text())
def test_every_spam_feature_has_a_name(text):
    assert set(spam_features(text).keys.tolist()) == set(spam_names(text))


def test_counted_words_have_the_keys_of_tokenised_ones():
    assert as_lists(word_features({"to": 2, "be": 1, "never": 0})) == as_lists(word_features("To be, to"))


def test_scripts_without_spaces_give_pairs_of_characters():
    assert counted("免费发票 x 猫") == {"免费": 1, "费发": 1, "发票": 1, "x": 1, "猫": 1}
    assert counted("नमस्ते दुनिया") == {"नमस्ते": 1, "दुनिया": 1}


def test_html_gives_what_is_seen_and_where_links_lead():
    markup = '<style>p {x: y}</style><P>Ch<!-- x -->eap &amp; <a HREF="http://shop.example/a?id=7">good</a> 1 < 2'
    assert opening_text(markup, 100).split() == ["cheap", "&", "http://shop.example/a", "good", "1", "<", "2"]


def test_accents_count_alike_whether_composed_or_not():
    assert word_features("Cafe\u0301").keys.tolist() == word_features("caf\u00e9").keys.tolist()
