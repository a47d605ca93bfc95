"""Effects in words and figures: their scale, and their 95% intervals."""

import math

from gwsieve.report.chart import shorten
from gwsieve.report.wording import trait_scale
from gwsieve.results.finished import Hit
from gwsieve.results.record import RunRecord, TraitRecord

_Z = 1.96
_LARGE_LOG_RATIO = 2
_LARGEST_EXPONENT = 700


def effect_name(record: RunRecord, trait: TraitRecord) -> str:
    """What the trait's effects measure."""
    ratios = {"binary": "Odds ratio", "survival": "Hazard ratio"}
    return ratios.get(trait.kind) or f"Change in {shorten(trait_scale(record, trait), 40)}"


def estimate(trait: TraitRecord, row: Hit) -> str:
    """A row's `beta` on the scale of `effect_name`, and its interval in brackets."""
    if row.get("beta") is None:
        return ""
    values = [row["beta"], *_interval(trait, row)]
    if trait.kind != "quantitative":
        values = [math.exp(min(value, _LARGEST_EXPONENT)) for value in values]
    value, *limits = (f"{float(f'{value:.3g}'):,g}" for value in values)
    return f"{value} ({' to '.join(limits)})" if limits else value


def effect_sentence(record: RunRecord, trait: TraitRecord, row: Hit) -> str | None:
    """The effect of a signal under its model, or that of a hit per allele."""
    if not (figures := estimate(trait, row)):
        return None
    contrast = row.get("contrast") or f"per {shorten(row['effect_allele'], 12)} allele"
    sentence = f"{effect_name(record, trait)} {contrast}: {figures.replace('(', '(95% CI ')}."
    if row.get("model") == "interaction" and row["beta_per_allele"] not in (None, row["beta"]):
        average = estimate(trait, {"beta": row["beta_per_allele"], "ci_lower": None})
        return f"{sentence} The average per allele is {average}."
    return sentence


def _interval(trait: TraitRecord, row: Hit) -> list[float]:
    if "ci_lower" in row:
        return [] if row["ci_lower"] is None else [row["ci_lower"], row["ci_upper"]]
    # Before 0.3.0 no interval was stored, and a very large ratio's standard error was too small.
    beta, error = row["beta"], row["standard_error"]
    if error is None or (trait.kind != "quantitative" and abs(beta) >= _LARGE_LOG_RATIO):
        return []
    return [beta - _Z * error, beta + _Z * error]
