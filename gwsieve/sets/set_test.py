"""The test of a set of rare variants: several parts, joined into one p-value."""

from collections.abc import Sequence

import numpy as np

from gwsieve.arrays import Floats, Ints
from gwsieve.association.calibration import shift_terms
from gwsieve.association.directions import SMALLEST_GROUP, Direction
from gwsieve.association.null_model import NullModel
from gwsieve.sets.carriers import RareVariants
from gwsieve.sets.corrections import Corrections
from gwsieve.sets.effects import burden_effects
from gwsieve.sets.scores import Scorer, Scores
from gwsieve.sets.skat_kernels import skat_tails
from gwsieve.sets.sparse import Rows, ranges, sum_rows
from gwsieve.sets.terms import Terms, make_terms
from gwsieve.sets.two_hits import find_two_hits
from gwsieve.stats.combining import combine_log_p
from gwsieve.stats.tails import normal_score

# Each part's share of the level. Burden's keeps the power within 0.05 of that test's own.
PARTS = {
    "burden": 0.63,
    "skat": 0.22,
    "rarest": 0.025,
    "single": 0.025,
    "two_hits": 0.02,
    "by_covariate": 0.08,
}
PART_WEIGHTS = np.array(list(PARTS.values()))

_GROUPS_OVER_DIRECTIONS = 2
_ROUGH = 0.5  # How far off the filled calls' share in two hits may be: it varies with ancestry.


class SetTest:
    """Tests sets against one null model.

    `hidden_sex` is for X and Y without the samples' sex, where two hits would stand for a male.
    `per_allele` is 2 where everyone has one copy, which the genotypes double.
    """

    def __init__(
        self, null: NullModel, max_maf: float, hidden_sex: bool = False, per_allele: int = 1
    ) -> None:
        self.null, self._max_maf, self._hidden_sex = null, max_maf, hidden_sex
        self._per_allele = per_allele
        directions = [*null.directions, *_groups(null.directions)]
        self.scorer, self._n_samples = Scorer(null, directions, hidden_sex), len(null.residual)
        trait = null.trait
        cases = trait.values if trait.kind == "binary" else trait.event
        self._cases = np.full(self._n_samples, np.nan) if cases is None else cases
        self._weights = np.array([direction.weight for direction in directions], float)
        owners = [direction.covariate for direction in directions]
        self.covariates = tuple(dict.fromkeys(owner for owner in owners if owner is not None))
        self._owners = np.array([-1 if o is None else self.covariates.index(o) for o in owners])

    def test(
        self,
        variants: RareVariants,
        corrections: Corrections,
        starts: Ints,
        members: Ints,
        effects: bool = True,
    ) -> dict[str, Floats]:
        """Test the sets ``members[starts[s]:starts[s + 1]]``; every member has a minor allele.

        Give counts, `log_p`, each `log_p_<part>`, and with `effects` the burden's. `best_part` and
        `best_covariate` index PARTS and `covariates`. NaN is none.
        """
        terms = make_terms(variants, corrections, starts, members, self._max_maf, self._n_samples)
        singles = self.scorer.test(terms.rows, terms.corrections)
        firsts, stops = terms.starts[:-1], terms.starts[1:]
        rows, burden = self._burden(terms, firsts, stops, directions=True)
        two_hits = find_two_hits(variants, starts, members, self._n_samples)
        if self.null.trait.kind == "quantitative":  # Then even a lone carrier's residual counts.
            each = make_terms(
                variants, corrections, starts, members, self._max_maf, self._n_samples, 0
            )
            skat = self._skat(
                each, self.scorer.test(each.rows, each.corrections), starts[:-1], starts[1:]
            )
        else:
            skat = self._skat(terms, singles, firsts, stops)
        parts = np.array(
            [
                burden.log_p[:, 0],
                skat,
                self._rarest(terms, singles),
                _best_singles(singles.log_p[:, 0], terms.starts),
                self._two_hits(two_hits, variants, corrections, starts, members),
                combine_log_p(burden.log_p[:, 1:].T, self._weights),
            ]
        )
        parts[:, np.isnan(parts[0])] = np.nan  # The covariates contain the set.
        evidence = np.nan_to_num(parts - np.log(PART_WEIGHTS)[:, None], nan=np.inf)
        best_part = np.where(np.isnan(parts).all(axis=0), np.nan, evidence.argmin(axis=0))
        sizes = burden_effects(self.null, self.scorer.model, rows, burden) if effects else {}
        return {
            "n_carriers": rows.lengths,
            "n_case_carriers": rows.totals(self._cases[rows.samples]),
            "n_two_hits": two_hits.lengths,
            "log_p": combine_log_p(parts, PART_WEIGHTS),
            **{f"log_p_{name}": part for name, part in zip(PARTS, parts, strict=True)},
            "best_part": best_part,
            "best_covariate": self._best_covariate(burden, best_part),
            **{name: self._per_allele * values for name, values in sizes.items()},
        }

    def terms(
        self, variants: RareVariants, corrections: Corrections, members: Ints
    ) -> tuple[Terms, Scores]:
        """One set's terms, each tested alone."""
        starts = np.array([0, len(members)])
        terms = make_terms(variants, corrections, starts, members, self._max_maf, self._n_samples)
        return terms, self.scorer.test(terms.rows, terms.corrections)

    def _burden(
        self, terms: Terms, firsts: Ints, stops: Ints, directions: bool = False
    ) -> tuple[Rows, Scores]:
        starts, members = ranges(firsts, stops)
        ones = np.ones(len(members))
        rows = sum_rows(terms.rows, starts, members, ones, self._n_samples)
        corrections = terms.corrections.summed(starts, members, ones, terms.count[members])
        return rows, self.scorer.test(rows, corrections, directions)

    def _skat(self, terms: Terms, singles: Scores, firsts: Ints, stops: Ints) -> Floats:
        """Each score first shrinks to the normal one that has its p-value."""
        size = normal_score(singles.log_p[:, 0]) * np.sqrt(singles.variance[:, 0])
        size = np.minimum(size, np.abs(singles.score[:, 0]) / np.sqrt(singles.ratio))
        scores, log_p = np.nan_to_num(np.copysign(size, singles.score[:, 0])), np.empty(len(firsts))
        skat_tails(
            terms.rows,
            self.scorer.model,
            singles.fits,
            singles.moments,
            scores,
            firsts,
            stops,
            log_p,
        )
        return log_p

    def _rarest(self, terms: Terms, singles: Scores) -> Floats:
        """Burden and SKAT at each lower cutoff that leaves out some more variants, but not all."""
        firsts, stops = terms.starts[:-1], terms.cutoff_stops
        cutoffs, sets = distinct = np.nonzero((stops[1:] < stops[:-1]) & (stops[1:] > firsts))
        firsts, stops = firsts[sets], stops[cutoffs + 1, sets]
        log_p = np.full((2, len(terms.cutoff_stops) - 1, len(terms.starts) - 1), np.nan)
        log_p[0][distinct] = self._burden(terms, firsts, stops)[1].log_p[:, 0]
        log_p[1][distinct] = self._skat(terms, singles, firsts, stops)
        return combine_log_p(log_p.reshape(-1, log_p.shape[2]), np.ones(2 * log_p.shape[1]))

    def _two_hits(
        self,
        rows: Rows,
        variants: RareVariants,
        corrections: Corrections,
        starts: Ints,
        members: Ints,
    ) -> Floats:
        """A filled call is a second hit as often as a called allele is one of exactly two."""
        counts = variants.count[members]
        shares = 2 * rows.totals(rows.values == 2) / np.add.reduceat(counts, starts[:-1])
        corrections = corrections.summed(
            starts, members, shares.clip(max=1).repeat(np.diff(starts)), counts
        )
        # Inbreeding that follows the trait makes homozygotes at the cost of two heterozygotes.
        calibration = self.null.calibration
        shifts = calibration.shift @ shift_terms(counts, self._n_samples, 0) / 2
        by_inbreeding = np.add.reduceat(shifts, starts[:-1]) ** 2 / rows.lengths.clip(1)
        inflation = corrections.inflation * (calibration.dominance + by_inbreeding)
        corrections = Corrections(corrections.shifts, inflation, np.ones(len(inflation)), _ROUGH)
        enough = np.minimum(rows.lengths, self._n_samples - rows.lengths) >= SMALLEST_GROUP
        log_p = self.scorer.test(
            rows._replace(values=np.ones_like(rows.values)), corrections
        ).log_p[:, 0]
        return np.where(enough & (not self._hidden_sex), log_p, np.nan)

    def _best_covariate(self, burden: Scores, best_part: Floats) -> Floats:
        best, named = np.full(len(best_part), np.nan), self._owners >= 0
        if named.any():
            sets = best_part == list(PARTS).index("by_covariate")
            evidence = (burden.log_p[sets, 1:] - np.log(self._weights))[:, named]
            best[sets] = self._owners[named][np.nan_to_num(evidence, nan=np.inf).argmin(axis=1)]
        return best


def _groups(directions: Sequence[Direction]) -> list[Direction]:
    """The two sides of each direction that has only two, such as men and women.

    An effect in one of them is half burden and half interaction, so each of those would miss it.
    """
    sides = []
    for direction in directions:
        low, high = (direction.values == end(direction.values) for end in (np.min, np.max))
        if direction.covariate and (low | high).all():
            sides += [(direction, low), (direction, high)]
    total = sum(direction.weight for direction in directions) * _GROUPS_OVER_DIRECTIONS
    scale = total / max(sum(direction.weight for direction, _ in sides), 1e-9)
    return [Direction(d.covariate, d.weight * scale, side.astype(np.float32)) for d, side in sides]


def _best_singles(log_p: Floats, starts: Ints) -> Floats:
    lengths = np.diff(starts)
    padded = np.full((len(lengths), lengths.max()), np.nan)
    padded[np.arange(lengths.max()) < lengths[:, None]] = log_p
    return combine_log_p(padded.T, np.ones(lengths.max()))
