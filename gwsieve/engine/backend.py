"""What threads and clusters have in common."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from gwsieve.blas import limit_blas

type Function = Callable[..., Any]

POLL_SECONDS = 0.5


class Backend(Protocol):
    """Where tasks run. `items_per_task` is above 1 where a task itself is costly."""

    items_per_task: int

    def threads(self) -> int:
        """How many tasks can run at once, just now."""

    def share(self, state: object) -> AbstractContextManager[Any]:
        """Give `state` to every worker, once. Yields a handle on it."""

    def submit(self, function: Function, shared: Sequence[Any], item: Any) -> Any:
        """Start ``function(*states, item)``, given handles on the states. Returns a future."""

    def result(self, future: Any) -> Any:
        """What a finished task returned. Raises what it raised."""

    def keep(self, function: Function, shared: Sequence[Any], item: Any) -> Any:
        """Like `submit`, but the result stays with its worker while the future is referred to."""

    def together(self, kept: Sequence[Any]) -> list[tuple[Sequence[Any], int]]:
        """The futures that are kept in each place, and how many tasks should share them."""

    def submit_beside(self, function: Function, shared: Sequence[Any], kept: Sequence[Any]) -> Any:
        """Start ``function(*states, *values)``, with the values of the futures `kept`."""


def perform(function: Function, *arguments: Any) -> Any:
    """One task, on a thread or a worker. Some BLAS builds heed only a thread's own limit."""
    with limit_blas():
        return function(*arguments)
