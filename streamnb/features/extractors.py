"""The extractors. A model stores the name of its own, and keeps it for life.

Stored counts are keyed by an extractor's fingerprints, so a released one never changes: add the next version.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from streamnb.errors import Failure
from streamnb.features.contents import TEXT_WITH_FEATURES, Content, Fields, Readable, readable
from streamnb.features.letters import Letter
from streamnb.features.sparse import Features
from streamnb.features.v1.mail import Mail
from streamnb.features.v1.records import record_features, record_names
from streamnb.features.v1.spam import spam_features, spam_names
from streamnb.features.v1.tokens import token_features, token_names
from streamnb.features.v1.words import word_features_many, word_names


class Extractor(ABC):
    reads: tuple[str, ...] = ("text", "counts", "email")  # the kinds of content

    @abstractmethod
    def extract(self, contents: Sequence[Content]) -> Features:
        """Raises ValueError if one of them has a value that can't be counted."""

    @abstractmethod
    def names(self, content: Readable) -> dict[int, str]:
        """What people call the features, by key."""


class Words(Extractor):
    """Each word with its count."""

    def extract(self, contents: Sequence[Content]) -> Features:
        return word_features_many(_mail_as_text(contents))

    def names(self, content: Any) -> dict[int, str]:
        return word_names(content.text if isinstance(content, Mail) else content)


class Presence(Words):
    """Each word once."""

    def extract(self, contents: Sequence[Content]) -> Features:
        x = super().extract(contents)
        return x._replace(values=np.ones(len(x.keys)))


class Phrases(Extractor):
    """Words, punctuation and pairs of them, with a mail's text, subject, headers and attachments kept apart."""

    def extract(self, contents: Sequence[Any]) -> Features:
        return Features.stack([spam_features(cast(Any, readable(content))) for content in contents])

    def names(self, content: Any) -> dict[int, str]:
        return spam_names(content)


class Attributes(Extractor):
    """Each attribute and its value. Unless they are `measured`, numbers are categories."""

    reads = ("features",)

    def __init__(self, measured: bool) -> None:
        self.measured = measured

    def extract(self, contents: Sequence[Any]) -> Features:
        return Features.stack([record_features(fields.values, self.measured) for fields in contents])

    def names(self, content: Any) -> dict[int, str]:
        """Release 1 kept a record as a plain dict."""
        return record_names(content.values if isinstance(content, Fields) else content, self.measured)


class Tokens(Extractor):
    """Words with their pairs and spellings, categories, numbers by their bins, and pairs of attributes."""

    reads = ("text", "counts", "email", "features", TEXT_WITH_FEATURES)

    def extract(self, contents: Sequence[Content]) -> Features:
        return token_features(_mail_as_text(contents))

    def names(self, content: Readable) -> dict[int, str]:
        return token_names(content.text if isinstance(content, Mail) else content)


EXTRACTORS: dict[str, Extractor] = {
    "words/1": Words(),
    "presence/1": Presence(),
    "phrases/1": Phrases(),
    "records/1": Attributes(measured=True),
    "categories/1": Attributes(measured=False),
    "tokens/1": Tokens(),
}


def extractor_named(name: str) -> Extractor:
    if name not in EXTRACTORS:
        raise Failure(f"a model has the extractor {name!r}, which this release lacks: upgrade streamnb")
    return EXTRACTORS[name]


def _mail_as_text(contents: Sequence[Content]) -> list[Any]:
    return [content.mail.text if isinstance(content, Letter) else content for content in contents]
