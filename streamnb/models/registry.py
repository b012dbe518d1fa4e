"""The kinds of model. Nothing outside this file and a kind's own folder asks which kind a model is."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import create_model

from streamnb.models.margin.settings import MarginSettings
from streamnb.models.settings import ModelSettings
from streamnb.models.spam.settings import FilterSettings
from streamnb.models.textbook.settings import BernoulliSettings, CategoricalSettings, MixedSettings, MultinomialSettings

KINDS: dict[str, type[ModelSettings]] = {
    "margin": MarginSettings,
    "multinomial": MultinomialSettings,
    "bernoulli": BernoulliSettings,
    "mixed": MixedSettings,
    "categorical": CategoricalSettings,
    "filter": FilterSettings,
}
DEFAULT_KINDS = {"mail": "filter", "text": "margin", "records": "margin"}
TEXTBOOK_KINDS = {"mail": "filter", "text": "multinomial", "records": "mixed"}  # for a section with their keys


Sections = Mapping[str, Mapping[str, Any]]


def with_defaults(name: str, sections: Sections) -> ModelSettings:
    """The settings of this section of the config. Raises pydantic's ValidationError."""
    return settings_of({**sections[name], "kind": _kind(name, sections)})


def settings_of(keys: Mapping[str, Any]) -> ModelSettings:
    if not isinstance(keys["kind"], str) or keys["kind"] not in KINDS:
        known: Any = Literal[tuple(KINDS)]
        create_model("Kind", kind=known)(kind=keys["kind"])  # raises, in the form of every other fault
    return KINDS[keys["kind"]].model_validate(keys)


def peers(content: str) -> tuple[str, ...]:
    """The kinds that `evaluate --compare` sets side by side on this kind of content."""
    textbook = {"features": ("mixed", "categorical"), "text with features": ()}
    return (*textbook.get(content, ("multinomial", "bernoulli")), "margin")


def asks_for_textbook(name: str, kind: str, keys: Mapping[str, Any]) -> bool:
    """Whether a model that is of its default kind would have been of another with these keys."""
    return "kind" not in keys and kind == DEFAULT_KINDS.get(name) != _kind(name, {name: keys})


def _kind(name: str, sections: Sections) -> Any:
    """A shadow's default is what a new model in the place of its own would be."""
    keys = sections[name]
    if "kind" in keys:
        return keys["kind"]
    if name not in DEFAULT_KINDS and keys.get("shadows") and isinstance(keys["shadows"], str):
        name = keys["shadows"]
    if name not in DEFAULT_KINDS:
        return sections.get(name, {}).get("kind", "multinomial")
    return (TEXTBOOK_KINDS if keys.keys() & {"alpha", "m", "prior"} else DEFAULT_KINDS)[name]
