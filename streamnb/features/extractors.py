"""The extractors. A model stores the name of its own, and keeps it for life.

Stored counts are keyed by an extractor's fingerprints, so a released one never changes: add the next version.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from streamnb.errors import Failure
from streamnb.features.letters import Letter
from streamnb.features.sparse import Features
from streamnb.features.v1.mail import Mail
from streamnb.features.v1.records import record_features, record_names
from streamnb.features.v1.spam import spam_features, spam_names
from streamnb.features.v1.words import word_features_many, word_names

Content = str | dict[str, Any] | Letter
Kept = str | dict[str, Any] | list[str]  # content, or the start of it, as plain data

EXCERPT_CHARACTERS, KEPT_CHARACTERS, KEPT_ITEMS = 600, 3000, 100


class Extractor(ABC):
    reads: tuple[str, ...] = ("text", "counts", "email")  # the kinds of content
    width = 1  # features for each word or attribute

    @abstractmethod
    def extract(self, contents: Sequence[Content]) -> Features:
        """Raises ValueError if one of them has a value that can't be counted."""

    @abstractmethod
    def names(self, kept: Kept) -> dict[int, str]:
        """What people call the features, by key."""

    def whole(self, content: Content) -> Kept:
        """All that `names` needs."""
        return content.mail.text if isinstance(content, Letter) else content

    def keep(self, content: Content) -> Kept:
        """What the history keeps."""
        return _start(self.whole(content), KEPT_CHARACTERS)

    def shown(self, kept: Kept) -> dict[str, Any]:
        """What was kept, as the field of a message."""
        return {"text" if isinstance(kept, str) else "counts": kept}

    def excerpt(self, content: Content) -> Kept:
        """The little that the sample keeps, to describe clusters in words."""
        return _start(content.mail.text if isinstance(content, Letter) else content, EXCERPT_CHARACTERS)


class Words(Extractor):
    """Each word with its count."""

    def extract(self, contents: Sequence[Content]) -> Features:
        return word_features_many([each.mail.text if isinstance(each, Letter) else each for each in contents])

    def names(self, kept: Any) -> dict[int, str]:
        return word_names(kept)


class Presence(Words):
    """Each word once."""

    def extract(self, contents: Sequence[Content]) -> Features:
        x = super().extract(contents)
        return x._replace(values=np.ones(len(x.keys)))


class Phrases(Extractor):
    """Words, punctuation and pairs of them, with a mail's text, subject, headers and attachments kept apart."""

    def extract(self, contents: Sequence[Content]) -> Features:
        return Features.stack([spam_features(each.mail if isinstance(each, Letter) else each) for each in contents])

    def names(self, kept: Kept) -> dict[int, str]:
        return spam_names(Mail(*kept) if isinstance(kept, list) else kept)

    def whole(self, content: Content) -> Kept:
        return list(content.mail) if isinstance(content, Letter) else content

    def shown(self, kept: Kept) -> dict[str, Any]:
        return super().shown(Mail(*kept).text if isinstance(kept, list) else kept)


class Attributes(Extractor):
    """Each attribute and its value. Unless they are `measured`, numbers are categories."""

    reads = ("features",)
    width = 2

    def __init__(self, measured: bool) -> None:
        self.measured = measured

    def extract(self, contents: Sequence[Any]) -> Features:
        return Features.stack([record_features(record, self.measured) for record in contents])

    def names(self, kept: Any) -> dict[int, str]:
        return record_names(kept, self.measured)

    def shown(self, kept: Kept) -> dict[str, Any]:
        return {"features": kept}


EXTRACTORS: dict[str, Extractor] = {
    "words/1": Words(),
    "presence/1": Presence(),
    "phrases/1": Phrases(),
    "records/1": Attributes(measured=True),
    "categories/1": Attributes(measured=False),
}


def extractor_named(name: str) -> Extractor:
    if name not in EXTRACTORS:
        raise Failure(f"a model has the extractor {name!r}, which this release lacks: upgrade streamnb")
    return EXTRACTORS[name]


def _start(kept: Kept, characters: int) -> Kept:
    """A mail's sections are bounded as they are read."""
    if isinstance(kept, str):
        return kept[:characters]
    if isinstance(kept, dict):
        short = ((name, value) for name, value in kept.items() if len(name) + len(str(value)) < 200)
        return dict(islice(short, KEPT_ITEMS))
    return kept
