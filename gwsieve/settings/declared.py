"""The one declaration of a scan's settings: flags, TOML keys, keywords and their reference."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

GENOTYPES, TRAITS, SELECTION, SETS, TEST, RUNNING, OUTPUT = GROUPS = (
    "Genotypes",
    "Traits and covariates",
    "Selection",
    "Sets of rare variants",
    "Test",
    "Running",
    "Output",
)

SCAN_ONLY = ("maf", "interact", "hwe", "method")

Texts = tuple[str, ...]
Table = Any  # A path, or from Python a DataFrame.
Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]


def _about(group: str, metavar: str | None, text: str) -> Meta:
    """Describe a setting that the results depend on.

    With the metavar ``A,B``, its values may be joined by commas. With ``FILE``, ``PREFIX`` or
    ``TABLE`` it names inputs, and two runs are compared by their content.
    """
    return Meta(description=text, extra={"group": group, "metavar": metavar})


def _aside(group: str, metavar: str | None, text: str) -> Meta:
    """Describe a setting that leaves the results as they are: a continued run may change it."""
    return Meta(description=text, extra={"group": group, "metavar": metavar, "incidental": True})


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Everything that a scan can be told. Build it with `make_settings`."""

    vcf: Annotated[
        Texts,
        _about(GENOTYPES, "FILE", "VCF or BCF, compressed or not. Repeat it, or quote a glob."),
    ] = ()
    bfile: Annotated[Texts, _about(GENOTYPES, "PREFIX", "PLINK 1 .bed, .bim and .fam.")] = ()
    pfile: Annotated[Texts, _about(GENOTYPES, "PREFIX", "PLINK 2 .pgen, .pvar and .psam.")] = ()
    bgen: Annotated[Texts, _about(GENOTYPES, "FILE", "BGEN 1.1 to 1.3.")] = ()
    background: Annotated[
        Texts,
        _about(
            GENOTYPES, "FILE", "Genome-wide genotypes for the mixed model. Default: the scan's."
        ),
    ] = ()
    sample: Annotated[
        Texts, _about(GENOTYPES, "FILE", "The .sample file of all BGENs, or one for each --bgen.")
    ] = ()
    bgen_ref: Annotated[
        Literal["first", "last"],
        _about(GENOTYPES, None, "The BGEN's reference allele. UK Biobank: first; PLINK 2: last."),
    ] = "first"
    dosage: Annotated[
        Literal["auto", "GT", "DS", "HDS", "GP"],
        _about(GENOTYPES, None, "VCF field. auto takes a record's DS, else HDS, GT or GP."),
    ] = "auto"
    chr_set: Annotated[
        Annotated[int, Meta(ge=-9999, le=9999)] | None,
        _about(
            GENOTYPES, "N", "Number of autosomes, where the data do not show it; -N if haploid."
        ),
    ] = None

    pheno: Annotated[
        Table, _about(TRAITS, "TABLE", "Table of traits. Default: the .fam or .psam file's trait.")
    ] = None
    pheno_name: Annotated[
        Texts, _about(TRAITS, "A,B", "Traits to scan. Default: the table's only trait.")
    ] = ()
    time: Annotated[str | None, _about(TRAITS, "COLUMN", "Follow-up time of a survival trait.")] = (
        None
    )
    event: Annotated[
        str | None, _about(TRAITS, "COLUMN", "Its event flag: 0/1, 1/2 or true/false.")
    ] = None
    entry: Annotated[
        str | None,
        _about(TRAITS, "COLUMN", "When each sample came to be at risk, on --time's scale."),
    ] = None
    strata: Annotated[
        Texts, _about(TRAITS, "A,B", "Columns whose groups each have their own baseline hazard.")
    ] = ()
    covar: Annotated[
        tuple[Table, ...], _about(TRAITS, "TABLE", "Table of covariates. May be repeated.")
    ] = ()
    covar_name: Annotated[
        Texts, _about(TRAITS, "A,B", "Covariates from any table, as in age,sex,PC1-PC10.")
    ] = ()
    categorical: Annotated[Texts, _about(TRAITS, "A,B", "Number columns that are categories.")] = ()
    id_column: Annotated[
        str | None, _about(TRAITS, "COLUMN", "The sample ID column, where it cannot be told.")
    ] = None
    transform: Annotated[
        Literal["none", "log", "rank"],
        _about(TRAITS, None, "Transform of a quantitative trait; rank is the rank inverse normal."),
    ] = "none"
    trait: Annotated[
        Literal["auto", "quantitative", "binary"],
        _about(TRAITS, None, "Kind of trait. auto takes one with two values as binary."),
    ] = "auto"
    case: Annotated[
        str | None, _about(TRAITS, "VALUE", "The value that marks a case or an event, if unclear.")
    ] = None
    missing: Annotated[
        Texts | None,
        _about(TRAITS, "A,B", "Spellings of a missing value, in place of NA, -9 and the like."),
    ] = None

    region: Annotated[
        Texts,
        _about(SELECTION, "CHR[:FROM-TO]", "1-based, both ends included. May be repeated."),
    ] = ()
    gene: Annotated[
        Texts, _about(SELECTION, "A,B", "Genes to scan. Needs --build or --genes.")
    ] = ()
    build: Annotated[
        Literal["GRCh37", "GRCh38", "hg19", "hg38"] | None,
        _about(SELECTION, None, "Genome build of the genotypes, for gene names."),
    ] = None
    flank: Annotated[int, Meta(ge=0), _about(SELECTION, "BP", "Bases added around a gene.")] = 0
    genes: Annotated[
        str | None, _about(SELECTION, "FILE", "BED or GTF file, in place of the packaged genes.")
    ] = None
    keep: Annotated[Texts, _about(SELECTION, "FILE", "Use only these samples. Lists add up.")] = ()
    remove: Annotated[Texts, _about(SELECTION, "FILE", "Leave out these samples.")] = ()
    extract: Annotated[Texts, _about(SELECTION, "FILE", "Use only these variant IDs.")] = ()
    exclude: Annotated[Texts, _about(SELECTION, "FILE", "Leave out these variant IDs.")] = ()
    maf: Annotated[
        float, Meta(ge=0, le=0.5), _about(SELECTION, "X", "Least minor allele frequency.")
    ] = 0.0
    mac: Annotated[float, Meta(ge=0), _about(SELECTION, "N", "Least minor allele count.")] = 5
    geno: Annotated[Share, _about(SELECTION, "X", "Largest share of missing calls.")] = 0.1
    min_info: Annotated[Share, _about(SELECTION, "X", "Least imputation r² of dosages.")] = 0.0
    hwe: Annotated[Share, _about(SELECTION, "P", "Least p-value of the Hardy-Weinberg test.")] = 0.0
    mind: Annotated[
        Share | None,
        _about(SELECTION, "X", "Largest share of a sample's calls that may be missing."),
    ] = None

    max_maf: Annotated[
        float, Meta(gt=0, le=0.5), _about(SETS, "X", "Largest minor allele frequency in a set.")
    ] = 0.01
    set_list: Annotated[
        str | None, _about(SETS, "FILE", "Each set's variants, as for REGENIE, in place of genes.")
    ] = None
    anno_file: Annotated[
        str | None, _about(SETS, "FILE", "Those variants' annotations, as for REGENIE.")
    ] = None
    mask_def: Annotated[
        str | None, _about(SETS, "FILE", "The annotations in each mask, as for REGENIE.")
    ] = None

    method: Annotated[
        Literal["crossfit", "split"],
        _about(TEST, None, "split is the published test; crossfit has far more power."),
    ] = "crossfit"
    unrelated: Annotated[
        bool, _about(TEST, None, "Take the samples as unrelated, and fit no mixed model.")
    ] = False
    pcs: Annotated[
        int,
        Meta(ge=0, le=100),
        _about(TEST, "N", "Add this many principal components of the background as covariates."),
    ] = 0
    model: Annotated[
        str | None,
        _about(TEST, "PATH", "Keep the mixed model in this file, or reuse it. It is per person."),
    ] = None
    condition: Annotated[
        Texts, _about(TEST, "A,B", "Adjust for the whole genotypes of these variant IDs.")
    ] = ()
    condition_list: Annotated[Texts, _about(TEST, "FILE", "The same, for a list of IDs.")] = ()
    interact: Annotated[
        str | None, _about(TEST, "COLUMN", "Give each variant's interaction with this covariate.")
    ] = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1), _about(TEST, "N", "Seed of the splits.")] = 0

    threads: Annotated[
        Count | None,
        _aside(RUNNING, "N", "Threads; with --cluster, per worker. Default: every core."),
    ] = None
    scheduler: Annotated[
        str | None, _aside(RUNNING, "ADDRESS", "Run on this existing Dask cluster.")
    ] = None
    scheduler_file: Annotated[
        str | None, _aside(RUNNING, "FILE", "Run on the Dask cluster that this file describes.")
    ] = None
    cluster: Annotated[
        Literal["local", "slurm", "pbs", "sge", "lsf"] | None,
        _aside(RUNNING, None, "Start a Dask cluster for this run."),
    ] = None
    workers: Annotated[Count | None, _aside(RUNNING, "N", "Workers, or jobs, of --cluster.")] = None
    block_size: Annotated[
        Count | None, _about(RUNNING, "N", "Variants in a task. Default: by the number of samples.")
    ] = None

    out: Annotated[str | None, _aside(OUTPUT, "DIR", "Where everything goes.")] = None
    top: Annotated[
        int, Meta(ge=0), _about(OUTPUT, "N", "List at least this many top hits per trait.")
    ] = 10
    threshold: Annotated[
        Annotated[float, Meta(gt=0, le=1)] | None,
        _about(OUTPUT, "P", "Significance level. Default: max(5e-8, 0.05 / variants tested)."),
    ] = None
    title: Annotated[str | None, _about(OUTPUT, "TEXT", "A line that heads the report.")] = None
    no_report: Annotated[bool, _aside(OUTPUT, None, "Do not write report.html.")] = False
    quiet: Annotated[bool, _aside(OUTPUT, None, "Show no progress and no log.")] = False
    overwrite: Annotated[bool, _aside(OUTPUT, None, "Replace another run in the folder.")] = False

    @property
    def has_null_model(self) -> bool:
        """Whether the method scores variants against one fitted regression of each trait.

        The mixed model, calibration, interactions and Cox's options all build on that.
        """
        return self.method == "crossfit"
