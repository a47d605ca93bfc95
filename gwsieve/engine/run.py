"""What every stage is given: workers, a folder for its parts, progress bars and a clock."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from gwsieve.blas import limit_blas
from gwsieve.engine.backend import Function
from gwsieve.engine.folder import Layout, RunFolder, open_folder
from gwsieve.engine.identity import identify
from gwsieve.engine.parts import Part, SavedParts
from gwsieve.engine.workers import Workers, open_workers
from gwsieve.settings import Settings

type Advance = Callable[[float, float, int], None]  # Work done, work in all, and units done.
type Progress = Callable[[str], AbstractContextManager[Advance]]  # From a unit's name to its bar.


class Run:
    """A run in its locked folder. Get one from `open_run`.

    A stage plans a list of tasks, hands them to `tables` or `values`, and finishes with what comes
    back. The plan must follow from the settings and inputs alone: a continued run finds each
    finished task's part by the stage's name and the task's place in the list.
    """

    def __init__(
        self, folder: RunFolder, workers: AbstractContextManager[Workers], progress: Progress | None
    ) -> None:
        self.folder = folder
        self.timings: dict[str, float] = {}
        self._unopened, self._opened, self._progress = workers, ExitStack(), progress
        self._last_lap = time.perf_counter()

    @cached_property
    def workers(self) -> Workers:
        """Started on first use, so that bad input costs no batch jobs, and kept for all stages."""
        return self._opened.enter_context(self._unopened)

    def tables(
        self,
        stage: str,
        workers: Workers,
        function: Callable[..., Part],
        tasks: Sequence[Any],
        unit: str | None = None,
        sizes: Sequence[float] | None = None,
    ) -> SavedParts:
        """Compute and save ``function(*states, task)`` for each task that has no sound part yet.

        With a `unit` for the parts' rows there is a progress bar, of which tasks take `sizes`.
        """
        parts = self.folder.parts(stage, len(tasks))
        pending, sizes = parts.pending(), sizes or [1] * len(tasks)
        total, done, n_rows = sum(sizes[index] for index in pending), 0.0, 0
        with self.progress(unit) as advance:
            advance(done, total, n_rows)
            for place, part in workers.map(function, [tasks[index] for index in pending]):
                parts.save(pending[place], part)
                done += sizes[pending[place]]
                n_rows += part.header.n_rows
                advance(done, total, n_rows)
        return parts

    def values[Value](
        self,
        stage: str,
        workers: Workers,
        function: Function,
        tasks: Sequence[Any],
        returns: type[Value],
        unit: str | None = None,
    ) -> list[Value]:
        """As `tables`, for a function that `returns` dataclasses, structs, arrays and the like.

        The values come in the tasks' order, and `unit` names a task.
        """
        parts = self.tables(stage, workers, partial(_as_part, function), tasks, unit)
        return [parts.value(index, returns) for index in range(len(tasks))]

    def remember[Value](
        self, step: str, returns: type[Value], compute: Callable[[], Value]
    ) -> Value:
        """``compute()``, unless an earlier attempt at this run got past this step.

        Only the user can read what is saved, and it goes when the run completes or is refused.
        """
        parts = self.folder.parts(step, 1, private=True)
        if parts.pending():
            parts.save(0, Part.of_value(compute()))
        return parts.value(0, returns)

    def progress(self, unit: str | None) -> AbstractContextManager[Advance]:
        """A progress bar, if the caller of the run wants them."""
        return self._progress(unit) if self._progress and unit else nullcontext(lambda *_: None)

    def lap(self, stage: str) -> None:
        """Record the time since the last lap as that of `stage`."""
        now = time.perf_counter()
        self.timings[stage], self._last_lap = round(now - self._last_lap, 3), now

    def complete(self) -> None:
        """Let the workers go and remove the parts. The record must have been written."""
        self.close()
        self.folder.complete()

    def close(self) -> None:
        self._opened.close()


def _as_part(function: Function, *arguments: Any) -> Part:
    return Part.of_value(function(*arguments))


@contextmanager
def open_run(
    settings: Settings,
    layout: Layout,
    sources: Sequence[Sequence[Path]],
    client: Any = None,
    progress: Progress | None = None,
) -> Iterator[Run]:
    """Lock `settings.out` for a run, and stop its workers at the end.

    Each of `sources` lists the files of one input, first the one that workers must be able to read.
    """
    identity = identify(settings, [path for paths in sources for path in paths], layout.kind)
    workers = open_workers(settings, client, [paths[0] for paths in sources])
    with (
        open_folder(settings, identity, layout) as folder,
        limit_blas(),  # Throughout, so that no thread's own limit ends another's.
        closing(Run(folder, workers, progress)) as run,
    ):
        yield run
