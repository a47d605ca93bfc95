"""The variants of --condition, which join every trait's covariates with their whole genotypes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from gwsieve.arrays import Singles
from gwsieve.cohort.cohort import Cohort
from gwsieve.cohort.lists import read_variant_ids
from gwsieve.errors import InputError
from gwsieve.genotypes.fetch import fetch
from gwsieve.genotypes.packing import unpack
from gwsieve.genotypes.protocol import GenotypeFile, Samples
from gwsieve.genotypes.regions import Region
from gwsieve.genotypes.variants import has_listed_id
from gwsieve.settings import Settings
from gwsieve.signals.linkage import genotype_columns
from gwsieve.stages.plan import plan_sources
from gwsieve.variables import MAX_DESIGN_COLUMNS, Variable

logger = logging.getLogger(__name__)

_MOST_NAMED = 5


@dataclass(frozen=True)
class _Variant:
    name: str
    samples: Samples
    dosages: Singles

    def among(self, samples: Samples) -> Singles:
        """Its dosages in the samples of any file; NaN for one that its own file lacks."""
        if (samples.iid, samples.fid) == (self.samples.iid, self.samples.fid):
            return self.dosages
        own, wanted = pd.Index(self.samples.iid), pd.Index(samples.iid)
        if not own.is_unique:
            raise InputError(
                f"Cannot condition on {self.name}: {self.samples.source} repeats sample IDs, so "
                f"its samples cannot be matched with those of {samples.source}."
            )
        return np.append(self.dosages, np.float32(np.nan))[own.get_indexer(wanted)]


def conditioned(
    cohorts: list[list[Cohort]],
    sample_sets: Sequence[Samples],
    settings: Settings,
    files: Sequence[GenotypeFile],
    regions: Sequence[Region],
) -> list[list[Cohort]]:
    """The cohorts of each set of samples, without those that lack a call for such a variant."""
    listed = read_variant_ids(settings.condition_list)
    if not (names := list(dict.fromkeys([*settings.condition, *listed]))):
        if settings.condition_list:
            logger.warning("--condition-list names no variant.")
        return cohorts
    if len(names) > MAX_DESIGN_COLUMNS // 2:
        raise InputError(
            f"{len(names):,} variants are too many to condition on; the limit is "
            f"{MAX_DESIGN_COLUMNS // 2:,}."
        )
    variants = _read(names, settings, files, regions)
    logger.info("Conditioning on %s", _some([variant.name for variant in variants]))
    return [
        [_given(cohort, variants, samples) for cohort in traits]
        for traits, samples in zip(cohorts, sample_sets, strict=True)
    ]


def _read(
    names: list[str], settings: Settings, files: Sequence[GenotypeFile], regions: Sequence[Region]
) -> list[_Variant]:
    """Look in the scan's own regions first, as the rest of the files may take long to read."""
    found: list[_Variant] = []
    for where in [regions, ()] if regions else [()]:
        sources, sample_sets = plan_sources(files, where, settings)
        select = partial(has_listed_id, listed=pa.array(names))
        for sample_set, batch in fetch(sources, select=select):
            samples, ids = sample_sets[sample_set], batch.variants["variant_id"].to_pylist()
            dosages = unpack(batch.genotypes, len(samples.iid)).copy()
            found += map(_Variant, ids, [samples] * len(ids), dosages, strict=True)
        seen = {part for each in found for part in (each.name, *each.name.split(";"))}
        # A line of a list is read both whole and cut at its commas.
        if not (
            names := [name for name in names if not seen >= {*_parts(name)} and name not in seen]
        ):
            return found
    raise InputError(
        f"Cannot condition on {_some(names)}: no variant in the genotype files has that ID."
    )


def _parts(name: str) -> list[str]:
    return name.replace(",", " ").replace(";", " ").split()


def _given(cohort: Cohort, variants: Sequence[_Variant], samples: Samples) -> Cohort:
    dosages = np.array([variant.among(samples)[cohort.columns] for variant in variants])
    called, name = ~np.isnan(dosages).any(axis=0), cohort.trait.name
    if lost := int(np.sum(~called)):
        logger.info("%s: dropped %d samples without a call to condition on", name, lost)
        counts = cohort.counts | {"analysed": len(called) - lost}
        counts["missing_covariate"] = counts.get("missing_covariate", 0) + lost
        cohort = replace(cohort.take(called), counts=counts)
        if len(np.unique(cohort.trait.values)) < 2:
            raise InputError(
                f"Only {len(called) - lost:,} samples have calls for all the variants to condition "
                f"on, and {name!r} does not vary in them. Condition on better-called variants."
            )
    terms = [
        term
        for variant, values in zip(variants, dosages[:, called], strict=True)
        for term in _terms(variant.name, values)
    ]
    return cohort.adjusting_for(terms)


def _terms(name: str, dosages: Singles) -> Iterator[Variable]:
    copies, heterozygous = genotype_columns(dosages)
    yield Variable(name, copies, only_adjusts=True)
    if copies.min() < 1 < copies.max() and heterozygous.any():
        yield Variable(f"{name} heterozygosity", heterozygous, only_adjusts=True)


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more
