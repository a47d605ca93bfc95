"""Keeping BLAS to one thread."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def limit_blas() -> AbstractContextManager:
    """Give BLAS one thread per task: more would fight over the cores and change the rounding."""
    return _blas_libraries().limit(limits=1, user_api="blas")


@cache
def _blas_libraries() -> ThreadpoolController:
    import scipy.special  # noqa: F401 (it loads NumPy's BLAS and SciPy's own)

    return ThreadpoolController()
