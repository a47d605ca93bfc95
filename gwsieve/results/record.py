"""run.json: what was run, on what, and what became of the samples and variants."""

import logging
import os
import shlex
from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Any, Protocol

import msgspec

from gwsieve import __version__
from gwsieve.atomic import atomic_write
from gwsieve.cohort.cohort import Cohort
from gwsieve.errors import InputError
from gwsieve.results.faults import fault_warning
from gwsieve.results.reader import unreadable
from gwsieve.results.schema import FORMAT_VERSION, RECORD_FILE, result_schema
from gwsieve.settings import RUNNING, SETTINGS, Settings
from gwsieve.variables import TraitKind

logger = logging.getLogger(__name__)


class TraitRecord(msgspec.Struct, frozen=True, kw_only=True):
    """One trait's scan.

    Attributes
    ----------
    redundant : tuple of str
        The covariate columns that were dropped because the others explain them.
    sample_counts : dict
        `Cohort.counts`, with `cases` for a binary trait and `events` for a survival trait.
    heritability : float or None
        The background markers' share of what the covariates leave, on the observed scale. None
        if no mixed model was fitted.
    inflation : dict
        By part of the test, the factor on χ² that its share of p-values under 0.05 shows.
    """

    name: str
    kind: TraitKind
    covariates: tuple[str, ...]
    redundant: tuple[str, ...]
    sample_counts: dict[str, int]
    status_counts: dict[str, int]
    threshold: float
    lambda_gc: float | None
    n_top_hits: int
    n_significant: int
    n_loci: int
    heritability: float | None = None
    inflation: dict[str, float] = {}

    @property
    def n_tested(self) -> int:
        return self.status_counts["ok"]


class RunRecord(msgspec.Struct, frozen=True, kw_only=True):
    """The content of run.json.

    Attributes
    ----------
    kind : str
        The command that made the folder.
    chromosome_aliases : dict
        The standard name of each chromosome that the files call otherwise, as ``{"23": "X"}``.
    knows_reference : bool
        Whether `other_allele` is certain to be the reference genome's.
    left_out : dict
        The number of variants that have no row because of `extract` and of `exclude`.
    notes : tuple of str
        Sentences for the methods paragraph on what the settings do not show.
    timings : dict
        Seconds spent in each stage.
    """

    version: str = __version__
    format_version: int = FORMAT_VERSION
    kind: str = "scan"
    command: str
    settings: dict[str, Any]
    inputs: list[dict[str, Any]]
    build: str | None
    chromosome_aliases: dict[str, str] = {}
    knows_reference: bool = False
    left_out: dict[str, int]
    traits: list[TraitRecord]
    n_background_markers: int = 0
    notes: tuple[str, ...] = ()
    timings: dict[str, float]

    @property
    def has_effects(self) -> bool:
        """Whether the method gives an additive part, with its effect, and a best model."""
        return "beta" in result_schema(self.setting("method"), binary=False).names

    def setting(self, name: str) -> Any:
        return self.settings.get(name, SETTINGS[name].default)


class Overview(Protocol):
    """What a trait's scan or its set tests found."""

    @property
    def name(self) -> str: ...
    @property
    def status_counts(self) -> dict[str, int]: ...
    @property
    def threshold(self) -> float: ...
    @property
    def lambda_gc(self) -> float | None: ...
    @property
    def inflation(self) -> dict[str, float]: ...
    @property
    def hits(self) -> Sized: ...
    @property
    def n_significant(self) -> int: ...
    @property
    def n_loci(self) -> int: ...


class _Format(msgspec.Struct):
    version: str
    format_version: int


def trait_record(
    overview: Overview,
    cohort: Cohort,
    redundant: Sequence[str],
    heritability: float | None = None,
) -> TraitRecord:
    trait, counts = cohort.trait, dict(cohort.counts)
    if trait.kind == "binary":
        counts["cases"] = int(trait.values.sum())
    if trait.event is not None:
        counts["events"] = int(trait.event.sum())
    return TraitRecord(
        name=overview.name,
        kind=trait.kind,
        covariates=tuple(covariate.name for covariate in cohort.covariates),
        redundant=tuple(redundant),
        sample_counts=counts,
        status_counts=overview.status_counts,
        threshold=overview.threshold,
        lambda_gc=overview.lambda_gc,
        inflation=overview.inflation,
        n_top_hits=len(overview.hits),
        n_significant=overview.n_significant,
        n_loci=overview.n_loci,
        heritability=heritability and round(heritability, 4),
    )


def reproducing_command(settings: Settings, kind: str = "scan") -> str:
    """The shell command that gives the same results on any machine."""
    words = ["gwsieve", kind]
    for name, setting in SETTINGS.items():
        value = getattr(settings, name)
        if setting.metavar == "TABLE" and value is not None:
            tables = value if isinstance(value, tuple) else (value,)
            value = tuple(_table_name(table, name) for table in tables)
        if value == setting.default or setting.group == RUNNING or name in ("quiet", "overwrite"):
            continue
        if value is True:
            words.append(setting.flag)
        elif setting.metavar == "A,B":
            words += [setting.flag, ",".join(value)]
        else:
            for item in value if isinstance(value, tuple) else [value]:
                words += [setting.flag, str(item)]
    return shlex.join(words)


def _table_name(table: Any, setting: str) -> str:
    is_path = isinstance(table, str | os.PathLike)
    return os.fspath(table) if is_path else f"{setting.upper()}_DATAFRAME.tsv"


def write_record(folder: Path, record: RunRecord) -> None:
    with atomic_write(folder / RECORD_FILE) as temporary:
        temporary.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")


def read_record(folder: Path) -> RunRecord:
    path = folder / RECORD_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} holds no finished scan: it has no {RECORD_FILE}. Give the folder that was "
            "the scan's --out. If the scan was interrupted, run its command again to finish it."
        )
    written = read_json(path, _Format)
    if written.format_version > FORMAT_VERSION:
        raise InputError(
            f"{folder} was written by gwsieve {written.version} in format "
            f"{written.format_version}, but gwsieve {__version__} reads formats up to "
            f"{FORMAT_VERSION}. Upgrade gwsieve."
        )
    if warning := fault_warning(written.version):
        logger.warning("%s", warning)
    return read_json(path, RunRecord)


def read_json[Content](path: Path, kind: type[Content]) -> Content:
    """Read and check one of the output folder's JSON files."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError) as error:
        raise unreadable(path, error) from error
