"""The `margin` kind."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from streamnb.models.settings import ModelSettings

if TYPE_CHECKING:
    from streamnb.models.protocol import Model


class MarginSettings(ModelSettings):
    extractor: Literal["tokens/1"] = "tokens/1"
    alpha: float = Field(0.5, ge=1e-6, le=1e6)
    prior: Literal["raw"] = "raw"

    def build(self) -> "Model":
        from streamnb.models.margin.model import MarginModel

        return MarginModel(self)
