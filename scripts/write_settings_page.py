"""Write docs/settings.md and gwsieve/keywords.py from the declaration in gwsieve/settings."""

import json
from pathlib import Path

from msgspec import inspect

from gwsieve.settings import GROUPS, SETTINGS, Setting, settings_of

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
KEYWORDS = Path(__file__).parents[1] / "gwsieve" / "keywords.py"

INTRODUCTION = """\
# Settings of a scan

Each setting is a flag (`--pheno-name a,b`), a key of a `--config` TOML file
(`pheno-name = ["a", "b"]`) and a keyword of `gwsieve.scan` (`pheno_name=["a", "b"]`). Flags and
keywords win over the file, an unknown key is an error, and paths are relative to the current
folder. `scripts/write_settings_page.py` writes this page.

`gwsieve sets` takes them too, but for `--maf`, `--hwe`, `--interact` and `--method`. Only it takes
those for sets.
"""

PREAMBLE = '''\
"""The settings as editors see them. scripts/write_settings_page.py writes this."""

from collections.abc import Iterable
from os import PathLike
from typing import Any, Literal, TypedDict

Text = str | PathLike
'''
PLAIN_TYPES = {inspect.IntType: "int", inspect.FloatType: "float", inspect.BoolType: "bool"}


def keywords_module() -> str:
    scan, sets = settings_of("scan"), settings_of("sets")
    classes = {
        "_Keywords(TypedDict": [name for name in scan if name in sets],
        "ScanKeywords(_Keywords": [name for name in scan if name not in sets],
        "SetsKeywords(_Keywords": [name for name in sets if name not in scan],
    }
    lines = []
    for head, names in classes.items():
        lines.append(f"\n\nclass {head}, total=False):\n")
        lines += [f"    {name}: {_accepted(SETTINGS[name])}\n" for name in names]
    return PREAMBLE + "".join(lines)


def _accepted(setting: Setting) -> str:
    if setting.metavar == "TABLE":
        return "Any"
    if setting.choices:
        return f"Literal[{', '.join(map(json.dumps, setting.choices))}] | None"
    text = "Text | Iterable[Text]" if setting.repeatable else "Text"
    return f"{PLAIN_TYPES.get(type(setting.kind), text)} | None"


def settings_page() -> str:
    lines = [INTRODUCTION]
    for group in GROUPS:
        lines += [f"## {group}", "", "| Flag | Meaning |", "|---|---|"]
        for setting in SETTINGS.values():
            if setting.group == group:
                usage = f"{setting.flag} {setting.placeholder or ''}".strip().replace("|", r"\|")
                lines.append(f"| `{usage}` | {setting.help} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(settings_page())
    KEYWORDS.write_text(keywords_module())
