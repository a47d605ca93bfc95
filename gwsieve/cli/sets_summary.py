"""What a finished run of set tests prints: about a screenful."""

from gwsieve.cli.summary import aligned, print_tables
from gwsieve.report import sets_wording, wording
from gwsieve.report.sets_result import SetsResult
from gwsieve.results.finished import Hit
from gwsieve.settings import Settings

_ROWS = 20
_TRAITS_IN_FULL = 4


def print_sets_summary(result: SetsResult, settings: Settings) -> None:
    several = len(result.record.traits) > 1
    best = result.hits.sort_by([("neg_log10_p", "descending")])[:_ROWS].to_pylist()
    rows = [({"trait": hit["phenotype"]} if several else {}) | _cells(hit) for hit in best]
    more = f"; {len(result.hits) - _ROWS:,} more in top_hits.tsv" * (len(result.hits) > _ROWS)
    table = f"Top hits (* significant{more})\n{aligned(rows)}" if rows else ""
    strongest = best[0]["phenotype"] if best else result.record.traits[0].name
    in_full = len(result.record.traits) <= _TRAITS_IN_FULL
    sentences = (
        result.findings()
        if in_full
        else [sets_wording.finding_of_all(result), *result.findings(strongest)]
    )
    print_tables([table], sentences, settings)


def _cells(hit: Hit) -> dict[str, str]:
    return {
        "set": hit["set_id"],
        "mask": hit["mask"],
        "position": f"{hit['chromosome']}:{hit['position']}",
        "variants": f"{hit['n_variants']:,}",
        "carriers": f"{hit['n_carriers']:,}",
        "p_value": wording.format_p(hit["neg_log10_p"]) + "*" * hit["significant"],
        "p_burden": wording.format_p(hit["neg_log10_p_burden"]),
        "beta": "" if hit["beta"] is None else f"{hit['beta']:.3g}",
        "best_part": sets_wording.part_label(hit),
    }
