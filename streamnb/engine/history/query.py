"""These are the questions that can be put to the history, and of the teachers."""

from datetime import UTC, datetime

from pydantic import AwareDatetime, Field

from streamnb.messages.message import LONGEST_NAMES
from streamnb.sections import Section

LONGEST_PAGE = 1000
LONGEST_REVIEW = 5000


class HistoryQuery(Section):
    """List the messages that were scored here, newest first. `before` is the `next` of the page before.

    A message must have every word of `search`, and words in double quotes together. `verdict` is a mail's verdict, or
    another message's predicted label.
    """

    id: str | None = Field(None, min_length=1, max_length=LONGEST_NAMES["id"])
    search: str | None = Field(None, min_length=1, max_length=1000)
    user: str | None = Field(None, pattern=r"\S", max_length=LONGEST_NAMES["user"])
    since: AwareDatetime = datetime.fromtimestamp(0, UTC)
    until: AwareDatetime | None = None
    verdict: str | None = Field(None, min_length=1, max_length=LONGEST_NAMES["label"])
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
    limit: int = Field(100, ge=1, le=LONGEST_PAGE)
    before: str | None = Field(None, pattern=r"^[0-9]{1,20}-[0-9]{1,20}-[0-9]{1,9}$")


class HistoryRow(Section):
    """These fields of a row of the history tell it from the others that have its id."""

    key: str = Field(pattern="^[0-9a-f]{16}$")
    time: AwareDatetime | None = None
    user: str | None = Field(None, max_length=LONGEST_NAMES["user"])


class ReviewQuery(Section):
    """List the unlabelled messages whose labels would teach most. Their `reason` is doubt, or random."""

    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
    limit: int = Field(20, ge=1, le=LONGEST_REVIEW)


class TeachersQuery(Section):
    """List who taught how much, and how often against a confident prediction. It counts what an undo could reach."""

    since: AwareDatetime = datetime.fromtimestamp(0, UTC)
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
