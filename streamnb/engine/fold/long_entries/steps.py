"""A long entry is folded by a generator, which reads the fold, works on private copies, and yields changes.

The generator runs on a worker thread, so it must change nothing that the fold holds. Each change that it yields is a
quick function, such as one that swaps a copy in. The owner's thread calls it before the generator goes on.
"""

from collections.abc import Callable, Generator
from functools import partial
from typing import TypeVar

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser

T = TypeVar("T")

Change = Callable[[], None]
Steps = Generator[Change, None, T]  # which return a T in the end


def revise(fold: Fold, model: NamedModel, work: Callable[[Reviser], T]) -> Steps[T | None]:
    """Do this work on a private copy of the model's state, have the copy swapped in, and return the work's result.

    If a shadow fails at it, it is stopped with its state as it was, and the result is None.
    """
    try:
        state = model.state.copy()
        result = work(Reviser(fold, state))
    except Exception as error:
        yield stop_shadow(model, error)
        return None
    yield partial(model.use_state, state)
    return result


def stop_shadow(model: NamedModel, error: Exception) -> Change:
    """Return the change that stops a shadow for a fault of its own. Any other fault is raised again."""
    if not model.is_stopped_by(error):
        raise error
    return partial(model.stop, error)
