"""The output folder: one run at a time, continued where it stopped, replaced only on request.

An unfinished run keeps its blocks in ``_parts/<digest of its identity>/``, apart from any run that
it is to replace. That one stays untouched until the new results.parquet is complete.
"""

import errno
import logging
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from gwsieve.engine.identity import Identity, identify
from gwsieve.engine.parts import Part, is_sound, read_header, read_table, write_part
from gwsieve.engine.runlog import lock_log, logging_to
from gwsieve.errors import InputError, RunError
from gwsieve.results.schema import (
    RECORD_FILE,
    REPORT_FILE,
    RESULTS_FILE,
    SUMMARIES_FILE,
    TOP_HITS_FILE,
)
from gwsieve.results.store import atomic_write, holds_results, temporary_path, write_results
from gwsieve.settings import Settings

logger = logging.getLogger(__name__)

LOG_FILE, PARTS = "gwsieve.log", "_parts"
DERIVED = (RECORD_FILE, TOP_HITS_FILE, SUMMARIES_FILE, REPORT_FILE)
CLAIM = "identity.json"  # Among a run's parts: other runs need --overwrite to replace them.
ANY_DIGEST = "[0-9a-f]" * 16
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class Merged:
    """Rows per trait that each block gave, and the blocks' counts, summed."""

    rows_per_block: list[int]
    counts: dict[str, int]


class RunFolder:
    """A locked output folder that this run may write to. Get one from `open_run`.

    Attributes
    ----------
    finished : bool
        The folder already holds this run, complete.
    settings, inputs
        As they go into run.json, from where a later run reads them.
    """

    def __init__(self, path: Path, identity: Identity, overwrite: bool) -> None:
        self.path = path
        self.settings: dict[str, Any] = identity.settings
        self.inputs: list[dict[str, Any]] = msgspec.to_builtins(identity.inputs)
        self._identity = identity
        self._parts = path / PARTS / identity.digest
        self._claimed = (self._parts / CLAIM).exists()
        self._withdrawable = not self._claimed
        self.finished = self._inspect(overwrite)

    def pending(self, n_blocks: int) -> list[int]:
        """The blocks that have no sound part yet."""
        saved = [index for index in range(n_blocks) if self._part(index).exists()]
        sound = {index for index in saved if is_sound(self._part(index))}
        if len(sound) < len(saved):
            logger.warning("Computing %d damaged blocks again.", len(saved) - len(sound))
        for claim in filter(None, self._claims()):
            if claim.version != self._identity.version:
                logger.warning(
                    "The blocks of gwsieve %s cannot be mixed with this version's. They stay until"
                    " this run is complete, in case you would rather continue with that version.",
                    claim.version,
                )
        if sound:
            logger.info("Continuing: %d of %d blocks are already done.", len(sound), n_blocks)
        return [index for index in range(n_blocks) if index not in sound]

    def save(self, index: int, part: Part) -> None:
        self._claim()
        write_part(self._part(index), part)

    def totals(self, n_blocks: int) -> Merged:
        """What `merge` will return. It replaces nothing, so the run can still be refused."""
        headers = [read_header(self._part(index)) for index in range(n_blocks)]
        counts: Counter[str] = Counter()
        for header in headers:
            counts.update(header.counts)
        return Merged([header.n_rows for header in headers], dict(counts))

    def merge(self, n_blocks: int, n_traits: int) -> Merged:
        """Join the parts into results.parquet, which takes the place of any earlier run."""
        logger.debug("Merging %d blocks.", n_blocks)
        self._claim()
        paths = [self._part(index) for index in range(n_blocks)]
        traits = [map(partial(read_table, trait=trait), paths) for trait in range(n_traits)]
        with atomic_write(self.path / RESULTS_FILE) as temporary:
            schema = read_table(paths[0], 0).schema
            write_results(temporary, schema, traits, self._identity.lasting_settings)
            for name in reversed(DERIVED):  # run.json last: it shows whose the others are.
                (self.path / name).unlink(missing_ok=True)
        self._withdrawable = False
        return self.totals(n_blocks)

    def complete(self) -> None:
        """Mark the run as finished, once run.json is written, by removing the parts."""
        for name in DERIVED:
            temporary_path(self.path / name).unlink(missing_ok=True)
        # Our own claim goes last: until then, the same command would do these steps again.
        for parts in sorted(self._all_parts(), key=lambda parts: parts == self._parts):
            (parts / CLAIM).unlink(missing_ok=True)
        self._remove_parts()
        self.finished = True

    def withdraw(self) -> None:
        """After bad input, leave the way open for the corrected command."""
        if self._withdrawable:
            (self._parts / CLAIM).unlink(missing_ok=True)

    def _inspect(self, overwrite: bool) -> bool:
        """Refuse to replace what is not ours to replace. True if the run is there, finished."""
        recorded = _read_identity(self.path / RECORD_FILE)
        present = [name for name in (RESULTS_FILE, *DERIVED) if (self.path / name).exists()]
        if present and not recorded and not holds_results(self.path / RESULTS_FILE):
            raise InputError(
                f"{self.path} holds {' and '.join(present)}, but no gwsieve run, and gwsieve"
                " replaces only its own files. Choose another --out, or move them away."
            )
        if overwrite or self._claimed:
            return False
        claims = self._claims()
        if recorded and RESULTS_FILE in present and not self._identity.differences(recorded):
            if recorded.version != self._identity.version:
                logger.warning(
                    "These are the results of gwsieve %s. Add --overwrite to compute them with %s.",
                    recorded.version,
                    self._identity.version,
                )
            if not any(claims):
                self._remove_parts()
            return True
        for state, earlier in [("a", recorded), *(("an unfinished", claim) for claim in claims)]:
            if earlier and (differences := self._identity.differences(earlier)):
                raise InputError(
                    f"{self.path} holds {state} run with other settings or inputs:"
                    f" {'; '.join(differences[:5])}. Choose another --out, or add --overwrite"
                    " to replace it."
                )
        if present and not recorded:
            raise InputError(
                f"{self.path} holds gwsieve results without a readable {RECORD_FILE}. Choose"
                " another --out, or add --overwrite to replace them."
            )
        return False

    def _claim(self) -> None:
        if not self._claimed:
            self._parts.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._parts / CLAIM) as temporary:
                temporary.write_bytes(msgspec.json.encode(self._identity))
            self._claimed = True

    def _claims(self) -> list[Identity | None]:
        return [_read_identity(parts / CLAIM) for parts in self._all_parts()]

    def _part(self, index: int) -> Path:
        return self._parts / f"{index:06d}.part"

    def _all_parts(self) -> list[Path]:
        return list((self.path / PARTS).glob(ANY_DIGEST))

    def _remove_parts(self) -> None:
        for parts in self._all_parts():
            shutil.rmtree(parts)
        with suppress(OSError):  # Absent, or it holds files of the user's.
            (self.path / PARTS).rmdir()


@contextmanager
def open_run(settings: Settings, inputs: Sequence[Path]) -> Iterator[RunFolder]:
    """Lock and check `settings.out` for a run on the genotype files `inputs`, and log to it."""
    if not settings.out:
        raise InputError("Name a folder for the results with --out.")
    path = Path(settings.out).expanduser().absolute()
    identity = identify(settings, inputs)
    with _reporting_full_disk(path), ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            log = stack.enter_context(lock_log(path / LOG_FILE))
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            cause = "It is a file" if path.is_file() else error.strerror
            raise InputError(f"Cannot write to {path}: {cause}. Choose another --out.") from error
        folder = RunFolder(path, identity, settings.overwrite)
        if not folder.finished:
            stack.enter_context(logging_to(log))
        try:
            yield folder
        except InputError:
            folder.withdraw()
            raise


@contextmanager
def _reporting_full_disk(path: Path) -> Iterator[None]:
    try:
        yield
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
    except (OSError, msgspec.DecodeError):
        return None
