"""These requests are what an operator can ask for besides lessons. Their docstrings also describe the HTTP routes."""

import os
from typing import ClassVar, Self

from pydantic import AliasChoices, AwareDatetime, Field, model_validator

from streamnb.messages.message import LONGEST_NAMES
from streamnb.messages.values.declared import ColumnType
from streamnb.sections import Section

ACTION_ID = r"^[0-9a-fA-F]{16}$"


def new_action_id() -> str:
    """Make the id of a request or a command that teaches. It is never 0."""
    return f"{int.from_bytes(os.urandom(8)) | 1:016x}"


class ActionRequest(Section):
    """A request is the body of a POST to its `route`."""

    route: ClassVar[str]


class UndoRequest(ActionRequest):
    """Take back what fits all that is given: a teacher, a time, an action. What others said stays or returns."""

    route = "/v1/undo"
    by: str | None = Field(None, max_length=LONGEST_NAMES["by"])
    since: AwareDatetime | None = None
    action: str | None = Field(None, pattern=ACTION_ID)
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
    dry_run: bool = False

    @model_validator(mode="after")
    def _is_narrowed(self) -> Self:
        if self.by is None and self.since is None and self.action is None:
            raise ValueError("give by, since or action")
        return self


class EraseRequest(ActionRequest):
    """Take back the lessons of a sender, or of a message by its id or Message-ID, and remove their text.

    For a user, remove their opinions, and the text of the messages that were scored for them.
    """

    route = "/v1/erase"
    address: str | None = Field(None, pattern="@", max_length=1000)
    id: str | None = Field(None, min_length=1, max_length=LONGEST_NAMES["id"])
    user: str | None = Field(None, min_length=1, max_length=LONGEST_NAMES["by"])

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if [self.address, self.id, self.user].count(None) != 2:
            raise ValueError("give either address, id or user")
        return self


class LabelClusterRequest(ActionRequest):
    """Teach a cluster's recent confident members, and correct those that had its earlier label.

    A dry run's answer has a `preview`. With that, just the messages of the dry run are taught.
    """

    route = "/v1/clusters/label"
    model: str = Field(max_length=LONGEST_NAMES["model"])
    cluster: int = Field(ge=0, lt=2**62)
    label: str = Field(min_length=1, max_length=LONGEST_NAMES["label"])
    by: str | None = Field(None, min_length=1, max_length=LONGEST_NAMES["by"])
    dry_run: bool = False
    preview: str | None = Field(None, pattern=ACTION_ID)


class WithdrawOpinionRequest(ActionRequest):
    """End a user's opinion of a sender, which is given by the `source` that the list of opinions has for it."""

    route = "/v1/opinions/withdraw"
    model: str = Field(max_length=LONGEST_NAMES["model"])
    user: str = Field(min_length=1, max_length=LONGEST_NAMES["user"])
    source: str = Field(pattern=ACTION_ID)
    by: str | None = Field(None, min_length=1, max_length=LONGEST_NAMES["by"])


class PromoteRequest(ActionRequest):
    """A shadow and its model change places. The old model shadows on, so it can be promoted back.

    Without `force`, a shadow is refused if it is clearly worse, or hasn't been compared enough.
    """

    route = "/v1/promote"
    model: str = Field(max_length=LONGEST_NAMES["model"])
    force: bool = False


class RenameRequest(ActionRequest):
    """Rename a class, in a model and its shadows. Without `model`, in the one that has the class."""

    route = "/v1/rename"
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
    old: str = Field(min_length=1, max_length=LONGEST_NAMES["label"])
    new: str = Field(min_length=1, max_length=LONGEST_NAMES["label"])


class MergeRequest(ActionRequest):
    """Make two classes one, in a model and its shadows. Later labels with the `old` name go to the class `into`."""

    route = "/v1/merge"
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
    old: str = Field(min_length=1, max_length=LONGEST_NAMES["label"])
    into: str = Field(min_length=1, max_length=LONGEST_NAMES["label"])


class RetireRequest(ActionRequest):
    """Stop predicting a class and refuse its labels, in a model and its shadows. With `undo`, bring it back."""

    route = "/v1/retire"
    model: str | None = Field(None, max_length=LONGEST_NAMES["model"])
    label: str = Field(min_length=1, max_length=LONGEST_NAMES["label"], validation_alias=AliasChoices("label", "class"))
    undo: bool = False


class ColumnTypesRequest(ActionRequest):
    """A command asks how a table with these columns was learned. With `types`, it says how it is learning one."""

    route = "/column-types"
    model: str | None = None
    columns: list[str]
    types: dict[str, ColumnType] | None = None


class EndOfInputRequest(ActionRequest):
    """A command's input has ended."""

    route = "/settle"
