"""How signals and hits act, and what is doubtful about their calls, in words."""

from gwsieve.report.chart import shorten
from gwsieve.report.wording import format_probability, p_and_flags
from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.flags import HARDY_WEINBERG, MISSINGNESS
from gwsieve.results.record import TraitRecord

# Strict, because the model that is tested was picked as the best of several.
BEYOND_ADDITIVE = 1e-3
_MOST_NAMED = 3

FLAG_MEANINGS = {
    HARDY_WEINBERG: "is far from Hardy-Weinberg beside the other variants",
    MISSINGNESS: "has missing calls that follow the trait",
}


def departs_from_additive(hit: Hit) -> bool:
    """Whether the hit may be called by its best model.

    Noise that tops a scan through one part also looks non-additive, so it must be significant too.
    """
    beyond = hit["p_beyond_additive"]
    return hit["significant"] and beyond is not None and beyond < BEYOND_ADDITIVE


def model_label(hit: Hit) -> str:
    """The best model for a table, with a question mark where it may not be claimed."""
    name = ": ".join(filter(None, [hit["best_model"], hit["best_covariate"]]))
    return name if name == "additive" or departs_from_additive(hit) else f"{name}?"


def model_verdict(hit: Hit) -> str | None:
    """How a signal or a hit acts, as far as the data show. `split` has no models."""
    if "model" in hit:
        return _signal_verdict(hit)
    model = hit.get("best_model")
    if model is None:
        return None
    covariate, beyond = hit["best_covariate"], hit["p_beyond_additive"]
    evidence = "" if beyond is None else f" (p beyond additive: {format_probability(beyond)})"
    if model == "additive":
        more = f", but does not explain everything{evidence}" * departs_from_additive(hit)
        return f"An additive model fits best{more}."
    if departs_from_additive(hit):
        return f"{_claim(hit, model, covariate)}{evidence}."
    name = f"An interaction with {covariate}" if model == "interaction" else f"A {model} model"
    if not hit["significant"]:
        return f"{name} fits best, but the variant is not significant."
    scale = "" if hit.get("n_cases") is None else " on the log odds"
    return f"{name} fits best, but an additive effect{scale} is not ruled out{evidence}."


def signal_model(signal: Hit) -> str:
    return ": ".join(filter(None, [signal["model"], signal["covariate"]]))


def signals_of_best_locus(run: FinishedRun, trait: TraitRecord) -> str | None:
    """Names the signals of the best locus, if it has several."""
    signals = run.signals_of(trait)
    signals = [each for each in signals if each["locus"] == signals[0]["locus"]]
    if len(signals) < 2:
        return None
    named = [
        f"{each['signal']} ({signal_model(each)}, {p_and_flags(each)})"
        for each in signals[:_MOST_NAMED]
    ]
    subject = "The locus" if trait.n_loci == 1 else "The strongest locus"
    return (
        f"{subject} holds {len(signals)} independent signals, each tested given the rest: "
        f"{', '.join(named)}{' and more' * (len(signals) > _MOST_NAMED)}."
    )


def doubts(row: Hit) -> str | None:
    """What a signal's or a hit's flags mean."""
    if not row.get("flags"):
        return None
    meanings = " and ".join(FLAG_MEANINGS.get(flag, flag) for flag in row["flags"].split(","))
    return f"{row['variant_id']} {meanings}"


def flag_warning(run: FinishedRun, trait: TraitRecord) -> str | None:
    """Names the trait's flagged signals and significant leads."""
    leads = run.leads_of(trait)[: trait.n_loci].to_pylist() if trait.n_loci else []
    flagged = list(dict.fromkeys(filter(None, map(doubts, [*run.signals_of(trait), *leads]))))
    if not flagged:
        return None
    more = f"; {len(flagged) - _MOST_NAMED:,} more are flagged" * (len(flagged) > _MOST_NAMED)
    return (
        f"Check the calls for {trait.name}: {'; '.join(flagged[:_MOST_NAMED])}{more}. "
        "A genotyping fault can pass for an effect."
    )


def _signal_verdict(signal: Hit) -> str:
    tests = {term: signal[f"p_added_{term}"] for term in ("dominance", "interaction")}
    added = [f"{term} p = {format_probability(p)}" for term, p in tests.items() if p is not None]
    evidence = f" (beyond additive: {', '.join(added)})".replace("= <", "<") if added else ""
    if signal["model"] == "additive":
        return f"No departure from an additive effect is shown{evidence}."
    return f"{_claim(signal, signal['model'], signal['covariate'])}{evidence}."


def _claim(row: Hit, model: str, covariate: str | None) -> str:
    allele = shorten(row["effect_allele"], 12)
    return {
        "dominant": f"The {allele} allele is dominant",
        "recessive": f"The {allele} allele is recessive",
        "heterozygote": "Heterozygotes differ from both homozygotes",
        "interaction": f"It is an interaction: the effect changes with {covariate}",
    }[model]
