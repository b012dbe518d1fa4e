"""Only a model that filters mail has these settings. The engine applies them beside the model's score."""

import re
from functools import cached_property
from typing import Annotated, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from streamnb.models.settings import ModelSettings


def _sender(text: str) -> str:
    """Validate and normalise a listed sender: an address, an @domain, or an @.domain for its subdomains."""
    text = text.strip().lower().removeprefix("*")
    if not re.fullmatch(r'([^\s@<>",*]*@)?\.?[\w-]+(\.[\w-]+)+', text) or ("@." in text and not text.startswith("@.")):
        raise ValueError(f"{text[:80]!r} is not an address, an @domain, or an @.domain for its subdomains")
    return text if "@" in text else f"@{text}"


Sender = Annotated[str, AfterValidator(_sender)]
AuthservId = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[^\s;]+\s*$")]


class MailSettings(ModelSettings):
    """A site lists senders to allow and to block, and says whose checks of senders it believes.

    With `personal`, each user has opinions of senders, and an allowance for reports that teach everyone.
    """

    gives_verdicts = True

    personal: bool = True
    allow: list[Sender] = Field(default_factory=list)
    block: list[Sender] = Field(default_factory=list)
    authserv_id: AuthservId | None = None
    allow_unauthenticated: bool = False

    @cached_property
    def listed(self) -> dict[str, str]:
        """The name of the list that has each sender: "allow" or "block"."""
        return dict.fromkeys(self.allow, "allow") | dict.fromkeys(self.block, "block")

    @model_validator(mode="after")
    def _lists_agree(self) -> Self:
        if both := set(self.allow) & set(self.block):
            raise ValueError(f"{min(both)} is in both allow and block")
        return self
