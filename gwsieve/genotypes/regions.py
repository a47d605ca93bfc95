"""Stretches of a chromosome."""

from dataclasses import dataclass

MAX_POSITION = 2**31 - 1


@dataclass(frozen=True)
class Region:
    """A stretch of a canonically spelled chromosome; 1-based, both ends included."""

    chromosome: str
    start: int = 0
    end: int = MAX_POSITION
