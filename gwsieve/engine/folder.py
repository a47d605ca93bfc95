"""The output folder: one run at a time, continued where it stopped, replaced only on request.

An unfinished run keeps its parts in ``_parts/<digest of its identity>/``, apart from any run that
it is to replace. That one stays untouched until the new table of results is complete.
"""

import errno
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from gwsieve.atomic import atomic_write, temporary_path
from gwsieve.engine.identity import Identity
from gwsieve.engine.parts import PRIVATE_SUFFIX, SUFFIX, SavedParts
from gwsieve.engine.runlog import lock_log, logging_to
from gwsieve.errors import InputError, RunError
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

LOG_FILE, PARTS = "gwsieve.log", "_parts"
CLAIM = "identity.json"  # Among a run's parts: other runs need --overwrite to replace them.
ANY_DIGEST = "[0-9a-f]" * 16
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Layout:
    """The files that the command `kind` leaves.

    Attributes
    ----------
    record : str
        The JSON file that is written last, and holds the fields of `Identity`.
    table, derived
        The main result, and the files that are removed when it is replaced.
    is_ours : callable
        Whether a file in the place of `table` was written by gwsieve.
    """

    kind: str
    record: str
    table: str
    derived: tuple[str, ...]
    is_ours: Callable[[Path], bool]


class RunFolder:
    """A locked output folder that this run may write to. Get one from `open_folder`.

    Attributes
    ----------
    finished : bool
        The folder already holds this run, complete.
    """

    def __init__(self, path: Path, identity: Identity, layout: Layout, overwrite: bool) -> None:
        self.path, self.identity, self._layout = path, identity, layout
        self._parts = path / PARTS / identity.digest
        self._claimed = (self._parts / CLAIM).exists()
        self._withdrawable = not self._claimed
        self.finished = self._inspect(overwrite)

    def parts(self, stage: str, n_tasks: int, private: bool = False) -> SavedParts:
        suffix = PRIVATE_SUFFIX if private else SUFFIX
        paths = [self._parts / f"{stage}-{index:06d}{suffix}" for index in range(n_tasks)]
        return SavedParts(paths, self._claim)

    @contextmanager
    def replacing_table(self) -> Iterator[Path]:
        """Yield a path for the new table, which then takes the place of any earlier run."""
        logger.debug("Writing %s.", self._layout.table)
        self._claim()
        with atomic_write(self.path / self._layout.table) as temporary:
            yield temporary
            # The record goes last: it shows whose the others are.
            for name in (*self._layout.derived, self._layout.record):
                (self.path / name).unlink(missing_ok=True)
        self._withdrawable = False

    def complete(self) -> None:
        """Mark the run as finished, once its record is written, by removing the parts."""
        for name in (*self._layout.derived, self._layout.record):
            temporary_path(self.path / name).unlink(missing_ok=True)
        # Our own claim goes last: until then, the same command would do these steps again.
        for parts in sorted(self._all_parts(), key=lambda parts: parts == self._parts):
            (parts / CLAIM).unlink(missing_ok=True)
        self._remove_parts()
        self.finished = True

    def withdraw(self) -> None:
        """After bad input, leave the way open for the corrected command."""
        for path in self._parts.glob(f"*{PRIVATE_SUFFIX}"):
            path.unlink()
        if self._withdrawable:
            (self._parts / CLAIM).unlink(missing_ok=True)

    def warn_of_other_versions(self) -> None:
        for claim in filter(None, self._claims()):
            if claim.version != self.identity.version:
                logger.warning(
                    "The blocks of gwsieve %s cannot be mixed with this version's. They stay until"
                    " this run is complete, in case you would rather continue with that version.",
                    claim.version,
                )

    def _inspect(self, overwrite: bool) -> bool:
        """Refuse to replace what is not ours to replace. True if the run is there, finished."""
        layout = self._layout
        recorded = _read_identity(self.path / layout.record)
        names = (layout.table, layout.record, *layout.derived)
        present = [name for name in names if (self.path / name).exists()]
        if present and not recorded and not layout.is_ours(self.path / layout.table):
            raise InputError(
                f"{self.path} holds {' and '.join(present)}, but no gwsieve run, and gwsieve"
                " replaces only its own files. Choose another --out, or move them away."
            )
        if overwrite or self._claimed:
            return False
        claims = self._claims()
        if recorded and layout.table in present and not self.identity.differences(recorded):
            if recorded.version != self.identity.version:
                logger.warning(
                    "These are the results of gwsieve %s. Add --overwrite to compute them with %s.",
                    recorded.version,
                    self.identity.version,
                )
            if not any(claims):
                self._remove_parts()
            return True
        for state, earlier in [("a", recorded), *(("an unfinished", claim) for claim in claims)]:
            if earlier and (differences := self.identity.differences(earlier)):
                raise InputError(
                    f"{self.path} holds {state} run with other settings or inputs:"
                    f" {'; '.join(differences[:5])}. Choose another --out, or add --overwrite"
                    " to replace it."
                )
        if present and not recorded:
            raise InputError(
                f"{self.path} holds gwsieve results without a readable {layout.record}. Choose"
                " another --out, or add --overwrite to replace them."
            )
        return False

    def _claim(self) -> None:
        if not self._claimed:
            self._parts.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._parts / CLAIM) as temporary:
                temporary.write_bytes(msgspec.json.encode(self.identity))
            self._claimed = True

    def _claims(self) -> list[Identity | None]:
        return [_read_identity(parts / CLAIM) for parts in self._all_parts()]

    def _all_parts(self) -> list[Path]:
        return list((self.path / PARTS).glob(ANY_DIGEST))

    def _remove_parts(self) -> None:
        for parts in self._all_parts():
            shutil.rmtree(parts)
        with suppress(OSError):  # Absent, or it holds files of the user's.
            (self.path / PARTS).rmdir()


@contextmanager
def open_folder(settings: Settings, identity: Identity, layout: Layout) -> Iterator[RunFolder]:
    """Lock and check `settings.out` for a run, and log to it."""
    if not settings.out:
        raise InputError("Name a folder for the results with --out.")
    path = Path(settings.out).expanduser().absolute()
    with _reporting_shortage(path), ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            log = stack.enter_context(lock_log(path / LOG_FILE))
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            cause = "It is a file" if path.is_file() else error.strerror
            raise InputError(f"Cannot write to {path}: {cause}. Choose another --out.") from error
        folder = RunFolder(path, identity, layout, settings.overwrite)
        if not folder.finished:
            stack.enter_context(logging_to(log))
            folder.warn_of_other_versions()
        try:
            yield folder
        except InputError:
            folder.withdraw()
            raise


@contextmanager
def _reporting_shortage(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise RunError(
            f"Ran out of memory{f' ({error})' if str(error) else ''}. Run the same command with"
            " fewer --threads or on a machine with more memory; finished blocks are kept. Fewer"
            " traits, covariates or samples need less, too."
        ) from error
    except OSError as error:
        if error.errno not in DISK_FULL:
            raise
        raise RunError(
            f"There is no room left for the results in {path} ({errno.errorcode[error.errno]}: the"
            " disk or your quota is full). Free some space, then run the same command again to"
            " continue; finished blocks are kept."
        ) from error


def _read_identity(path: Path) -> Identity | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Identity)
    except OSError, msgspec.DecodeError:
        return None
