"""Output folders made from made-up p-values, so that these tests need no scan."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy import stats

from gwsieve.cohort.cohort import Cohort
from gwsieve.results.record import RunRecord, reproducing_command, trait_record, write_record
from gwsieve.results.schema import result_schema
from gwsieve.results.summaries import TraitSummaries, genes_in, write_summaries
from gwsieve.results.top_hits import find_top_hits, nearby_leads, write_top_hits
from gwsieve.settings import make_settings
from gwsieve.stages.locus_summary import summarise_locus
from gwsieve.variables import Trait, Variable

GENES = pa.table(
    {
        "chromosome": ["1", "1", "1"],
        "start": [900, 20_000, 25_000],
        "end": [9_000, 60_000, 40_000],
        "name": ["ONE", "TWO", "THREE"],
    }
)


def null_scores(n, seed=0):
    return -np.log10(np.random.default_rng(seed).uniform(size=n))


def results_table(scores, name="y", method="crossfit", binary=False, chromosomes=1, **columns):
    """A trait's rows with these −log10 p, NaN for a variant that was not tested."""
    n = len(scores)
    scores = np.asarray(scores, float)
    p = np.maximum(10**-scores, np.finfo(float).tiny)
    per_chromosome = -(-n // chromosomes)
    rows = np.arange(n)
    values = {
        "phenotype": [name] * n,
        "chromosome": (rows // per_chromosome + 1).astype(str),
        "position": 1000 * (rows % per_chromosome + 1),
        "variant_id": np.char.add("rs", rows.astype(str)),
        "effect_allele": ["T"] * n,
        "other_allele": ["C"] * n,
        "n": [400] * n,
        "effect_allele_frequency": [0.3] * n,
        "status": np.where(np.isnan(scores), "low_count", "ok"),
        "best_model": np.where(np.isnan(scores), None, "additive"),
        "beta": 0.1 * stats.norm.ppf(p / 2),
        "ci_lower": 0.1 * stats.norm.ppf(p / 2) - 0.196,
        "ci_upper": 0.1 * stats.norm.ppf(p / 2) + 0.196,
        "standard_error": 0.1 + 0 * p,
        "statistic": stats.norm.isf(p),
        **dict.fromkeys(["p_value", "p_additive"], p),
        **dict.fromkeys(["neg_log10_p", "neg_log10_p_additive"], scores),
        **columns,
    }
    schema = result_schema(method, binary)
    arrays = [pa.array(values.get(f.name, [None] * n), f.type, from_pandas=True) for f in schema]
    return pa.table(arrays, schema=schema)


def make_cohort(kind="quantitative", name="y", n=400, covariate="age", seed=0):
    """A cohort and a variant whose effect grows with the first covariate."""
    rng = np.random.default_rng(seed)
    dosages, age = rng.binomial(2, 0.3, n).astype(float), rng.normal(60, 8, n)
    site = Variable.categorical("site", rng.integers(3, size=n), ["north", "south", "$west$"])
    effect = (dosages - 0.6) * (0.3 + (age - 60) / 16)
    if kind == "survival":
        times = rng.exponential(8 * np.exp(-effect))
        trait = Trait(name, kind, np.minimum(times, 12), times < 12)
    else:
        y = effect + rng.logistic(size=n)
        trait = Trait(name, kind, (y > 0.5).astype(float) if kind == "binary" else y)
    ids = np.array([f"person{i}" for i in range(n)], object)
    counts = {"genotyped": n + 7, "missing_trait": 7, "analysed": n, "table_only": 2}
    covariates = (Variable(covariate, age), site)
    return Cohort(trait, covariates, ids, np.arange(n), np.zeros(n, np.int8), counts), dosages


def write_run(folder, tables, kind="quantitative", covariate="age", beyond=0.5, **settings):
    """Finish a run of these traits' tables as 0.2.0 did, without signals."""
    folder.mkdir(exist_ok=True)
    method = "split" if "kappa" in tables[0].column_names else "crossfit"
    given = make_settings({"vcf": "in.vcf.gz", "method": method, **settings})
    genes = GENES if given.build else None
    pq.write_table(pa.concat_tables(tables), folder / "results.parquet", row_group_size=30_000)
    overviews = find_top_hits(folder / "results.parquet", given.top, given.threshold, genes)
    written, summaries, traits = [], {}, []
    for each in overviews:
        leads = nearby_leads(each.hits)
        each = each.filled(
            p_beyond_additive=np.full(len(leads), beyond), locus=each.hits["variant_id"].take(leads)
        )
        written.append(replace(each, hits=each.hits.drop_columns(["signal", "pip", "flags"])))
        cohort, dosages = make_cohort(kind, each.name, covariate=covariate)
        leading = each.hits.take(np.unique(leads)[: np.clip(each.n_loci, 1, 6)]).to_pylist()
        summaries[each.name] = TraitSummaries(
            {x["rank"]: summarise_locus(cohort, dosages, x.get("best_covariate")) for x in leading},
            genes_in(each.region, genes),
            ld=np.linspace(0, 1, len(tables[0])).tolist() if each.region else None,
        )
        traits.append(trait_record(each, cohort, []))
    write_top_hits(folder, written)
    write_summaries(folder, summaries)
    record = RunRecord(
        command=reproducing_command(given),
        settings={"vcf": ["in.vcf.gz"], "method": method, **settings},
        inputs=[],
        build=given.build,
        left_out={"extract": 0, "exclude": 3},
        traits=traits,
        timings={},
    )
    write_record(folder, record)
    return folder
