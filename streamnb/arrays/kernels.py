"""A kernel is a hot loop that numba compiles. These decorators declare one."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from xxhash import xxh3_64_hexdigest

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a hot loop. It may call only kernels of its own file, since numba's cache watches no other."""
    return chained()(function)


def checked(*modules: ModuleType) -> Callable[[_Function], _Function]:
    """Compile a kernel that parses what strangers send. An index out of bounds raises an IndexError there."""
    return chained(*modules, checks_bounds=True)


def chained(*modules: ModuleType, checks_bounds: bool | None = None) -> Callable[[_Function], _Function]:
    """Compile a kernel that calls those of other files.

    Its name in numba's cache has a hash of those files, so that a change in one is noticed. The hash covers its own
    file too, because numba fails on reading an outdated entry that names a type which has moved or is gone.
    """

    def compile(function: _Function) -> _Function:
        if numba.config.DISABLE_JIT:  # for a debugger
            return function
        function.__qualname__ += _hash_of(function.__code__.co_filename, *(str(each.__file__) for each in modules))
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, boundscheck=checks_bounds)(
            function
        )
        with suppress(RuntimeError):  # a user with no folder to write to compiles at each start
            compiled.enable_caching()
        return cast(_Function, compiled)

    return compile


@cache
def _hash_of(*paths: str) -> str:
    return xxh3_64_hexdigest(b"".join(Path(path).read_bytes() for path in paths))
