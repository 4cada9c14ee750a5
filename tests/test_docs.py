"""The manual's commands and the examples run. Its Python sessions run as doctests."""

import doctest
import re
import runpy
import shlex
import subprocess
import sys

import pytest
from conftest import ROOT

from polyergm.cli.main import main

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = [
    match
    for page in PAGES
    for match in re.findall(
        r"^\$ polyergm (.*)\n((?:(?!\$ |```).*\n)*)", page.read_text("utf-8"), re.M
    )
]


@pytest.mark.parametrize(
    ("arguments", "expected"), COMMANDS, ids=[command for command, _ in COMMANDS]
)
def test_commands_print_what_the_manual_shows(arguments, expected, capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert main(shlex.split(arguments)) == 0
    assert doctest.OutputChecker().check_output(expected, capsys.readouterr().out, doctest.ELLIPSIS)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("karate_club", "Log-likelihood -168.683251"),
        ("florentine_families", "Pucci has no ties"),
        ("southern_women", "Fit of the bipartite model, 32 nodes"),
        ("private_release", "The officer's parameter is"),
        ("sampson_monks", "Reciprocity is 3.70"),
    ],
)
def test_example_prints_its_result(name, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    assert expected in capsys.readouterr().out


def test_simulation_study_runs_as_a_script():
    """As a script, since its workers import it."""
    expected = subprocess.check_output(
        [sys.executable, ROOT / "examples/simulation_study.py"], text=True
    )
    assert "The share of 200 graphs that have an MLE" in expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_a_target(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], name
