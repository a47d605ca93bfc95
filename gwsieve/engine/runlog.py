"""gwsieve.log, which also serves as its folder's lock."""

import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from gwsieve.errors import InputError

logger = logging.getLogger(__name__)


@contextmanager
def lock_log(path: Path) -> Iterator[BinaryIO]:
    """Open the log for appending, for this run alone. The lock ends with the process."""
    with path.open("ab", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another gwsieve run is using {path.parent}. Wait for it to end,"
                " or choose another --out."
            ) from None
        except OSError as error:  # Some cluster file systems are mounted without locks.
            logger.warning("Cannot lock %s (%s). Start no second run there.", path, error.strerror)
        try:
            yield file
        finally:
            with suppress(OSError):
                if path.stat().st_size == 0:
                    path.unlink()


@contextmanager
def logging_to(file: BinaryIO) -> Iterator[None]:
    """Copy all of gwsieve's log records to `file`, and the traceback of a failure."""
    package = logging.getLogger("gwsieve")
    level, propagate = package.level, package.propagate
    handler = _LogFile(file, package.getEffectiveLevel() if propagate else None)
    package.addHandler(handler)
    package.setLevel(logging.DEBUG)
    package.propagate = False
    try:
        yield
    except BaseException:
        logger.debug("The run stopped.", exc_info=True)
        raise
    finally:
        package.removeHandler(handler)
        package.setLevel(level)
        package.propagate = propagate


class _LogFile(logging.Handler):
    """Writes every record. The caller's own handlers get only those that they got before."""

    def __init__(self, file: BinaryIO, root_level: int | None) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)-7s %(message)s"))
        self._file, self._root_level = file, root_level

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A full disk is reported when results are written.
            self._file.write(f"{self.format(record)}\n".encode(errors="backslashreplace"))
        if self._root_level is not None and record.levelno >= self._root_level:
            for handler in logging.root.handlers:
                if record.levelno >= handler.level:
                    handler.handle(record)
