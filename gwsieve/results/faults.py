"""The versions whose results are known to be wrong. Their folders still open, with a warning."""

import re

FIRST_SOUND_VERSION = (0, 4, 0)


def fault_warning(version: str) -> str | None:
    """What to tell a reader of results that `version` wrote, if anything."""
    if tuple(map(int, re.findall(r"\d+", version)[:3])) >= FIRST_SOUND_VERSION:
        return None
    return (
        f"These results are from gwsieve {version}, which could give false hits and wrong effects"
        " (see the changelog). Scan again: add --overwrite to the command in run.json."
    )
