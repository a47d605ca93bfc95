"""What makes two commands the same run: the settings and the inputs' content."""

import hashlib
import os
import stat
import uuid
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from deflate import crc32

from gwsieve import __version__
from gwsieve.errors import InputError
from gwsieve.settings import GENOTYPES, SETTINGS, Settings

DATAFRAME = "a DataFrame"  # In the place of a path.
WHOLE_BYTES = 64 << 20
PIECE_BYTES = 1 << 18
SAMPLED_PIECES = 16


class Input(msgspec.Struct, frozen=True):
    """A file or DataFrame that the results depend on.

    Attributes
    ----------
    role : str
        ``genotypes``, or the setting that names it.
    modified : int or None
        Unix time, for a file too large to read whole. Its fingerprint covers only pieces of it,
        so the time has to vouch for the rest.
    """

    role: str
    path: str
    size: int
    fingerprint: str
    modified: int | None = None

    @property
    def content(self) -> tuple[int, str]:
        return self.size, self.fingerprint


class Identity(msgspec.Struct, frozen=True):
    """A run of the command `kind`. These fields can be read from run.json too."""

    version: str
    settings: dict[str, Any]
    inputs: list[Input]
    kind: str = "scan"

    @property
    def lasting_settings(self) -> dict[str, Any]:
        """The settings that the results depend on."""
        return {name: self._value(name) for name, each in SETTINGS.items() if not each.incidental}

    @property
    def digest(self) -> str:
        """Equal for two runs of one version that have no `differences`."""
        inputs = [(item.role, item.content, item.modified) for item in self.inputs]
        text = msgspec.json.encode(
            [self.version, self.kind, self._compared(), inputs], order="sorted"
        )
        return hashlib.sha256(text).hexdigest()[:16]

    def differences(self, earlier: Identity) -> list[str]:
        """In the settings or the inputs. The version does not count."""
        if self.kind != earlier.kind:
            return [f"it was made by gwsieve {earlier.kind}"]
        before = earlier._compared()
        settings = [
            f"{SETTINGS[name].flag} was {_show(earlier._value(name))}"
            f" and is now {_show(self._value(name))}"
            for name, value in self._compared().items()
            if value != before[name]
        ]
        return settings or list(_changed_inputs(earlier.inputs, self.inputs))

    def _value(self, name: str) -> Any:
        """A setting that is newer than the run had its default there."""
        return self.settings.get(name, _as_stored(SETTINGS[name].default))

    def _compared(self) -> dict[str, Any]:
        """Of inputs, only that there are some: any path to the same data will do."""
        return {
            name: bool(value) if SETTINGS[name].names_inputs else value
            for name, value in self.lasting_settings.items()
        }


def identify(settings: Settings, genotypes: Sequence[Path], kind: str) -> Identity:
    """`genotypes` are all the files that the readers found under the names in `settings`."""
    values = msgspec.structs.asdict(settings)
    inputs = [describe_file(path) for path in genotypes]
    for name, setting in SETTINGS.items():
        value = values[name]
        if isinstance(setting.kind, msgspec.inspect.FloatType) and value is not None:
            values[name] = float(value)  # A default may be an int, but a flag gives a float.
        if setting.metavar == "PATH" and value:  # A file that the run may write.
            values[name] = _absolute(value)
        if not setting.names_inputs or value is None:
            continue
        items = value if isinstance(value, tuple) else [value]
        if setting.group == GENOTYPES:
            paths = [_absolute(item) for item in items]
        else:
            described = [_describe_table(item, name) for item in items]
            inputs += described
            paths = [item.path for item in described]
        values[name] = paths if isinstance(value, tuple) else paths[0]
    return Identity(__version__, _as_stored(values), inputs, kind)


def _as_stored(value: Any) -> Any:
    """By way of JSON and back, so that it equals its own copy in a file."""
    return msgspec.json.decode(msgspec.json.encode(value))


def describe_file(path: Path, role: str = "genotypes") -> Input:
    """Fingerprint a file: whole, unless it is a large genotype file."""
    name = _absolute(path)
    try:
        status = path.expanduser().stat()
        if not stat.S_ISREG(status.st_mode):  # A pipe can be read only once, so it is never equal.
            return Input(role, name, 0, uuid.uuid4().hex)
        size = status.st_size
        whole = size <= WHOLE_BYTES or role != "genotypes"
        starts: Sequence[int] = range(0, size, PIECE_BYTES)
        if not whole:
            starts = [(size - PIECE_BYTES) * i // SAMPLED_PIECES for i in range(SAMPLED_PIECES + 1)]
        checksum = 0
        with path.expanduser().open("rb") as file:
            for start in starts:
                checksum = crc32(os.pread(file.fileno(), PIECE_BYTES, start), checksum)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return Input(role, name, size, f"{checksum:08x}", None if whole else int(status.st_mtime))


def changed_since(earlier: Input) -> bool:
    """Whether a file no longer is as it was described."""
    return describe_file(Path(earlier.path), earlier.role) != earlier


def _describe_table(table: Any, role: str) -> Input:
    if isinstance(table, str | os.PathLike):
        return describe_file(Path(table), role)
    return _describe_frame(table, role)


def _describe_frame(frame: Any, role: str) -> Input:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{role} must be a path or a DataFrame, not {type(frame).__name__}.")
    rows = pd.util.hash_pandas_object(frame, categorize=False).to_numpy()
    columns = repr([*frame.index.names, *frame.dtypes.items()]).encode()
    return Input(role, DATAFRAME, len(frame), f"{crc32(rows, crc32(columns)):08x}")


def _absolute(path: str | Path) -> str:
    return os.path.abspath(Path(path).expanduser())  # noqa: PTH100 (links keep their names)


def _changed_inputs(before: list[Input], now: list[Input]) -> Iterator[str]:
    if len(before) != len(now):
        paths = sorted({item.path for item in before} ^ {item.path for item in now})
        yield f"it had {len(before)} input files and now has {len(now)} ({', '.join(paths[:3])})"
        return
    for old, new in zip(before, now, strict=True):
        if old.role != new.role:
            yield f"{new.path} is now given as {new.role}, where {old.path} was {old.role}"
        elif old.content != new.content:
            moved = old.path != new.path
            yield f"{new.path} differs from {old.path}" if moved else f"{new.path} has changed"
        elif old.modified and old.modified != new.modified:
            yield (
                f"{new.path} has a new modification time and is too large to compare (if it is"
                f" only a copy, set the time back with touch -t"
                f" {datetime.fromtimestamp(old.modified):%Y%m%d%H%M.%S})"
            )


def _show(value: Any) -> str:
    if value is None or value == []:
        return "not given"
    return ",".join(value) if isinstance(value, list) else str(value)
