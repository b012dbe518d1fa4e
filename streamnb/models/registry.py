"""The kinds of model. Nothing outside this file and a kind's own folder asks which kind a model is."""

from typing import Any, Literal

from pydantic import create_model

from streamnb.models.settings import ModelSettings
from streamnb.models.spam.settings import FilterSettings
from streamnb.models.textbook.settings import BernoulliSettings, CategoricalSettings, MixedSettings, MultinomialSettings

KINDS: dict[str, type[ModelSettings]] = {
    "multinomial": MultinomialSettings,
    "bernoulli": BernoulliSettings,
    "mixed": MixedSettings,
    "categorical": CategoricalSettings,
    "filter": FilterSettings,
}
DEFAULT_KINDS = {"mail": "filter", "text": "multinomial", "records": "mixed"}


def with_defaults(name: str, keys: dict[str, Any]) -> ModelSettings:
    """The settings of the model with this name. Raises pydantic's ValidationError."""
    kind = keys.get("kind", DEFAULT_KINDS.get(name, "multinomial"))
    if not isinstance(kind, str) or kind not in KINDS:
        known: Any = Literal[tuple(KINDS)]
        create_model("Kind", kind=known)(kind=kind)  # raises, in the form of every other fault
    return KINDS[kind].model_validate(keys | {"kind": kind})
