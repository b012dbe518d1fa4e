"""The settings that every kind of model has. They decide what it learns, so they travel in the journal."""

import re
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from streamnb.sections import Section

if TYPE_CHECKING:
    from streamnb.models.protocol import Model

FIXED_ONCE_TAUGHT = ("kind", "extractor", "half_life")
INHERITED = {"precision", "positive", "false_positive_budget", "max_classes", "clusters", "sample_rate"}  # by a shadow


def _sender(text: str) -> str:
    """An address, @domain, or @.domain for its subdomains."""
    text = text.strip().lower().removeprefix("*")
    if not re.fullmatch(r'([^\s@<>",*]*@)?\.?[\w-]+(\.[\w-]+)+', text) or ("@." in text and not text.startswith("@.")):
        raise ValueError(f"{text[:80]!r} is not an address, an @domain, or an @.domain for its subdomains")
    return text if "@" in text else f"@{text}"


Sender = Annotated[str, AfterValidator(_sender)]


class ModelSettings(Section, ABC):
    """A kind of model is a subclass, which gives the defaults and builds the model."""

    takes_m: ClassVar[bool] = False
    gives_verdicts: ClassVar[bool] = False

    kind: str
    extractor: str
    shadows: str | None = Field(None, max_length=64)
    alpha: float = Field(1.0, ge=0, le=1e6)
    m: float | None = Field(None, ge=0, le=1e6)
    prior: Literal["raw", "smoothed"] | dict[str, Annotated[float, Field(gt=0)]] = "raw"
    positive: str = "spam"
    half_life: float | None = Field(None, ge=1)
    max_features: int = Field(1_000_000, ge=10, le=2**28)
    max_classes: int = Field(200, ge=2, le=10_000)
    max_counts: int = Field(40_000_000, ge=1000)
    precision: float = Field(0.95, ge=0.5, lt=1)
    false_positive_budget: float = Field(0.002, gt=0, lt=0.5)
    personal: bool = False
    allow: list[Sender] = Field(default_factory=list)
    block: list[Sender] = Field(default_factory=list)
    clusters: Literal["auto"] | Annotated[int, Field(ge=0, le=100)] = "auto"
    sample_rate: float | None = Field(None, gt=0, le=1)
    seed: int = 0

    @abstractmethod
    def build(self) -> "Model":
        """An empty model. Import it here, so that reading a config doesn't load the kernels."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.m is not None and not self.takes_m:
            raise ValueError("m is for the mixed and categorical kinds")
        if (self.personal or self.allow or self.block) and not self.gives_verdicts:
            raise ValueError("personal, allow and block are for filters")
        if both := set(self.allow) & set(self.block):
            raise ValueError(f"{min(both)} is in both allow and block")
        if not self.prior:
            raise ValueError("prior names no class")
        return self
