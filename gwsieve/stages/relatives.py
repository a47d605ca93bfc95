"""Allowing for relatives and ancestry: principal components, and each trait's mixed model."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from gwsieve.arrays import Floats
from gwsieve.association.calibration import Calibration
from gwsieve.association.strata import Models, Stratum, TraitFit
from gwsieve.cohort.cohort import Cohort
from gwsieve.engine.run import Run
from gwsieve.errors import InputError
from gwsieve.mixed.ancestry import ancestry_trends, principal_components
from gwsieve.mixed.fit import WorkingTrait, fit_mixed_models
from gwsieve.mixed.markers import Markers
from gwsieve.mixed.panel import Panel
from gwsieve.stages.background import People, chromosome_groups, load_markers
from gwsieve.stages.background_check import require_unrelated, shortage, unlinked_ends
from gwsieve.stages.background_markers import Background, Candidates
from gwsieve.stages.calibration import calibrate_traits
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.model_file import (
    StoredModel,
    cohort_key,
    describe_background,
    read_model,
    remember_fit,
    write_model,
)
from gwsieve.variables import Variable

logger = logging.getLogger(__name__)

MOST_MARKERS = 100_000

_VALUES_AT_ONCE, _MOST_TRAITS_AT_ONCE = 1_200_000, 16
_PASSES, _PASSES_PER_TRAIT, _PASSES_FOR_COMPONENTS = 32, 9, 24  # Roughly, for the progress bar.


class Relatives:
    """The background's part in a run. Markers are read when first needed, if --model has no fit."""

    def __init__(self, run: Run, inputs: Inputs, stack: ExitStack) -> None:
        self._run, self._inputs, self._stack = run, inputs, stack
        self._settings = settings = inputs.settings
        self.is_mixed = settings.has_null_model and not settings.unrelated
        if settings.model and not (self.is_mixed or settings.pcs):
            raise InputError("--model has nothing to keep without the mixed model or --pcs.")
        self.stored = read_model(inputs)
        self._components: dict[str, Floats] = {}
        self._panel: Panel | None = None
        self._on_pass: Callable[[], None] = lambda: None

    @cached_property
    def _keys(self) -> list[list[str]]:
        return [[cohort_key(c, self._settings) for c in own] for own in self._inputs.cohorts]

    @cached_property
    def _background(self) -> Background:
        return Background.of(self._inputs)

    @cached_property
    def _chosen(self) -> Candidates:
        return self._background.choose(self._run, "markers", MOST_MARKERS)

    @cached_property
    def _people(self) -> People:
        return People.of(self._inputs, self._background)

    @cached_property
    def _markers(self) -> Markers:
        loading = load_markers(
            self._run, self._inputs, self._background, self._chosen, self._people
        )
        return replace(self._stack.enter_context(loading), on_pass=lambda: self._on_pass())

    def _panel_of(self, cohort: Cohort) -> Panel:
        """Consecutive traits with the same samples share one."""
        places = self._people.places(cohort)
        if self._panel is None or not np.array_equal(self._panel.places, places):
            self._panel = Panel(self._markers, places, self._settings.seed)
        return self._panel

    def cohorts(self) -> Sequence[Sequence[Cohort]]:
        """The cohorts, with the components of --pcs among their covariates."""
        if not self._settings.pcs:
            return self._inputs.cohorts
        by_samples: dict[bytes, Floats] = {}

        def extended(cohort: Cohort, key: str) -> Cohort:
            if self.stored:
                components = self.stored.components[key]
            else:
                places = self._people.places(cohort)
                if places.tobytes() not in by_samples:
                    by_samples[places.tobytes()] = self._principal_components(cohort)
                components = self._components[key] = by_samples[places.tobytes()]
            added = (Variable(f"background_PC{k}", row) for k, row in enumerate(components, 1))
            return cohort.adjusting_for(added)

        pairs = zip(self._inputs.cohorts, self._keys, strict=True)
        return [list(map(extended, cohorts, keys, strict=True)) for cohorts, keys in pairs]

    def _principal_components(self, cohort: Cohort) -> Floats:
        if reason := shortage(self._chosen):
            raise InputError(
                f"--pcs needs markers from across the genome, but {reason}. Their "
                "components would take up the effects that the scan looks for. Name genome-wide "
                "genotypes with --background."
            )
        with self._passes(_PASSES_FOR_COMPONENTS):
            return principal_components(self._panel_of(cohort), self._settings.pcs)

    def complete(self, models: Sequence[Models]) -> StoredModel:
        """Give each set of samples' null models their mixed models, if any, and calibrations."""
        stored = self.stored or self._model(self._fits(models) if self.is_mixed else {})
        self._stack.close()  # The workers need the markers no longer.
        calibrations = dict(stored.calibrations)
        for step, (own, keys) in enumerate(zip(models, self._keys, strict=True)):
            own.fits = [stored.fits[key] for key in keys] if stored.fits else []
            if not self.stored and self._settings.has_null_model and {*keys} - calibrations.keys():
                found = calibrate_traits(self._run, self._inputs, own, step)
                calibrations = dict(zip(keys, found, strict=True)) | calibrations
            own.calibrations = [calibrations.get(key, Calibration()) for key in keys]
        if self._settings.model and not self.stored and (stored.fits or self._components):
            write_model(self._settings.model, replace(stored, calibrations=calibrations))
            logger.info("The model is kept in %s.", self._settings.model)
        return stored

    def _fits(self, models: Sequence[Models]) -> dict[str, TraitFit]:
        traits = {
            key: partial(own.stratum, trait)
            for own, keys in zip(models, self._keys, strict=True)
            for trait, key in enumerate(keys)
        }
        if reason := shortage(self._chosen):
            if ends := unlinked_ends(self._chosen):
                for stratum in (make() for make in traits.values()):
                    name, panel = stratum.cohort.trait.name, self._panel_of(stratum.cohort)
                    require_unrelated(name, panel, stratum.null.basis, ends, reason)
            logger.info("No mixed model is fitted: %s.", reason)
            return {}
        logger.info(
            "Fitting the mixed model on %s markers of %d chromosomes.",
            f"{len(self._chosen):,}",
            len(np.unique(self._chosen.chromosomes)),
        )
        per_trait = 2 * len(self._people.ids) + len(self._chosen)  # Each takes some 500 bytes.
        step = int(np.clip(_VALUES_AT_ONCE // per_trait, 1, _MOST_TRAITS_AT_ONCE))
        keys = list(traits)
        unsaved: dict[str, TraitFit] = {}

        def fit(place: int) -> TraitFit:
            if keys[place] not in unsaved:
                some = keys[place : place + step]
                fits = self._fit_together([traits[key] for key in some])
                unsaved.update(zip(some, fits, strict=True))
            return unsaved.pop(keys[place])

        with self._passes(_PASSES + _PASSES_PER_TRAIT * len(keys)):
            return {
                key: remember_fit(self._run, f"mixed-{place}", key, partial(fit, place))
                for place, key in enumerate(keys)
            }

    def _fit_together(self, traits: Sequence[Callable[[], Stratum]]) -> list[TraitFit]:
        working, trends = [], []
        for stratum in (make() for make in traits):
            cohort, null = stratum.cohort, stratum.null
            panel = self._panel_of(cohort)
            wanted = cohort.trait.kind != "quantitative" or panel.has_many_segments
            common = null.common_basis
            own = (
                ancestry_trends(panel, common, null.basis, null.residual) if wanted else common[:0]
            )
            null, common = null.given(own) if len(own) else null, np.vstack([common, own])
            trends.append(own)
            working.append(
                WorkingTrait(panel, null.basis, null.residual, null.expected_variance, common)
            )
        fitted = fit_mixed_models(working)
        return [TraitFit(own, *pair) for own, pair in zip(trends, fitted, strict=True)]

    @contextmanager
    def _passes(self, expected: int) -> Iterator[None]:
        """A progress bar of the passes over the markers."""
        done = 0
        with self._run.progress("passes over the background") as advance:

            def on_pass() -> None:
                nonlocal done
                done += 1
                advance(done, max(expected, 1.1 * done), done)

            self._on_pass = on_pass
            yield
            advance(1, 1, done)

    def _model(self, fits: dict[str, TraitFit]) -> StoredModel:
        if not (fits or self._components):
            return StoredModel([], 0, {}, {}, {}, {})
        chosen, none = self._chosen, np.zeros((0, 0))
        groups = dict(
            zip(chosen.chromosomes.tolist(), chromosome_groups(chosen).tolist(), strict=True)
        )
        components = {key: self._components.get(key, none) for own in self._keys for key in own}
        files = describe_background(self._inputs) if self._settings.model else []
        return StoredModel(files, len(chosen), groups, components, fits, {})
