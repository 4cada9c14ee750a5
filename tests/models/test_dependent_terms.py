"""Dependent terms against `summary(net ~ term)` of R's ergm 4.12.0, whose output is stored.

The RTP terms were computed with `cache.sp=FALSE`. With its cache, R's `esp` can be negative.
"""

import json
import pickle
from itertools import combinations, permutations
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import polyergm as pe
from polyergm.models import adjacency
from polyergm.models.adjacency import Adjacency
from polyergm.models.graph_batch import GraphBatch
from polyergm.models.terms.base import TermContext
from polyergm.models.toggles import ToggleBatch

REFERENCE = json.loads(Path(__file__).with_name("ergm_dependent_statistics.json").read_text())
KINDS = list(REFERENCE)


def build_network(kind, index):
    record = REFERENCE[kind]["networks"][index]
    graph = nx.DiGraph() if kind == "directed" else nx.Graph()
    for node in range(record["node_count"]):
        attributes = {name: values[node] for name, values in record["attributes"].items()}
        if kind == "bipartite":
            attributes["bipartite"] = int(node >= record["first_mode_size"])
        graph.add_node(node, **attributes)
    graph.add_edges_from(record["edges"])
    return pe.read(graph)


def bind_terms(network, formula):
    context = TermContext(network.node_set, network.kind, {})
    return [bound for term in pe.ERGM(formula).parsed_terms for bound in term.bind(context)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("index", range(3))
def test_statistics_have_the_values_order_and_names_of_ergm(kind, index):
    network = build_network(kind, index)
    for formula, results in REFERENCE[kind]["terms"].items():
        expected = results[index]
        terms = bind_terms(network, formula)
        assert [term.coefficient_name for term in terms] == list(expected), formula
        statistic = pe.statistic(network, pe.ERGM(formula))
        np.testing.assert_allclose(
            [float(statistic[term.block_name]) for term in terms],
            list(expected.values()),
            rtol=1e-9,
            err_msg=formula,
        )


@pytest.mark.parametrize("kind", KINDS)
def test_term_is_refused_on_the_kinds_where_ergm_refuses_it(kind):
    network = build_network(kind, 0)
    formulas = {formula for record in REFERENCE.values() for formula in record["terms"]}
    for formula in formulas - set(REFERENCE[kind]["terms"]):
        with pytest.raises(pe.InputError):
            pe.statistic(network, pe.ERGM(formula))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("index", "chunk_size"), [(0, adjacency.CHUNK_SIZE), (1, 2_000)])
def test_change_statistic_is_the_difference_of_the_statistics(kind, index, chunk_size, monkeypatch):
    monkeypatch.setattr(adjacency, "CHUNK_SIZE", chunk_size)
    network = build_network(kind, index)
    node_count, is_directed = len(network.nodes), kind == "directed"
    pairs = np.array(list((permutations if is_directed else combinations)(range(node_count), 2)))
    if kind == "bipartite":
        is_first_mode = pairs < REFERENCE[kind]["networks"][index]["first_mode_size"]
        pairs = pairs[is_first_mode.sum(axis=1) == 1]
    graph = Adjacency.from_edges(node_count, np.array([network.tails, network.heads]), is_directed)
    edge_arrays = [graph.edges, *(graph.toggle_ties(pair[:, None]).edges for pair in pairs)]
    graphs = GraphBatch.from_edges(node_count, edge_arrays, is_directed)
    toggles = ToggleBatch(graph, *pairs.T)
    for formula in REFERENCE[kind]["terms"]:
        for term in bind_terms(network, formula):
            values, denominator = term.compute_values(graphs)
            changes = term.compute_changes(toggles)
            assert denominator == term.denominator
            assert values.min() >= 0
            assert changes.tolist() == (values[1:, 0] - values[0, 0]).tolist(), term.block_name
            assert not term.is_monotone or (changes * toggles.signs).min() >= 0, term.block_name


@pytest.mark.parametrize("kind", KINDS)
def test_terms_evaluate_an_empty_network_and_can_be_pickled(kind):
    network = build_network(kind, 0)
    empty = GraphBatch.from_edges(len(network.nodes), [np.empty((2, 0))], kind == "directed")
    for formula in REFERENCE[kind]["terms"]:
        for term in pickle.loads(pickle.dumps(bind_terms(network, formula))):
            values, _ = term.compute_values(empty)
            assert not term.is_monotone or values[0, 0] == 0


def test_alternating_stars_are_an_exact_combination_of_edges_and_gwdegree():
    model = pe.ERGM("edges + altkstar(2, fixed=TRUE) + gwdegree(log(2), fixed=TRUE)")
    statistic = pe.statistic(build_network("undirected", 2), model)
    gwdegree = statistic["gwdeg.fixed.0.693147180559945"]
    assert statistic["altkstar.2"] == 4 * statistic["edges"] - 2 * gwdegree


def test_attribute_of_one_mode_may_be_missing_in_the_other():
    graph = nx.complete_bipartite_graph(3, 2)
    nx.set_node_attributes(graph, {0: "x", 1: "y", 2: "y"}, "group")
    statistic = pe.statistic(graph, pe.ERGM("b1degree(2, by='group')"))
    assert (statistic["b1deg2.group.x"], statistic["b1deg2.group.y"]) == (1, 2)


@pytest.mark.parametrize(
    ("kind", "formula", "message"),
    [
        ("undirected", "gwdegree(0.25)", r"gwdegree\(0.25, fixed=TRUE\)"),
        ("undirected", "gwdsp(-1, fixed=TRUE)", "decay= must be a number from 0"),
        ("undirected", "altkstar(2)", r"altkstar\(2, fixed=TRUE\)"),
        ("undirected", "altkstar(0.5, fixed=TRUE)", "lambda= must be a number from 1"),
        ("undirected", "degrange(2, 2)", "greater than from=2"),
        ("undirected", "degrange(1:2, 3:5)", "one for each value of from="),
        ("undirected", "degree(1, 'a', homophily='yes')", "homophily= must be TRUE or FALSE"),
        ("undirected", "kstar(2, 'a', levels=1)", "levels= must be omitted"),
        ("undirected", "cycle(5)", "lengths from 3 to 4"),
        ("undirected", "triadcensus(4)", "class numbers from 0 to 3"),
        ("directed", "gwesp(0.5, TRUE, type='UTP')", "type= must be one of OTP"),
    ],
)
def test_invalid_argument_is_refused_by_name(kind, formula, message):
    with pytest.raises(pe.InputError, match=message):
        pe.statistic(build_network(kind, 0), pe.ERGM(formula))
