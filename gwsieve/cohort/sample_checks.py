"""Signs of a bad or swapped sample: few calls, and a sex that the inputs disagree on."""

import logging
from dataclasses import dataclass

import numpy as np

from gwsieve.arrays import Bools, Floats
from gwsieve.genotypes.call_rates import FEW_CALLS
from gwsieve.genotypes.protocol import Samples
from gwsieve.tables.names import listing

logger = logging.getLogger(__name__)

_ROUNDING = 1e-12
_WARNINGS = {
    "few_calls": f"miss over {FEW_CALLS:.0%} of their calls (--mind {FEW_CALLS} drops them)",
    "sex_mismatch": "have another sex in a table, and may have been swapped",
}


@dataclass(frozen=True)
class SampleChecks:
    """Marks on the genotyped samples: those that --mind drops, and the `doubts` about the rest."""

    dropped: Bools
    doubts: dict[str, Bools]

    def count(self, analysed: Bools) -> dict[str, int]:
        return {name: int((marked & analysed).sum()) for name, marked in self.doubts.items()}

    def warn(self, samples: Samples, candidates: Bools) -> None:
        for name, marked in self.doubts.items():
            if len(rows := np.flatnonzero(marked & candidates & ~self.dropped)):
                ids = listing((samples.iid[row] for row in rows), 5)
                count = f"{len(rows):,} sample(s) of {samples.source}"
                logger.warning("%s %s: %s", count, _WARNINGS[name], ids)


def check_samples(
    missing_calls: Floats | float, sex_differs: Bools, mind: float | None
) -> SampleChecks:
    shares = np.broadcast_to(missing_calls, len(sex_differs)) - _ROUNDING
    dropped = shares > (1 if mind is None else mind)
    return SampleChecks(dropped, {"few_calls": shares > FEW_CALLS, "sex_mismatch": sex_differs})
