"""This module defines the settings of the `margin` kind."""

from typing import ClassVar, Literal

from pydantic import Field

from streamnb.models.settings import ModelSettings


class MarginSettings(ModelSettings):
    """A margin model needs some smoothing, and takes no prior, since it learns how much the classes' sizes count."""

    takes_encoder: ClassVar[bool] = True

    extractor: Literal["tokens/1", "tokens/2"] = "tokens/2"
    alpha: float = Field(0.5, ge=1e-6, le=1e6)
    prior: Literal["raw"] = "raw"
