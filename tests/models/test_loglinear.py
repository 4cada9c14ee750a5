"""Log-linear models, and the design matrices of network models."""

import pickle
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import statsmodels.api as sm
from oracles.dense import MODELS, build_dense_design, find_lp_support

import polyergm as pe


def build_two_way_model(shape):
    return pe.LogLinear.hierarchical(shape, list(combinations(range(len(shape)), 2)))


def test_habermans_table_has_only_an_extended_mle():
    counts = np.array([[[0, 1], [2, 1]], [[4, 1], [3, 0]]])
    with pytest.raises(pe.MLEDoesNotExist, match="dimension 6, and the model 7"):
        pe.fit(counts, build_two_way_model((2, 2, 2)))
    fit = pe.fit(counts, build_two_way_model((2, 2, 2)), extended=True)
    assert sorted(fit.verdict.face.fixed_units()) == [((0, 0, 0), "absent"), ((1, 1, 1), "absent")]
    np.testing.assert_allclose(fit.expected["counts"], counts, atol=1e-9)
    assert all(draw[0, 0, 0] == draw[1, 1, 1] == 0 for draw in fit.sample(20, rng=0))


def test_a_fit_can_be_pickled():
    fit = pe.fit(
        [[[0, 1], [2, 1]], [[4, 1], [3, 0]]], build_two_way_model((2, 2, 2)), extended=True
    )
    summary = fit.summary()
    assert pickle.loads(pickle.dumps(fit)).summary() == summary


@pytest.mark.parametrize("seed", range(60))
def test_poisson_faces_match_an_lp(seed):
    rng = np.random.default_rng(seed)
    if seed % 2:
        model = build_two_way_model(tuple(rng.integers(2, 6, 3).tolist()))
    else:
        model = pe.LogLinear(rng.integers(-(seed % 4 // 2), 3, (rng.integers(1, 6), 9)))
    matrix = model.design.toarray()
    counts = rng.poisson(rng.choice([0.3, 0.6, 1.2]), matrix.shape[1])
    # A negative count can put the margins outside the cone.
    decrement_rate = 0.1 if seed % 5 == 0 else 0
    counts -= rng.random(matrix.shape[1]) < decrement_rate
    verdict = pe.diagnose({"margins": matrix @ counts}, model)
    support = find_lp_support(matrix, matrix @ counts)
    assert verdict.certificate.verify()
    if support is None:
        assert verdict.location == "outside"
        return
    assert (matrix.T @ verdict.certificate.direction["margins"] == 0).tolist() == support.tolist()
    assert verdict.face.dimension == (
        np.linalg.matrix_rank(matrix[:, support]) if support.any() else 0
    )


def test_every_zero_pattern_of_a_binary_three_way_table_matches_an_lp():
    model = build_two_way_model((2, 2, 2))
    for pattern in np.ndindex((2,) * 8):
        support = find_lp_support(model.design.toarray(), model.design.toarray() @ pattern)
        assert pe.diagnose(pattern, model).fixed == (~support).sum()


@pytest.mark.parametrize("family", ["poisson", "bernoulli", "binomial"])
def test_fit_matches_a_generalized_linear_model(family):
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.ones(300), rng.normal(size=(300, 14)) * np.logspace(-3, 3, 14)])
    trials = rng.integers(1, 6, 300) if family == "binomial" else None
    counts = rng.binomial(1 if trials is None else trials, 0.4, 300)
    if family == "poisson":
        counts = rng.poisson(1000, 300)
        expected = sm.GLM(counts, rows, sm.families.Poisson()).fit(tol=1e-13)
    else:
        failures = (1 if trials is None else trials) - counts
        expected = sm.GLM(np.column_stack([counts, failures]), rows, sm.families.Binomial()).fit()
    fit = pe.fit(counts, pe.LogLinear(rows.T, family, trials=trials))
    np.testing.assert_allclose(fit.params["margins"], expected.params, rtol=1e-6)
    np.testing.assert_allclose(fit.stderr["margins"], expected.bse, rtol=1e-5)
    assert fit.aic == pytest.approx(expected.aic)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_design_matrices_match_the_definition(model):
    n = (3, 4) if model.kind == "bipartite" else 5
    vectors = build_dense_design(model, n)[2]
    unnormalized = pe.design_matrix(model, n, normalizers=False)
    normalized = pe.design_matrix(model, n, normalizers=True)
    state_columns = vectors.reshape(-1, vectors.shape[2]).T
    assert (
        unnormalized.toarray() == (state_columns if model.kind == "directed" else vectors[:, 1].T)
    ).all()
    normalizer_rows = np.kron(np.eye(len(vectors)), np.ones(vectors.shape[1]))
    assert (np.asarray(normalized) == np.vstack([normalizer_rows, state_columns])).all()
    columns = {frozenset(np.flatnonzero(column)) for column in normalized.toarray().T}
    hypergraph = pe.parameter_hypergraph(model, n, normalizers=True)
    assert {frozenset(map(hypergraph.nodes.index, e)) for e in hypergraph.edges} == columns


@pytest.mark.parametrize("reciprocity", ["zero", "constant", "dyadic"])
@pytest.mark.parametrize("density", [0.2, 0.5])
def test_the_p1_design_fits_as_p1_does(reciprocity, density):
    graph, model = nx.gnp_random_graph(10, density, 1, directed=True), pe.P1(reciprocity)
    matrix = pe.design_matrix(model, graph, normalizers=True)
    table = pe.dyad_table(graph)[np.triu_indices(10, 1)]
    assert (table.transpose(0, 2, 1).ravel() == matrix.cells(graph)).all()
    p1 = pe.fit(graph, model, extended=True)
    cells = pe.fit(matrix.cells(graph), pe.LogLinear(matrix), extended=True)
    probabilities = [p1.state_probabilities(i, j)[state] for i, j, state in matrix.columns]
    np.testing.assert_allclose(cells.expected["counts"], probabilities, atol=1e-9)
    assert (cells.loglik + 45, cells.dimension - 45) == (pytest.approx(p1.loglik), p1.dimension)
    if reciprocity == "constant":
        for attribute in ("params", "stderr"):
            actual, expected = (
                getattr(cells, attribute)["margins"][-1],
                getattr(p1, attribute)["mutual"],
            )
            np.testing.assert_allclose(actual, expected)


@pytest.mark.parametrize(
    "model",
    [
        pe.Beta(forbidden=[(0, 4)]),
        pe.Beta(trials=2),
        pe.HypergraphBeta([2, 3], layered=True),
        pe.ERGM("edges + sociality + absdiff('x')"),
    ],
    ids=repr,
)
def test_any_design_fits_as_its_model_does(model):
    nodes = {"nodes": range(9), "attributes": {"x": np.arange(9) ** 2 / 10}}
    matrix = pe.design_matrix(model, **nodes)
    blocks = dict.fromkeys((row[0] if isinstance(row, tuple) else row for row in matrix.rows), 0)
    (network,) = pe.simulate(model, blocks, rng=1, **nodes)
    cells = pe.LogLinear(matrix, "binomial", trials=matrix.trials)
    expected = pe.fit(network, model, extended=True)
    actual = pe.fit(matrix.cells(network), cells, extended=True)
    np.testing.assert_allclose(actual.params["margins"], expected.to_frame()["estimate"], atol=1e-8)
    assert actual.loglik == pytest.approx(expected.loglik)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pe.LogLinear([1, 2]), "matrix of numbers"),
        (lambda: pe.LogLinear([[1, np.nan]]), "NaN"),
        (lambda: pe.LogLinear([[1]], "normal"), "family must be one of"),
        (lambda: pe.LogLinear([[1]], "binomial"), "trials="),
        (lambda: pe.fit([1, 2, 3], pe.LogLinear([[1, 1]])), "has 3 values, and needs 2"),
        (lambda: pe.fit([1, -2], pe.LogLinear([[1, 1]])), "at least 0"),
        (lambda: pe.fit([1, 2], pe.LogLinear([[1, 1]], "bernoulli")), "from 0 to 1"),
        (lambda: pe.fit(np.ones((3, 2)), build_two_way_model((2, 3))), "shape"),
        (lambda: pe.fit(nx.path_graph(3), pe.LogLinear([[1, 1]])), "design.cells"),
        (lambda: pe.LogLinear.hierarchical((2, 2), [(0, 2)]), "axes from 0 to 1"),
        (lambda: pe.LogLinear.hierarchical((1000,) * 4, [(0,)]), "limits"),
        (lambda: pe.design_matrix(pe.Beta(), 10**6), "limits"),
        (lambda: pe.parameter_hypergraph(pe.LogLinear([[2]])), "other than 0 and 1"),
    ],
)
def test_invalid_input_is_refused(call, message):
    with pytest.raises(pe.InputError, match=message):
        call()
