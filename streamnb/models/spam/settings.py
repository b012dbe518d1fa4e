"""The `filter` kind."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from streamnb.models.settings import ModelSettings

if TYPE_CHECKING:
    from streamnb.models.protocol import Model


class FilterSettings(ModelSettings):
    gives_verdicts = True

    extractor: Literal["phrases/1", "phrases/2"] = "phrases/2"
    alpha: float = Field(0.1, ge=0, le=1e6)

    def build(self) -> "Model":
        from streamnb.models.spam.model import FilterModel

        return FilterModel(self)

    @model_validator(mode="after")
    def _is_smoothed(self) -> Self:
        if self.alpha < 1e-6:
            raise ValueError("a filter's alpha must be above 0")
        return self
