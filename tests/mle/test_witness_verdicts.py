"""Verdicts from witness graphs and valid inequalities, on too many nodes to enumerate."""

from dataclasses import replace
from itertools import combinations
from math import comb

import networkx as nx
import numpy as np
import pytest
from oracles.assertions import concatenate_blocks
from oracles.formula_verdicts import disable_enumeration

import polyergm as pe
from polyergm.models.adjacency import Adjacency
from polyergm.models.terms.closure import Cliques
from polyergm.models.toggles import ToggleBatch

MARKOV_MODEL = pe.ERGM("edges + kstar(2) + triangle")


def test_witnesses_prove_that_a_large_network_is_interior():
    verdict = pe.diagnose(nx.powerlaw_cluster_graph(3000, 3, 0.3, seed=0), MARKOV_MODEL)
    certificate = verdict.certificate
    assert (verdict.location, certificate.exact) == ("interior", True)
    assert certificate.verify()
    assert not replace(certificate, witnesses=certificate.witnesses[:2]).verify()


def test_regular_graph_is_on_the_boundary():
    verdict = pe.diagnose(nx.circulant_graph(50, [1, 2]), MARKOV_MODEL)
    assert (verdict.location, verdict.certificate.verify()) == ("boundary", True)


@pytest.mark.parametrize(("two_stars", "expected"), [(500, "outside"), (900.2, "interior")])
def test_fractional_statistic_is_located(two_stars, expected):
    statistic = {"n": 100, "edges": 200.5, "kstar2": two_stars, "triangles": 20}
    assert pe.diagnose(statistic, MARKOV_MODEL).location == expected


def test_verdict_without_proof_is_undecided():
    model = pe.ERGM("edges + parts", terms={"parts": nx.number_connected_components})
    verdict = pe.diagnose(nx.path_graph(12), model)
    assert (verdict.location, verdict.exists) == ("undecided", None)
    with pytest.raises(pe.ConvergenceError, match="Undecided"):
        pe.fit(nx.path_graph(12), model)


def test_expensive_witnesses_are_deferred_until_needed():
    model = pe.ERGM("edges + cliques(5)")
    verdict = pe.diagnose(nx.gnp_random_graph(60, 0.5, seed=0), model)
    assert verdict.exists
    witness_statistics = verdict.approximation.collect_known_points(verdict.target).float_values
    assert witness_statistics[:, 0].max() < comb(60, 2)
    assert pe.diagnose({"n": 34, "edges": 550, "cliques5": 240_000}, model).certificate.verify()


def test_only_nonnegativity_decides_beyond_the_witness_node_limit():
    model = pe.ERGM("edges + kstar(2)")
    statistic = {"n": 20_000_000, "edges": 1e7}
    assert pe.diagnose(statistic | {"kstar2": 2e7}, model).location == "undecided"
    assert pe.diagnose(statistic | {"kstar2": -1}, model).location == "outside"


def test_cycle_with_chords_is_on_the_face_without_isolates():
    graph = nx.cycle_graph(10)
    graph.add_edges_from([(0, 5), (2, 7), (1, 3)])
    verdict = pe.diagnose(graph, pe.ERGM("edges + isolates"))
    assert (verdict.location, verdict.face.dimension, verdict.fixed) == ("boundary", 1, 0)
    assert str(verdict.face.inequality) == "isolates ≥ 0"
    assert verdict.certificate.verify()


def diagnose_empty_cells():
    """Diagnose a network in which the levels 'a' and 'b', of 4 and 3 nodes, have no inner tie."""
    levels = list("aaaabbb" + "c" * 13)
    graph = nx.gnp_random_graph(20, 0.3, seed=0)
    graph.remove_edges_from([(i, j) for i, j in graph.edges if levels[i] == levels[j] != "c"])
    model = pe.ERGM("edges + nodematch('level', diff=TRUE) + gwesp(0.25, fixed=TRUE)")
    return pe.diagnose(graph, model, attributes={"level": levels})


def test_empty_nodematch_cells_give_a_face_on_which_gwesp_varies():
    verdict = diagnose_empty_cells()
    assert (verdict.location, verdict.face.dimension) == ("boundary", 3)
    assert verdict.fixed == comb(4, 2) + comb(3, 2)
    direction = concatenate_blocks(verdict.certificate.direction, verdict.statistic)
    assert np.sign(direction).tolist() == [0, -1, -1, 0, 0]
    assert verdict.certificate.verify()


def test_modified_boundary_certificate_is_rejected():
    certificate = diagnose_empty_cells().certificate
    witnesses = list(certificate.witnesses)
    modifications = [
        {"location": "interior"},
        {"location": "outside"},
        {"bound": 1},
        {"fixed": certificate.fixed - 1},
        {"direction": {**certificate.direction, "edges": 1}},
        {"proof": "enumeration"},
        {"witnesses": witnesses[1:]},
        {"witnesses": witnesses[:2]},
        {"witnesses": []},
        # The fixed dyads are read from the second witness, which must be on the face.
        {"witnesses": [witnesses[1], witnesses[0], *witnesses[2:]]},
    ]
    assert [fields for fields in modifications if replace(certificate, **fields).verify()] == []


def test_pairs_in_a_mode_of_one_node_give_an_equation():
    network = pe.Network.from_biadjacency(np.array([[1, 1, 0, 1, 0, 1]]))
    with disable_enumeration():
        verdict = pe.diagnose(network, pe.ERGM("edges + b1dsp(0)"))
        assert (verdict.location, verdict.equations) == ("interior", ("b1dsp0 = 0",))
        assert verdict.diagnostics.width > 0


@pytest.mark.parametrize("density", [0, 0.4, 0.8, 1])
@pytest.mark.parametrize("size", [4, 5, 7])
def test_clique_changes_match_recounted_cliques(size, density):
    graph = nx.gnp_random_graph(10, density, seed=size)
    node_sets = [set(nodes) for nodes in combinations(graph, size)]
    pairs = list(combinations(graph, 2))
    expected = [
        (-1 if graph.has_edge(*pair) else 1)
        * sum(
            all(tie == pair or graph.has_edge(*tie) for tie in combinations(sorted(nodes), 2))
            for nodes in node_sets
            if nodes.issuperset(pair)
        )
        for pair in pairs
    ]
    adjacency = Adjacency.from_edges(10, np.array(graph.edges, int).reshape(-1, 2).T, False)
    changes = Cliques(size).compute_changes(ToggleBatch(adjacency, *np.array(pairs).T))
    assert changes.tolist() == expected
