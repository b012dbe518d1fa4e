"""streamnb is streaming Naive Bayes. The names in `__all__` are its public interface; every submodule is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from streamnb.migrations.pickles import alias_moved_modules

if TYPE_CHECKING:
    from streamnb.loading import load
    from streamnb.models.estimators.autoclass import Autoclass
    from streamnb.models.estimators.margin import MarginNB
    from streamnb.models.estimators.spam import SpamFilter
    from streamnb.models.estimators.textbook import BernoulliNB, CategoricalNB, MixedNB, MultinomialNB

__all__ = ["Autoclass", "BernoulliNB", "CategoricalNB", "MarginNB", "MixedNB", "MultinomialNB", "SpamFilter", "load"]

_MODULES = dict.fromkeys(__all__, "models.estimators.textbook") | {
    "Autoclass": "models.estimators.autoclass",
    "MarginNB": "models.estimators.margin",
    "SpamFilter": "models.estimators.spam",
    "load": "loading",
}

alias_moved_modules()


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numba."""
    if name not in __all__:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    return getattr(import_module(f"streamnb.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
