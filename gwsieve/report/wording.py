"""What a scan found, in sentences for the page, a notebook and the terminal."""

import math
from statistics import NormalDist

from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.record import RunRecord, TraitRecord
from gwsieve.results.top_hits import GENOME_WIDE

HIGH_LAMBDA = 1.1
_LEAST_FOR_LAMBDA = 1_000  # Variants. Among fewer, true hits can move the median.
_FEWEST_SEGMENTS = 100  # Independent stretches of a genome, as in a cross of inbred lines.
_LAMBDA_ERROR = 2.33  # The standard error of lambda_gc, times the root of the number of tests.

METHOD_WARNINGS = {
    "split": (
        "The split test has little power: it misses nearly every effect of realistic size, so its "
        "ranking is mostly noise and an empty result says little. Use --method crossfit to look "
        "for associations."
    )
}

STATUS_MEANINGS = {
    "ok": "tested",
    "monomorphic": "monomorphic",
    "low_count": "minor allele too rare",
    "high_missing": "too many missing calls",
    "collinear": "already in the covariates",
    "fit_failed": "fit failed",
    "low_info": "poorly imputed",
    "out_of_hwe": "out of Hardy-Weinberg proportions",
}


def format_p(neg_log10_p: float) -> str:
    """A p-value to two digits, however small."""
    if neg_log10_p <= 3:
        return f"{10**-neg_log10_p:.2g}"
    whole = math.floor(neg_log10_p)
    digits, exponent = f"{10 ** (whole - neg_log10_p):.1e}".split("e")
    return f"{digits.removesuffix('.0')}e{int(exponent) - whole}"


def format_probability(p: float) -> str:
    """The same for a p-value column, which stops at the smallest float."""
    return "< 1e-300" if p < 1e-300 else format_p(-math.log10(p))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def trait_scale(record: RunRecord, trait: TraitRecord) -> str:
    """The trait's name, with its transform."""
    transform = record.setting("transform") if trait.kind == "quantitative" else "none"
    return {"none": "", "log": "log ", "rank": "rank-normalised "}[transform] + trait.name


def finding(run: FinishedRun, trait: TraitRecord) -> str:
    """The result of one trait's scan, in a sentence."""
    subject = f"survival ({trait.name})" if trait.kind == "survival" else trait.name
    if not trait.n_tested:
        reasons = ", ".join(
            f"{STATUS_MEANINGS[status]}: {count:,}"
            for status, count in trait.status_counts.items()
            if count
        )
        return f"No variant could be tested for {subject} ({reasons})."
    best = next(map(_named, run.hits_of(trait)[:1].to_pylist()), None)
    if trait.n_loci == 0:
        threshold = format_probability(trait.threshold)
        verdict = f"No variant reaches p < {threshold} for {subject}"
        return f"{verdict}; the best is {best}." if best else f"{verdict}."
    if trait.n_loci == 1:
        return f"One locus is associated with {subject}, led by {best}."
    verb = "pass the threshold for" if is_inflated(run, trait) else "are associated with"
    return f"{trait.n_loci:,} loci {verb} {subject}; the strongest is led by {best}."


def finding_of_all(run: FinishedRun) -> str:
    """The result of a scan of several traits, in a sentence."""
    traits = run.record.traits
    found = sum(trait.n_loci > 0 for trait in traits)
    if not found:
        return f"None of the {len(traits):,} traits has a significant variant."
    hit = run.hits.sort_by([("significant", "descending"), ("neg_log10_p", "descending")])[:1]
    best = hit.to_pylist()[0]
    share = "Each" if found == len(traits) else f"{found:,}"
    verb = "has" if found in (1, len(traits)) else "have"
    return (
        f"{share} of the {len(traits):,} traits {verb} a significant locus; the strongest is for "
        f"{best['phenotype']}, led by {_named(best)}."
    )


def threshold_origin(record: RunRecord, trait: TraitRecord) -> str:
    """Where a trait's threshold comes from."""
    if record.setting("threshold"):
        origin = "was set with --threshold"
    elif trait.threshold == GENOME_WIDE:
        origin = "is the usual genome-wide level: 0.05 over a million independent variants"
    else:
        origin = f"is 0.05 divided by the {counted(trait.n_tested, 'variant')} tested (Bonferroni)"
    return f"The threshold, p < {format_probability(trait.threshold)}, {origin}."


def threshold_of_all(run: FinishedRun) -> str:
    """The threshold that allows for the number of traits, and the loci that pass it."""
    traits = run.record.traits
    level = min(trait.threshold for trait in traits) / len(traits)
    n_loci = sum(trait.n_loci for trait in traits)
    passing = sum(
        int((run.leads_of(trait)["p_value"].to_numpy() < level).sum())
        for trait in traits
        if trait.n_loci
    )
    tally = f", which {passing:,} of the {counted(n_loci, 'locus', 'loci')} would pass"
    return (
        "Each trait has its own threshold, which does not allow for the number of traits. Across "
        f"all {len(traits):,} it would be p < {format_probability(level)}{tally if n_loci else ''}."
    )


def is_inflated(run: FinishedRun, trait: TraitRecord) -> bool:
    """Whether lambda_gc is high beyond its sampling error, and says something of the samples.

    In one region LD makes it high, and only an additive part is exact at the median. Under
    the mixed model, whatever heritability there is may make it high too.
    """
    if trait.lambda_gc is None or run.is_region(trait) or not run.record.has_effects:
        return False
    chance = max(HIGH_LAMBDA, 1 + 4 * _LAMBDA_ERROR / math.sqrt(trait.n_tested))
    polygenic = (trait.heritability or 0) * trait.sample_counts["analysed"] / _FEWEST_SEGMENTS
    return trait.n_tested >= _LEAST_FOR_LAMBDA and trait.lambda_gc > chance + polygenic


def inflation_warning(run: FinishedRun, trait: TraitRecord) -> str | None:
    """What a high lambda_gc means for the hits. None where it is not high."""
    if trait.lambda_gc is None or not is_inflated(run, trait):
        return None
    from scipy.special import log_ndtr

    z = NormalDist().inv_cdf(trait.threshold / 2) * math.sqrt(trait.lambda_gc)
    needed = -(log_ndtr(z) + math.log(2)) / math.log(10)
    passing = int((run.leads_of(trait)["neg_log10_p"].to_numpy() > needed).sum())
    tally = f" ({passing:,} of the {counted(trait.n_loci, 'locus', 'loci')} would pass)"
    cause = (
        "The background markers do not explain that, so hits may be false: look for batch effects."
        if trait.heritability is not None
        else "If the cause is relatives or population structure, and not a highly polygenic trait, "
        "hits may be false. The default mixed model allows for both, given markers from across the "
        "genome."
    )
    return (
        f"lambda_gc is {trait.lambda_gc:.2f} for {trait.name}, where 1 is expected: p-values are "
        f"small throughout the scan. {cause} Genomic control would ask for p < {format_p(needed)}"
        f"{tally if trait.n_loci else ''}."
    )


def ancestry_caveat(record: RunRecord) -> str | None:
    """For a run that should have had a mixed model, but had no markers for one."""
    wanted = record.settings.get("unrelated") is False and record.has_effects
    if not wanted or record.traits[0].heritability is not None:
        return None
    return (
        "The genotypes cover too little of the genome for a mixed model, so only the covariates "
        "adjust for ancestry. To allow for it and for relatives, name genome-wide genotypes with "
        "--background."
    )


def _named(hit: Hit) -> str:
    near = f" near {gene}" if (gene := hit.get("nearest_gene")) else ""
    return f"{hit['variant_id']}{near} ({p_and_flags(hit)})"


def p_and_flags(row: Hit) -> str:
    flags = f", flagged: {row['flags']}" if row.get("flags") else ""
    return f"p = {format_p(row['neg_log10_p'])}{flags}"
