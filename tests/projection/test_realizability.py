"""`realize` decides whether a network has a statistic, and constructs one."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest

import polyergm as pe


def test_network_has_the_labels_of_the_statistic():
    assert pe.realize({"degree": {"a": 0, "b": 1, "c": 1}}).network().edges == (("b", "c"),)


@pytest.mark.parametrize(
    ("degrees", "reason"),
    [([4, 2, 2, 2, 0], "outside"), ([1, 1, 1], "odd"), ([0.5, 0.5], "no count")],
)
def test_non_graphical_degrees_have_a_reason(degrees, reason):
    realization = pe.realize(degrees)
    assert realization.realizable is False
    assert reason in realization.reason


def test_interior_lattice_point_need_not_be_realizable():
    statistic = {"n": 6, "edges": 14, "triangles": 17}
    assert pe.diagnose(statistic, pe.EdgeTriangle()).exists
    assert pe.realize(statistic, pe.EdgeTriangle()).realizable is False


def test_hypergraph_degree_sum_must_be_a_multiple_of_the_size():
    assert pe.realize([2] * 40, pe.HypergraphBeta([3])).realizable is False
    assert pe.realize([3] * 40, pe.HypergraphBeta([3])).realizable


def test_large_dependent_formula_is_undecided():
    statistic = {"n": 30, "edges": 40, "kstar2": 200}
    assert pe.realize(statistic, pe.ERGM("edges + kstar(2)")).answer == "undecided"


def test_realization_has_no_truth_value():
    with pytest.raises(TypeError):
        bool(pe.realize([1, 1]))


@pytest.mark.parametrize("seed", range(6))
def test_margins_near_a_threshold_network_are_realized(seed):
    """There Ryser's algorithm can fail on a digraph, and Kleitman and Wang's is needed."""
    rng = np.random.default_rng(seed)
    for size in rng.integers(2, 14, 40).tolist():
        column_ranks = rng.permutation(size) if seed % 2 else np.arange(size)
        scores = np.add.outer(np.arange(size), column_ranks) + rng.normal(0, seed / 3, (size, size))
        matrix = (scores >= size) & ~np.eye(size, dtype=bool)
        margins = matrix.sum(axis=1).tolist(), matrix.sum(axis=0).tolist()
        for model in (pe.P1("zero"), pe.Bipartite()):
            expected = dict(zip(model.block_names, margins, strict=True))
            network = pe.realize(expected, model).network()
            statistic = pe.statistic(pe.read(network.to_dict()), model)
            assert {name: values.tolist() for name, values in statistic.items()} == expected


@pytest.mark.parametrize("formula", ["jdm", "shell", "jdm(max=2)", "shell(max=1)"])
def test_joint_degrees_and_shells_agree_with_all_graphs(formula):
    model = pe.ERGM(formula)
    name = formula.partition("(")[0]
    rng = np.random.default_rng(0)
    graphs = [graph for graph in nx.graph_atlas_g() if len(graph) == 5]
    realizable = {tuple(pe.statistic(graph, model)[name].tolist()) for graph in graphs}
    permuted = [tuple(rng.permutation(values).tolist()) for values in realizable for _ in range(3)]
    for values in [*realizable, *permuted]:
        realization = pe.realize({"n": 5, name: values}, model)
        assert realization.realizable == (values in realizable)
        if values in realizable:
            assert tuple(pe.statistic(realization.network(), model)[name]) == values


def count_joint_degrees(graph):
    return Counter(tuple(sorted(graph.degree[node] for node in edge)) for edge in graph.edges)


def test_large_joint_degree_matrix_is_realized():
    expected = count_joint_degrees(nx.barabasi_albert_graph(300, 3, seed=0))
    assert count_joint_degrees(pe.realize({"jdm": expected}).network().to_networkx()) == expected


def test_large_shell_distribution_is_realized():
    core_numbers = nx.core_number(pe.realize({"shell": [5, 100, 0, 200]}).network().to_networkx())
    assert np.bincount(list(core_numbers.values())).tolist() == [5, 100, 0, 200]
