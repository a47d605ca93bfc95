"""The short version of every validation study."""

import pytest
from validate import STUDIES
from validation.study import Run


@pytest.mark.parametrize("name", STUDIES)
def test_study_is_within_tolerance(name):
    checks = list(STUDIES[name](Run(name, quick=True)))
    assert checks
    assert [str(check) for check in checks if not check.passed] == []
