"""This module defines the settings of the four textbook kinds."""

from typing import Literal

from pydantic import Field

from streamnb.models.settings import ModelSettings


class _WordSettings(ModelSettings):
    alpha: float = Field(0.05, ge=0, le=1e6)


class _RecordSettings(ModelSettings):
    takes_m = True

    alpha: float = Field(0.5, ge=0, le=1e6)


class MultinomialSettings(_WordSettings):
    """The `multinomial` kind reads words with their counts."""

    extractor: Literal["words/1", "words/2"] = "words/2"


class BernoulliSettings(_WordSettings):
    """The `bernoulli` kind reads which words are present."""

    extractor: Literal["presence/1", "presence/2"] = "presence/2"


class MixedSettings(_RecordSettings):
    """The `mixed` kind reads records whose numbers are measurements."""

    extractor: Literal["records/1", "records/2"] = "records/2"


class CategoricalSettings(_RecordSettings):
    """The `categorical` kind reads records in which every value is a category."""

    extractor: Literal["categories/1", "categories/2"] = "categories/2"
