"""The output folder's file names, and the columns of its tables."""

import pyarrow as pa

FORMAT_VERSION = 1

RESULTS_FILE = "results.parquet"
TOP_HITS_FILE = "top_hits.tsv"
SIGNALS_FILE = "signals.tsv"
GENES_FILE = "genes.tsv"
SET_VARIANTS_FILE = "set_variants.tsv"
SUMMARIES_FILE = "summaries.json"
RECORD_FILE = "run.json"
REPORT_FILE = "report.html"
# What goes with a table of results, and so is removed when that is replaced.
DERIVED_FILES = (
    GENES_FILE,
    SET_VARIANTS_FILE,
    TOP_HITS_FILE,
    SIGNALS_FILE,
    SUMMARIES_FILE,
    REPORT_FILE,
)

STATUSES = (
    "ok",
    "monomorphic",
    "low_count",
    "high_missing",
    "collinear",
    "fit_failed",
    "low_info",
    "out_of_hwe",
)

_TEXT, _INTEGER, _NUMBER = pa.string(), pa.int32(), pa.float64()

_VARIANT = {
    "phenotype": _TEXT,
    "chromosome": _TEXT,
    "position": _INTEGER,
    "variant_id": _TEXT,
    "effect_allele": _TEXT,
    "other_allele": _TEXT,
    "n": _INTEGER,
    "effect_allele_frequency": _NUMBER,
    "info": _NUMBER,
}
_CALLS = {"n_hom_other": _INTEGER, "n_het": _INTEGER, "n_hom_effect": _INTEGER, "p_hwe": _NUMBER}
_BINARY = {"n_cases": _INTEGER, "case_frequency": _NUMBER, "control_frequency": _NUMBER}
_OVERALL = {"p_value": _NUMBER, "neg_log10_p": _NUMBER, "status": _TEXT}
_METHODS = {
    "crossfit": {
        "beta": _NUMBER,
        "standard_error": _NUMBER,
        "ci_lower": _NUMBER,
        "ci_upper": _NUMBER,
        "p_additive": _NUMBER,
        "neg_log10_p_additive": _NUMBER,
        "p_dominant": _NUMBER,
        "p_recessive": _NUMBER,
        "p_heterozygote": _NUMBER,
        "p_interaction": _NUMBER,
        "best_model": _TEXT,
        "best_covariate": _TEXT,
    },
    "split": {"statistic": _NUMBER, "mse_null": _NUMBER, "mse_full": _NUMBER, "kappa": _NUMBER},
}
_INTERACT = dict.fromkeys(
    ("beta_interact", "standard_error_interact", "p_interact", "neg_log10_p_interact"), _NUMBER
)
_HIT = {
    "rank": _INTEGER,
    "q_value": _NUMBER,
    "significant": pa.bool_(),
    "p_beyond_additive": _NUMBER,
    "locus": _TEXT,
    "signal": _TEXT,
    "pip": _NUMBER,
    "flags": _TEXT,
    "nearest_gene": _TEXT,
}
SIGNAL_SCHEMA = pa.schema(
    {
        "phenotype": _TEXT,
        "locus": _TEXT,
        "signal": _TEXT,
        "chromosome": _TEXT,
        "position": _INTEGER,
        "variant_id": _TEXT,
        "effect_allele": _TEXT,
        "other_allele": _TEXT,
        "effect_allele_frequency": _NUMBER,
        "p_value": _NUMBER,
        "neg_log10_p": _NUMBER,
        "p_marginal": _NUMBER,
        "model": _TEXT,
        "covariate": _TEXT,
        "p_added_dominance": _NUMBER,
        "p_added_interaction": _NUMBER,
        "contrast": _TEXT,
        "beta": _NUMBER,
        "standard_error": _NUMBER,
        "ci_lower": _NUMBER,
        "ci_upper": _NUMBER,
        "beta_per_allele": _NUMBER,
        "pip": _NUMBER,
        "credible_set_size": _INTEGER,
        "credible_set": _TEXT,
        "flags": _TEXT,
        "nearest_gene": _TEXT,
    }
)

COLUMN_TYPES = (
    _VARIANT
    | _CALLS
    | _BINARY
    | _OVERALL
    | {name: kind for columns in _METHODS.values() for name, kind in columns.items()}
    | _INTERACT
    | _HIT
)


def result_schema(method: str, binary: bool, interact: bool = False) -> pa.Schema:
    """The columns of results.parquet. `binary` says that some trait of the run is binary."""
    columns = _VARIANT | (_BINARY if binary else {}) | _OVERALL | _METHODS[method]
    return pa.schema(columns | (_INTERACT if interact else {}) | _CALLS)
