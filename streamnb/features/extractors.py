"""The extractors. A model stores the name of its own, and keeps it for life.

Stored counts are keyed by an extractor's fingerprints, so a released one never changes: add the next version.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.errors import Failure
from streamnb.features.mail import phrases_2 as v2
from streamnb.features.mail.phrases_1 import spam_features, spam_names
from streamnb.features.records.attributes import record_features, record_names
from streamnb.features.text.words import word_features_many, word_names
from streamnb.features.tokens import token_features, token_names
from streamnb.messages.contents import Content
from streamnb.messages.record import TEXT_WITH_FEATURES, Record
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.reading.mail.visible import read_text


class Extractor(ABC):
    reads: tuple[str, ...] = ("text", "counts", "email")  # the kinds of content

    @abstractmethod
    def extract(self, contents: Sequence[Content]) -> Features:
        """Raises ValueError if one of them has a value that can't be counted."""

    @abstractmethod
    def names(self, content: Content) -> dict[int, str]:
        """What people call the features, by key."""

    def read(self, letter: ParsedMail) -> Any:
        """The version of a mail's reading that it takes."""
        return letter.v1


class Words(Extractor):
    """Each word with its count."""

    def extract(self, contents: Sequence[Content]) -> Features:
        return word_features_many([each.v1.text if isinstance(each, ParsedMail) else each for each in contents])

    def names(self, content: Any) -> dict[int, str]:
        return word_names(content.v1.text if isinstance(content, ParsedMail) else content)


class Presence(Words):
    """Each word once."""

    def extract(self, contents: Sequence[Content]) -> Features:
        x = super().extract(contents)
        return x._replace(values=np.ones(len(x.keys)))


class Phrases(Extractor):
    """Words, punctuation and pairs of them, with a mail's text, subject, headers and attachments kept apart."""

    def extract(self, contents: Sequence[Any]) -> Features:
        return Features.stack([spam_features(each.v1 if isinstance(each, ParsedMail) else each) for each in contents])

    def names(self, content: Any) -> dict[int, str]:
        return spam_names(content.v1 if isinstance(content, ParsedMail) else content)


class Seen(Extractor):
    """The same of what the recipient sees, with clues from the headers, and in the order of the text."""

    def extract(self, contents: Sequence[Any]) -> Features:
        if dict in map(type, contents):
            return Features.stack(
                [spam_features(each) if type(each) is dict else self.extract([each]) for each in contents]
            )
        return v2.spam_features([each.v2 if isinstance(each, ParsedMail) else read_text(each) for each in contents])

    def names(self, content: Any) -> dict[int, str]:
        if isinstance(content, dict):
            return spam_names(content)
        return v2.spam_names(content.v2 if isinstance(content, ParsedMail) else read_text(content))

    def read(self, letter: ParsedMail) -> Any:
        return letter.v2


class Attributes(Extractor):
    """Each attribute and its value. Unless they are `measured`, numbers are categories."""

    reads = ("features",)

    def __init__(self, measured: bool) -> None:
        self.measured = measured

    def extract(self, contents: Sequence[Any]) -> Features:
        return Features.stack([record_features(fields.values, self.measured) for fields in contents])

    def names(self, content: Any) -> dict[int, str]:
        """Release 1 kept a record as a plain dict."""
        return record_names(content.values if isinstance(content, Record) else content, self.measured)


class Tokens(Extractor):
    """Words with their pairs and spellings, categories, numbers by their bins, and pairs of attributes."""

    reads = ("text", "counts", "email", "features", TEXT_WITH_FEATURES)

    def extract(self, contents: Sequence[Content]) -> Features:
        return token_features([each.v2.text if isinstance(each, ParsedMail) else each for each in contents])

    def names(self, content: Content) -> dict[int, str]:
        return token_names(content.v2.text if isinstance(content, ParsedMail) else content)

    def read(self, letter: ParsedMail) -> Any:
        return letter.v2


EXTRACTORS: dict[str, Extractor] = {
    "words/1": Words(),
    "presence/1": Presence(),
    "phrases/1": Phrases(),
    "phrases/2": Seen(),
    "records/1": Attributes(measured=True),
    "categories/1": Attributes(measured=False),
    "tokens/1": Tokens(),
}


def extractor_named(name: str) -> Extractor:
    if name not in EXTRACTORS:
        raise Failure(f"a model has the extractor {name!r}, which this release lacks: upgrade streamnb")
    return EXTRACTORS[name]
