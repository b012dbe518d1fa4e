"""`load` gives a daemon's model as one of the library's estimators."""

import os
from contextlib import closing
from pathlib import Path
from typing import Any

from streamnb.errors import Failure, Refusal


def load(path: str | os.PathLike[str], model: str | None = None) -> Any:
    """Return a copy of a stored model, as an estimator that predicts what the daemon would. No file is changed.

    Parameters
    ----------
    path
        A state folder, also of a running daemon, or an export.
    model
        The model's name. It may be left out where only one has learned anything, besides its shadows.

    Examples
    --------
    >>> load("~/.local/state/streamnb", "text").predict_one("my card was declined")  # doctest: +SKIP
    'billing'
    """
    from streamnb.engine.storage.backups import Backup
    from streamnb.engine.storage.state import State
    from streamnb.models.estimators.conversion import as_estimator

    path = Path(path).expanduser()
    try:
        if path.is_dir():
            with closing(State(path, write=False)) as state:
                fold = state.fold
        else:
            with path.open("rb") as file:
                fold = Backup(file).fold
        if not fold.models:
            raise ValueError(f"there is no state in {path}")
        taught = [name for name, each in fold.models.items() if each.state.classifier.classes and not each.leader]
        if model is None and len(taught) != 1:
            raise ValueError(f"name the model: there are {', '.join(fold.models)}")
        return as_estimator(fold.model(taught[0] if model is None else model).state.classifier)
    except (Failure, Refusal) as error:
        raise ValueError(str(error)) from None
