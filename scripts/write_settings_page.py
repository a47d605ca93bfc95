"""Write docs/settings.md from the declaration in gwsieve/settings.py."""

from pathlib import Path

from gwsieve.settings import GROUPS, SETTINGS

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"

INTRODUCTION = """\
# Settings of a scan

Each setting is a flag (`--pheno-name a,b`), a key of a `--config` TOML file
(`pheno-name = ["a", "b"]`) and a keyword of `gwsieve.scan` (`pheno_name=["a", "b"]`). Flags and
keywords win over the file, an unknown key is an error, and paths are relative to the current
folder. `scripts/write_settings_page.py` writes this page.
"""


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
