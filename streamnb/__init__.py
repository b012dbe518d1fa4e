"""Streaming Naive Bayes. The names in `__all__` are the public interface; every submodule is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamnb.models.clusters.autoclass import Autoclass
    from streamnb.models.textbook.classifiers import BernoulliNB, CategoricalNB, MixedNB, MultinomialNB

__all__ = ["Autoclass", "BernoulliNB", "CategoricalNB", "MixedNB", "MultinomialNB"]


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numba."""
    if name not in __all__:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    module = "clusters.autoclass" if name == "Autoclass" else "textbook.classifiers"
    return getattr(import_module(f"streamnb.models.{module}"), name)


def __dir__() -> list[str]:
    return __all__
