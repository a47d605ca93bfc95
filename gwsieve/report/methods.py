"""The methods paragraph, worded for a paper."""

from collections.abc import Sequence

from gwsieve.report.wording import counted, format_probability, trait_scale
from gwsieve.results.finished import FinishedRun
from gwsieve.results.record import RunRecord, TraitRecord
from gwsieve.results.top_hits import LOCUS_REACH

REFERENCE = (
    "Shen, Jiang, Sakhanenko and Lu (2021). A goodness-of-fit test based on neural network sieve "
    "estimators. Statistics and Probability Letters. doi:10.1016/j.spl.2021.109100"
)
_MOST_NAMED = 50
_NULL_MODELS = {"quantitative": "linear", "binary": "logistic", "survival": "Cox"}


def methods_paragraph(run: FinishedRun) -> str:
    record = run.record
    test = {"crossfit": _crossfit, "split": _split}[record.setting("method")]
    parts = [
        data_sentence(record),
        _filters(record),
        *test(record),
        *record.notes,
        threshold_sentence(record),
    ]
    return " ".join(part for part in [*parts, *_loci(run)] if part)


def data_sentence(record: RunRecord, unit: str = "variant") -> str:
    first = record.traits[0]
    variants = counted(sum(first.status_counts.values()), unit)
    build = f" ({record.build})" if record.build else ""
    names = [
        f"the time to an event ({trait.name})"
        if trait.kind == "survival"
        else trait_scale(record, trait)
        for trait in record.traits
    ]
    sizes = sorted({trait.sample_counts["analysed"] for trait in record.traits})
    samples = counted(sizes[-1], "sample")
    if len(sizes) > 1:
        samples = f"{sizes[0]:,} to {samples}"
    if len(record.traits) == 1:
        samples += outcome_counts(first)
    covariates = list(dict.fromkeys(name for trait in record.traits for name in trait.covariates))
    adjusted = f"adjusting for {_listed(covariates)}" if covariates else "without covariates"
    return (
        f"We scanned {variants}{build} for association with {_listed(names)} in {samples}, "
        f"{adjusted}, using gwsieve {record.version}. {relatives_sentence(record)}"
    )


def relatives_sentence(record: RunRecord) -> str:
    markers = f"{record.n_background_markers:,} common autosomal markers"
    components = f"The principal components came from {markers}. " * bool(record.setting("pcs"))
    if record.traits[0].heritability is None:
        return f"{components}Samples were treated as unrelated."
    return (
        f"{components}Relatedness and population structure were allowed for by a mixed model of "
        f"{markers}, which left out the tested variant's chromosome."
    )


def outcome_counts(trait: TraitRecord) -> str:
    """The cases and controls, or the events, in brackets."""
    counts = trait.sample_counts
    if trait.kind == "binary":
        controls = counted(counts["analysed"] - counts["cases"], "control")
        return f" ({counted(counts['cases'], 'case')}, {controls})"
    return f" ({counted(counts['events'], 'event')})" if trait.kind == "survival" else ""


def _filters(record: RunRecord) -> str:
    rules = {
        "mac": "a minor allele count under {:g}",
        "maf": "a minor allele frequency under {:g}",
        "min_info": "an imputation r² under {:g}",
        "hwe": "an exact Hardy-Weinberg p-value under {:g}",
    }
    used = [rule.format(value) for name, rule in rules.items() if (value := record.setting(name))]
    if (geno := record.setting("geno")) < 1:
        used.append(f"more than {100 * geno:g}% missing calls")
    return f"Variants with {_listed(used, 'or')} were not tested." if used else ""


def _crossfit(record: RunRecord) -> list[str]:
    models = _listed(list(dict.fromkeys(_NULL_MODELS[trait.kind] for trait in record.traits)), "or")
    adjusted = any(trait.covariates for trait in record.traits)
    null_model = (
        "The covariates' effect was estimated with a neural-network sieve (Shen et al. 2021), "
        "fitted to each half of the samples to predict the other half, and this prediction joined "
        f"the covariates in a {models} null model."
        if adjusted
        else f"The null model was a {models} regression without covariates."
    )
    modifiers = ["the covariates"] * adjusted + ["time"] * (record.traits[0].kind == "survival")
    interaction = f", and for interaction with {_listed(modifiers)}" if modifiers else ""
    return [
        null_model,
        "Each variant was score-tested against its residuals under additive, dominant, recessive "
        f"and heterozygote codings{interaction}, with saddlepoint approximations to the tails. "
        "A weighted harmonic mean joined these tests into one p-value.",
        "Effect sizes and the genomic inflation factor come from the additive test.",
    ]


def _split(record: RunRecord) -> list[str]:
    return [
        "Each variant was tested with the sample-splitting test of Shen et al. (2021): a "
        "neural-network sieve without the variant was fitted to a random half of the samples and "
        "one with it to the other half, and the standardised difference of their mean squared "
        "errors was referred to the upper tail of the normal distribution.",
        f"A new split was drawn for each variant (seed {record.setting('seed')}).",
    ]


def threshold_sentence(record: RunRecord) -> str:
    levels = sorted(trait.threshold for trait in record.traits)
    low, high = (format_probability(level) for level in (levels[0], levels[-1]))
    threshold = f"p < {low}" if low == high else f"p < {low} to {high}"
    if len(levels) > 1:
        threshold += " within each trait, without correction for the number of traits"
    return f"The significance threshold was {threshold}."


def _loci(run: FinishedRun) -> list[str]:
    if not run.has_signals:
        return [f"Hits within {LOCUS_REACH // 1000} kb of a stronger lead were one locus."]
    loci = "Significant variants were grouped into loci by their linkage disequilibrium."
    signals = (
        "In each, independent signals were found by stepwise conditioning on whole genotypes, with "
        "the same test and threshold, and 95% credible sets from approximate Bayes factors given "
        "the other signals. A signal was called non-additive if dominance or an interaction added "
        "to its additive effect at p < 0.001 (up to 0.01 where one coding fitted better alone)."
    )
    return [loci] * any(t.n_loci for t in run.record.traits) + [signals] * bool(run.signal_table)


def _listed(items: Sequence[str], joint: str = "and") -> str:
    if len(items) > _MOST_NAMED:
        items = [*items[: _MOST_NAMED - 1], f"{len(items) - _MOST_NAMED + 1:,} others"]
    return f" {joint} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
