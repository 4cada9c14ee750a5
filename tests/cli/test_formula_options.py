"""The command's options for formulas, on statnet's files."""

import json
import math
from pathlib import Path

import pytest

from polyergm.cli.main import main

FILES = Path(__file__).parents[1] / "io" / "r_files"


@pytest.mark.parametrize(
    "options",
    [
        ["--model", "net ~ edges", "--constraints", "~blockdiag('senior')"],
        ["--model", "~edges + offset(absdiff('senior'))", "--offset-coef", "-inf"],
        ["--model", "edges + offset(absdiff('senior'))", "--offset-coef=c(-Inf)"],
    ],
)
def test_ties_are_restricted_to_groups(options, tmp_path, capsys):
    (tmp_path / "ties.csv").write_text("source,target\nAl,Bo\nDi,Ed\n")
    (tmp_path / "nodes.csv").write_text("name,senior\nAl,0\nBo,0\nCy,0\nDi,1\nEd,1\nFlo,1\n")
    inputs = [str(tmp_path / "ties.csv"), "--attributes", str(tmp_path / "nodes.csv")]
    assert main(["fit", *inputs, "--json", *options]) == 0
    assert json.loads(capsys.readouterr().out)["params"]["edges"] == pytest.approx(math.log(2 / 4))


def test_a_workspace_is_read_with_its_missing_ties(capsys):
    inputs = [str(FILES / "workspace.RData"), "--relation", "advice"]
    formula = "edges + offset(mutual) + offset(edgecov('rank'))"
    assert main(["check", *inputs, "--model", formula, "--offset-coef", "-0.5,-1e-2"]) == 0
    assert "directed, 5 nodes, 6 ties, 2 missing" in capsys.readouterr().err


def test_offset_coefficients_must_be_numbers(capsys):
    with pytest.raises(SystemExit):
        main(["fit", "ties.csv", "--offset-coef", "low"])
    assert "must be numbers such as 0.5,-inf, got 'low'" in capsys.readouterr().err
