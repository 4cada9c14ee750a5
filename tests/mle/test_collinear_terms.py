"""Terms that are collinear in floating point, against well-conditioned equivalents."""

import networkx as nx
import numpy as np
import pytest

import polyergm as pe


def fit_with_dates(graph, formula, days):
    attributes = {"day": days, "side": np.arange(len(days)) % 2}
    fit = pe.fit(graph, pe.ERGM(formula), attributes=attributes, extended=True)
    assert fit.verdict.certificate.verify()
    return fit


@pytest.mark.parametrize("offset", [20240101, 10**9])
@pytest.mark.parametrize(
    ("formula", "directed"),
    [
        ("edges + nodecov('day')", False),
        ("nodecov('day') + nodematch('side') + edges", False),
        ("edges + mutual + nodecov('day') + receiver", True),
    ],
)
def test_offset_covariate_gives_the_fit_of_the_centred_covariate(formula, directed, offset):
    graph = nx.gnp_random_graph(30, 0.3, seed=1, directed=directed)
    days = np.random.default_rng(0).integers(0, 28, 30)
    raw = fit_with_dates(graph, formula, days + offset)
    centred = fit_with_dates(graph, formula, days)
    assert raw.verdict.location == centred.verdict.location == "interior"
    assert raw.loglik == pytest.approx(centred.loglik, abs=1e-5)
    assert raw.probability(3, 7) == pytest.approx(centred.probability(3, 7), rel=1e-6)
    for name in set(raw.params) - {"edges"}:
        np.testing.assert_allclose(raw.params[name], centred.params[name], atol=1e-7)
        np.testing.assert_allclose(raw.stderr[name], centred.stderr[name], rtol=1e-6)
    names = ["edges", "nodecov.day"]
    weights = np.array([1, -2 * offset])
    assert raw.params["edges"] == pytest.approx(weights @ [centred.params[name] for name in names])
    assert raw.stderr["edges"] ** 2 == pytest.approx(weights @ centred.cov_params(names) @ weights)
    assert raw.cov_params(names)[0, 0] == pytest.approx(raw.stderr["edges"] ** 2)


@pytest.mark.parametrize("seed", range(4))
def test_separating_offset_covariate_gives_the_face_of_the_centred_covariate(seed):
    rng = np.random.default_rng(seed)
    days = rng.integers(0, 12, 20)
    scores = np.add.outer(days, days) + rng.uniform(-0.5, 0.5, (20, 20))
    threshold = 11.5 if seed % 2 else 11
    graph = nx.empty_graph(20)
    graph.add_edges_from(np.argwhere(np.triu(scores > threshold, 1)).tolist())
    raw = fit_with_dates(graph, "edges + nodecov('day')", days + 20240101)
    centred = fit_with_dates(graph, "edges + nodecov('day')", days)
    assert (raw.verdict.location, raw.verdict.fixed) == ("boundary", centred.verdict.fixed)
    assert raw.loglik == pytest.approx(centred.loglik, abs=1e-6)


@pytest.mark.parametrize("large_count", [10**12, 10**14])
def test_saturated_table_with_a_dominant_cell_matches_the_closed_form(large_count):
    counts = np.array([[3, 1], [2, large_count]])
    fit = pe.fit(counts, pe.LogLinear.hierarchical((2, 2), [(0, 1)]))
    assert fit.verdict.certificate.verify()
    np.testing.assert_allclose(fit.expected["counts"], counts, rtol=1e-7)
    assert fit.params["margins"][-1] == pytest.approx(np.log(1.5 * large_count), abs=1e-7)
    assert fit.stderr["margins"][-1] ** 2 == pytest.approx((1 / counts).sum(), rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_positive_counts_of_any_magnitudes_are_interior(seed):
    counts = (10 ** np.random.default_rng(seed).uniform(0, 13, (3, 3, 2))).astype(np.int64)
    verdict = pe.diagnose(counts, pe.LogLinear.hierarchical((3, 3, 2), [(0, 1), (0, 2), (1, 2)]))
    assert verdict.exists and verdict.certificate.verify()
