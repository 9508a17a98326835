"""Keeping NumPy's matrix products on the calling thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    """Waking a pool takes longer than a tick's products do, and it then spins on other cores."""
    pools = [(blas, count) for blas in _libraries() if (count := blas.get_num_threads()) > 1]
    for blas, _ in pools:
        blas.set_num_threads(1)
    try:
        yield
    finally:
        for blas, count in pools:
            blas.set_num_threads(count)


@cache
def _libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers
