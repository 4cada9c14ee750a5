"""Fits of the degree models, against dense Newton fits, statsmodels and closed forms."""

import json
import math
import pickle

import networkx as nx
import numpy as np
import pytest
import statsmodels.api as sm
from conftest import ROOT
from oracles.assertions import check_fit
from oracles.dense import (
    MODELS,
    build_dense_design,
    draw_random_case,
    find_lp_face,
    flatten_blocks,
    split_into_blocks,
)
from oracles.networks import (
    adapt_to_model,
    draw_heterogeneous_matrix,
    draw_near_threshold_matrix,
    draw_nested_matrix,
)

import polyergm as pe
from polyergm.mle.independent import covariance
from polyergm.mle.independent.log_partition import dyad_bands, dyads


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_random_fits_match_dense_newton_and_normal_cone_lp(model):
    for seed in range(70):
        shape, statistic = draw_random_case(
            model, np.random.default_rng(seed), 4 if seed % 2 else 7
        )
        if (
            face_states := find_lp_face(build_dense_design(model, shape)[2], statistic)
        ) is not None:
            check_fit(model, shape, statistic, face_states)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_fit_on_a_nested_face_matches_dense_newton_and_normal_cone_lp(model):
    statistic = flatten_blocks(
        model, pe.statistic(adapt_to_model(draw_nested_matrix(7, 3, 5), model), model)
    )
    shape = (21, 21) if model.kind == "bipartite" else 21
    check_fit(model, shape, statistic, find_lp_face(build_dense_design(model, shape)[2], statistic))


def test_karate_club_matches_a_logistic_glm():
    graph = nx.Graph(nx.karate_club_graph().edges())
    fit = pe.fit(graph, nodes=range(34))
    assert fit.params["degree"][[0, 11, 33]] == pytest.approx(
        [1.268558, -2.851660, 1.410097], abs=1e-6
    )
    assert fit.loglik == pytest.approx(-168.683251, abs=1e-6)
    pairs, _, vectors = build_dense_design(pe.Beta(), 34)
    ties = [int(graph.has_edge(*pair)) for pair in pairs]
    glm = sm.Logit(ties, vectors[:, 1]).fit(disp=0, tol=1e-12)
    np.testing.assert_allclose(fit.cov_params(), glm.cov_params(), atol=1e-9)
    np.testing.assert_allclose(fit.conf_int(0.1)["degree"], glm.conf_int(0.1), atol=1e-8)
    assert (fit.aic, fit.bic) == pytest.approx((glm.aic, glm.bic))


def test_reciprocity_of_sampsons_monks_matches_a_poisson_glm():
    network = pe.read(ROOT / "examples/data/sampson.csv", directed=True)
    fit = pe.fit(network)
    assert (fit.params["mutual"], fit.loglik) == pytest.approx((3.699625, -139.702202), abs=1e-6)
    index_pairs, _, vectors = build_dense_design(pe.P1(), 18)
    pairs = [(network.nodes[tail], network.nodes[head]) for tail, head in index_pairs]
    arcs = set(network.edges)
    states = np.eye(4)[[(pair in arcs) + 2 * (pair[::-1] in arcs) for pair in pairs]]
    dyad_indicators = np.repeat(np.eye(len(pairs)), 4, axis=0)
    columns = np.hstack([dyad_indicators, vectors.reshape(-1, 37)[:, 1:]])
    glm = sm.GLM(states.ravel(), columns, sm.families.Poisson()).fit(tol=1e-13)
    assert fit.stderr["mutual"] == pytest.approx(glm.bse[-1], rel=1e-6)
    assert fit.params["out_degree"].sum() == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize(
    ("statistic", "fixed_count", "loglik"),
    [
        ([1, 2, 2, 1], 2, -4 * math.log(2)),
        ([4, 4, 4, 2, 2, 2], 6, -5.728628),
        ({"out_degree": [2, 2, 1, 1], "in_degree": [2, 2, 1, 1]}, 2, -8 * math.log(2)),
    ],
)
def test_boundary_statistic_has_only_an_extended_fit(statistic, fixed_count, loglik):
    with pytest.raises(pe.MLEDoesNotExist) as error_info:
        pe.fit(statistic)
    assert pickle.loads(pickle.dumps(error_info.value)).verdict.fixed == fixed_count
    assert pe.fit(statistic, extended=True).loglik == pytest.approx(loglik, abs=1e-6)


def test_outside_statistic_has_no_extended_fit():
    with pytest.raises(pe.MLEDoesNotExist, match="outside"):
        pe.fit([3, 3, 1, 1], extended=True)


def compute_dense_means(fit, model):
    """Return the mean statistic from the reported parameters, by summing over every pair."""
    params = {name: np.asarray(value) for name, value in fit.params.items()}
    if model.kind != "directed":
        logits = np.add.outer(params[model.block_names[0]], params[model.block_names[-1]])
        ties = np.exp(-np.logaddexp(0, -logits))
        if model.kind == "undirected":
            return ties.sum(axis=1) - ties.diagonal()
        return np.concatenate([ties.sum(axis=1), ties.sum(axis=0)])
    arc_logits = params["density"] + np.add.outer(params["out_degree"], params["in_degree"])
    reciprocity = params.get("mutual", np.array(0))
    if reciprocity.ndim:
        reciprocity = np.add.outer(reciprocity, reciprocity)
    mutual_logits = arc_logits + arc_logits.T + reciprocity
    log_normalizers = np.logaddexp.reduce([0 * arc_logits, arc_logits, arc_logits.T, mutual_logits])
    off_diagonal = 1 - np.eye(len(arc_logits))
    mutual = np.exp(mutual_logits - log_normalizers) * off_diagonal
    arcs = np.exp(arc_logits - log_normalizers) * off_diagonal + mutual
    mutual_means = {"zero": [], "constant": [mutual.sum() / 2], "dyadic": mutual.sum(axis=1)}
    return np.concatenate([arcs.sum(axis=1), arcs.sum(axis=0), mutual_means[model.reciprocity]])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_large_fits_solve_the_likelihood_equations(model):
    """The networks are large enough for grid interpolation and conjugate gradients."""
    node_count = 900 if model.has_independent_ties else 260
    fit = pe.fit(
        adapt_to_model(draw_heterogeneous_matrix(node_count, 3), model), model, extended=True
    )
    assert not fit.extended or model == pe.P1("dyadic")
    observed = flatten_blocks(model, fit.verdict.statistic)
    np.testing.assert_allclose(flatten_blocks(model, fit.expected), observed, rtol=0, atol=1e-8)
    if not fit.extended:
        np.testing.assert_allclose(compute_dense_means(fit, model), observed, rtol=0, atol=1e-8)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_low_rank_standard_errors_match_the_full_inverse(model, monkeypatch):
    matrix = adapt_to_model(
        draw_heterogeneous_matrix(1100 if model == pe.Beta() else 500, 4, level=-0.3), model
    )
    low_rank = pe.fit(matrix, model, extended=True).to_frame().stderr
    monkeypatch.setattr(covariance, "_MAX_FULL_RANK_SIZE", 10**6)
    full_rank = pe.fit(matrix, model, extended=True).to_frame().stderr
    np.testing.assert_allclose(low_rank, full_rank, rtol=1e-6)


@pytest.mark.parametrize("model", MODELS[:4], ids=repr)
def test_parameters_with_a_very_wide_range_solve_the_likelihood_equations(model):
    theta = np.linspace(-150, 150, 420)
    arcs = np.exp(-np.logaddexp(0, -np.add.outer(theta, theta)))
    if model.kind != "bipartite":
        np.fill_diagonal(arcs, 0)
    degrees = np.clip(np.round(arcs.sum(axis=1), 6), 0.5, 418.5)
    mutual_count = (arcs**2).sum() // 2 + 20
    statistic = np.concatenate(
        [degrees] * len(model.node_blocks) + [[mutual_count]] * len(model.scalar_blocks)
    )
    shape = (420, 420) if model.kind == "bipartite" else 420
    fit = pe.fit(split_into_blocks(model, shape, statistic), model)
    assert np.ptp(fit.params[model.block_names[0]]) > 100
    np.testing.assert_allclose(compute_dense_means(fit, model), statistic, rtol=0, atol=1e-8)


def test_fit_does_not_depend_on_tile_size_or_caching(monkeypatch):
    matrix = draw_near_threshold_matrix(120, 25, 0)
    cached = pe.fit(matrix, pe.P1(), extended=True)
    monkeypatch.setattr(dyads, "_MAX_CACHED_PAIRS", 0)
    monkeypatch.setattr(dyad_bands, "_TILE_SIZE", 1000)
    uncached = pe.fit(matrix, pe.P1(), extended=True)
    np.testing.assert_allclose(
        uncached.to_frame().iloc[:, 2:], cached.to_frame().iloc[:, 2:], atol=1e-7
    )


def test_million_nodes_with_isolates_are_fitted():
    degrees = np.minimum(np.random.default_rng(0).zipf(2.5, 10**6) - 1, 2000)
    fit = pe.fit(degrees, extended=True)
    isolate_count = int((degrees == 0).sum())
    connected_count = len(degrees) - isolate_count
    assert fit.verdict.fixed == isolate_count * connected_count + math.comb(isolate_count, 2)
    assert np.abs(fit.expected["degree"] - degrees).max() < 1e-8
    np.testing.assert_array_equal(np.isfinite(fit.stderr["degree"]), degrees > 0)
    assert len(fit.summary()) + len(fit.verdict.summary()) < 2000
    with pytest.raises(pe.LimitError, match="stderr"):
        fit.cov_params()


def test_large_threshold_graph_is_a_vertex():
    ranks = np.arange(100_000)
    fit = pe.fit(ranks + (ranks < 50_000), extended=True)
    assert (fit.verdict.fixed, fit.loglik, fit.dimension) == (math.comb(100_000, 2), 0, 0)
    assert fit.verdict.certificate.verify()
    assert not np.isfinite(fit.params["degree"]).any()


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("node_count", [0, 1, 2, 3])
@pytest.mark.parametrize("is_complete", [False, True])
def test_tiny_networks_support_every_result_method(model, node_count, is_complete):
    matrix = np.full((node_count, node_count), float(is_complete))
    if model.kind == "bipartite":
        network = pe.Network.from_biadjacency(matrix)
    else:
        np.fill_diagonal(matrix, 0)
        network = pe.Network.from_adjacency(matrix, directed=model.kind == "directed")
    fit = pickle.loads(pickle.dumps(pe.fit(network, model, extended=True)))
    assert (fit.loglik, fit.aic, fit.bic) == (0, 0, 0)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["loglik"] == 0
    assert fit.cov_params().shape == (len(fit.to_frame()),) * 2
    assert fit.sample(rng=0)[0].edges == network.edges
    assert "Log-likelihood 0.000000" in fit.summary()
