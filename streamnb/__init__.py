"""Streaming Naive Bayes. The names in `__all__` are the public interface; every submodule is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamnb.models.autoclass import Autoclass
    from streamnb.models.classifiers import BernoulliNB, CategoricalNB, MixedNB, MultinomialNB

__all__ = ["Autoclass", "BernoulliNB", "CategoricalNB", "MixedNB", "MultinomialNB"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numba."""
    if name not in __all__:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    return getattr(import_module(f"streamnb.models.{'autoclass' if name == 'Autoclass' else 'classifiers'}"), name)


def __dir__() -> list[str]:
    return __all__
