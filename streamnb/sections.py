"""This module holds the base class of every config section and request body."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A section is frozen, and refuses unknown keys and numbers that aren't finite."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)
