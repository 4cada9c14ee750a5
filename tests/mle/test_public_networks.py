"""Reference results on public networks. The data is not shipped, and the tests skip without it."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from conftest import ROOT

import polyergm as pe

REFERENCE_DIRECTORY = Path(os.environ.get("POLYERGM_REFERENCE", ROOT.parent / "shared"))
DATA_DIRECTORY = REFERENCE_DIRECTORY / "data/clean"
REFERENCE_PATH = REFERENCE_DIRECTORY / "reference/real_networks.csv"
REFERENCE_ROWS = (
    list(csv.DictReader(REFERENCE_PATH.read_text().splitlines())) if REFERENCE_PATH.exists() else []
)
MODELS = {
    "beta": pe.Beta(),
    "bipartite": pe.Bipartite(),
    "p1 zero": pe.P1("zero"),
    "p1 constant": pe.P1("constant"),
    "p1 dyadic": pe.P1("dyadic"),
    "hypergraph sizes=3": pe.HypergraphBeta([3]),
    "hypergraph sizes=2+3": pe.HypergraphBeta([2, 3]),
}

FORMULA_PATH = REFERENCE_DIRECTORY / "reference/ergm_models.json"
FORMULA_FILES = {
    "flomarriage": "florentine-marriage.undirected.csv",
    "faux.mesa.high": "faux-mesa-high.undirected.csv",
    "samplike": "sampson-like.directed.csv",
    "lazega-advice": "lazega-advice.directed.csv",
}
FORMULA_CASES = [
    case
    for case in (json.loads(FORMULA_PATH.read_text()) if FORMULA_PATH.exists() else [])
    if case["network"] in FORMULA_FILES
]

requires_data = pytest.mark.skipif(not REFERENCE_ROWS, reason="the public networks are missing")


def read_public_network(file_name, **options):
    nodes_path = DATA_DIRECTORY / (file_name.split(".")[0] + ".nodes.csv")
    nodes = nodes_path if nodes_path.exists() and "bipartite" not in options else None
    return pe.read(DATA_DIRECTORY / file_name, nodes=nodes, **options)


def compute_max_residual(fit):
    blocks = fit.verdict.statistic.items()
    return max(np.abs(fit.expected[name] - observed).max() for name, observed in blocks)


@pytest.mark.parametrize("row", REFERENCE_ROWS, ids=lambda row: f"{row['file']} {row['model']}")
def test_verdict_and_fit_match_the_reference(row):
    model = MODELS[row["model"]]
    options = {model.kind: True} if model.kind in ("directed", "bipartite") else {}
    network = read_public_network(row["file"], sizes=getattr(model, "sizes", None), **options)
    fit = pe.fit(network, model, extended=True)
    verdict = fit.verdict
    assert (verdict.location, verdict.fixed) == (row["location"], int(row["fixed_units"]))
    assert len(fit.nodes) == int(row["nodes"])
    assert verdict.certificate.verify()
    assert fit.loglik == pytest.approx(float(row["loglik"]), abs=2e-6)
    assert compute_max_residual(fit) < 1e-8
    if row["reciprocity"]:
        assert fit.params["mutual"] == pytest.approx(float(row["reciprocity"]), abs=1e-6)
        assert 0 < fit.stderr["mutual"] < 2
    elif model == pe.P1():
        assert fit.params["mutual"] == -np.inf


@requires_data
@pytest.mark.parametrize("name", ["email-enron", "ndc-classes"])
@pytest.mark.parametrize("layered", [False, True])
def test_hypergraph_with_large_hyperedges_is_fitted(name, layered):
    hypergraph = read_public_network(f"{name}.hyper.txt")
    fit = pe.fit(hypergraph, pe.HypergraphBeta(layered=layered), extended=True)
    assert max(fit.model.sizes) >= 18
    assert fit.verdict.certificate.verify()
    assert compute_max_residual(fit) < 1e-8


@requires_data
def test_faux_mesa_high_matches_a_dense_logistic_regression():
    network = read_public_network("faux-mesa-high.undirected.csv")
    fit = pe.fit(network, pe.ERGM("edges + nodematch('Grade') + nodefactor('Race')"))
    grade = np.array(network.attributes["Grade"])
    race = np.array(network.attributes["Race"])
    tails, heads = np.triu_indices(len(grade), 1)
    levels = (race[:, None] == np.unique(race)[1:]).astype(int)
    design_matrix = np.column_stack(
        [np.ones(len(tails)), grade[tails] == grade[heads], levels[tails] + levels[heads]]
    )
    has_tie = np.isin(tails * 1000 + heads, network.tails * 1000 + network.heads)
    expected = sm.Logit(has_tie, design_matrix).fit(disp=False, tol=1e-12)
    table = fit.to_frame()
    np.testing.assert_allclose(table["estimate"], expected.params, atol=1e-8)
    np.testing.assert_allclose(table["stderr"], expected.bse, atol=1e-8)


@requires_data
def test_co_occurrence_of_darwins_finches_matches_the_reference_pvalue():
    path = DATA_DIRECTORY / "darwin-finches.bipartite.csv"
    result = pe.exact_test(path, pe.Bipartite(), statistic="co-occurrence", samples=100_000, rng=0)
    assert result.observed == pytest.approx(53.115, abs=1e-3)
    assert result.pvalue == pytest.approx(4.5e-4, abs=4 * result.mc_error)


@pytest.mark.parametrize("case", FORMULA_CASES, ids=lambda case: case["formula"])
def test_statnet_formula_has_the_statistic_of_r_and_a_proven_verdict(case):
    file_name = FORMULA_FILES[case["network"]]
    network = read_public_network(file_name, directed=".directed" in file_name)
    verdict = pe.diagnose(network, case["formula"])
    for name, value in case["statistic"].items():
        assert float(verdict.statistic[name]) == pytest.approx(value, abs=1e-3)
    has_infinite_estimate = "inf" in json.dumps(case["estimate"]).lower()
    assert verdict.location == ("boundary" if has_infinite_estimate else "interior")
    assert verdict.face is not None
    assert verdict.certificate.verify()
