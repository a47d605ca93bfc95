"""The house that docs/architecture.md describes."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "gwsieve"
LAYERS = [
    "__main__",
    "cli",
    "__init__",
    "merging",
    "scanning scanning_sets simulate",
    "running",
    "table_tests",
    "report",
    "stages",
    "results",
    "engine signals sets",
    "association",
    "mixed",
    "cohort",
    "sums",
    "genotypes",
    "tables",
    "sieve",
    "stats",
    "variables settings keywords kernels",
    "atomic blas keeping memory",
    "arrays errors genetic_models",
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer.split()}
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text())
    for path in sorted(PACKAGE.rglob("*.py"))
}


def imports(module):
    """The modules of gwsieve that `module` imports, in functions too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            named = [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        else:
            named = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in (name.removeprefix("gwsieve.") for name in named if "gwsieve." in name):
            yield from TREES.keys() & {name, f"{name}.__init__"}


def home(module):
    return module.partition(".")[0]


def inside(*places):
    return [module for module in TREES if module.startswith(tuple(f"{p}." for p in places))]


def test_imports_run_from_the_top_down():
    upward = [
        f"{module} imports {other}"
        for module in TREES
        for other in imports(module)
        if home(other) != home(module) and DEPTH[home(other)] <= DEPTH[home(module)]
    ]
    assert upward == []


def test_no_modules_import_each_other():
    needs = {m: {o for o in imports(m) if not o.endswith("__init__")} for m in TREES}
    assert len(list(TopologicalSorter(needs).static_order())) == len(TREES)


@pytest.mark.parametrize(
    ("package", "allowed"),
    [
        ("engine", "settings atomic blas memory arrays errors"),
        ("results", "cohort genotypes variables genetic_models settings atomic arrays errors"),
    ],
    ids=["the engine knows no genetics", "results fit no models"],
)
def test_package_needs_only_what_its_job_does(package, allowed):
    needed = {home(other) for module in inside(package) for other in imports(module)}
    assert needed <= {package, *allowed.split()}


def test_packages_that_take_arrays_name_no_flags():
    places = (
        "kernels",
        "stats",
        "sieve",
        "sums",
        "mixed",
        "signals",
        "sets",
        "association",
        "table_tests.statistics",
    )
    naming = [
        f"{module}:{node.lineno}"
        for module in inside(*places)
        for node in ast.walk(TREES[module])
        if isinstance(node, ast.Constant) and re.search(r"(?<![\w-])--[a-z]", str(node.value))
    ]
    assert naming == []
