"""What a simulated study is to hold. Imports no numerical library, as help shows its defaults."""

from dataclasses import dataclass

from gwsieve.errors import InputError

FORMATS = ("bed", "vcf", "vcf.gz", "bcf")
SPECTRA = ("array", "sequencing")
CAUSAL_PLACES = ("all", "odd")

# Shares of each trait's variance.
AGE_SHARE, SEX_SHARE = 0.16, 0.09


@dataclass(frozen=True)
class Effect:
    """A variant that acts by one of MODELS and explains `share` of a trait's variance."""

    model: str
    share: float


@dataclass(frozen=True, kw_only=True)
class StudyDesign:
    """The flags of `gwsieve simulate`. Each trait gets every effect, at variants of its own."""

    samples: int = 1_000
    variants: int = 10_000
    chromosomes: int = 22
    format: str = "bed"
    frequencies: str = "array"
    missing_rate: float = 0.0
    ld: float = 0.0
    populations: int = 1
    fst: float = 0.01
    siblings: float = 0.0
    family_size: int = 3
    heritability: float = 0.0
    causal: int = 1_000
    causal_on: str = "all"
    pcs: int = 0
    quantitative: int = 1
    binary: int = 0
    survival: int = 0
    case_rate: float = 0.2
    effects: tuple[Effect, ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        for name in "missing_rate", "ld", "fst", "heritability":
            if not 0 <= (share := getattr(self, name)) < 1:
                raise InputError(
                    f"--{name.replace('_', '-')} is {share}. Give 0 or a share under 1."
                )
        if not 0 <= self.siblings <= 1:
            raise InputError(f"--siblings is {self.siblings}. Give a share from 0 to 1.")
        if not 0 < self.case_rate < 1:
            raise InputError(f"--case-rate is {self.case_rate}. Give a share between 0 and 1.")
        if not (self.noise_share > 0 and all(effect.share > 0 for effect in self.effects)):
            raise InputError(
                "The shares of --effect must be positive and sum to under "
                f"{1 - AGE_SHARE - SEX_SHARE:g}: age and sex explain the rest of the variance."
            )
        if (planted := len(self.traits) * len(self.effects)) > self.variants:
            raise InputError(
                f"{len(self.effects)} effects on each of {len(self.traits)} traits need "
                f"{planted} variants, but --variants is {self.variants}."
            )

    @property
    def traits(self) -> list[tuple[str, int]]:
        """Each trait's kind, and its number among those of that kind."""
        kinds = ("quantitative", "binary", "survival")
        return [(kind, index + 1) for kind in kinds for index in range(getattr(self, kind))]

    @property
    def n_families(self) -> int:
        return round(self.samples * self.siblings) // self.family_size

    @property
    def noise_share(self) -> float:
        """What age, sex and the effects leave. `heritability` is the polygenic share of it."""
        return 1 - AGE_SHARE - SEX_SHARE - sum(effect.share for effect in self.effects)
