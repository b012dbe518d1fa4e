"""An extractor turns a message's content into features. A model stores the name of its own, and keeps it for life.

Stored counts are keyed by an extractor's fingerprints, so those of ordinary, clean input must never change: add the
next version instead. A fault in reading mail, markup or quotes is mended in `reading`, for every version at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.arrays.sparse import Features
from streamnb.errors import Failure
from streamnb.features.mail.phrases_1 import spam_features, spam_names
from streamnb.features.mail.phrases_2 import visible_features, visible_names
from streamnb.features.records.attributes import record_features, record_names
from streamnb.features.records.normalising import normalised
from streamnb.features.text.reading import counted_text
from streamnb.features.text.words import word_features_many, word_names
from streamnb.features.tokens import token_features, token_names
from streamnb.messages.contents import Content
from streamnb.messages.record import TEXT_WITH_FEATURES, Record
from streamnb.messages.values.prose import with_prose_as_text
from streamnb.reading.mail.opening import MailOpening
from streamnb.reading.mail.parsed import ParsedMail
from streamnb.reading.mail.visible import VisibleMail, read_text
from streamnb.reading.text.folding import folded_words


class Extractor(ABC):
    """An extractor finds the features of messages, and can say what each feature is called."""

    reads: tuple[str, ...] = ("text", "counts", "email")  # the kinds of content that it takes

    def __init__(self, normalises: bool = False) -> None:
        self.normalises = normalises  # whether it folds the spellings of words, and gives values their types

    @abstractmethod
    def extract(self, contents: Sequence[Content]) -> Features:
        """Return the features of each content. Raise ValueError if one has a value that can't be counted."""

    @abstractmethod
    def names(self, content: Content) -> dict[int, str]:
        """Return what people call the content's features, by key."""

    def attributes(self, record: Record) -> dict[str, Any]:
        """Return a record's attributes as this extractor counts them."""
        return normalised(record.values) if self.normalises else record.values

    def read_ahead(self, mail: ParsedMail) -> MailOpening | VisibleMail:
        """Return the form of a mail that this extractor counts.

        The mail keeps it, so a caller can do this slow step on another thread before `extract`.
        """
        return mail.opening


class WordCountExtractor(Extractor):
    """This extractor gives each word with its count."""

    def extract(self, contents: Sequence[Content]) -> Features:
        return word_features_many(list(map(self._counted, contents)))

    def names(self, content: Any) -> dict[int, str]:
        return word_names(self._counted(content))

    def _counted(self, content: Content) -> Any:
        if isinstance(content, ParsedMail):
            return folded_words(content.opening.text) if self.normalises else content.opening.text
        return counted_text(content, self.normalises)


class WordPresenceExtractor(WordCountExtractor):
    """This extractor gives each word once, however often it occurs."""

    def extract(self, contents: Sequence[Content]) -> Features:
        x = super().extract(contents)
        return x._replace(values=np.ones(len(x.keys)))


class OpeningPhraseExtractor(Extractor):
    """This extractor gives the words, punctuation and pairs of those in a mail's opening.

    It keeps the text, the subject, the headers and the attachments apart.
    """

    def extract(self, contents: Sequence[Any]) -> Features:
        return Features.stack(
            [spam_features(each.opening if isinstance(each, ParsedMail) else each) for each in contents]
        )

    def names(self, content: Any) -> dict[int, str]:
        return spam_names(content.opening if isinstance(content, ParsedMail) else content)


class VisiblePhraseExtractor(Extractor):
    """This extractor gives the words, punctuation and pairs of those that a mail's recipient sees.

    It adds clues from the headers, and keeps the order of the text.
    """

    def extract(self, contents: Sequence[Any]) -> Features:
        if dict in map(type, contents):
            return Features.stack(
                [spam_features(each) if type(each) is dict else self.extract([each]) for each in contents]
            )
        return visible_features(
            [each.visible if isinstance(each, ParsedMail) else read_text(each) for each in contents]
        )

    def names(self, content: Any) -> dict[int, str]:
        if isinstance(content, dict):
            return spam_names(content)
        return visible_names(content.visible if isinstance(content, ParsedMail) else read_text(content))

    def read_ahead(self, mail: ParsedMail) -> MailOpening | VisibleMail:
        return mail.visible


class AttributeExtractor(Extractor):
    """This extractor gives each attribute and its value. Unless they are `measured`, numbers are categories."""

    reads = ("features",)

    def __init__(self, measured: bool, normalises: bool = False) -> None:
        super().__init__(normalises)
        self.measured = measured

    def extract(self, contents: Sequence[Any]) -> Features:
        return Features.stack([record_features(self.attributes(record), self.measured) for record in contents])

    def names(self, content: Any) -> dict[int, str]:
        return record_names(self.attributes(content), self.measured)

    def attributes(self, record: Record) -> dict[str, Any]:
        return normalised(record.values, self.measured) if self.normalises else record.values


class TokenExtractor(Extractor):
    """This extractor gives words with their pairs and 4-grams, categories, numbers' bins, and pairs of attributes."""

    reads = ("text", "counts", "email", "features", TEXT_WITH_FEATURES, "vector")

    def extract(self, contents: Sequence[Content]) -> Features:
        read = [each.visible.text if isinstance(each, ParsedMail) else each for each in contents]
        return token_features(read, self.normalises)

    def names(self, content: Content) -> dict[int, str]:
        return token_names(content.visible.text if isinstance(content, ParsedMail) else content, self.normalises)

    def attributes(self, record: Record) -> dict[str, Any]:
        return super().attributes(with_prose_as_text(record) if self.normalises else record)

    def read_ahead(self, mail: ParsedMail) -> MailOpening | VisibleMail:
        return mail.visible


EXTRACTORS: dict[str, Extractor] = {
    "words/1": WordCountExtractor(),
    "words/2": WordCountExtractor(normalises=True),
    "presence/1": WordPresenceExtractor(),
    "presence/2": WordPresenceExtractor(normalises=True),
    "phrases/1": OpeningPhraseExtractor(),
    "phrases/2": VisiblePhraseExtractor(),
    "records/1": AttributeExtractor(measured=True),
    "records/2": AttributeExtractor(measured=True, normalises=True),
    "categories/1": AttributeExtractor(measured=False),
    "categories/2": AttributeExtractor(measured=False, normalises=True),
    "tokens/1": TokenExtractor(),
    "tokens/2": TokenExtractor(normalises=True),
}


def extractor_named(name: str) -> Extractor:
    if name not in EXTRACTORS:
        raise Failure(f"a model has the extractor {name!r}, which this release lacks: upgrade streamnb")
    return EXTRACTORS[name]
