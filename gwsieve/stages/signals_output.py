"""What the examined loci add to the output: signals.tsv, columns of the top hits, and summaries."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gwsieve.genotypes.genes import nearest_genes
from gwsieve.genotypes.genome import copies_scale
from gwsieve.genotypes.regions import Region
from gwsieve.results.flags import MISSINGNESS, Flagger
from gwsieve.results.schema import SIGNAL_SCHEMA
from gwsieve.results.summaries import Neighbourhood, TraitSummaries, genes_in
from gwsieve.results.top_hits import TraitOverview, nearby_leads, places
from gwsieve.signals.loci import LINKED_R2
from gwsieve.signals.retest import EFFECT_COLUMNS
from gwsieve.stages.scan_task import p_value
from gwsieve.stages.signals import ExaminedLocus
from gwsieve.stages.signals_tasks import FoundSignal

_NAMING = ["variant_id", "chromosome", "position", "other_allele", "effect_allele"]


class TraitOutput:
    """One trait's `overview` with its hits' columns filled in, its `signals` and `summaries`."""

    def __init__(
        self,
        overview: TraitOverview,
        loci: Sequence[ExaminedLocus],
        flagger: Flagger,
        genes: pa.Table | None,
    ) -> None:
        self._hits, self._loci, self._genes = overview.hits, loci, genes
        self._rows = overview.hits["row"].to_numpy()
        leads, signal_rows, pip = self._memberships()
        found = [(locus, signal) for locus in loci for signal in locus.found.signals]
        rows = [int(locus.window.rows[signal.variant]) for locus, signal in found]
        pieces = [locus.variants.slice(signal.variant, 1) for locus, signal in found]
        variants = pa.concat_tables([*pieces, overview.hits[:0]], promote_options="default")
        lead_names = self._hits.select(_NAMING).take(np.unique(leads)).to_pylist()
        self._labels = _labels(
            dict(zip(self._rows[np.unique(leads)].tolist(), lead_names, strict=True))
            | dict(zip(rows, variants.select(_NAMING).to_pylist(), strict=True))
        )

        records = [
            self._record(*each, variant, flags)
            for each, variant, flags in zip(
                found, variants.to_pylist(), flagger(variants), strict=True
            )
        ]
        self.signals = pa.Table.from_pylist(records, SIGNAL_SCHEMA)
        if genes is None:
            self.signals = self.signals.drop_columns("nearest_gene")
        else:
            nearest = pa.array(nearest_genes(genes, *places(variants)), pa.string())
            self.signals = self.signals.set_column(len(SIGNAL_SCHEMA) - 1, "nearest_gene", nearest)
        own = {row: record["flags"] for row, record in zip(rows, records, strict=True)}
        self.overview = overview.filled(
            locus=[self._labels[row] for row in self._rows[leads].tolist()],
            signal=[self._labels.get(row) for row in signal_rows.tolist()],
            pip=pip,
            flags=list(map(own.get, self._rows.tolist(), flagger(self._hits), strict=True)),
        )
        self.summaries = self._summaries(overview.region)

    def _memberships(self) -> tuple[np.ndarray, ...]:
        """For each hit: the best hit of its locus, the row of its signal or -1, and its PIP."""
        leads, signals = np.full((2, len(self._rows)), -1)
        pip, by_row = np.full(len(self._rows), np.nan), np.argsort(self._rows)
        for locus in self._loci:
            rows, found = locus.window.rows, locus.found
            hits = by_row[
                np.searchsorted(self._rows, rows, sorter=by_row).clip(max=len(by_row) - 1)
            ]
            is_hit = self._rows[hits] == rows
            linked = (found.r2 >= LINKED_R2) | np.isin(hits, locus.window.hits)
            linked[[variant for signal in found.signals for variant in signal.credible]] = True
            joins = is_hit & linked
            leads[hits[joins]] = leads[locus.window.hits] = locus.window.hits[0]
            pip[hits[is_hit]] = found.pip[is_hit]
            if found.signals:
                signals[hits[joins]] = rows[found.anchors][found.closest[joins]]
        alone = np.flatnonzero(leads < 0)
        leads[alone] = alone[
            nearby_leads(self._hits.select(["chromosome", "position"]).take(alone))
        ]
        return leads, signals, pip

    def _record(
        self, locus: ExaminedLocus, signal: FoundSignal, variant: dict[str, Any], flags: str | None
    ) -> dict[str, Any]:
        model, credible = signal.model, locus.variants["variant_id"].take(signal.credible)
        p_values = p_value(np.array([signal.log_p, model.log_p_dominance, model.log_p_interaction]))
        per_allele = copies_scale(locus.window.stretch.kind)
        scale = per_allele if model.is_per_allele else 1
        effect = {name: scale * getattr(model.estimate, name) for name in EFFECT_COLUMNS}
        record = {
            "locus": self._locus_label(locus),
            "signal": self._labels[locus.window.rows[signal.variant]],
            "p_value": p_values[0],
            "neg_log10_p": -signal.log_p / math.log(10),
            "p_marginal": variant["p_value"],
            "model": model.name,
            "covariate": model.covariate,
            "p_added_dominance": p_values[1],
            "p_added_interaction": p_values[2],
            "contrast": model.contrast(variant["effect_allele"]),
            "beta_per_allele": per_allele * model.per_allele.beta,
            "pip": locus.found.pip[signal.variant],
            "credible_set_size": len(credible),
            "credible_set": ",".join(credible.to_pylist()),
            "flags": ",".join(filter(None, [flags, MISSINGNESS * signal.uneven_missingness]))
            or None,
        }
        return {name: x if x == x else None for name, x in (variant | record | effect).items()}

    def _locus_label(self, locus: ExaminedLocus) -> str:
        return self._labels[self._rows[locus.window.hits[0]]]

    def _summaries(self, region: Region | None) -> TraitSummaries:
        leading = [locus for locus in self._loci if locus.leading]
        return TraitSummaries(
            loci={
                int(locus.window.hits[0]) + 1: locus.found.summary
                for locus in leading
                if locus.found.summary
            },
            signals={
                self._labels[locus.window.rows[signal.variant]]: signal.summary
                for locus in leading
                for signal in locus.found.signals
                if signal.summary
            },
            neighbourhoods={
                self._locus_label(locus): self._neighbourhood(locus)
                for locus in (self._loci if region else leading)
                if region or len(locus.window.rows) > 1
            },
            is_region=region is not None,
            genes=genes_in(region, self._genes),
        )

    def _neighbourhood(self, locus: ExaminedLocus) -> Neighbourhood:
        rows, found, positions = locus.window.rows, locus.found, locus.variants["position"]
        extent = Region(
            locus.window.stretch.chromosome, positions[0].as_py(), positions[-1].as_py()
        )
        return Neighbourhood(
            anchors=rows[found.anchors].tolist(),
            rows=rows.tolist(),
            closest=found.closest.tolist(),
            r2=found.r2.round(2).tolist(),
            credible=[int(rows[each]) for signal in found.signals for each in signal.credible],
            genes=genes_in(extent, self._genes),
        )


def _labels(variants: dict[int, dict[str, Any]]) -> dict[int, str]:
    """By row, each variant's ID, followed by its place and alleles if another has that ID too."""
    namesakes = Counter(variant["variant_id"] for variant in variants.values())
    labels, used = {}, Counter[str]()
    for row, variant in variants.items():
        name, *identity = map(str, variant.values())
        label = name if namesakes[name] == 1 else f"{name}@{':'.join(identity)}"
        used[label] += 1
        labels[row] = label if used[label] == 1 else f"{label}#{used[label]}"
    return labels
