"""Goodness of fit by simulation, checked against counts from networkx."""

import json
import math
from collections import Counter
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

import polyergm as pe
from polyergm.mle.gof import statistics


def list_distances(graph):
    lengths = dict(nx.all_pairs_shortest_path_length(graph))
    pairs = permutations(graph, 2) if graph.is_directed() else combinations(graph, 2)
    return [lengths[source].get(target, math.inf) for source, target in pairs]


def list_hypergraph_values(network):
    graph = nx.empty_graph(network.nodes)
    graph.add_edges_from(pair for edge in network.edges for pair in combinations(edge, 2))
    pairs = combinations(network.nodes, 2)
    return {
        "degree": [sum(node in edge for edge in network.edges) for node in network.nodes],
        "size": list(map(len, network.edges)),
        "codegree": [sum(set(pair) <= set(edge) for edge in network.edges) for pair in pairs],
        "distance": list_distances(graph),
    }


def list_expected_values(network):
    """Return each statistic's value for every node, tie or pair, computed with networkx."""
    if network.kind == "hypergraph":
        return list_hypergraph_values(network)
    graph = network.to_networkx()
    values = {"distance": list_distances(graph)}
    if network.bipartite:
        pairs = [*combinations(network.rows, 2), *combinations(network.columns, 2)]
        values["row_degree"] = [graph.degree[node] for node in network.rows]
        values["column_degree"] = [graph.degree[node] for node in network.columns]
        values["dsp"] = [len(nx.common_neighbors(graph, *pair)) for pair in pairs]
    elif network.directed:
        values["out_degree"] = [degree for _, degree in graph.out_degree]
        values["in_degree"] = [degree for _, degree in graph.in_degree]
        values["esp"] = [
            len(set(graph.succ[tail]) & set(graph.pred[head])) for tail, head in graph.edges
        ]
    else:
        values["degree"] = [degree for _, degree in graph.degree]
        values["esp"] = [len(nx.common_neighbors(graph, *edge)) for edge in graph.edges]
    return values


def build_histogram(comparison, counts=None):
    """Map each value to its nonzero count, which is by default the observed count."""
    counts = comparison.observed if counts is None else counts
    return {value: count for value, count in zip(comparison.values, counts, strict=True) if count}


def generate_network(kind, seed):
    node_count = [6, 20, 70][seed]
    if kind == "hypergraph":
        rng = np.random.default_rng(seed)
        edges = {
            frozenset(rng.choice(node_count, rng.integers(2, 4), replace=False).tolist())
            for _ in range(node_count // 2)
        }
        return pe.Network.from_hyperedges(sorted(map(sorted, edges)), nodes=range(node_count))
    if kind == "bipartite":
        return pe.read(nx.bipartite.random_graph(node_count, node_count // 2, 3 / node_count, seed))
    directed = kind == "directed"
    return pe.read(nx.gnp_random_graph(node_count, 2.5 / node_count, seed, directed=directed))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite", "hypergraph"])
def test_histograms_match_networkx(kind, seed, monkeypatch):
    observed = generate_network(kind, seed)
    fit = pe.fit(observed, extended=True)
    simulated = fit.sample(3, rng=seed)
    monkeypatch.setattr(type(fit), "_sample_observed_ties", lambda *args, **kwargs: simulated)
    gof = fit.gof(samples=3, rng=seed)
    for index, network in enumerate([observed, *simulated]):
        expected = list_expected_values(network)
        assert set(gof) == set(expected)
        for name, comparison in gof.items():
            counts = [comparison.observed, *comparison.simulated][index]
            assert build_histogram(comparison, counts) == Counter(expected[name])


def test_subsampled_histograms_are_close_to_full_ones_and_noted(monkeypatch):
    fit = pe.fit(nx.powerlaw_cluster_graph(1500, 5, 0.5, seed=0))
    full = fit.gof(samples=1, rng=0)
    monkeypatch.setattr(statistics, "_MAX_SHARED_PARTNER_STEPS", 20_000)
    subsampled = fit.gof(samples=1, sources=300, rng=0)
    assert "300 random sources of the 1,500" in subsampled.summary()
    assert "a random 1 in" in subsampled.summary()
    assert "random" not in full.summary()
    for name in ("esp", "distance"):
        exact = build_histogram(full[name])
        estimated = build_histogram(subsampled[name])
        total_error = sum(abs(count - estimated.get(value, 0)) for value, count in exact.items())
        assert total_error < 0.12 * sum(exact.values())


def test_clustering_is_detected():
    fit = pe.fit(nx.watts_strogatz_graph(60, 6, 0.1, 0), pe.ERGM("edges"))
    assert fit.gof(rng=0)["esp"].pvalue == 1 / 101


def test_correct_model_is_rarely_rejected():
    pvalues = []
    for seed in range(30):
        fit = pe.fit(nx.gnp_random_graph(25, 0.2, seed), pe.ERGM("edges"))
        pvalues += [comparison.pvalue for comparison in fit.gof(samples=19, rng=0).values()]
    assert np.mean(np.array(pvalues) <= 0.1) < 0.15


def test_model_with_node_parameters_has_no_pvalue():
    (network,) = pe.simulate(pe.Beta(), {"degree": -2.2}, nodes=200, rng=0)
    gof = pe.fit(network, extended=True).gof(samples=19, rng=0)
    assert gof["degree"].is_outside_envelope[0]
    assert "p =" not in gof.summary()
    assert set(gof.to_dict()["pvalues"].values()) == {None}


def test_missing_pairs_are_excluded_from_simulations():
    model = pe.Beta(missing=list(combinations(range(1, 8), 2)))
    comparison = pe.fit(nx.star_graph(7), model, extended=True).gof(samples=5, rng=0)["esp"]
    assert build_histogram(comparison, comparison.simulated.mean(axis=0)) == {0: 7}


def test_sample_of_networks_is_compared_by_its_mean():
    comparison = pe.fit([nx.path_graph(4), nx.cycle_graph(4)]).gof(samples=5, rng=0)["degree"]
    assert build_histogram(comparison) == {1: 1, 2: 3}
    assert comparison.simulated.sum(axis=1).tolist() == [4] * 5


@pytest.mark.parametrize("model", [pe.Beta(), pe.DegreePartition(), pe.EdgeTriangle()])
def test_fit_to_a_statistic_requires_a_matching_network(model):
    graph = nx.relabel_nodes(nx.house_graph(), dict(enumerate("abcde")))
    fit = pe.fit(pe.statistic(graph, model), model)
    with pytest.raises(pe.InputError, match=r"gof\(network\)"):
        fit.gof()
    assert fit.gof(graph, rng=0).to_dict() == pe.fit(graph, model).gof(rng=0).to_dict()
    with pytest.raises(pe.InputError):
        fit.gof(nx.path_graph(9))


@pytest.fixture(scope="module")
def disconnected_gof():
    return pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)


def test_infinite_distance_is_exported(disconnected_gof):
    row = disconnected_gof.to_frame().set_index(["statistic", "value"]).loc["distance", math.inf]
    assert row.observed == 6
    assert row.lower <= row["mean"] <= row.upper
    result = json.loads(json.dumps(disconnected_gof.to_dict()))
    assert result["statistics"]["distance"]["value"][-1] == "inf"


def test_plot_uses_one_axes_per_statistic(disconnected_gof):
    axes = Figure().subplots(1, 3)
    assert disconnected_gof.plot(ax=axes).tolist() == axes.tolist()
    assert axes[2].lines[0].get_ydata()[[0, -1]].tolist() == [4, 6]
    with pytest.raises(pe.InputError, match="degree, esp and distance"):
        disconnected_gof.plot("dsp")
    with pytest.raises(pe.InputError, match="3 axes"):
        disconnected_gof.plot(ax=axes[0])


@pytest.mark.parametrize("options", [{"samples": 0}, {"samples": 10**9}, {"sources": 1.5}])
def test_invalid_count_is_refused(options):
    (name,) = options
    with pytest.raises(pe.InputError, match=f"{name} must be"):
        pe.fit(nx.cycle_graph(5)).gof(**options)


def test_log_linear_fit_is_refused():
    with pytest.raises(pe.InputError, match="exact_test"):
        pe.fit([[1, 2], [3, 4]], pe.LogLinear.hierarchical((2, 2), [(0,), (1,)])).gof()
