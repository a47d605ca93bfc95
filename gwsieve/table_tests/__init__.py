"""The tests on a table, from a path or a DataFrame to a result."""

LEVEL = 0.05  # Of a verdict.
MAX_DRAWN = 12  # Columns in a plot.

# The settings of a scan that these tests take too.
SHARED_SETTINGS = (
    *("vcf", "bfile", "pfile", "bgen", "sample", "bgen_ref", "dosage", "region", "id_column"),
    *("categorical", "missing", "case", "trait", "transform", "seed"),
)
