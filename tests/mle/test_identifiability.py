"""Coefficients that the likelihood does not determine: marked, and without standard errors."""

from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure

import polyergm as pe
from polyergm.models.custom import PairModel

GRAPH = nx.gnp_random_graph(24, 0.3, seed=3)
nx.set_node_attributes(GRAPH, {node: {"g": "ab"[node % 2], "x": node % 5} for node in GRAPH})
ATTRIBUTES = {"g": nx.get_node_attributes(GRAPH, "g")}
ALIASED = "edges + nodefactor('g') + nodematch('g', diff=TRUE) + absdiff('x')"
FULL_RANK = "edges + nodematch('g', diff=TRUE) + absdiff('x')"


@dataclass(frozen=True)
class RepeatedTotal(PairModel):
    name = "repeated-total"

    def terms(self, make):
        return [make.total("first"), make.total("second"), make.total("same", "g", np.equal)]


def assert_marked(fit, expected):
    """Check that every output marks the coefficients where `expected` is 0 as not identified."""
    expected = np.array(expected, bool)
    frame = fit.to_frame()
    np.testing.assert_array_equal(frame["identified"], expected)
    assert frame.loc[~expected, ["stderr", "lower", "upper"]].isna().all(axis=None)
    has_stderr = expected & np.isfinite(frame["estimate"].to_numpy())
    np.testing.assert_array_equal(np.isfinite(fit.cov_params()), np.outer(has_stderr, has_stderr))
    np.testing.assert_array_equal(np.hstack(list(fit.to_dict()["identified"].values())), expected)
    table = fit.summary().split("\n\n")[1]
    assert table.count("not identified") == (~expected).sum()
    assert fit._repr_html_().count("<td>not identified</td>") == (~expected).sum()
    ax = pe.plots.estimates(fit, ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.texts].count("not identified") == (~expected).sum()


def test_aliased_formula_has_minimum_norm_estimates_and_identified_stderr(tmp_path):
    pairs = np.array(list(combinations(GRAPH, 2)))
    is_level_b = pairs % 2
    covariates = pairs % 5
    columns = [
        is_level_b.sum(axis=1),
        ~is_level_b.any(axis=1),
        is_level_b.all(axis=1),
        abs(covariates[:, 0] - covariates[:, 1]),
    ]
    design = np.column_stack([np.ones(len(pairs)), *columns])
    ties = [float(GRAPH.has_edge(*pair)) for pair in pairs.tolist()]
    reference = sm.Logit(ties, design[:, [0, 2, 3, 4]]).fit(disp=0)
    fit = pe.fit(GRAPH, pe.ERGM(ALIASED))
    assert_marked(fit, [0, 0, 0, 0, 1])
    minimum_norm = np.linalg.pinv(design) @ reference.fittedvalues
    np.testing.assert_allclose(fit.to_frame()["estimate"], minimum_norm, atol=1e-7)
    assert fit.stderr["absdiff.x"] == pytest.approx(reference.bse[-1])
    assert fit.identified["nodematch.g.a"] is False and fit.identified["absdiff.x"] is True
    fit.to_csv(tmp_path / "fit.csv")
    assert pd.read_csv(tmp_path / "fit.csv")["identified"].tolist() == [False] * 4 + [True]


def test_full_rank_fit_is_not_marked():
    fit = pe.fit(GRAPH, pe.ERGM(FULL_RANK))
    assert "identified" not in fit.to_frame() and "identified" not in fit.summary()


def test_extended_fit_marks_aliased_terms():
    graph = GRAPH.copy()
    graph.remove_edges_from([(tail, head) for tail, head in GRAPH.edges if tail % 5 == head % 5])
    fit = pe.fit(graph, pe.ERGM(ALIASED + " + nodematch('x')"), extended=True)
    assert_marked(fit, [0, 0, 0, 0, 1, 1])
    expected = pe.fit(graph, pe.ERGM(FULL_RANK + " + nodematch('x')"), extended=True)
    assert fit.stderr["absdiff.x"] == pytest.approx(expected.stderr["absdiff.x"])
    assert fit.params["nodematch.x"] == -np.inf


def test_per_node_terms_are_marked():
    fit = pe.fit(GRAPH, pe.ERGM("edges + sociality(nodes=TRUE) + nodematch('g')"))
    assert_marked(fit, [0] * 25 + [1])


def test_pair_model_is_marked():
    assert_marked(pe.fit(GRAPH, RepeatedTotal()), [0, 0, 1])


def test_design_with_dependent_rows_is_marked():
    design = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 1], [0, 1, 0, 1]])
    fit = pe.fit([3, 5, 7, 11], pe.LogLinear(design))
    assert_marked(fit, [0, 0, 0, 1])
    assert fit.stderr["margins"][3] ** 2 == pytest.approx(1 / 10 + 1 / 16)


def test_model_with_dependent_ties_is_marked():
    graph = nx.lollipop_graph(3, 3)
    fit = pe.fit(graph, pe.ERGM("edges + kstar(1) + triangle"))
    assert_marked(fit, [0, 0, 1])
    expected = pe.fit(graph, pe.EdgeTriangle()).stderr["triangles"]
    assert fit.stderr["triangles"] == pytest.approx(expected)


def test_private_fit_is_marked_and_includes_the_noise_of_aliased_terms():
    model = pe.ERGM("edges + nodefactor('g', levels=TRUE) + nodematch('g')")
    release = pe.release(GRAPH, model, 20, nodes=list(GRAPH), attributes=ATTRIBUTES, directed=False)
    fit = release.fit()
    assert_marked(fit, [0, 0, 0, 1])
    is_level_b = np.array(list(combinations(GRAPH, 2))) % 2
    level_b_counts = is_level_b.sum(axis=1)
    columns = 2 - level_b_counts, level_b_counts, is_level_b[:, 0] == is_level_b[:, 1]
    design = np.column_stack([np.ones(len(is_level_b)), *columns])
    probabilities = 1 / (1 + np.exp(-design @ fit.to_frame()["estimate"].to_numpy()))
    inverse = np.linalg.pinv(design.T * (probabilities * (1 - probabilities)) @ design, 1e-10)
    ratio = np.exp(-1 / release.scale)
    noise_variance = 2 * ratio / (1 - ratio) ** 2
    variance = inverse[3, 3] + noise_variance * inverse[3] @ inverse[3]
    assert fit.stderr["nodematch.g"] ** 2 == pytest.approx(variance, rel=1e-6)


def test_rank_deficiency_from_forbidden_pairs_is_marked():
    forbidden = [pair for pair in combinations(range(6), 2) if sum(pair) % 2 == 0]
    assert_marked(pe.fit(nx.cycle_graph(6), pe.Beta(forbidden=forbidden)), [0] * 6)


def test_report_counts_and_marks_aliased_terms():
    html = pe.report(GRAPH, pe.ERGM(ALIASED), samples=39, rng=0).html
    assert "4 are not identified" in html and html.count("<td>not identified</td>") == 4
