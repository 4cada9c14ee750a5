"""ERGM formulas with dyad-independent terms: parsing, statistics, verdicts and fits."""

import json
import pickle
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracles.cases import get_term_definition

import polyergm as pe


def build_attributed_graph(n, directed, seed=0):
    """Return a random graph, and its categorical, numeric and pair attributes a, x and w."""
    rng, graph = np.random.default_rng(seed), nx.gnp_random_graph(n, 0.3, seed, directed)
    a, x, w = rng.integers(3, size=n).tolist(), rng.normal(size=n), rng.random((n, n))
    for name, values in {"a": a, "b": a, "x": x}.items():
        nx.set_node_attributes(graph, dict(enumerate(values)), name)
    graph.graph["w"] = w if directed else w + w.T
    return graph, a, x, graph.graph["w"]


@pytest.mark.parametrize(
    ("directed", "formula"),
    [
        (False, "edges + nodematch('a') + nodefactor('a') + nodecov('x') + absdiff('x')"),
        (False, "edges + sociality + nodematch('b', diff=TRUE) + edgecov('w')"),
        (False, "edges + nodemix('a') + absdiff('x', pow=2)"),
        (True, "edges + nodemix('a') + edgecov('w')"),
        (True, "edges + sender + receiver + nodematch('a') + absdiff('x')"),
    ],
)
def test_fit_matches_a_dense_logistic_regression(directed, formula):
    graph, *attributes = build_attributed_graph(30, directed)
    terms = [get_term_definition(term, *attributes, directed)[1] for term in formula.split(" + ")]
    pairs = list((permutations if directed else combinations)(graph, 2))
    rows = np.array([np.hstack([term(i, j) for term in terms]) for i, j in pairs], float)
    expected = sm.Logit([graph.has_edge(*pair) for pair in pairs], rows).fit(disp=False, tol=1e-12)
    fit = pe.fit(graph, pe.ERGM(formula))
    table = fit.to_frame()
    np.testing.assert_allclose(table["estimate"], expected.params, atol=1e-8)
    np.testing.assert_allclose(fit.cov_params(), expected.cov_params(), atol=1e-8)
    np.testing.assert_allclose([fit.aic, fit.bic], [expected.aic, expected.bic])
    assert fit.verdict.certificate.verify()
    json.dumps(fit.to_dict(), allow_nan=False)
    draws = pe.simulate(fit.model, fit.params, 200, nodes=graph, rng=0)
    total = pe.statistic(draws, fit.model)
    mean = np.hstack([total[block] for block in fit.params]) / 200
    errors = np.sqrt(np.linalg.inv(expected.cov_params()).diagonal() / 200)
    assert (np.abs(mean - table["observed"]) < 4.5 * errors).all()


def test_the_p1_formula_is_the_p1_model():
    graph = build_attributed_graph(15, True)[0]
    p1, ergm = (pe.fit(graph, m) for m in (pe.P1(), pe.ERGM("edges + sender + receiver + mutual")))
    assert ergm.loglik == pytest.approx(p1.loglik)
    assert ergm.params["mutual"] == pytest.approx(p1.params["mutual"])
    assert ergm.stderr["mutual"] == pytest.approx(p1.stderr["mutual"])
    assert ergm.params["sender3"] == pytest.approx(np.diff(p1.params["out_degree"][[0, 2]])[0])


def test_ties_only_within_groups_are_a_joint_boundary():
    graph = nx.disjoint_union(nx.cycle_graph(5), nx.path_graph(4))
    verdict = pe.diagnose(
        graph, pe.ERGM("edges + nodematch('g')"), attributes={"g": list("aaaaabbbb")}
    )
    assert (verdict.location, verdict.fixed, verdict.equations) == ("boundary", 20, ())
    assert dict(verdict.direction) == {"edges": -1, "nodematch.g": 1}
    assert "no tie between {0, 1, 2, 3 and 4} and {5, 6, 7 and 8}" in verdict.summary()


def test_collinear_terms_are_an_equation_and_not_a_boundary():
    graph = build_attributed_graph(20, False)[0]
    nx.set_node_attributes(graph, 0.25, "c")
    fit = pe.fit(graph, pe.ERGM("edges + nodecov('c') + absdiff('x')"))
    assert (fit.verdict.location, fit.dimension) == ("interior", 2)
    assert fit.verdict.equations in [("edges = 2 × nodecov.c",), ("2 × nodecov.c = edges",)]
    baseline = pe.fit(graph, pe.ERGM("edges + absdiff('x')"))
    minimum_norm_params = baseline.params["edges"] * np.array([0.8, 0.4])
    assert [fit.params["edges"], fit.params["nodecov.c"]] == pytest.approx(minimum_norm_params)
    assert fit.stderr["absdiff.x"] == pytest.approx(baseline.stderr["absdiff.x"])
    assert fit.verdict.equations[0] in fit.summary()


def test_rounded_targets_are_projected_onto_the_affine_hull():
    graph = build_attributed_graph(20, False)[0]
    model = pe.ERGM("edges + nodemix('a', levels2=TRUE) + nodefactor('a')")
    mix = np.random.default_rng(0).random(6) * 5
    factor = [mix[1] + 2 * mix[2] + mix[4], mix[3] + mix[4] + 2 * mix[5]]
    targets = {"n": 20, "edges": mix.sum() * (1 + 1e-15), "mix.a": mix, "nodefactor.a": factor}
    attributes = {"a": nx.get_node_attributes(graph, "a")}
    verdict = pe.diagnose(targets, model, attributes=attributes)
    assert (verdict.location, len(verdict.equations)) == ("interior", 3)
    assert "rounding" in verdict.notes[0]
    assert verdict.certificate.verify()
    perturbed_targets = targets | {"edges": mix.sum() + 1e-9}
    assert pe.diagnose(perturbed_targets, model, attributes=attributes).location == "outside"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scale", [1e-30, 1, 1e12])
def test_separation_by_a_real_covariate_is_a_boundary(seed, scale):
    """Ties are exactly the pairs nearer than some distance; one distant tie restores the MLE."""
    x = np.random.default_rng(seed).normal(size=40) * scale
    distances, model = np.abs(x[:, None] - x), pe.ERGM("edges + nodecov('x') + absdiff('x')")
    ties = (distances < 0.5 * scale) & ~np.eye(40, dtype=bool)
    verdict = pe.diagnose(ties, model, attributes={"x": x})
    assert (verdict.location, verdict.fixed) == ("boundary", 780)
    assert verdict.certificate.verify()
    ties |= distances == distances.max()
    assert pe.diagnose(ties, model, attributes={"x": x}).location == "interior"


def test_attributes_are_read_from_a_graph_a_table_or_a_file(write):
    graph, a, x, _ = build_attributed_graph(12, False)
    graph.add_node(12, a=1, x=0.5)
    table = pd.DataFrame({"id": range(13), "a": [*a, 1], "x": [*x, 0.5]})[::-1]
    model = pe.ERGM('net ~ edges + nodefactor(~a) +\n nodecov("x")')
    expected = pe.statistic(graph, model)
    edges, text = list(graph.edges), table.to_csv(index=False, sep=";", decimal=",")
    for options in [{"attributes": table}, {"nodes": table}, {"attributes": write(text)}]:
        assert pe.statistic(edges, model, **options) == expected
    assert expected["nodefactor.a.2"] == expected["nodefactor"][1] == expected["nodefactor.a"][1]
    by_name = {"n": 13} | {k: expected[k] for k in ["edges", "nodefactor.a.2", "nodefactor.a.1"]}
    submodel = pe.ERGM("edges + nodefactor('a')")
    assert pe.fit(by_name, submodel, nodes=table).loglik == pytest.approx(
        pe.fit(graph, submodel).loglik
    )


def test_levels_are_sorted_and_selected_as_in_statnet():
    graph = nx.complete_graph(4)
    attributes = {"g": ["10", "9", "9", "11"]}
    for term, labels in [
        ("nodefactor('g')", ["10", "11"]),
        ("nodefactor('g', levels=TRUE)", ["9", "10", "11"]),
        ("nodefactor('g', levels=-2)", ["9", "11"]),
        ("nodefactor('g', base=3)", ["9", "10"]),
        ("nodefactor('g', levels=c('11', '9'))", ["11", "9"]),
        ("nodemix('g')", ["9.10", "10.10", "9.11", "10.11", "11.11"]),
        ("nodefactor('g', levels=1:2)", ["9", "10"]),
        ("nodefactor('g', levels=3:2)", ["11", "10"]),
        ("nodefactor('g', levels=-(1:2))", ["11"]),
        ("nodefactor('g', levels=-1:-2)", ["11"]),
        ("nodefactor('g', levels=I(c(9, 11)))", ["9", "11"]),
        ("nodefactor('g', levels=c(TRUE, FALSE, TRUE))", ["9", "11"]),
        ("nodefactor('g', base=0)", ["9", "10", "11"]),
        ("nodemix('g', levels=-2)", ["9.11", "11.11"]),
        ("nodemix('g', levels=c('11', '9'), levels2=TRUE)", ["11.11", "11.9", "9.9"]),
    ]:
        (actual_labels,) = pe.statistic(graph, pe.ERGM(term), attributes=attributes).labels.values()
        assert list(actual_labels) == labels


def test_nodemix_counts_only_the_ties_of_selected_levels():
    model, attributes = pe.ERGM("nodemix('g', levels=c(3, 1), levels2=TRUE)"), {"g": [*"aabc"]}
    statistic = pe.statistic(nx.complete_graph(4), model, attributes=attributes)
    assert statistic.to_dict()["mix.g"] == {"c.c": 0, "c.a": 2, "a.a": 1}


def test_two_mode_statistic_round_trips_with_its_modes():
    matrix, model = np.eye(4, 5) + np.eye(4, 5, 2), pe.ERGM("edges + nodecov('x')")
    attributes = {"x": [3, 1, 4, 1, 5, 9, 2, 6, 5]}
    fit = pe.fit(matrix, model, attributes=attributes)
    saved = json.loads(json.dumps(fit.verdict.statistic.to_dict()))
    restored = pe.fit(saved, model, attributes=attributes)
    assert (saved["bipartite"], restored.nobs) == (4, 20)
    assert restored.loglik == pytest.approx(fit.loglik)
    assert restored.verdict.certificate.verify()


def test_a_sample_uses_each_networks_attributes_or_else_the_first_ones():
    first, second = (build_attributed_graph(8, False, seed)[0] for seed in (0, 1))
    assert pe.statistic([first, second], pe.ERGM("edges"))["networks"] == 2
    for term in ["nodematch('a')", "edgecov('w')"]:
        graph_without_attributes = nx.compose(nx.empty_graph(8), nx.Graph(first.edges))
        single = pe.statistic(first, pe.ERGM(term))
        total = pe.statistic([first, graph_without_attributes, first], pe.ERGM(term))
        name = term.split("(")[0]
        assert total[name] == pytest.approx(3 * single[name])
        pooled = pe.statistic([first, second], term)
        assert pooled[name] == pytest.approx(single[name] + pe.statistic(second, term)[name])


@pytest.mark.parametrize(
    "formula",
    [
        "edges + sender + nodematch('a') + nodefactor('a') + nodecov('x') + absdiff('x')",
        "nodemix('a') + mutual(same='b', diff=TRUE) + absdiff('x', 2) + edgecov('w')",
    ],
)
def test_a_fit_can_be_pickled(formula):
    fit = pe.fit(build_attributed_graph(20, True)[0], pe.ERGM(formula), extended=True)
    summary = fit.summary()
    restored = pickle.loads(pickle.dumps(fit))
    assert (restored.summary(), restored.probability(0, 1)) == (summary, fit.probability(0, 1))
    assert restored.verdict.certificate.verify()


@pytest.mark.parametrize("scale", [1e-130, 1e130])
def test_a_covariates_scale_changes_only_its_coefficient(scale):
    graph, _, x, _ = build_attributed_graph(20, False)
    baseline, scaled = (
        pe.fit(graph, pe.ERGM("edges + nodecov('x')"), attributes={"x": x * k}) for k in (1, scale)
    )
    assert scaled.params["nodecov.x"] * scale == pytest.approx(baseline.params["nodecov.x"])
    assert scaled.stderr["nodecov.x"] * scale == pytest.approx(baseline.stderr["nodecov.x"])
    assert np.isfinite(np.asarray(scaled.cov_params())).all()
    for term, values in [("nodecov('x')", (x * scale) ** 2), ("absdiff('x', 2)", x * scale)]:
        with pytest.raises(pe.LimitError, match="other units"):
            pe.fit(graph, pe.ERGM(term), attributes={"x": values})


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "Cannot parse"),
        ("edges +", "Cannot parse"),
        ("edges + nodematchh('a')", "Unknown term nodematchh"),
        ("edges - mutual", "not a term"),
        ("__import__('os').system('true')", "Cannot parse"),
        ("nodecov(open('x'))", "not a name"),
        ("nodematch", "missing a required argument"),
        ("nodematch('a', colour=1)", "colour"),
        ("nodematch('absent')", "no attribute 'absent'"),
        ("nodefactor('a', levels=9)", "does not select"),
        ("nodefactor('a', levels=0)", "does not select"),
        ("nodefactor('a', levels=FALSE)", "does not select"),
        ("nodefactor('a', levels=c(TRUE, FALSE, TRUE, TRUE))", "does not select"),
        ("nodefactor('a', base='1')", "use levels="),
        ("nodematch('a', diff=false)", "TRUE or FALSE"),
        ("edges + edges", "twice"),
        ("mutual", "directed networks"),
        ("sociality + sender", "sender is for directed networks"),
        ("edgecov('absent')", "covariates="),
        ("(" * 2000 + "edges" + ")" * 2000, "nested"),
        ("edges + " * 1000, "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_formula_is_refused(formula, message):
    with pytest.raises(pe.InputError, match=message):
        pe.diagnose(build_attributed_graph(6, False)[0], pe.ERGM(formula))


@pytest.mark.parametrize("shift", [10**6, 20240101])
def test_shifting_a_covariate_preserves_the_limits_of_the_slopes(shift):
    rng, model = np.random.default_rng(1), pe.ERGM("edges + nodecov('x') + absdiff('y')")
    infinite_count = 0
    for _ in range(25):
        x, y, tie = rng.permutation(6), rng.integers(4, size=6), tuple(rng.choice(6, 2, False))
        baseline, shifted = (
            pe.fit(
                [tie], model, extended=True, nodes=range(6), attributes={"x": values, "y": y}
            ).params
            for values in (x, x + shift)
        )
        for name in ("nodecov.x", "absdiff.y"):
            assert shifted[name] == pytest.approx(baseline[name], abs=1e-5, nan_ok=True)
            infinite_count += np.isinf(baseline[name])
    assert infinite_count > 3
