"""The settings that decide what a model learns. They travel in the journal."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

DEFAULT_KINDS = {"mail": "filter", "text": "multinomial", "records": "mixed"}
DEFAULT_ALPHA = {"filter": 0.1, "multinomial": 0.05, "bernoulli": 0.05, "mixed": 0.5, "categorical": 0.5}
FIXED_ONCE_TAUGHT = ("kind", "half_life")
LEDGER_ENTRIES = 100_000


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)


class ModelSettings(Section):
    kind: Literal["multinomial", "bernoulli", "mixed", "categorical", "filter"] = "multinomial"
    alpha: float = Field(1.0, ge=0, le=1e6)
    m: float | None = Field(None, ge=0, le=1e6)
    prior: Literal["raw", "smoothed"] | dict[str, Annotated[float, Field(gt=0)]] = "raw"
    positive: str = "spam"
    half_life: float | None = Field(None, ge=1)
    max_features: int = Field(1_000_000, ge=10, le=2**28)
    max_classes: int = Field(200, ge=2, le=10_000)
    false_positive_budget: float = Field(0.002, gt=0, lt=0.5)
    clusters: Literal["auto"] | Annotated[int, Field(ge=0, le=100)] = "auto"
    sample_rate: float | None = Field(None, gt=0, le=1)
    seed: int = 0

    @model_validator(mode="after")
    def _fits_kind(self) -> Self:
        if self.kind == "filter" and self.alpha < 1e-6:
            raise ValueError("a filter's alpha must be above 0")
        if self.m is not None and self.kind not in ("mixed", "categorical"):
            raise ValueError("m is for the mixed and categorical kinds")
        if not self.prior:
            raise ValueError("prior names no class")
        return self


def with_defaults(name: str, explicit: dict[str, Any]) -> ModelSettings:
    kind = explicit.get("kind", DEFAULT_KINDS.get(name, "multinomial"))
    return ModelSettings.model_validate({"kind": kind, "alpha": DEFAULT_ALPHA.get(str(kind), 1.0)} | explicit)
