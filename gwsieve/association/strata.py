"""The samples and models that the traits are tested with, which differ by chromosome."""

import hashlib
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pandas.util import hash_array

from gwsieve.arrays import Bools, Floats
from gwsieve.association.adjustment import Adjustment
from gwsieve.association.alleles import Filters
from gwsieve.association.calibration import Calibration
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.method import Subjects
from gwsieve.association.null_model import NullModel
from gwsieve.association.scanner import Scanner
from gwsieve.association.trait_test import METHODS, TraitTest
from gwsieve.blas import limit_blas
from gwsieve.cohort.cohort import Cohort
from gwsieve.errors import InputError
from gwsieve.genotypes.genome import AUTOSOMAL, HEMIZYGOUS_SEX, SINGLE_COPY
from gwsieve.genotypes.protocol import MALE, UNKNOWN_SEX
from gwsieve.keeping import Recent
from gwsieve.mixed.model import MixedModel
from gwsieve.settings import Settings
from gwsieve.variables import Variable

WHOLE_GENOME = -1  # The group of a chromosome that has no marker to leave out.

# Samples times traits. A test takes some 600 bytes for each, and as much as 2,000 besides.
_VALUES_PER_GROUP, _KEPT_VALUES, _OVERHEAD = 300_000, 800_000, 2_000
_TRAITS_PER_GROUP = 2, 16


@dataclass(frozen=True)
class TraitFit:
    """A trait's mixed model, which is None if it would change nothing.

    `trends` has a row for each axis of ancestry that joined the null model's basis.
    """

    trends: Floats
    heritability: float
    model: MixedModel | None


@dataclass(frozen=True)
class Fitted:
    """What lasts of a trait's test on one kind of chromosome. The last three are its method's."""

    cohort: Cohort
    subjects: Subjects
    learned: Floats | None
    redundant: tuple[str, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Stratum:
    cohort: Cohort
    test: TraitTest

    @property
    def crossfit(self) -> Crossfit:
        assert isinstance(self.test.method, Crossfit)
        return self.test.method

    @property
    def null(self) -> NullModel:
        return self.crossfit.null

    def under(self, null: NullModel) -> Stratum:
        return replace(self, test=self.test.using(self.crossfit.refitted(null)))


class Models:
    """Every trait in one set of genotyped samples. X and Y are fitted when first met.

    A test is large, so only the last few are kept. The others are rebuilt from what they learned.

    Attributes
    ----------
    groups : list of range
        The traits that are tested together. Going by them, few tests are rebuilt.
    fits, calibrations : lists with an entry per trait, once they are known
        X and Y take those of the autosomes.
    """

    def __init__(
        self, cohorts: Sequence[Cohort], n_samples: int, settings: Settings, n_threads: int
    ) -> None:
        self.cohorts, self.n_samples, self._n_threads = cohorts, n_samples, n_threads
        self._method, self._seed = settings.method, settings.seed
        self._filters = Filters(
            settings.maf, settings.mac, settings.geno, settings.min_info, settings.hwe
        )
        self.fits: Sequence[TraitFit] = ()
        self.calibrations: Sequence[Calibration] = ()
        self.groups = trait_groups(len(cohorts), n_samples)
        size = len(self.groups[0])
        n_kept = max(_KEPT_VALUES // ((n_samples + _OVERHEAD) * size), 2 + (size == 1))
        self._shared: Recent[tuple[Adjustment, Bools]] = Recent(3)
        self._plain, self._trended, self._final = (Recent[Stratum](n_kept * size) for _ in range(3))
        self._scanners: Recent[Scanner] = Recent(n_kept)
        self._sex_linked: Recent[dict[int, Fitted]] = Recent(len(HEMIZYGOUS_SEX))
        self._autosomal = self._fit_all(AUTOSOMAL)

    def fitted(self, kind: int = AUTOSOMAL) -> Mapping[int, Fitted]:
        """The traits on a kind of chromosome, by number. One that cannot be fitted is absent."""
        if kind not in HEMIZYGOUS_SEX:
            return self._autosomal
        return self._sex_linked.get(kind, partial(self._fit_all, kind))

    def stratum(self, trait: int, kind: int = AUTOSOMAL, group: int = WHOLE_GENOME) -> Stratum:
        """A trait's test, under the mixed model that leaves out the chromosomes `group`."""
        kind = kind if kind in HEMIZYGOUS_SEX else AUTOSOMAL
        model = self.fits[trait].model if self.fits else None
        calibration = self.calibrations[trait] if self.calibrations else Calibration()

        def make() -> Stratum:
            stratum = self._with_trends(trait, kind)
            left_out = model.left_out(group).take(self._rows(trait, stratum)) if model else None
            return stratum.under(replace(stratum.null, left_out=left_out, calibration=calibration))

        if not (model or calibration):
            return self._with_trends(trait, kind)
        return self._final.get(
            (trait, kind, group if model else WHOLE_GENOME, bool(calibration)), make
        )

    def scanner(self, traits: range, kind: int, group: int) -> Scanner:
        """Tests those of `traits` that are fitted on this kind of chromosome."""
        fitted = [trait for trait in traits if trait in self.fitted(kind)]
        # Threads that want the same scanner share the work, if each starts with another trait.
        for trait in random.sample(fitted, len(fitted)):
            self.stratum(trait, kind, group).test.method.prepare()
        return self._scanners.get(
            (traits, kind, group),
            lambda: Scanner({trait: self.stratum(trait, kind, group).test for trait in fitted}),
        )

    def _with_trends(self, trait: int, kind: int) -> Stratum:
        def make() -> Stratum:
            plain = self._without_relatives(trait, kind)
            trends = self.fits[trait].trends[:, self._rows(trait, plain)]
            return plain.under(plain.null.given(trends))

        if self.fits and len(self.fits[trait].trends):
            return self._trended.get((trait, kind), make)
        return self._without_relatives(trait, kind)

    def _without_relatives(self, trait: int, kind: int) -> Stratum:
        fitted = self.fitted(kind)[trait]
        build = partial(self._build, kind, fitted.cohort, fitted.subjects, fitted.learned)
        return self._plain.get((trait, kind), build)

    def _rows(self, trait: int, stratum: Stratum) -> Bools:
        """X may have fewer samples than the mixed model."""
        return np.isin(self.cohorts[trait].columns, stratum.cohort.columns)

    def _fit_all(self, kind: int) -> dict[int, Fitted]:
        fit = partial(self._fit_sex_linked if kind in HEMIZYGOUS_SEX else self._fit, kind)
        with limit_blas(), ThreadPoolExecutor(self._n_threads) as pool:
            found = pool.map(fit, range(len(self.cohorts)), self.cohorts)
            return {trait: fitted for trait, fitted in enumerate(found) if fitted}

    def _fit_sex_linked(self, kind: int, trait: int, cohort: Cohort) -> Fitted | None:
        if not knows_sex(cohort):
            if METHODS[self._method].needs_sex and kind not in SINGLE_COPY:
                raise InputError(
                    f"The {self._method} method needs the samples' sex on chromosome X. Add a "
                    "column `sex` (male/female or 1/2) to the table of traits, or scan only the "
                    "other chromosomes."
                )
            return self._fit(kind, trait, cohort, hidden_sex=True)
        one_copy = HEMIZYGOUS_SEX[kind]
        cohort = cohort.take(
            cohort.sex == one_copy if kind in SINGLE_COPY else cohort.sex != UNKNOWN_SEX
        )
        values, event = cohort.trait.values, cohort.trait.event
        if len(np.unique(values)) < 2 or not (event is None or event.any()):
            return None
        cohort = cohort.adjusting_for([Variable("sex", (cohort.sex == MALE) * 1.0)])
        try:
            return self._fit(kind, trait, cohort, haploid=cohort.sex == one_copy)
        except InputError:  # Too few males for the covariates, say. The other variants stand.
            return None

    def _fit(
        self,
        kind: int,
        trait: int,
        cohort: Cohort,
        haploid: Bools | None = None,
        hidden_sex: bool = False,
    ) -> Fitted:
        subjects = Subjects(
            cohort.trait,
            cohort.columns,
            self.n_samples,
            first_half=self._share(kind, cohort)[1],
            haploid=np.zeros(len(cohort.ids), bool) if haploid is None else haploid,
            hidden_sex=hidden_sex,
        )
        build = partial(self._build, kind, cohort, subjects, None)
        method = self._plain.get((trait, kind), build).test.method
        return Fitted(cohort, subjects, method.learned, method.redundant, method.notes)

    def _build(
        self, kind: int, cohort: Cohort, subjects: Subjects, learned: Floats | None
    ) -> Stratum:
        adjustment = self._share(kind, cohort)[0]
        method = METHODS[self._method].fit(subjects, adjustment, self._seed, learned)
        return Stratum(cohort, TraitTest(subjects, method, self._filters))

    def _share(self, kind: int, cohort: Cohort) -> tuple[Adjustment, Bools]:
        """The covariates and the halves follow from the samples alone."""

        def make() -> tuple[Adjustment, Bools]:
            return Adjustment(cohort.covariates, cohort.trait), _first_half(cohort.ids, self._seed)

        return self._shared.get((kind, cohort.columns.tobytes()), make)


def trait_groups(n_traits: int, n_samples: int) -> list[range]:
    size = int(np.clip(_VALUES_PER_GROUP // n_samples, *_TRAITS_PER_GROUP))
    return [range(start, min(start + size, n_traits)) for start in range(0, n_traits, size)]


def knows_sex(cohort: Cohort) -> bool:
    return bool(np.mean(cohort.sex != UNKNOWN_SEX) > 0.5)


def _first_half(ids: np.ndarray, seed: int) -> Bools:
    key = hashlib.blake2b(str(seed).encode(), digest_size=8).hexdigest()
    hashes = hash_array(ids, hash_key=key, categorize=False)
    return hashes < np.sort(hashes)[len(hashes) // 2]
