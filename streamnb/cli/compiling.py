"""Saying that kernels are being compiled, which a first start would otherwise do for a minute in silence."""

import logging
import time
from functools import cache

from numba.core import event

log = logging.getLogger(__name__)

FIRST_SECONDS, EVERY_SECONDS = 3, 10


class _Progress(event.Listener):  # type: ignore[misc]
    def __init__(self) -> None:
        self._depth = self._done = 0
        self._spent = self._began = 0.0
        self._due: float = FIRST_SECONDS

    def on_start(self, compilation: event.Event) -> None:
        self._began = self._began if self._depth else time.monotonic()
        self._depth += 1

    def on_end(self, compilation: event.Event) -> None:
        self._spent, self._began = self._spent + time.monotonic() - self._began, time.monotonic()
        self._depth -= 1
        self._done += compilation.data["dispatcher"].py_func.__module__.startswith("streamnb.")
        if self._spent > self._due:
            log.info("compiling kernels, which happens once and takes a minute or so: %d done", self._done)
            self._due = self._spent + EVERY_SECONDS


@cache
def report_compiling() -> None:
    event.register("numba:compile", _Progress())
