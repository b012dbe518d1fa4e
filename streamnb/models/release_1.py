"""Release 1's pickles name their classes by modules that have moved since."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

MOVED = {
    "autoclass": "clusters.autoclass",
    "bayes": "textbook.bayes",
    "bernoulli": "textbook.bernoulli",
    "classifiers": "textbook.classifiers",
    "mixture": "clusters.mixture",
    "multinomial": "textbook.multinomial",
    "records": "textbook.records",
}


def alias_modules() -> None:
    """Each old name stands for its new module, which is imported only when a pickle asks for something in it."""
    for old, new in MOVED.items():
        alias = ModuleType(f"streamnb.models.{old}")
        vars(alias)["__getattr__"] = partial(_find, f"streamnb.models.{new}")
        sys.modules[alias.__name__] = alias


def _find(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(import_module(module), name)
