"""Networks and statistics given as Python objects."""

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import polyergm as pe

NODES = ["Al", "Bo", "Cy", "Di", "Ed"]
EDGES = [("Al", "Bo"), ("Al", "Cy"), ("Bo", "Cy"), ("Cy", "Di")]


def build_graph(graph_type, edges):
    graph = graph_type()
    graph.add_nodes_from(NODES)
    graph.add_edges_from(edges)
    return graph


def iter_network_sources(graph):
    """Yield each representation of `graph`, with the node list that it needs."""
    edges = list(graph.edges)
    matrix = nx.to_numpy_array(graph)
    igraph_graph = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    labeled_matrix = pd.DataFrame(matrix, NODES, NODES)
    for source in (
        graph,
        igraph_graph,
        labeled_matrix,
        labeled_matrix[NODES[::-1]],
        pe.read(graph).to_dict(),
    ):
        yield source, None
    sources, targets = map(list, zip(*edges, strict=True))
    columns = {"Target": targets, "Source": sources}
    tables = [
        pl.LazyFrame(columns),
        pd.DataFrame(columns).itertuples(),
        pd.DataFrame(columns),
        pl.DataFrame(columns),
        pd.DataFrame(edges),
    ]
    lists = [edges, iter(edges), np.array(edges), graph.edges, graph.edges(data=True)]
    matrices = [matrix, matrix.tolist(), sparse.csr_array(matrix), sparse.dok_matrix(matrix)]
    for source in tables + lists + matrices:
        yield source, NODES


@pytest.mark.parametrize(("graph_type", "model"), [(nx.Graph, pe.Beta()), (nx.DiGraph, pe.P1())])
def test_every_form_gives_the_same_statistic(graph_type, model):
    graph = build_graph(graph_type, [*EDGES, ("Bo", "Al")])
    expected = {"degree": [2, 2, 3, 1, 0]}
    if graph.is_directed():
        expected = {"out_degree": [2, 2, 1, 0, 0], "in_degree": [1, 1, 2, 1, 0], "mutual": 1}
    for data, nodes in iter_network_sources(graph):
        statistic = pe.statistic(data, model, nodes=nodes)
        assert statistic.nodes == tuple(NODES), data
        assert statistic == expected, data
    assert nx.utils.graphs_equal(pe.read(graph).to_networkx(), graph)


def test_every_two_mode_form_gives_the_same_statistic():
    modes = {"rows": ["Al", "Cy"], "columns": ["Bo", "Di", "Ed"]}
    edges = [("Al", "Bo"), ("Bo", "Cy"), ("Cy", "Di")]
    graph = build_graph(nx.Graph, edges)
    matrix = np.array([[1, 0, 0], [1, 1, 0]])
    nx.set_node_attributes(
        graph, {node: int(node in modes["columns"]) for node in NODES}, "bipartite"
    )
    igraph_graph = igraph.Graph.Biadjacency(matrix.tolist())
    igraph_graph.vs["name"] = modes["rows"] + modes["columns"]
    labeled_matrix = pd.DataFrame(matrix, modes["rows"], modes["columns"])
    cases = [
        (source, None)
        for source in (graph, igraph_graph, labeled_matrix, pe.read(graph).to_networkx())
    ]
    cases += [(source, modes) for source in (edges, matrix, sparse.csr_array(matrix))]
    for data, nodes in cases:
        verdict = pe.diagnose(data, nodes=nodes)
        assert verdict.statistic.to_dict() == {
            "rows": {"Al": 1, "Cy": 2},
            "columns": {"Bo": 2, "Di": 1, "Ed": 0},
        }


def test_two_modes_that_share_labels_are_distinct_nodes():
    with pytest.warns(pe.DataNotice, match="two nodes"):
        network = pe.read([(1, 1), (1, 2), (2, 3)], bipartite=True)
    assert (network.rows, network.columns) == ((1, 2), (1, 2, 3))
    assert network.to_networkx().number_of_nodes() == 5


def test_results_are_keyed_by_label_and_not_by_position():
    statistic = pe.statistic([(0, 2), (0, 11), (1, 2)])
    assert dict(zip(statistic.nodes, statistic["degree"], strict=True)) == {0: 2, 1: 1, 2: 2, 11: 1}


def test_statistics_keyed_by_label_are_aligned():
    degrees = build_graph(nx.Graph, EDGES).degree
    for data in (degrees, {"degree": dict(degrees)}, pd.Series(dict(degrees))):
        assert pe.statistic(data, nodes=NODES[::-1])["degree"].tolist() == [0, 1, 3, 2, 2]
    blocks = {"out_degree": {"a": 1, "b": 0}, "in_degree": {"b": 1, "a": 0}}
    assert pe.statistic(blocks)["in_degree"].tolist() == [0, 1]
    assert pe.statistic(pe.read([1, 1]), nodes=["a", "b"]).nodes == ("a", "b")


@pytest.mark.parametrize(
    "convert",
    [
        list,
        nx.MultiGraph,
        lambda edges: pd.DataFrame(
            [(tail, head, data["weight"]) for tail, head, data in edges],
            columns=["from", "to", "weight"],
        ),
    ],
)
def test_dropped_loops_duplicates_and_weights_are_counted(convert):
    rows = [("a", "b", 2.5), ("a", "b", 1), ("c", "c", 1), ("b", "c", 1)]
    edges = [(tail, head, {"weight": weight}) for tail, head, weight in rows]
    with pytest.warns(pe.DataNotice, match="1 loop, 1 duplicate tie, 1 weight") as caught:
        verdict = pe.diagnose(convert(edges))
    assert caught[0].filename == __file__
    assert "1 loop" in verdict.summary()
    assert verdict.statistic == {"degree": [1, 2, 1]}


def test_a_weight_of_zero_is_no_tie():
    with pytest.warns(pe.DataNotice, match="1 zero-weight row"):
        assert pe.statistic([("a", "b", 1.0), ("b", "c", 0.0)]) == {"degree": [1, 1, 0]}


def test_a_list_that_looks_directed_is_never_silently_undirected():
    arcs = [*EDGES, ("Bo", "Al")]
    with pytest.raises(pe.InputError, match="looks directed"):
        pe.diagnose(arcs)
    for options in ({"model": pe.Beta()}, {"directed": False}):
        with pytest.warns(pe.DataNotice, match="looks directed"):
            assert pe.statistic(arcs, **options) == {"degree": [2, 2, 3, 1]}
    assert pe.diagnose(arcs, directed=True).model == pe.P1()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[0, 1], [1, 0]], {}, "two readings"),
        (np.array([[0, 1], [1, 2]]), {}, "two readings"),
        (np.array([[0, 1], [1, 1], [1, 0]]), {"model": pe.Bipartite()}, "two readings"),
        ([(0, 1, 2), (1, 2, 3)], {}, "two readings"),
        ([1, float("nan")], {}, "NaN"),
        (np.full((4, 4), np.nan), {}, "NaN"),
        (pd.DataFrame({"source": [1, 2], "target": [2, None]}), {}, "Edge 2 .* NaN"),
        (pd.DataFrame({"source": ["a", pd.NA], "target": ["b", "c"]}), {}, "missing"),
        (pd.DataFrame({"node": ["a", "b"], "degree": [1, 1]}), {}, "describe nodes"),
        (pd.DataFrame({"x": ["a"], "y": ["b"], "z": ["c"]}), {}, "source and target"),
        ({"out_degree": [1, 0], "in_degree": [1]}, {}, "Mismatched lengths"),
        ({"out_degree": {"a": 0}, "in_degree": {"b": 0}}, {}, "Unknown node"),
        ([1, 1], {"nodes": NODES}, "Mismatched lengths"),
        ({"degree": [1, 1], "extra": 1}, {"model": pe.Beta()}, "no block 'extra'"),
        ({"degrees": [1, 1]}, {}, "No model has the blocks 'degrees'"),
        ({0: 1, 1: 1}, {}, "Unknown blocks"),
        ({"out_degree": [0], "in_degree": [0]}, {"model": pe.P1()}, "needs the block 'mutual'"),
        ({"out_degree": [0], "in_degree": [0], "mutual": [0]}, {"model": pe.P1()}, "one number"),
        (["a", "b"], {}, "not a finite number"),
        (nx.path_graph(3), {"model": pe.P1()}, "this one is undirected"),
        (nx.path_graph(3), {"directed": True}, "says that it is undirected"),
        (nx.DiGraph(EDGES), {"model": pe.Beta()}, "this one is directed"),
        (np.triu(np.ones((4, 4)), 1), {"model": pe.Beta()}, "this one is directed"),
        (np.ones((4, 5)), {"model": pe.Beta()}, "square"),
        (nx.path_graph(3), {"model": pe.Bipartite()}, "side of each node"),
        (
            EDGES,
            {"nodes": {"rows": ["Al"], "columns": NODES[1:]}},
            "Bo-Cy joins two nodes of one side",
        ),
        (EDGES, {"nodes": NODES[:3]}, "Unknown node.* Di"),
        (EDGES, {"nodes": NODES * 2}, "more than once"),
        ([("a", "b"), "cd"], {}, "not a pair"),
        (EDGES, {"model": pe.Beta}, "A model is an object"),
        (None, {}, "Cannot read"),
        ([("a", "b", "c"), ("b", "d")], {}, "hypergraph=True"),
        ([(1, 2, 3), (2, 4)], {}, "hypergraph=True"),
        (iter([EDGES, EDGES]), {}, "as one list"),
        (np.ma.masked_equal([[0, 1], [1, 2], [2, 3]], 3), {}, "masked"),
        (pd.DataFrame({"from": ["a", "b"], "to": ["b", "c"], "liking": [1, 0]}), {}, "holds zeros"),
        (list(nx.MultiGraph(EDGES).edges), {}, "holds zeros"),
        ([("a", "b", "c"), ("b", "c", "d")], {}, "hyperedges"),
        (pd.DataFrame(1 - np.eye(4), columns=["V1", "V2", "V3", "V4"]), {}, "two readings"),
        (pd.crosstab(*np.array(EDGES).T), {}, "two readings"),
        (pd.DataFrame(np.ones((2, 2)), ["a", "All"], ["a", "All"]), {}, "totals"),
        (pd.DataFrame(EDGES).value_counts(), {}, "indexed by pairs"),
        (np.array([[0, 1, 2, 3], [1, 2, 3, 0]]), {}, "two readings"),
        (nx.DiGraph(EDGES).degree, {}, "directed graph"),
        (pd.DataFrame({"source": [1, 2], "target": ["2", "3"]}), {}, "number 2 and the text"),
        (EDGES, {"model": pe.Bipartite(), "directed": True}, "no direction"),
        (sparse.coo_array((10**9, 10**9)), {}, "limit"),
    ],
)
def test_bad_input_names_its_cause(data, options, message):
    with pytest.raises(pe.InputError, match=message):
        pe.diagnose(data, **options)


def test_explicit_constructors_resolve_an_ambiguous_array():
    rows = [[0, 1], [1, 0]]
    assert pe.Network.from_adjacency(rows).edges == ((0, 1),)
    assert pe.Network.from_edges(rows, directed=True).edges == ((0, 1), (1, 0))
    assert pe.Network.from_biadjacency(rows).kind == "bipartite"


def test_a_crosstab_of_arcs_is_aligned_by_label():
    with pytest.warns(pe.DataNotice, match="name 4 nodes"):
        network = pe.read(pd.crosstab(*np.array(EDGES).T), directed=True)
    assert sorted(network.edges) == EDGES


def test_a_filtered_table_of_numbered_pairs_is_still_edges():
    frame = pd.DataFrame([(0, 1), (0, 1), (1, 2), (2, 3)]).drop_duplicates()
    assert pe.read(frame).edges == ((0, 1), (1, 2), (2, 3))


@pytest.mark.parametrize(
    "convert",
    [list, set, tuple, lambda edges: list(map(list, edges)), lambda edges: nx.Graph(edges).edges],
)
def test_a_list_of_edge_lists_is_a_sample(convert):
    lists = [[("a", "b"), ("b", "c")], [("a", "b"), ("a", "c"), ("b", "c")]]
    statistic = pe.statistic(list(map(convert, lists)))
    assert statistic.to_dict() == {"networks": 2, "degree": {"a": 3, "b": 4, "c": 3}}


def test_nodes_can_be_tuples():
    grid = nx.grid_2d_graph(2, 3)
    assert len(pe.read(list(grid.edges)).nodes) == 6
    assert len(pe.read(list(map(list, grid.edges)), nodes=grid).edges) == 7


def test_an_ignored_third_item_gives_a_notice():
    with pytest.warns(pe.DataNotice, match="Ignored the third item"):
        assert len(pe.read([("a", "b", "c"), ("d", "e", "f")]).edges) == 2


def test_a_view_of_arcs_is_directed():
    assert pe.read(nx.DiGraph(EDGES).edges).directed


def test_an_incomplete_bipartite_attribute_gives_a_notice():
    graph = build_graph(nx.Graph, EDGES)
    nx.set_node_attributes(graph, {"Al": 0, "Bo": 1}, "bipartite")
    with pytest.warns(pe.DataNotice, match="one mode"):
        assert pe.read(graph).kind == "undirected"
