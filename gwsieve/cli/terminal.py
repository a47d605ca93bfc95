"""The log and progress on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta

import click

Advance = Callable[[float, float, int], None]

_SECONDS_BETWEEN_LINES = 10


class _Echo(logging.Handler):
    """Writes to whatever standard error is at the time, which a progress bar replaces."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr)


def printable(text: str) -> str:
    """Keep control characters in users' text from reaching the terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


@contextmanager
def logging_to_terminal(quiet: bool) -> Iterator[None]:
    """Show the library's log; if `quiet`, only its warnings."""
    logger, handler = (
        logging.getLogger("gwsieve"),
        _Echo(logging.WARNING if quiet else logging.INFO),
    )
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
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
