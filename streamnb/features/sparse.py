"""Sparse features, the only form in which models see messages."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a hot loop. Kernels that call each other share a file: numba's cache watches only one."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a user with no folder to write to compiles at each start
        compiled.enable_caching()
    return cast(_Function, compiled)


def chained(*modules: ModuleType) -> Callable[[_Function], _Function]:
    """Compile a kernel that calls those of other files. Its cached name has a hash of them, so a change is noticed."""
    sources = xxh3_64_hexdigest(b"".join(Path(str(module.__file__)).read_bytes() for module in modules))

    def compile(function: _Function) -> _Function:
        function.__qualname__ += sources
        return kernel(function)

    return compile


class Features(NamedTuple):
    """Any number of messages, end to end. Message `i` stops at `ends[i]`, and has each key once."""

    keys: Keys
    values: Floats
    ends: Ints

    @classmethod
    def one(cls, keys: Keys, values: Floats) -> "Features":
        return cls(keys, values, np.array([len(keys)], np.int64))

    @classmethod
    def empty(cls) -> "Features":
        """One message that has none."""
        return cls.one(np.zeros(0, np.uint64), np.zeros(0))

    @classmethod
    def stack(cls, messages: Sequence["Features"]) -> "Features":
        """Join single messages into a batch."""
        if len(messages) == 1:
            return messages[0]
        keys = [message.keys for message in messages]
        return cls(
            np.concatenate([np.empty(0, np.uint64), *keys]),
            np.concatenate([np.empty(0), *(message.values for message in messages)]),
            np.cumsum(list(map(len, keys)), dtype=np.int64),
        )

    @classmethod
    def join(cls, batches: Sequence["Features"]) -> "Features":
        return cls(
            np.concatenate([batch.keys for batch in batches]),
            np.concatenate([batch.values for batch in batches]),
            np.cumsum(np.concatenate([batch.lengths for batch in batches])),
        )

    @property
    def lengths(self) -> Ints:
        lengths = self.ends.copy()
        lengths[1:] -= self.ends[:-1]
        return lengths

    def rows(self, start: int, stop: int) -> "Features":
        """These messages, sharing the batch's memory."""
        if stop - start == len(self.ends):
            return self
        first = self.ends[start - 1] if start else 0
        last = self.ends[stop - 1] if stop else 0
        return Features(self.keys[first:last], self.values[first:last], self.ends[start:stop] - first)

    def row(self, number: int) -> "Features":
        return self.rows(number, number + 1)

    def where(self, keep: Flags) -> "Features":
        """The same messages, with only the marked features."""
        kept = np.flatnonzero(keep)
        return Features(self.keys[kept], self.values[kept], np.searchsorted(kept, self.ends))

    def head(self, most: int) -> "Features":
        """The same messages, with only their first features."""
        if len(self.keys) <= most:
            return self
        return self.where(np.arange(len(self.keys)) - np.repeat(self.ends - self.lengths, self.lengths) < most)

    def select(self, keep: Flags | Ints) -> "Features":
        """Only the marked messages, or those with these numbers."""
        lengths = self.lengths[keep]
        ends = np.cumsum(lengths)
        kept = np.repeat(self.ends[keep] - ends, lengths) + np.arange(lengths.sum())
        return Features(self.keys[kept], self.values[kept], ends)

    def split(self) -> list["Features"]:
        return list(map(Features.one, np.split(self.keys, self.ends), np.split(self.values, self.ends)))[:-1]

    def apart(self, width: int = 1) -> "Features":
        """Each run of `width` features as a message of its own."""
        return Features(self.keys, self.values, np.arange(width, len(self.keys) + 1, width))
