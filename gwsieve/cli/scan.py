"""`gwsieve scan`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from gwsieve.cli.options import GroupedCommand, setting_options
from gwsieve.cli.terminal import (
    announcing_compilation,
    logging_to_terminal,
    printable,
    progress_bar,
)
from gwsieve.engine.interrupts import stop_on_signals
from gwsieve.settings import Settings, make_settings, settings_of

if TYPE_CHECKING:
    from gwsieve.report.result import ScanResult

_HITS_SHOWN = 20


@click.command(cls=GroupedCommand)
@setting_options(*settings_of("scan"))
@click.option("--config", metavar="FILE", help="The same settings from a TOML file; flags win.")
def scan(config: str | None, **flags: Any) -> None:
    """Test each variant for association with a trait.

    \b
    Example:
      gwsieve scan --vcf chr19.vcf.gz --pheno traits.tsv \\
        --pheno-name brain_volume --transform log --covar-name age,sex \\
        --gene APOE --build GRCh37 --out apoe

    The same command again continues an interrupted run.
    """
    run_and_print(make_settings(flags, config))


def run_and_print(settings: Settings) -> None:
    with (
        stop_on_signals(partial(click.echo, err=True)),
        logging_to_terminal(settings.quiet),
        announcing_compilation(),
    ):
        from gwsieve.scanning import run_scan

        result = run_scan(settings, progress=partial(progress_bar, quiet=settings.quiet))
    _print_result(result, settings)


def _print_result(result: "ScanResult", settings: Settings) -> None:
    import pyarrow.compute as pc

    for trait in result.record.traits:
        hits = result.hits.filter(pc.equal(result.hits["phenotype"], trait.name))
        if shown := hits[: max(settings.top, _HITS_SHOWN)].to_pylist():
            heading = f"Top hits for {trait.name} (* p < {trait.threshold:.2g}"
            more = f"; {len(hits) - len(shown):,} more in top_hits.tsv" * (len(hits) > len(shown))
            click.echo(printable(f"\n{heading}{more})\n{_aligned([*map(_cells, shown)])}"))
    click.echo()
    for finding in result.findings():
        click.echo(click.wrap_text(printable(finding), 100))
    report = "" if settings.no_report else "; open report.html there"
    click.echo(f"\nThe results are in {settings.out}{report}.")


def _cells(hit: dict[str, Any]) -> dict[str, str]:
    from gwsieve.report.wording import format_p, model_label

    cells = {
        "variant": hit["variant_id"],
        "position": f"{hit['chromosome']}:{hit['position']}",
        "allele": hit["effect_allele"][:10],
        "freq": f"{hit['effect_allele_frequency']:.3g}",
        "p_value": format_p(hit["neg_log10_p"]) + "*" * hit["significant"],
    }
    if "statistic" in hit:
        cells["statistic"] = f"{hit['statistic']:.2f}"
    else:
        cells["p_additive"] = format_p(hit["neg_log10_p_additive"])
        cells["beta"] = f"{hit['beta']:.3g}"
        cells["best_model"] = model_label(hit) or ""
    if "nearest_gene" in hit:
        cells["gene"] = hit["nearest_gene"] or ""
    return cells


def _aligned(rows: list[dict[str, str]]) -> str:
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
