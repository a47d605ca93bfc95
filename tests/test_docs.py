"""The manual's commands and code run as written, each page in a copy of the demo's folder."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "MPLBACKEND": "Agg",
}
INTERPRETERS = {"sh": ["bash", "-euc"], "python": [sys.executable, "-c"], "r": ["Rscript", "-e"]}


def code_of(page, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


def run(command, folder):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    shutil.copytree(ROOT / "configs", folder / "configs")
    run(["gwsieve", "demo", "--out", "demo"], folder)
    return folder


@pytest.mark.parametrize(
    ("page", "language"),
    [
        pytest.param(page, language, id=f"{page.stem}-{language}")
        for page in PAGES
        for language in INTERPRETERS
        if code_of(page, language)
    ],
)
def test_code_in_the_docs_runs(page, language, demo_folder, tmp_path):
    if language == "r":
        probe = [*INTERPRETERS["r"], "library(arrow); library(nanoparquet)"]
        if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
            pytest.skip("needs R with arrow and nanoparquet")
    folder = shutil.copytree(demo_folder, tmp_path / "work")
    run([*INTERPRETERS[language], code_of(page, language)], folder)


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
