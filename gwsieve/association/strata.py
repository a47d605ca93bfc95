"""The samples and models that the traits are tested with, which differ on X and Y."""

import hashlib
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from pandas.util import hash_array

from gwsieve.arrays import Bools
from gwsieve.association.alleles import Filters
from gwsieve.association.calibration import Calibration
from gwsieve.association.crossfit import Crossfit
from gwsieve.association.method import Subjects
from gwsieve.association.scanner import Scanner
from gwsieve.association.trait_test import METHODS, TraitTest
from gwsieve.blas import limit_blas
from gwsieve.cohort.cohort import Cohort
from gwsieve.errors import InputError
from gwsieve.genotypes.genome import AUTOSOMAL, HEMIZYGOUS_SEX, SINGLE_COPY
from gwsieve.genotypes.protocol import MALE, UNKNOWN_SEX
from gwsieve.settings import Settings
from gwsieve.variables import Variable

_FITTING = threading.Lock()


@dataclass(frozen=True)
class Stratum:
    cohort: Cohort
    test: TraitTest


class Strata:
    """The traits on one kind of chromosome, by number. One that cannot be fitted is absent."""

    def __init__(self, strata: Sequence[Stratum | None]) -> None:
        self.traits = {trait: stratum for trait, stratum in enumerate(strata) if stratum}

    @cached_property
    def scanner(self) -> Scanner:
        return Scanner({trait: stratum.test for trait, stratum in self.traits.items()})


class Models:
    """Every trait in one set of genotyped samples. X and Y are fitted when first met."""

    def __init__(
        self, cohorts: Sequence[Cohort], n_samples: int, settings: Settings, n_threads: int
    ) -> None:
        self.cohorts, self.n_samples = cohorts, n_samples
        self._method, self._seed = settings.method, settings.seed
        self._filters = Filters(
            settings.maf, settings.mac, settings.geno, settings.min_info, settings.hwe
        )
        self._calibrations: Sequence[Calibration] = [Calibration()] * len(cohorts)
        with ThreadPoolExecutor(n_threads) as pool:
            self._strata = {AUTOSOMAL: Strata(list(pool.map(self._fit, cohorts)))}

    def calibrate(self, calibrations: Sequence[Calibration]) -> None:
        """Give each trait its calibration. X and Y take that of the autosomes."""
        self._calibrations = calibrations
        self._strata = {AUTOSOMAL: self._calibrated(self.on(AUTOSOMAL).traits.values())}

    def _calibrated(self, strata: Iterable[Stratum | None]) -> Strata:
        def apply(stratum: Stratum | None, calibration: Calibration) -> Stratum | None:
            if not (
                stratum and calibration and isinstance(method := stratum.test.method, Crossfit)
            ):
                return stratum
            method = method.refitted(replace(method.null, calibration=calibration))
            return replace(stratum, test=stratum.test.using(method))

        return Strata(list(map(apply, strata, self._calibrations)))

    def on(self, kind: int) -> Strata:
        kind = kind if kind in HEMIZYGOUS_SEX else AUTOSOMAL
        if kind not in self._strata:
            with _FITTING:
                if kind not in self._strata:
                    fit = partial(self._fit_sex_linked, kind)
                    self._strata[kind] = self._calibrated(map(fit, self.cohorts))
        return self._strata[kind]

    def _fit_sex_linked(self, kind: int, cohort: Cohort) -> Stratum | None:
        if not knows_sex(cohort):
            if METHODS[self._method].needs_sex and kind not in SINGLE_COPY:
                raise InputError(
                    f"The {self._method} method needs the samples' sex on chromosome X. Add a "
                    "column `sex` (male/female or 1/2) to the table of traits, or scan only the "
                    "other chromosomes."
                )
            return self._fit(cohort, hidden_sex=True)
        one_copy = HEMIZYGOUS_SEX[kind]
        cohort = cohort.take(
            cohort.sex == one_copy if kind in SINGLE_COPY else cohort.sex != UNKNOWN_SEX
        )
        male, trait = cohort.sex == MALE, cohort.trait
        varies = len(np.unique(trait.values)) > 1 and (trait.event is None or trait.event.any())
        cohort = replace(cohort, covariates=(*cohort.covariates, Variable("sex", male * 1.0)))
        try:
            return self._fit(cohort, haploid=cohort.sex == one_copy) if varies else None
        except InputError:  # Too few males for the covariates, say. The other variants stand.
            return None

    def _fit(
        self, cohort: Cohort, haploid: Bools | None = None, hidden_sex: bool = False
    ) -> Stratum:
        subjects = Subjects(
            cohort.trait,
            cohort.covariates,
            cohort.columns,
            self.n_samples,
            first_half=_first_half(cohort.ids, self._seed),
            haploid=np.zeros(len(cohort.ids), bool) if haploid is None else haploid,
            hidden_sex=hidden_sex,
        )
        with limit_blas():
            method = METHODS[self._method].fit(subjects, self._seed)
        return Stratum(cohort, TraitTest(subjects, method, self._filters))


def knows_sex(cohort: Cohort) -> bool:
    return bool(np.mean(cohort.sex != UNKNOWN_SEX) > 0.5)


def _first_half(ids: np.ndarray, seed: int) -> Bools:
    key = hashlib.blake2b(str(seed).encode(), digest_size=8).hexdigest()
    hashes = hash_array(ids, hash_key=key, categorize=False)
    return hashes < np.sort(hashes)[len(hashes) // 2]
