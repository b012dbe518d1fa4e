"""The `[history]` section of the config bounds the history."""

from pydantic import Field

from streamnb.sections import Section


class HistorySettings(Section):
    """The history is bounded by age and by size, and may keep no text."""

    days: float = Field(30, gt=0, le=36_500)
    max_bytes: int = Field(2**30, ge=2**20)
    text: bool = True
