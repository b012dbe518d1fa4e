"""A kernel is a hot loop that numba compiles. These decorators declare one."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from xxhash import xxh3_64_hexdigest

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a hot loop. It may call only kernels of its own file, since numba's cache watches no other."""
    if numba.config.DISABLE_JIT:  # for a debugger
        return function
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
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
