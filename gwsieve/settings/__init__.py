"""A run's settings, each declared once."""

from gwsieve.settings.declared import GENOTYPES, GROUPS, OUTPUT, RUNNING, TEST, TRAITS, Settings
from gwsieve.settings.described import SETTINGS, Setting, settings_of, spelling_out_settings
from gwsieve.settings.reading import make_settings

__all__ = [
    "GENOTYPES",
    "GROUPS",
    "OUTPUT",
    "RUNNING",
    "SETTINGS",
    "TEST",
    "TRAITS",
    "Setting",
    "Settings",
    "make_settings",
    "settings_of",
    "spelling_out_settings",
]
