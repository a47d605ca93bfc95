"""Column names: how they are compared, and which ones a flag means."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from gwsieve.errors import InputError

ID_NAMES = ("iid", "sample", "sample_id", "id", "eid")
PEDIGREE_NAMES = ("fid", "sid", "pat", "mat")


def name_key(name: str) -> str:
    """What is left of a name when letter case, blanks and PLINK's leading # do not count."""
    return "_".join(unicodedata.normalize("NFKC", name).casefold().lstrip("# ").split())


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Join the first few items for a message."""
    texts = [str(item)[:60] for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


class Names:
    """The header of the table `source`."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self.names = list(names)
        self.source = source
        self._places: dict[str, list[int]] = {}
        for place, name in enumerate(names):
            self._places.setdefault(name_key(name), []).append(place)

    def __getitem__(self, place: int) -> str:
        return self.names[place]

    def __len__(self) -> int:
        return len(self.names)

    def places(self, *names: str) -> list[int]:
        """Every column that has one of these names, in any letter case."""
        return [place for name in names for place in self._places.get(name_key(name), [])]

    def find(self, name: str) -> int:
        """The one column of this name. The exact spelling wins over another letter case."""
        places = self.places(name)
        places = [place for place in places if self[place] == name] or places
        if len(places) > 1:
            raise InputError(
                f"{self.source} has {len(places)} columns named {name!r} (columns "
                f"{listing(place + 1 for place in places)}). Rename or remove all but one."
            )
        if not places:
            raise self.lacks(name)
        return places[0]

    def lacks(self, name: str) -> InputError:
        close = difflib.get_close_matches(name_key(name), self._places, n=1)
        advice = f" Did you mean {self[self._places[close[0]][0]]!r}?" if close else ""
        return InputError(
            f"{self.source} has no column {name!r}.{advice} "
            f"Its columns are: {listing(filter(None, self.names), 40)}."
        )

    def pick(self, names: Iterable[str]) -> list[int]:
        """The columns that these names and ranges mean, each once, in the order given."""
        return list(dict.fromkeys(place for name in names for place in self._expand(name)))

    def starts(self, name: str) -> bool:
        """Whether `name` could be a range that starts at one of these columns."""
        return any(self.places(name[: dash.start()]) for dash in re.finditer("(?<=.)-", name))

    def refuse_overlap(self, places: Iterable[int], others: Sequence[int], roles: str) -> None:
        if both := [self[place] for place in places if place in others]:
            raise InputError(f"{both[0]!r} in {self.source} cannot be both {roles}. Name it once.")

    def _expand(self, name: str) -> Iterable[int]:
        if self.places(name):
            return [self.find(name)]
        # PC1-PC10 means those ten, also where the table has them as PC1, PC10, PC2.
        if numbered := re.fullmatch(r"(\D+)([1-9]\d{0,5})-\1?([1-9]\d{0,5})", name, re.IGNORECASE):
            numbers = range(int(numbered[2]), int(numbered[3]) + 1)
            if numbers:
                return [self.find(f"{numbered[1]}{number}") for number in numbers]
        for dash in re.finditer("-", name):
            ends = name[: dash.start()], name[dash.end() :]
            if all(end and self.places(end) for end in ends):
                first, last = map(self.find, ends)
                if first > last:
                    raise InputError(
                        f"The range {name} runs backwards in {self.source}. "
                        f"Write {ends[1]}-{ends[0]}."
                    )
                return range(first, last + 1)
        return [self.find(name)]
