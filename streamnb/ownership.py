"""One thread owns the models and ledgers, and only that thread may change them."""

from threading import get_ident


class Owned:
    """Such an object belongs to the thread that made it, until another thread claims it.

    Its methods that change it call `check_owner` first, so a worker thread can change only a copy that it has made.
    """

    def __init__(self) -> None:
        self._owner = get_ident()

    def claim(self) -> None:
        """Make the calling thread the owner. The thread that owned it must have finished with it."""
        self._owner = get_ident()

    def check_owner(self) -> None:
        if self._owner != get_ident():
            raise RuntimeError(f"only the thread that owns a {type(self).__name__} may change it")
