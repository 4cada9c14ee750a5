"""Term arguments against `summary(net ~ term)` of R's ergm 4.12.0, whose output is stored."""

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import polyergm as pe

REFERENCE = json.loads(Path(__file__).with_name("ergm_statistics.json").read_text())
ROW_COUNT = 4


def build_graph(kind):
    graph = nx.DiGraph() if kind == "directed" else nx.Graph()
    for index in range(9):
        attributes = {name: values[index] for name, values in REFERENCE["attributes"].items()}
        if kind == "bipartite":
            attributes["bipartite"] = int(index >= ROW_COUNT)
        graph.add_node(index + 1, **attributes)
    graph.add_edges_from((tail + 1, head + 1) for tail, head in REFERENCE["edges"][kind])
    return graph


def list_coefficient_names(statistic):
    names = []
    for block in statistic.numerators:
        if block in statistic.scalar_blocks:
            names.append(block)
        else:
            separator = "" if block in ("sender", "receiver", "sociality") else "."
            names += [f"{block}{separator}{label}" for label in statistic.get_block_labels(block)]
    return names


@pytest.mark.filterwarnings("ignore:Levels of")
@pytest.mark.parametrize("kind", ["undirected", "directed", "bipartite"])
def test_statistics_have_the_values_order_and_names_of_ergm(kind):
    graph = build_graph(kind)
    for _, term, names, values in (case for case in REFERENCE["cases"] if case[0] == kind):
        statistic = pe.statistic(graph, pe.ERGM(term))
        assert list_coefficient_names(statistic) == names, term
        actual = np.hstack([np.array(statistic[block], float) for block in statistic.numerators])
        np.testing.assert_allclose(actual, values, rtol=1e-12, err_msg=term)


@pytest.mark.parametrize(
    ("kind", "term", "message"),
    [
        ("undirected", "gwesp(0.25)", r"gwesp\(0.25, fixed=TRUE\)"),
        ("undirected", "gwesp(decay=0.25)", r"gwesp\(0.25, fixed=TRUE\)"),
        ("undirected", "gwesp(0.25, F)", r"gwesp\(0.25, fixed=TRUE\)"),
        ("undirected", "gwesp", r"gwesp\(0.5, fixed=TRUE\)"),
        ("undirected", "gwesp(fixed=TRUE)", "decay= must be a number"),
        ("undirected", "nodemix('g', levels2=c('a.b', 'b.b'))", r"levels2=c\(2, 3\)"),
        ("undirected", "nodemix('g', b1levels=1)", "Use levels="),
        ("directed", "sender(nodes=c(5, 2))", r"nodes=c\(2, 5\)"),
        ("undirected", "sociality(nodes=3:1)", r"nodes=c\(1, 2, 3\)"),
        ("bipartite", "nodemix('g', levels=-1)", "b1levels="),
        ("undirected", "nodefactor('g', levels=c(1, 'b'))", "mixes names and indices"),
        ("undirected", "nodefactor('k', levels=c(I(7), I(2)))", r"I\(c\(7, 2\)\)"),
    ],
)
def test_arguments_with_another_meaning_in_ergm_are_refused(kind, term, message):
    with pytest.raises(pe.InputError, match=message):
        pe.statistic(build_graph(kind), pe.ERGM(term))
