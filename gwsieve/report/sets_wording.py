"""A run of set tests in words."""

import math

from gwsieve.report import methods
from gwsieve.report.chart import shorten
from gwsieve.report.wording import counted, format_p, format_probability
from gwsieve.results.finished import Hit
from gwsieve.results.record import RunRecord, TraitRecord
from gwsieve.results.sets import FinishedSets
from gwsieve.sets.definitions import EVERY_VARIANT
from gwsieve.sets.terms import COLLAPSED_UP_TO, CUTOFFS

PART_LABELS = {
    "burden": "burden",
    "skat": "SKAT",
    "rarest": "rarest variants",
    "single": "single variant",
    "two_hits": "two hits",
    "by_covariate": "burden by covariate",
}
STATUS_MEANINGS = {
    "no_variants": "no variant in the genotypes",
    "no_rare_variants": "no variant within --max-maf and the other filters",
    "low_count": "too few rare alleles",
    "collinear": "already in the covariates",
    "fit_failed": "fit failed",
}
LEFT_OUT_MEANINGS = {
    "extract": "Variants left out by --extract",
    "exclude": "Variants left out by --exclude",
    "unknown_variants": "Listed variants that the genotypes lack",
    "unannotated_variants": "Listed variants without an annotation",
    "unknown_annotations": "Annotations of masks that no variant has",
}
_VERDICTS = {
    "burden": "Its rare alleles push the trait the same way.",
    "skat": "Some of its variants matter, perhaps in opposite directions.",
    "rarest": "The evidence is in its very rarest variants.",
    "single": "The evidence is mostly in one variant.",
    "two_hits": "The evidence is in people with two rare alleles, as for a recessive gene.",
    "by_covariate": "The effect of its rare alleles changes with {}.",
}
_HIGH_LAMBDA = 1.1
_LAMBDA_ERROR = 2.33  # The standard error of lambda_gc, times the root of the number of tests.


def name(hit: Hit) -> str:
    mask = "" if hit["mask"] == EVERY_VARIANT else f" (mask {shorten(hit['mask'])})"
    return shorten(hit["set_id"], 40) + mask


def part_label(hit: Hit) -> str:
    covariate = hit["best_covariate"]
    return f"burden by {covariate}" if covariate else PART_LABELS[hit["best_part"]]


def verdict(hit: Hit) -> str:
    """What the best part suggests, if the set is significant."""
    sentence = _VERDICTS[hit["best_part"]].format(hit["best_covariate"] or "the covariates")
    return sentence if hit["significant"] else ""


def finding(run: FinishedSets, trait: TraitRecord) -> str:
    subject = f"survival ({trait.name})" if trait.kind == "survival" else trait.name
    if not trait.n_tested:
        counts = ((STATUS_MEANINGS.get(key), n) for key, n in trait.status_counts.items())
        reasons = ", ".join(f"{meaning}: {count:,}" for meaning, count in counts if count)
        return f"No set could be tested for {subject} ({reasons})."
    best = [
        f"{name(hit)}, p = {format_p(hit['neg_log10_p'])}"
        for hit in run.hits_of(trait)[:1].to_pylist()
    ]
    if not trait.n_loci:
        nothing = f"No set reaches p < {format_probability(trait.threshold)} for {subject}"
        return "; the best is ".join([nothing, *best]) + "."
    if trait.n_loci == 1:
        return f"The rare variants of one set are associated with {subject}: {best[0]}."
    return f"{trait.n_loci:,} sets are associated with {subject}; the strongest is {best[0]}."


def finding_of_all(run: FinishedSets) -> str:
    traits = run.record.traits
    found = sum(trait.n_loci > 0 for trait in traits)
    verb = "have" if found > 1 else "has"
    return f"{found or 'None'} of the {len(traits):,} traits {verb} a significant set."


def inflation_warning(trait: TraitRecord) -> str | None:
    """Only past what chance explains, if each set's masks count as one test."""
    by_chance = 3 * _LAMBDA_ERROR / math.sqrt(max(trait.n_tested / 4, 1))
    if (trait.lambda_gc or 0) <= max(_HIGH_LAMBDA, 1 + by_chance):
        return None
    return (
        f"Burden p-values for {trait.name} are small throughout (λ = {trait.lambda_gc:.2f}), so "
        "hits may be false. Check for ancestry, or sequencing batches, that the covariates miss."
    )


def threshold_origin(record: RunRecord, trait: TraitRecord) -> str:
    if record.setting("threshold"):
        return "The threshold is that of --threshold."
    return f"The threshold is 0.05 over {counted(trait.n_tested, 'test')}."


def methods_paragraph(record: RunRecord) -> str:
    cutoffs = ", ".join(f"{cutoff:g}" for cutoff in record.setting("max_maf") * CUTOFFS)
    sentences = [
        methods.data_sentence(record, "set"),
        "Scores were taken against a regression on the covariates and, where it added to them, on "
        "the out-of-sample prediction of a neural-network sieve (Shen et al. 2021).",
        f"Variants had a minor allele frequency up to {record.setting('max_maf'):g} and at most "
        f"{100 * record.setting('geno'):g}% missing calls, and were weighted by the Beta(1, 25) "
        f"density. Those with {COLLAPSED_UP_TO} or fewer copies were collapsed, except in the main "
        "SKAT of a quantitative trait.",
        f"Each set was tested by burden and SKAT at the frequency cutoffs {cutoffs}; by its single "
        "variants; by its carriers of two rare alleles; and by its burden along and within "
        "any covariates, with saddlepoint approximations to the tails. A weighted harmonic mean "
        "joined these tests into one p-value. Effects and the genomic inflation factor come from "
        "the burden test.",
        *record.notes,
        methods.threshold_sentence(record),
    ]
    return " ".join(sentences)
