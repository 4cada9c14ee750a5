"""User-defined models, compared with an LP and a dense fit on explicit designs."""

import pickle
import re
import runpy
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from conftest import ROOT
from oracles.custom_models import InsideOutside, Upward
from oracles.dense import find_lp_face, fit_dense_model

import polyergm as pe
from polyergm.models.custom import PairModel


def build_inside_outside_design(groups, i, j):
    vectors = np.zeros((2, 2 * len(groups)))
    vectors[1, np.array([i, j]) + len(groups) * (groups[i] != groups[j])] = 1
    return vectors


def build_upward_design(groups, i, j):
    n = len(groups)
    vectors = np.zeros((4, 2 * n + 2))
    for state, (tail, head) in enumerate([(i, j), (j, i)], 1):
        difference = groups[tail] - groups[head]
        vectors[state, [tail, n + head, -2]] = difference < 0, 1, max(difference, 0) / 2
    vectors[3] = vectors[1] + vectors[2]
    vectors[3, -1] = groups[i] == groups[j]
    return vectors


@pytest.mark.parametrize(
    ("model", "build_design"),
    [(InsideOutside("g"), build_inside_outside_design), (Upward(), build_upward_design)],
    ids=["undirected", "directed"],
)
def test_verdicts_fits_and_errors_match_an_lp_and_a_dense_newton(model, build_design):
    locations = set()
    for seed in range(30):
        rng, directed = np.random.default_rng(seed), model.kind == "directed"
        n, network_count = int(rng.integers(3, 10)), int(rng.choice([1, 1, 8]))
        groups, pairs = rng.integers(0, rng.integers(2, 4), n), list(combinations(range(n), 2))
        graphs = [
            nx.gnp_random_graph(n, 0.5, 50 * seed + k, directed) for k in range(network_count)
        ]
        vectors = np.array([build_design(groups, *pair) for pair in pairs])
        states = [
            [g.has_edge(i, j) + 2 * directed * g.has_edge(j, i) for i, j in pairs] for g in graphs
        ]
        target = vectors[np.arange(len(pairs)), states].sum(axis=1).mean(axis=0)
        fit = pe.fit(graphs, model, attributes={"g": groups}, extended=True)
        face_states = find_lp_face(vectors, target)
        locations.add(fit.verdict.location)
        assert fit.verdict.exists == face_states.all() and fit.verdict.certificate.verify()
        assert fit.verdict.fixed == (face_states.sum(axis=1) == 1).sum()
        theta, covariance, expected_probabilities, loglik = fit_dense_model(
            vectors, face_states, target
        )
        assert fit.loglik == pytest.approx(loglik * network_count, abs=1e-8)
        probabilities = [list(fit.state_probabilities(*pair).values()) for pair in pairs]
        np.testing.assert_allclose(probabilities, expected_probabilities, atol=1e-8)
        params, stderr = (np.hstack(list(x.values())) for x in (fit.params, fit.stderr))
        finite = np.isfinite(params)
        np.testing.assert_allclose(params[finite], theta[finite], atol=1e-7)
        design = (vectors[:, 1:] - vectors[:, :1]).reshape(-1, len(params))
        finite &= np.isclose((np.linalg.pinv(design) @ design).diagonal(), 1)
        assert np.isnan(stderr[~finite]).all()
        np.testing.assert_allclose(
            stderr[finite] ** 2 * network_count, covariance.diagonal()[finite], 1e-6
        )
        assert fit.summary()
    assert locations == {"interior", "boundary"}


def test_the_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples/new_model.py"), run_name="__main__")
    assert re.search(r"outside for \d+ of 36 nodes", capsys.readouterr().out)


def test_draws_have_the_fitted_mean_and_a_fit_can_be_pickled():
    graph, attributes = nx.gnp_random_graph(12, 0.5, 0, True), {"g": np.arange(12) % 3}
    fit = pickle.loads(pickle.dumps(pe.fit(graph, Upward(), attributes=attributes, extended=True)))
    total = pe.statistic(fit.sample(600, rng=0), Upward())
    for name, mean in fit.expected.items():
        np.testing.assert_allclose(total[name] / 600, mean, atol=0.35)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda make: make.degree("x", "g", np.add), "True or False"),
        (lambda make: make.degree("x", "g"), "given together"),
        (lambda make: make.degree("x", ties="out"), "no degree counts"),
        (lambda make: make.total("x", "g", np.less), "which end"),
        (lambda make: make.total("x", mutual=True), "only a directed"),
    ],
)
def test_invalid_term_is_refused(term, message):
    model = type(
        "Invalid", (PairModel,), {"name": "invalid", "terms": lambda _, make: [term(make)]}
    )()
    with pytest.raises(pe.InputError, match=message):
        pe.diagnose(nx.path_graph(4), model, attributes={"g": range(4)})


@pytest.mark.parametrize(
    ("rule", "x", "tie", "fixed"),
    [
        (lambda a, b: abs(a - b), [0.1, 0.2, 0.3, 0.4, 0.9], (2, 3), 7),
        (np.multiply, [k * 10**9 for k in range(1, 6)], (3, 4), 10),
        (lambda a, b: np.log(a * b), [1, 2, 3, 4, 5], (3, 4), 10),
    ],
)
def test_a_rule_neither_rounds_nor_overflows(rule, x, tie, fixed):
    class RuleModel(PairModel):
        name = "rule"

        def terms(self, make):
            return [make.total("edges"), make.total("value", "x", rule)]

    verdict = pe.diagnose([tie], RuleModel(), nodes=range(5), attributes={"x": x})
    assert (verdict.location, verdict.fixed) == ("boundary", fixed)
