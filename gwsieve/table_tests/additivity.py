"""`additivity_test`: do the effects of some columns simply add up?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gwsieve.table_tests.dataset import Columns, Dataset, Roles, split_names
from gwsieve.table_tests.output import PathLike
from gwsieve.table_tests.run import Rng, run_test
from gwsieve.table_tests.statistics.additivity import AdditivityResult, additivity, strongest_pair
from gwsieve.table_tests.statistics.effects import interaction_effects
from gwsieve.table_tests.statistics.resampling import Progress
from gwsieve.table_tests.statistics.result import LOG_ODDS
from gwsieve.tables.names import Names


def additivity_test(
    table: Any,
    *,
    response: str,
    terms: Columns = (),
    allow: str | Sequence[str | Sequence[str]] = (),
    snp: Columns = (),
    scale: str | None = None,
    method: str = "interaction",
    resamples: int = 999,
    rng: Rng = 0,
    out: PathLike | None = None,
    plot: PathLike | None = None,
    progress: Progress | None = None,
    **flags: Any,
) -> AdditivityResult:
    """Test that the mean of `response` is a sum of smooth effects of the `terms`.

    Parameters
    ----------
    table : DataFrame or path
        Rows with a missing value in a named column are dropped.
    allow : list
        Interactions that the null hypothesis includes, as ``"a:b"`` or ``("a", "b")``.
    snp : str or list of str
        Variants to add as columns, from the genotypes that `flags` name.
    scale : {"log-odds", "risk"}
        On which the effects on a binary response are to add. Default: log odds.
    method : {"interaction", "hsic"}
        `interaction` is deterministic. `hsic` (Teran Hidalgo et al. 2014) also rejects unequal
        variance; it bootstraps `resamples` times by `rng`, and calls `progress(done, total)`.
    out, plot : path
        Also write the result (.tsv, .parquet) and the fitted effects (.png, .pdf, .svg).
    **flags
        The command's other flags, such as ``categorical``, ``transform`` or ``vcf``.

    Returns
    -------
    AdditivityResult
        The p-value, the `pairs` behind it, and the strongest one's estimate (`effects`).

    Examples
    --------
    >>> additivity_test(table, response="y", terms=["a", "b", "c"], allow=["a:b"]).pvalue
    """

    def run(data: Dataset, rng: Rng) -> AdditivityResult:
        allowed = _allowed(allow, Names([term.name for term in data.tested], "--terms"))
        trait, terms = data.trait, data.tested
        result = additivity(trait, terms, allowed, method, resamples, rng, progress, scale)
        result = replace(result, scale=scale or data.scale)
        if not result.pairs:
            return result
        pair, given = strongest_pair(terms, result)
        effects = interaction_effects(trait.values, terms, given, pair, result.scale == LOG_ODDS)
        return replace(result, effects=tuple(effects))

    def draw(tests: list[tuple[Dataset, AdditivityResult]]) -> Any:
        from gwsieve.table_tests.plots.effects import additivity_figure

        return additivity_figure(tests)

    roles = Roles((response,), terms, (), snp, main_effects_adjust=True)
    (result,) = run_test(
        "additivity",
        run,
        table,
        roles,
        flags,
        rng=rng,
        out=out,
        plot=plot,
        draw=draw,
    )
    return result


def _allowed(allow: str | Sequence[str | Sequence[str]], terms: Names) -> list[tuple[str, ...]]:
    """Spell the allowed interactions as the table spells its columns."""
    interactions: list[Sequence[str]] = []
    for item in [allow] if isinstance(allow, str) else allow:
        if isinstance(item, str):
            interactions += [_members(text, terms) for text in split_names(item)]
        else:
            interactions.append(item)
    return [tuple(terms[terms.find(name)] for name in names) for names in interactions]


def _members(text: str, terms: Names) -> list[str]:
    """Split at the colons that are not part of a term's name, as those in 19:45411941:T:C are."""
    parts = text.split(":")
    members = []
    while parts:
        lengths = range(len(parts), 1, -1)
        length = next((n for n in lengths if terms.places(":".join(parts[:n]))), 1)
        members.append(":".join(parts[:length]))
        del parts[:length]
    return members
