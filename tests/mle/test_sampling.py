"""Samples from models with independent dyads, against their exact distributions."""

from collections import Counter

import numpy as np
import pytest
from oracles.assertions import get_dyad_labels
from oracles.dense import MODELS, build_dense_design, flatten_blocks, is_p1
from oracles.networks import adapt_to_model, draw_heterogeneous_matrix, draw_nested_matrix
from scipy.stats import chi2

import polyergm as pe
from polyergm.mle.independent.sampling import dyad_sampler


def count_states(networks, shape, dyads, state_count):
    """Return how many of `networks` have each dyad in each state."""
    pairs = [get_dyad_labels(shape, dyad) for dyad in dyads]
    counts = np.zeros((len(pairs), state_count))
    for network in networks:
        edges = set(network.edges)
        states = [
            (pair in edges) + 2 * (network.directed and pair[::-1] in edges) for pair in pairs
        ]
        counts[np.arange(len(pairs)), states] += 1
    return counts


def assert_passes_chi_squared_test(counts, expected):
    is_possible = expected > 0
    assert not counts[~is_possible].any()
    pearson = ((counts - expected)[is_possible] ** 2 / expected[is_possible]).sum()
    assert chi2.sf(pearson, is_possible.sum() - len(counts)) > 1e-4


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_simulated_dyads_follow_the_exact_distribution(model):
    shape = (4, 5) if model.kind == "bipartite" else 8
    dyads, state_names, vectors = build_dense_design(model, shape)
    theta = np.random.default_rng(1).normal(-0.3, 0.6, vectors.shape[2])
    block_offsets = {"undirected": [], "bipartite": [4], "directed": [8, 16]}[model.kind]
    params = dict(zip(model.block_names, np.split(theta, block_offsets), strict=False))
    params |= {name: params[name][0] for name in model.scalar_blocks}
    if is_p1(model):
        params |= {"density": 0.7, "out_degree": params["out_degree"] - 0.7}
    counts = count_states(pe.simulate(model, params, 3000, rng=2), shape, dyads, len(state_names))
    weights = np.exp(vectors @ theta)
    assert_passes_chi_squared_test(counts, 3000 * weights / weights.sum(axis=1, keepdims=True))


def test_dyads_of_one_bucket_are_independent():
    counts = Counter(network.edges for network in pe.simulate(pe.Beta(), [-0.2] * 4, 8000, rng=0))
    probability = 1 / (1 + np.exp(0.4))
    edge_counts = np.array([len(edges) for edges in counts])
    expected = 8000 * probability**edge_counts * (1 - probability) ** (6 - edge_counts)
    assert len(counts) == 64
    assert_passes_chi_squared_test(np.array([list(counts.values())]), expected[None])


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_extended_fit_is_sampled_on_its_face(model):
    fit = pe.fit(adapt_to_model(draw_nested_matrix(3, 4, 1), model), model, extended=True)
    shape = (12, 12) if model.kind == "bipartite" else 12
    dyads, state_names, _ = build_dense_design(model, shape)
    counts = count_states(fit.sample(1500, rng=3), shape, dyads, len(state_names))
    probabilities = [
        list(fit.state_probabilities(*get_dyad_labels(shape, dyad)).values()) for dyad in dyads
    ]
    assert_passes_chi_squared_test(counts, 1500 * np.array(probabilities))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_samples_have_the_observed_statistic_on_average(model):
    fit = pe.fit(
        adapt_to_model(draw_heterogeneous_matrix(150, 0, level=-3), model), model, extended=True
    )
    statistics = [
        flatten_blocks(model, pe.statistic(network, model)) for network in fit.sample(200, rng=0)
    ]
    observed = flatten_blocks(model, fit.verdict.statistic)
    assert (np.abs(np.mean(statistics, axis=0) - observed) <= 5 * np.sqrt(observed / 200)).all()


def test_sparse_network_on_a_million_nodes_has_the_expected_tie_count():
    (network,) = pe.simulate(pe.Beta(), -7, nodes=range(10**6), rng=0)
    expected = 5e11 / (1 + np.exp(14))
    assert abs(len(network.tails) - expected) < 5 * expected**0.5


def test_simulation_respects_seed_labels_and_infinite_parameters():
    params = {"degree": {"Al": 0, "Bo": 0, "Cy": 0, "Di": -np.inf}}
    networks = pe.simulate(pe.Beta(), params, 30, rng=5)
    repeated = pe.simulate(pe.Beta(), params, 30, rng=5)
    assert [network.edges for network in networks] == [network.edges for network in repeated]
    assert networks[0].nodes == ("Al", "Bo", "Cy", "Di")
    labels = {label for network in networks for edge in network.edges for label in edge}
    assert labels == {"Al", "Bo", "Cy"}


@pytest.mark.parametrize(
    ("model", "params", "options", "message"),
    [
        (pe.Beta(), [0, np.nan], {}, "NaN"),
        (pe.Beta(), [np.inf, -np.inf], {}, "both inf"),
        (pe.Beta(), [0, 0], {"size": -1}, "size"),
        (pe.Beta(), [0, 0], {"rng": "x"}, "rng"),
        (pe.P1(), {"out_degree": [0], "in_degree": [0]}, {}, "mutual"),
        (pe.Beta(), np.zeros(10**6), {}, "limit"),
    ],
)
def test_invalid_arguments_are_refused(model, params, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.simulate(model, params, **options)


def test_nodes_and_json_parameters_of_a_fit_can_be_simulated():
    statistic = {"rows": {"a": 1, "b": 2, "c": 0}, "columns": {"x": 1, "y": 1, "z": 1}}
    fit = pe.fit(statistic, extended=True)
    networks = pe.simulate(fit.model, fit.to_dict()["params"], 20, nodes=fit.nodes, rng=0)
    assert {row for network in networks for row, _ in network.edges} == {"a", "b"}


@pytest.mark.parametrize("mean_param", [-0.7, 0.4])
def test_cutting_buckets_into_strips_keeps_every_probability(mean_param, monkeypatch):
    monkeypatch.setattr(dyad_sampler, "_PROPOSAL_CHUNK_SIZE", 5)
    theta = mean_param + np.linspace(-0.3, 0.3, 9)
    counts = np.zeros((9, 9))
    for network in pe.simulate(pe.Beta(), theta, 1000, rng=0):
        np.add.at(counts, (network.tails, network.heads), 1)
    probabilities = np.triu(1 / (1 + np.exp(-np.add.outer(theta, theta))), 1)
    np.testing.assert_allclose(counts / 1000, probabilities, atol=0.055)
