"""What a finished scan prints: about a screenful, however many traits and hits it has."""

import click
import pyarrow as pa

from gwsieve.cli.terminal import printable
from gwsieve.report import effects, verdicts, wording
from gwsieve.report.result import ScanResult
from gwsieve.results.finished import Hit
from gwsieve.results.record import TraitRecord
from gwsieve.settings import Settings

_ROWS = 20
_TRAITS_IN_FULL = 4


def print_summary(result: ScanResult, settings: Settings) -> None:
    traits = result.record.traits
    if len(traits) <= _TRAITS_IN_FULL:
        n_rows, tables = _ROWS // len(traits), []
        for trait in traits:
            n_signals = min(len(result.signals_of(trait)), n_rows // 2)
            tables.append(_top_hits(result, trait, n_rows - n_signals))
            tables.append(_signals(result, trait, n_signals))
        sentences = result.findings()
    else:
        best = result.hits.filter(result.hits["rank"].to_numpy() == 1)
        best = best.sort_by([("neg_log10_p", "descending")])
        tables, sentences = [_best_of_traits(result, best)], _findings_of_all(result, best)
    print_tables(tables, sentences, settings)


def print_tables(tables: list[str], sentences: list[str], settings: Settings) -> None:
    for table in filter(None, tables):
        click.echo(printable(f"\n{table}"))
    click.echo()
    for sentence in sentences:
        click.echo(click.wrap_text(printable(sentence), 100))
    report = "" if settings.no_report else "; open report.html there"
    click.echo(f"\nThe results are in {settings.out}{report}.")


def _top_hits(result: ScanResult, trait: TraitRecord, n_rows: int) -> str:
    hits = result.hits_of(trait)
    rows = [_cells(hit) for hit in hits[:n_rows].to_pylist()]
    more = f"; {len(hits) - n_rows:,} more in top_hits.tsv" if len(hits) > n_rows else ""
    heading = f"Top hits for {trait.name} (* p < {trait.threshold:.2g}{more})"
    return f"{heading}\n{aligned(rows)}" if rows else ""


def _signals(result: ScanResult, trait: TraitRecord, n_rows: int) -> str:
    signals = result.signals_of(trait)
    rows = [
        {
            "signal": _marked(signal["signal"], signal),
            "locus": signal["locus"],
            "p_value": wording.format_p(signal["neg_log10_p"]),
            "credible": f"{signal['credible_set_size']:,}",
            "model": verdicts.signal_model(signal),
            f"{effects.effect_name(result.record, trait)} (95% CI)": (
                f"{effects.estimate(trait, signal)} {signal['contrast']}"
            ),
        }
        for signal in signals[:n_rows]
    ]
    more = f" ({len(signals) - n_rows:,} more in signals.tsv)" if len(signals) > n_rows else ""
    return f"Independent signals for {trait.name}{more}\n{aligned(rows)}" if rows else ""


def _marked(name: str, row: Hit) -> str:
    return f"{name} [{row['flags']}]" if row.get("flags") else name


def _findings_of_all(result: ScanResult, best: pa.Table) -> list[str]:
    traits = result.record.traits
    strongest = best["phenotype"][0].as_py() if len(best) else traits[0].name
    sentences = [wording.finding_of_all(result), *result.findings(strongest)]
    if n_inflated := sum(wording.is_inflated(result, trait) for trait in traits):
        inflated = wording.counted(n_inflated, "trait")
        sentences.append(f"lambda_gc is high for {inflated}, whose hits may be false.")
    return sentences


def _best_of_traits(result: ScanResult, best: pa.Table) -> str:
    n_loci = {trait.name: trait.n_loci for trait in result.record.traits}
    rows = [
        {"trait": hit["phenotype"], "loci": f"{n_loci[hit['phenotype']]:,}"} | _cells(hit)
        for hit in best[:_ROWS].to_pylist()
    ]
    more = f"; {len(best) - _ROWS:,} more traits in top_hits.tsv" if len(best) > _ROWS else ""
    heading = f"Each trait's best variant (* significant{more})"
    return f"{heading}\n{aligned(rows)}" if rows else ""


def _cells(hit: Hit) -> dict[str, str]:
    cells = {
        "variant": _marked(hit["variant_id"], hit),
        "position": f"{hit['chromosome']}:{hit['position']}",
        "allele": hit["effect_allele"][:10],
        "freq": f"{hit['effect_allele_frequency']:.3g}",
        "p_value": wording.format_p(hit["neg_log10_p"]) + "*" * hit["significant"],
    }
    if "statistic" in hit:
        cells["statistic"] = f"{hit['statistic']:.2f}"
    if "beta" in hit:
        cells["p_additive"] = wording.format_p(hit["neg_log10_p_additive"])
        cells["beta"] = f"{hit['beta']:.3g}"
        cells["best_model"] = verdicts.model_label(hit) or ""
    if "nearest_gene" in hit:
        cells["gene"] = hit["nearest_gene"] or ""
    return cells


def aligned(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )
