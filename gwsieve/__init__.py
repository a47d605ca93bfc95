"""Genetic association scans with a neural-network sieve test."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gwsieve.errors import InputError, RunError

if TYPE_CHECKING:
    from gwsieve.analyses.additivity import additivity_test
    from gwsieve.analyses.significance import significance_test
    from gwsieve.analyses.survival import survival_test
    from gwsieve.pipeline.run import scan
    from gwsieve.report.result import ScanResult, read_results
    from gwsieve.sieve.regressor import SieveRegressor

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "RunError",
    "ScanResult",
    "SieveRegressor",
    "additivity_test",
    "read_results",
    "scan",
    "significance_test",
    "survival_test",
]

# Imported on first use, so that `gwsieve --help` loads no numerical library.
_HOMES = {
    "ScanResult": "report.result",
    "SieveRegressor": "sieve.regressor",
    "additivity_test": "analyses.additivity",
    "read_results": "report.result",
    "scan": "pipeline.run",
    "significance_test": "analyses.significance",
    "survival_test": "analyses.survival",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gwsieve' has no attribute {name!r}")
    return getattr(import_module(f"gwsieve.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
