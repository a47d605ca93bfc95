"""The ways in which a variant can act, which are the parts of the default test."""

MODELS = ("additive", "dominant", "recessive", "heterozygote", "interaction")
