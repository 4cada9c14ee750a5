"""The readers behind the `Network.from_*` methods, each for one declared layout."""

from typing import Any

from polyergm.data.network import Hypergraph, Network
from polyergm.io.objects.adapters import convert_arrow
from polyergm.io.objects.edge_lists import read_edge_frame, read_edge_rows
from polyergm.io.objects.hypergraphs import read_hyperedge_rows
from polyergm.io.objects.matrices import read_adjacency_matrix, read_biadjacency_matrix
from polyergm.io.options import ReadOptions
from polyergm.io.simplification import build_simple_hypergraph, build_simple_network
from polyergm.io.tables.node_lists import read_node_list


def build_network_from_edges(
    edges: Any, nodes: Any, directed: bool | None, bipartite: bool | None
) -> Network:
    read_options = ReadOptions(read_node_list(nodes), directed=directed, bipartite=bipartite)
    edges = convert_arrow(edges)
    if hasattr(edges, "columns"):
        raw_edges = read_edge_frame(edges, read_options)
    else:
        raw_edges = read_edge_rows(edges, read_options, is_weighted=True)
    return build_simple_network(raw_edges, read_options)


def build_network_from_adjacency(matrix: Any, nodes: Any, directed: bool | None) -> Network:
    read_options = ReadOptions(read_node_list(nodes), directed=directed)
    raw_edges = read_adjacency_matrix(convert_arrow(matrix), read_options)
    return build_simple_network(raw_edges, read_options)


def build_network_from_biadjacency(matrix: Any, nodes: Any) -> Network:
    read_options = ReadOptions(read_node_list(nodes))
    raw_edges = read_biadjacency_matrix(convert_arrow(matrix), read_options)
    return build_simple_network(raw_edges, read_options)


def build_network_from_hyperedges(edges: Any, nodes: Any) -> Hypergraph:
    hyperedges = read_hyperedge_rows(edges)
    return build_simple_hypergraph(hyperedges, ReadOptions(read_node_list(nodes)))
