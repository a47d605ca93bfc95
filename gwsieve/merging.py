"""Joining finished scans of one study over different variants, as one scan would have been."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from gwsieve import __version__
from gwsieve.engine.identity import DATAFRAME, Identity, Input, changed_since
from gwsieve.engine.run import Progress
from gwsieve.errors import InputError
from gwsieve.genotypes.sources import FORMAT_FLAGS, natural_order
from gwsieve.report.result import ScanResult
from gwsieve.results.finished import FinishedRun
from gwsieve.scanning import run_scan
from gwsieve.settings import OUTPUT, SETTINGS, Settings, make_settings, settings_of
from gwsieve.stages.merge import adopt_rows

logger = logging.getLogger(__name__)

_NO_BACKGROUND = (
    "The runs that were merged shared no background, so only the covariates adjust for ancestry,"
    " and the non-additive parts were not calibrated against the whole genome."
)
_PLACES = ("region", "gene")
# What picks a run's variants, and what does not change a row.
_MAY_DIFFER = {*FORMAT_FLAGS, "sample", *_PLACES, "extract", "block_size"} | {
    name for name, setting in SETTINGS.items() if setting.group == OUTPUT or setting.incidental
}


def merge_scans(
    folders: Iterable[Path], given: Mapping[str, Any], progress: Progress | None = None
) -> tuple[Settings, ScanResult]:
    """Merge into ``given["out"]``. `given` may also say how to run, and what to report."""
    runs = sorted(map(FinishedRun, folders), key=_file_order)
    for run in runs:
        _check(run, runs[0], given.get("out"))
    chosen = {name: value for name, value in given.items() if value is not None}
    settings = _joined_settings(runs) | chosen
    notes: tuple[str, ...] = ()
    if not _share_background(runs):
        logger.warning("%s For both, give each run the same --background.", _NO_BACKGROUND)
        settings, notes = settings | {"unrelated": True}, (_NO_BACKGROUND,)
    checked, adopt = make_settings(settings), partial(adopt_rows, runs, notes)
    return checked, run_scan(checked, progress=progress, scan_stage=adopt)


def _file_order(run: FinishedRun) -> list:
    return [natural_order(run.record.inputs[0]["path"]), natural_order(str(run.folder))]


def _check(run: FinishedRun, first: FinishedRun, out: str | None) -> None:
    record = run.record
    if (record.kind, record.version) != ("scan", __version__):
        raise InputError(
            f"{run.folder} was made by gwsieve {record.kind}, version {record.version}. Only scans"
            f" by this version, {__version__}, can be merged."
        )
    if out and Path(out).expanduser().resolve() == run.folder.resolve():
        raise InputError(f"{out} is one of the runs to merge. Choose another --out.")
    inputs = msgspec.convert(record.inputs, list[Input])
    if any(item.path == DATAFRAME for item in inputs):
        raise InputError(
            f"{run.folder} was scanned from a DataFrame, which merge cannot read again."
        )
    if changed := next(filter(changed_since, inputs), None):
        raise InputError(f"{changed.path} has changed since {run.folder} was scanned. Restore it.")
    if differences := _study(run).differences(_study(first)):
        raise InputError(
            f"{run.folder} is not the same study as {first.folder}: {'; '.join(differences[:5])}."
            " Merged runs may differ only in their genotype files, --region, --gene and --extract."
        )


def _study(run: FinishedRun) -> Identity:
    """A run's identity, without what picks its variants."""
    settings = {key: value for key, value in run.record.settings.items() if key not in _MAY_DIFFER}
    inputs = msgspec.convert(run.record.inputs, list[Input])
    tables = [item for item in inputs if item.role not in ("genotypes", *_MAY_DIFFER)]
    return Identity(run.record.version, settings, tables)


def _joined_settings(runs: Sequence[FinishedRun]) -> dict[str, Any]:
    """The settings of one scan that covers all the runs."""
    each = [run.record.settings for run in runs]
    joined = {
        name: value
        for name, value in each[0].items()
        if name in settings_of("scan")
        and not SETTINGS[name].incidental
        and (name not in _MAY_DIFFER or all(other[name] == value for other in each))
    }
    for names in (_PLACES, ("extract",)):
        if all(any(other[name] for name in names) for other in each):  # Else one run took all.
            joined |= {name: _union(other[name] for other in each) for name in names}
    if not joined.get("gene"):
        joined.pop("flank")
    joined |= {name: _union(other[name] for other in each) for name in FORMAT_FLAGS}
    if "sample" not in joined:
        samples = {bgen: sample for other in each for bgen, sample in _bgen_samples(other)}
        joined["sample"] = [samples[bgen] for bgen in joined["bgen"] if bgen in samples]
    return joined


def _share_background(runs: Sequence[FinishedRun]) -> bool:
    """Runs that do not are refused, unless none had a mixed model or principal components."""

    def alike(*names: str) -> bool:
        return len({repr([run.record.setting(name) for name in names]) for run in runs}) == 1

    first = runs[0].record
    model = first.setting("model")
    shared = Path(model).exists() if model else alike(*FORMAT_FLAGS)
    if alike("background") and (first.setting("background") or shared):
        return True
    if not any(run.record.n_background_markers or run.record.setting("pcs") for run in runs):
        return False
    raise InputError(
        "The runs did not share one mixed model, or its --model file is gone. Scan again with the"
        " same --background or --model for all."
    )


def _bgen_samples(settings: Mapping[str, Any]) -> Iterable[tuple[str, str]]:
    """One .sample file serves all of a run's BGENs."""
    return zip(settings["bgen"], settings["sample"] * len(settings["bgen"]), strict=False)


def _union(lists: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))
