import itertools

import pytest
from click.testing import CliRunner

import gwsieve
from gwsieve.cli.main import main


@pytest.fixture
def scan(tmp_path):
    """Save a study, scan it from Python, and return the results table."""
    numbers = itertools.count()

    def run(study, form="bed", **settings):
        prefix = tmp_path / f"study{next(numbers)}"
        usual = study.save(prefix, form) | {"out": prefix, "no_report": True}
        return gwsieve.scan(**usual | settings).table

    return run


@pytest.fixture
def shell():
    """Run a command line, with keywords as its flags."""

    def run(*words, **settings):
        flags = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in settings.items()
        ]
        return CliRunner().invoke(main, [*map(str, words), *flags], catch_exceptions=False)

    return run
