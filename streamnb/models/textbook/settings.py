"""The four textbook kinds."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from streamnb.models.settings import ModelSettings

if TYPE_CHECKING:
    from streamnb.models.protocol import Model


class _WordSettings(ModelSettings):
    alpha: float = Field(0.05, ge=0, le=1e6)


class _RecordSettings(ModelSettings):
    takes_m = True

    alpha: float = Field(0.5, ge=0, le=1e6)

    def build(self) -> "Model":
        from streamnb.models.textbook.model import RecordsModel

        return RecordsModel(self)


class MultinomialSettings(_WordSettings):
    extractor: Literal["words/1"] = "words/1"

    def build(self) -> "Model":
        from streamnb.models.textbook.model import MultinomialModel

        return MultinomialModel(self)


class BernoulliSettings(_WordSettings):
    extractor: Literal["presence/1"] = "presence/1"

    def build(self) -> "Model":
        from streamnb.models.textbook.model import BernoulliModel

        return BernoulliModel(self)


class MixedSettings(_RecordSettings):
    extractor: Literal["records/1"] = "records/1"


class CategoricalSettings(_RecordSettings):
    extractor: Literal["categories/1"] = "categories/1"
