"""The states that a face leaves to a missing pair."""

from itertools import combinations, permutations

import networkx as nx
import pytest

import polyergm as pe

MISSING_PAIR = (0, 3)


def diagnose_separated_network(graph_class, values, **options):
    """Return the face of a network whose ties are the pairs with a covariate value above 2."""
    graph = nx.empty_graph(4, graph_class)
    graph.add_edges_from(pair for pair, value in values.items() if value > 2)
    model = pe.ERGM("edges + edgecov('weight')", covariates={"weight": values}, **options)
    verdict = pe.diagnose(graph, model)
    assert verdict.location == "boundary"
    return verdict.face


def build_values(pairs):
    """Return a value of 1 or 3 for each of `pairs` except the missing pair."""
    return {pair: 1 + 2 * (sum(pair) > 3) for pair in pairs if pair != MISSING_PAIR}


@pytest.mark.parametrize(
    ("option", "known_values", "expected"),
    [
        ("missing", {}, ("absent", "present")),
        ("missing", {MISSING_PAIR: 0}, ("absent",)),
        ("forbidden", {}, ("absent",)),
    ],
)
def test_missing_pair_is_open_only_without_a_covariate_value(option, known_values, expected):
    values = build_values(combinations(range(4), 2)) | known_values
    face = diagnose_separated_network(nx.Graph, values, **{option: [MISSING_PAIR]})
    assert face.states(0, 3) == face.states(3, 0) == expected
    assert (face.states(0, 1), face.states(2, 3)) == (("absent",), ("present",))


def test_dyad_with_an_arc_of_unknown_covariate_value_is_open():
    values = build_values(permutations(range(4), 2))
    face = diagnose_separated_network(nx.DiGraph, values, missing=[MISSING_PAIR])
    assert face.states(0, 3) == face.states(3, 0) == ("null", "forward", "backward", "mutual")
    assert face.states(0, 1) == ("null",)
