"""Compiling kernels with numba, and a cache that no result depends on.

numba's own cache notices an edit only in the kernel's file, and numbers its entries in an index
that two processes can write at once. Here an entry's name is a digest of all that it was built
from, so it is either right or absent.

numba also links kernels by a symbol made of their name and their arguments' types. So a kernel
must not be a closure, nor take an array of records, whose type numba names by a counter.
"""

import hashlib
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

_PACKAGE = Path(__file__).parents[1]
_IMPORTED = re.compile(rb"^from gwsieve\.([\w.]+) import ([\w, ]*)", re.MULTILINE)


def kernel(**options: Any) -> Callable[[Callable], Any]:
    """Compile a function on first use, with `numba.njit`'s options. It releases the GIL."""

    def decorate(function: Callable) -> Any:
        dispatcher: Any = numba.njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # No folder is writable, so every run compiles.
            dispatcher._cache = _Cache(function)
        return dispatcher

    return decorate


class _Cache(FunctionCache):
    def __init__(self, function: Callable) -> None:
        super().__init__(function)
        self._cache_file = _Entries(Path(self.cache_path), function)


class _Entries:
    """A kernel's compiled forms, each in a file of its own."""

    def __init__(self, folder: Path, function: Callable) -> None:
        self._folder, self._function = folder, function

    def load(self, key: tuple) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())

    def save(self, key: tuple, compiled: Any) -> None:
        with suppress(OSError):  # A full disk only costs the next run some time.
            temporary = self._folder / uuid.uuid4().hex
            temporary.write_bytes(numba.core.serialize.dumps(compiled))
            temporary.replace(self._path(key))

    def _path(self, key: tuple) -> Path:
        source = _source_digest(Path(self._function.__code__.co_filename))
        checked = vars(numba.config)["BOUNDSCHECK"]
        built_from = repr([key, source, sys.version, numba.__version__, checked])
        digest = hashlib.sha256(built_from.encode()).hexdigest()[:32]
        return self._folder / f"{self._function.__name__}-{digest}.kernel"


@cache
def _source_digest(module: Path) -> str:
    """Covers a module and those of gwsieve that it imports, whose code and constants it inlines."""
    source = module.read_bytes()
    digest = hashlib.sha256(source)
    for home, names in _IMPORTED.findall(source):
        path = _PACKAGE.joinpath(*home.decode().split("."))
        modules = [path / name for name in names.decode().split(", ")] if path.is_dir() else [path]
        for imported in filter(Path.is_file, (each.with_suffix(".py") for each in modules)):
            digest.update(_source_digest(imported).encode())
    return digest.hexdigest()
