"""How kernels are compiled and cached."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

LANES = 64
"""Rollouts per block. They lie along the last axis, so that LLVM vectorises across them."""

FIRST_STEP: Any = np.int64(0)
"""Step 0, for one kernel to pass to another, which a literal would compile a second time."""


def _digest(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()[:16]


def _kernel_files(module: str) -> set[Path]:
    """The files whose kernels that module imports, and so on down."""
    kernels = (each for each in vars(sys.modules[module]).values() if is_jitted(each))
    others = {kernel.py_func.__module__ for kernel in kernels} - {module}
    return {Path(inspect.getfile(sys.modules[name])) for name in others}.union(
        *map(_kernel_files, others)
    )


@cache
def _cache_folder(module: str) -> str:
    """Numba misses edits to a kernel that another file calls, so those files name the folder."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "foresight")
    root = Path(numba.config.CACHE_DIR or home, "kernels")
    return str(root / _GEOMETRY / _digest(_kernel_files(module)))


_GEOMETRY = _digest(Path(__file__).parent.glob("*.py"))


def _compiler(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        shared, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder(function.__module__)
        try:
            compile_lazily = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
            return cast(Function, compile_lazily(function))
        finally:
            numba.config.CACHE_DIR = shared

    return decorate


kernel = _compiler()
"""Exact arithmetic: infinity and NaN behave."""

# Reordering is left out: Numba optimises a fresh kernel and a cached one differently, and their
# results would then differ.
_FINITE = {"nnan", "ninf", "nsz", "contract"}

vector_kernel = _compiler(fastmath=_FINITE)
"""For loops over lanes. Inputs must be finite."""

inner_kernel = _compiler(fastmath=_FINITE, _nrt=False)
"""The same, for those that allocate nothing. Their slices then need no reference counting."""

lane_function = _compiler(fastmath=_FINITE, inline="always")
"""Scalar helpers inside those loops, where a call would stop vectorisation."""

culling_kernel = _compiler(fastmath=True, _nrt=False)
"""For sums across lanes, which vectorise only if reordered. They may only decide what to skip."""


@contextmanager
def announce_compilation(say: Callable[[str], None]) -> Iterator[None]:
    """Explain the wait, once, if anything in the block is missing from the cache."""
    pending = ["Compiling kernels. This happens once, and takes up to a minute."]

    class Announcer(event.Listener):
        def on_start(self, _: object) -> None:
            while pending:
                say(pending.pop())

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
