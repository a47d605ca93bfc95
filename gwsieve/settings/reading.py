"""From flags, keywords and a TOML file to checked settings."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from gwsieve.errors import InputError
from gwsieve.settings.declared import Settings
from gwsieve.settings.described import SETTINGS, Setting, settings_of


def make_settings(
    values: Mapping[str, Any], config: str | os.PathLike | None = None, command: str = "scan"
) -> Settings:
    """Check `values`, which win over those in the TOML file `config`. None means not given."""
    given = _read_config(Path(config)) if config else {}
    given |= {name: value for name, value in values.items() if value is not None}
    for name in given.keys() - settings_of(command).keys():
        close = difflib.get_close_matches(name, settings_of(command), n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"See gwsieve {command} --help."
        place = "" if name in values else f" in {config}"
        raise InputError(f"Unknown setting {name!r}{place}. {advice}")
    try:
        tidied = {name: _tidy(SETTINGS[name], value) for name, value in given.items()}
        return msgspec.convert(tidied, Settings)
    except msgspec.ValidationError as error:
        setting = SETTINGS[re.findall(r"`\$\.(\w+)", str(error))[-1]]
        expected = str(error).partition(" - at ")[0].replace("`", "")
        if setting.choices:
            expected = f"Choose from {', '.join(setting.choices)}"
        raise InputError(f"{setting.flag} cannot be {given[setting.name]!r}. {expected}.") from None


def _read_config(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from error
    return {key.replace("-", "_"): value for key, value in values.items()}


def _tidy(setting: Setting, value: Any) -> Any:
    """Accept a value as people write it: a path, one item for a list, commas, any letter case."""
    if setting.repeatable and setting.metavar == "TABLE":
        tables = value if isinstance(value, list | tuple) else [value]
        return [os.fspath(table) if isinstance(table, os.PathLike) else table for table in tables]
    if setting.repeatable:
        items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
        texts = [str(item) for item in items]
        if setting.metavar == "A,B":
            return [part.strip() for text in texts for part in text.split(",") if part.strip()]
        return texts
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str):
        return {choice.lower(): choice for choice in setting.choices}.get(value.lower(), value)
    return value.item() if getattr(value, "ndim", None) == 0 else value
