"""The registry lists the kinds of model. The engine and the transports never ask which kind a model is."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import ValidationError, create_model

from streamnb.models.mail_settings import MailSettings
from streamnb.models.margin.settings import MarginSettings
from streamnb.models.settings import ModelSettings
from streamnb.models.spam.settings import FilterSettings
from streamnb.models.textbook.settings import BernoulliSettings, CategoricalSettings, MixedSettings, MultinomialSettings

if TYPE_CHECKING:
    from streamnb.models.protocol import Model

Sections = Mapping[str, Mapping[str, Any]]  # the keys that the config gives, by the name of the model's section


class Kind(NamedTuple):
    """A kind of model has a class of settings, and a way to build an empty model from them."""

    settings: type[ModelSettings]
    build: Callable[[ModelSettings], "Model"]


def _lazily(path: str) -> Callable[[ModelSettings], "Model"]:
    """Import a model's class only when one is built, so that reading a config doesn't load the kernels."""
    return lambda settings: resolve_name(f"streamnb.models.{path}")(settings)


KINDS = {
    "margin": Kind(MarginSettings, _lazily("margin.model:MarginModel")),
    "multinomial": Kind(MultinomialSettings, _lazily("textbook.model:MultinomialModel")),
    "bernoulli": Kind(BernoulliSettings, _lazily("textbook.model:BernoulliModel")),
    "mixed": Kind(MixedSettings, _lazily("textbook.model:RecordsModel")),
    "categorical": Kind(CategoricalSettings, _lazily("textbook.model:RecordsModel")),
    "filter": Kind(FilterSettings, _lazily("spam.model:FilterModel")),
}
DEFAULT_KINDS = {"mail": "filter", "text": "margin", "records": "margin"}  # of the models that always exist
_FILTER_KEYS = MailSettings.model_fields.keys() - ModelSettings.model_fields.keys()


def kind_of(name: str, sections: Sections) -> Any:
    """Return the kind that a new model of this section gets: its own, or `filter` for mail, or else `margin`.

    A filter's shadow is a filter too, since it is there to take the filter's place.
    """
    keys = sections[name]
    if "kind" in keys or name in DEFAULT_KINDS:
        return keys.get("kind", DEFAULT_KINDS.get(name))
    leader = str(keys.get("shadows"))
    return "filter" if "filter" in (DEFAULT_KINDS.get(leader), sections.get(leader, {}).get("kind")) else "margin"


def settings_of(keys: Mapping[str, Any]) -> ModelSettings:
    """Validate these keys as settings of the kind that they name. Every fault is a pydantic ValidationError."""
    if not isinstance(keys["kind"], str) or keys["kind"] not in KINDS:
        known: Any = Literal[tuple(KINDS)]
        create_model("Kind", kind=known)(kind=keys["kind"])  # this raises
    settings = KINDS[keys["kind"]].settings
    if misplaced := sorted(keys.keys() & (_FILTER_KEYS - settings.model_fields.keys())):
        reason = {"error": ValueError("this setting is for filters")}
        fault: Any = {"type": "value_error", "loc": (misplaced[0],), "input": None, "ctx": reason}
        raise ValidationError.from_exception_data(settings.__name__, [fault])
    return settings.model_validate(keys)


def checked_keys(name: str, sections: Sections) -> dict[str, Any]:
    """Validate a section without looking at the state, and return its keys with their proper types.

    A section that names no kind may be that of a stored model of any kind, so it is enough that one kind takes it.
    """
    keys, faults = sections[name], []
    for kind in (keys["kind"],) if "kind" in keys else (kind_of(name, sections), *KINDS):
        try:
            return settings_of({**keys, "kind": kind}).model_dump(include=set(keys))
        except ValidationError as fault:
            faults.append(fault)
    raise faults[0]


def peers(content: str) -> tuple[str, ...]:
    """Name the kinds that `evaluate --compare` sets side by side on this kind of content."""
    textbook = {"features": ("mixed", "categorical"), "text with features": (), "vector": ()}
    return (*textbook.get(content, ("multinomial", "bernoulli")), "margin")
