"""The four textbook kinds."""

from typing import Literal

from pydantic import Field

from streamnb.models.settings import ModelSettings


class _WordSettings(ModelSettings):
    alpha: float = Field(0.05, ge=0, le=1e6)


class _RecordSettings(ModelSettings):
    takes_m = True

    alpha: float = Field(0.5, ge=0, le=1e6)


class MultinomialSettings(_WordSettings):
    extractor: Literal["words/1"] = "words/1"


class BernoulliSettings(_WordSettings):
    extractor: Literal["presence/1"] = "presence/1"


class MixedSettings(_RecordSettings):
    extractor: Literal["records/1"] = "records/1"


class CategoricalSettings(_RecordSettings):
    extractor: Literal["categories/1"] = "categories/1"
