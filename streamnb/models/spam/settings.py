"""This module defines the settings of the `filter` kind."""

from typing import Literal, Self

from pydantic import Field, model_validator

from streamnb.models.mail_settings import MailSettings


class FilterSettings(MailSettings):
    """A filter also calibrates on sampled mail that nobody reported, so it needs the sample."""

    needs_sample = True

    extractor: Literal["phrases/1", "phrases/2"] = "phrases/2"
    alpha: float = Field(0.1, ge=0, le=1e6)

    @model_validator(mode="after")
    def _is_smoothed(self) -> Self:
        if self.alpha < 1e-6:
            raise ValueError("a filter's alpha must be above 0")
        return self
