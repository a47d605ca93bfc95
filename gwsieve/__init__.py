"""Genetic association scans with a neural-network sieve test."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gwsieve.errors import InputError, RunError

if TYPE_CHECKING:
    from gwsieve.report.result import ScanResult, read_results
    from gwsieve.report.sets_result import SetsResult
    from gwsieve.scanning import scan
    from gwsieve.scanning_sets import scan_sets
    from gwsieve.sieve.regressor import SieveRegressor
    from gwsieve.table_tests.additivity import additivity_test
    from gwsieve.table_tests.significance import significance_test
    from gwsieve.table_tests.survival import survival_test

__version__ = "0.4.2"
__all__ = [
    "InputError",
    "RunError",
    "ScanResult",
    "SetsResult",
    "SieveRegressor",
    "additivity_test",
    "read_results",
    "scan",
    "scan_sets",
    "significance_test",
    "survival_test",
]

# Imported on first use, so that `gwsieve --help` loads no numerical library.
_HOMES = {
    "ScanResult": "report.result",
    "SetsResult": "report.sets_result",
    "SieveRegressor": "sieve.regressor",
    "additivity_test": "table_tests.additivity",
    "read_results": "report.result",
    "scan": "scanning",
    "scan_sets": "scanning_sets",
    "significance_test": "table_tests.significance",
    "survival_test": "table_tests.survival",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gwsieve' has no attribute {name!r}")
    return getattr(import_module(f"gwsieve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
