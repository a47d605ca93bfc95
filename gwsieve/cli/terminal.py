"""The log and progress on standard error."""

import logging
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

import click

from gwsieve.engine.interrupts import stop_on_signals

if TYPE_CHECKING:
    from gwsieve.engine.run import Advance, Progress

_SECONDS_BETWEEN_LINES = 10
_LINES_OF_A_KIND = 4


class _Echo(logging.Handler):
    """Writes to whatever standard error is at the time, which a progress bar replaces."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


class _Repeats(logging.Filter):
    """Holds back all but the first few of a line that comes for every trait or file."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: Counter[tuple[str, int]] = Counter()
        self.held: Counter[bool] = Counter()  # By whether they are warnings.

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.startswith("gwsieve.engine"):  # The state of the workers is always news.
            return True
        self._seen[place := (record.pathname, record.lineno)] += 1
        shown = self._seen[place] <= _LINES_OF_A_KIND
        self.held[record.levelno >= logging.WARNING] += not shown
        return shown


@contextmanager
def running_in_terminal(quiet: bool, cluster: str | None) -> Iterator[Progress]:
    """For a run with an output folder: its log, Ctrl-C, and the progress bars that this yields."""
    if cluster == "local" and sys.platform == "linux":
        _preload_workers()
    repeats = _Repeats()
    with (
        stop_on_signals(partial(click.echo, err=True)),
        logging_to_terminal(quiet) as handler,
        announcing_compilation(),
    ):
        handler.addFilter(repeats)
        yield partial(progress_bar, quiet=quiet)
    if repeats.held.total():
        warnings = f", {repeats.held[True]:,} of them warnings," if repeats.held[True] else ""
        more = f"{repeats.held.total():,} more such lines{warnings} are in gwsieve.log."
        click.echo(more, err=True)


def _preload_workers() -> None:
    """Have workers forked from a process that imports gwsieve while this one reads the inputs."""
    from multiprocessing import forkserver

    os.environ.setdefault("DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD", "forkserver")
    forkserver.set_forkserver_preload(["gwsieve.cli.preloaded"])
    forkserver.ensure_running()


def printable(text: str) -> str:
    """Keep control characters in users' text from reaching the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


@contextmanager
def logging_to_terminal(quiet: bool) -> Iterator[logging.Handler]:
    """Show the library's log; if `quiet`, only its warnings."""
    logger, handler = (
        logging.getLogger("gwsieve"),
        _Echo(logging.WARNING if quiet else logging.INFO),
    )
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield handler
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Say so, once, if a kernel is not in numba's cache."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, started: event.Event) -> None:
            if not self.announced:
                self.announced = True
                logging.getLogger(__name__).info("Compiling kernels; later runs will reuse them.")

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield


@contextmanager
def progress_bar(unit: str, quiet: bool) -> Iterator[Advance]:
    """Yield ``advance(done, total, items)``. Away from a terminal, it prints plain lines."""
    with ExitStack() as stack:
        show: Callable[[float, str], None] | None = None
        started = 0.0

        def advance(done: float, total: float, items: int) -> None:
            nonlocal show, started
            if quiet or not total:
                return
            if show is None:
                show, started = _bar(stack) if sys.stderr.isatty() else _lines(), time.monotonic()
            elapsed, text = time.monotonic() - started, f"{items:,} {unit}"
            if done and elapsed > 0.01:
                left = timedelta(seconds=round(elapsed * (total - done) / done))
                text += f", {items / elapsed:,.0f}/s, {left} left"
            show(done / total, text)
            if done >= total:
                stack.close()

        yield advance


def _bar(stack: ExitStack) -> Callable[[float, str], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn

    columns = BarColumn(), TaskProgressColumn(), "{task.description}"
    bar = stack.enter_context(Progress(*columns, console=Console(stderr=True)))
    task = bar.add_task("", total=1)
    return lambda share, text: bar.update(task, completed=share, description=text)


def _lines() -> Callable[[float, str], None]:
    last = time.monotonic()

    def show(share: float, text: str) -> None:
        nonlocal last
        if share >= 1 or time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            click.echo(f"{share:4.0%} {text}", err=True)

    return show
