"""Keeping the mixed model's fit: in the file of --model, and for a run that is interrupted."""

import hashlib
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from deflate import crc32

from gwsieve.arrays import Floats
from gwsieve.association.calibration import Calibration
from gwsieve.association.strata import TraitFit
from gwsieve.cohort.cohort import Cohort
from gwsieve.engine.identity import Input, describe_file
from gwsieve.engine.parts import decode_value, encode_value
from gwsieve.engine.run import Run
from gwsieve.errors import InputError
from gwsieve.settings import Settings
from gwsieve.stages.inputs import Inputs

_MAGIC = b"gwsieve model 1\n"  # The number changes whenever a stored fit would be read wrongly.
_CHECKSUM_BYTES = 4


@dataclass(frozen=True)
class StoredModel:
    """All that the scan needs of the background. The last three fields go by `cohort_key`.

    Attributes
    ----------
    groups : dict
        For each of the markers' chromosomes, the number of the model that leaves it out.
    """

    background: list[Input]
    n_markers: int
    groups: dict[str, int]
    components: dict[str, Floats]
    fits: dict[str, TraitFit]
    calibrations: dict[str, Calibration]


def cohort_key(cohort: Cohort, settings: Settings) -> str:
    """A digest of what a trait's fit depends on, besides the background."""
    trait = cohort.trait
    labels = [trait.kind, settings.seed, settings.pcs, settings.unrelated, settings.method]
    digest = hashlib.sha256(repr(labels).encode() + "\n".join(cohort.ids).encode())
    columns = [trait.values, trait.event, trait.entry, trait.strata]
    for values in *columns, *(covariate.values for covariate in cohort.covariates):
        digest.update(b"-" if values is None else np.asarray(values, np.float32).tobytes())
    digest.update(bytes(covariate.levels is None for covariate in cohort.covariates))
    return digest.hexdigest()


def describe_background(inputs: Inputs) -> list[Input]:
    files = inputs.background_files or inputs.files
    return [describe_file(path) for file in files for path in file.paths]


def read_model(inputs: Inputs) -> StoredModel | None:
    """The file of --model, if it exists, once sure that it was fitted to these inputs."""
    settings = inputs.settings
    if settings.model is None:
        return None
    path = Path(settings.model).expanduser()
    if settings.out and path.resolve().is_relative_to(Path(settings.out).expanduser().resolve()):
        raise InputError(
            f"--model {path} holds values for each person, which the output folder never does. "
            "Name a file outside --out."
        )
    if not path.exists():
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"Cannot write --model {path}: its folder is missing or read-only.")
        return None
    stored = load_model(path)
    advice = "Give the inputs that it was made from, or name another file with --model."
    for cohort in (cohort for cohorts in inputs.cohorts for cohort in cohorts):
        if cohort_key(cohort, settings) not in stored.components:
            raise InputError(
                f"{path} holds no model for {cohort.trait.name!r} with these {len(cohort.ids):,} "
                f"samples, trait values, covariates, --pcs, --unrelated and --seed. {advice}"
            )
    now, before = describe_background(inputs), {item.path: item for item in stored.background}
    changed = any(before.get(item.path, item).content != item.content for item in now)
    contents = ([item.content for item in items] for items in (now, stored.background))
    if changed or (inputs.background_files and len({*map(frozenset, contents)}) > 1):
        raise InputError(
            f"{path} was fitted to other background genotypes: {stored.background[0].path} as it "
            f"was then. {advice}"
        )
    return stored


def load_model(path: Path) -> StoredModel:
    try:
        with path.open("rb") as file:
            magic, checksum = file.read(len(_MAGIC)), file.read(_CHECKSUM_BYTES)
            content = file.read() if magic == _MAGIC else b""
    except OSError as error:
        raise InputError(f"Cannot read --model {path}: {error.strerror}.") from error
    if magic != _MAGIC:
        raise InputError(
            f"--model {path} exists, and is not a model that this version of gwsieve wrote. "
            "Name a new file."
        )
    if crc32(content).to_bytes(_CHECKSUM_BYTES) != checksum:
        raise InputError(f"--model {path} is damaged. Delete it, and the model is fitted anew.")
    return decode_value(content, StoredModel)


def write_model(name: str, stored: StoredModel) -> None:
    """Only the user can read it. Jobs that write it at once all write the same."""
    path, content = Path(name).expanduser(), encode_value(stored)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        temporary.touch(0o600)
        temporary.write_bytes(_MAGIC + crc32(content).to_bytes(_CHECKSUM_BYTES) + content)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remember_fit(run: Run, step: str, key: str, compute: Callable[[], TraitFit]) -> TraitFit:
    """As `Run.remember`, but masked by a stream that only the trait's own data give.

    So even an unfinished output folder shows no person's values.
    """

    def masked(content: bytes) -> bytes:
        stream = hashlib.shake_256((step + key).encode()).digest(len(content))
        return (np.frombuffer(content, np.uint8) ^ np.frombuffer(stream, np.uint8)).tobytes()

    saved = run.remember(step, bytes, lambda: masked(encode_value(compute())))
    return decode_value(masked(saved), TraitFit)
