"""Readers of graphs that list their nodes: networkx and igraph objects, and parsed graph files."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from polyergm.data.attributes import merge_attributes
from polyergm.data.blocks import is_scalar
from polyergm.data.nodes import NodeSet, check_mode_count, to_python_values, validate_labels
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.objects.edge_attributes import AttributedEdges, validate_weights
from polyergm.io.objects.edge_lists import orient_two_mode_edges
from polyergm.io.options import ReadOptions
from polyergm.io.tables.weights import apply_weights
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_list

ONE_MODE_HINT = "To count the pairs within a mode as possible ties, read it with bipartite=False."

_get_values = methodcaller("values")


@dataclass(frozen=True, eq=False)
class EdgeAttribute:
    """One value for each edge of a graph, whose endpoints are indices into `labels`."""

    labels: Sequence[Hashable]
    endpoints: tuple[Array, Array]
    directed: bool
    values: Sequence[Any]

    def to_raw_edges(self, read_options: ReadOptions) -> RawEdges:
        """Return the edges on the node list, with this attribute as their weights."""
        tails, heads = self.endpoints
        node_list = read_options.node_list
        if read_options.is_two_mode and node_list is not None:
            edges = orient_two_mode_edges(self.labels, self.labels, tails, heads, node_list)
        else:
            edges = RawEdges(NodeSet((self.labels,)), tails, heads, self.directed)
        return apply_weights(edges.align_to_node_list(node_list), self.values, keep_values=True)


def read_networkx_graph(graph: Any, read_options: ReadOptions) -> RawEdges:
    """Read a networkx graph from its adjacency dicts, which is faster than its edge view."""
    adjacency = dict(graph.adjacency())
    labels = list(adjacency)
    get_index = dict(zip(labels, range(len(labels)), strict=True)).__getitem__
    neighbor_maps = adjacency.values()
    neighbor_counts = np.fromiter(map(len, neighbor_maps), np.int64, len(labels))
    tails = np.arange(len(labels)).repeat(neighbor_counts)
    heads = np.fromiter(map(get_index, chain.from_iterable(neighbor_maps)), np.int64, len(tails))

    def iter_pair_data() -> Iterator[Any]:
        """Yield each adjacent pair's attributes, or in a multigraph its dict of edges by key."""
        return chain.from_iterable(map(_get_values, neighbor_maps))

    edge_data = iter_pair_data()
    if graph.is_multigraph():
        multiplicities = np.fromiter(map(len, iter_pair_data()), np.int64)
        tails, heads = np.repeat(tails, multiplicities), np.repeat(heads, multiplicities)
        edge_data = chain.from_iterable(map(_get_values, edge_data))
    is_directed = graph.is_directed()
    # An undirected edge is in the adjacency of both of its endpoints.
    mask = np.ones(len(tails), bool) if is_directed else tails <= heads
    edge_records = list(compress(edge_data, mask.tolist())) if any(iter_pair_data()) else []
    node_records = list(map(itemgetter(1), graph.nodes(data=True)))
    nodes = NodeSet.from_records(to_python_values(labels), node_records)
    return build_edges_from_records(
        nodes,
        (tails[mask], heads[mask]),
        edge_records,
        is_directed,
        node_modes=nodes.attributes.get("bipartite", []),
        read_options=read_options,
        graph_attributes=graph.graph,
    )


def read_igraph_graph(graph: Any, read_options: ReadOptions) -> RawEdges:
    node_attributes = {name: graph.vs[name] for name in graph.vs.attributes()}
    labels = validate_labels(node_attributes.get("name", range(graph.vcount())))
    nodes = NodeSet((labels,), node_attributes)
    endpoints = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int64)
    edge_attributes = {name: graph.es[name] for name in graph.es.attributes()}
    edges = AttributedEdges((endpoints[::2], endpoints[1::2]), edge_attributes)
    return _read_attributed_graph(
        nodes,
        edges.select_relation(read_options, is_file=False),
        graph.is_directed(),
        node_modes=node_attributes.get("bipartite", node_attributes.get("type", [])),
        read_options=read_options,
        graph_attributes={name: graph[name] for name in graph.attributes()},
    )


def build_edges_from_records(
    nodes: NodeSet,
    endpoints: tuple[Array, Array],
    edge_records: Sequence[Mapping[Any, Any]],
    is_directed: bool,
    node_modes: Sequence[Any],
    read_options: ReadOptions,
    graph_attributes: Mapping[Any, Any] | None = None,
    is_file: bool = False,
) -> RawEdges:
    """Build the edges of a graph from one mapping of attributes per edge.

    `node_modes` holds the node attribute that may mark two modes as 0 and 1, or is empty.
    """
    edge_attributes = {
        str(name): [record.get(name) for record in edge_records]
        for name in dict.fromkeys(chain.from_iterable(edge_records))
    }
    edges = AttributedEdges(endpoints, edge_attributes).select_relation(read_options, is_file)
    return _read_attributed_graph(
        nodes, edges, is_directed, node_modes, read_options, graph_attributes or {}
    )


def build_declared_edges(
    nodes: NodeSet,
    endpoints: tuple[Array, Array],
    weights: Array,
    directed: bool | None,
    read_options: ReadOptions,
    missing_pairs: Array | None = None,
) -> RawEdges:
    """Build the edges among nodes that a file declares, in one mode or in two."""
    validate_weights(nodes, endpoints, weights, read_options)
    tails, heads = endpoints
    dropped = {"weights": int(np.count_nonzero((weights != 1) & (tails != heads)))}
    if nodes.is_two_mode:
        tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
        row_count = len(nodes.labels_by_mode[0])
        is_within_mode = (tails >= row_count) | (heads < row_count)
        if is_within_mode.any():
            index = is_within_mode.argmax()
            pair = nodes.format_pair(tails[index], heads[index])
            raise InputError(f"The file has two modes, and the tie {pair} is within one.")
        directed = None
    elif read_options.is_two_mode and missing_pairs is None:
        return _build_graph_edges(nodes, endpoints, [], bool(directed), weights, read_options)
    edges = RawEdges(
        nodes, tails, heads, directed, dropped, weights=weights, missing_pairs=missing_pairs
    )
    return merge_modes(edges, read_options).align_to_node_list(read_options.node_list)


def merge_modes(edges: RawEdges, read_options: ReadOptions) -> RawEdges:
    """Under bipartite=False, return two-mode edges on one mode: the rows and then the columns."""
    nodes = edges.nodes
    if read_options.bipartite is not False or not nodes.is_two_mode:
        return edges
    if nodes.has_shared_labels:
        rows, columns = nodes.labels_by_mode
        shared_labels = sorted(map(str, set(rows).intersection(columns)))
        raise InputError(
            "With bipartite=False every node needs its own label, and "
            f"{format_list(shared_labels)} name both rows and columns. Rename one side."
        )
    return replace(edges, nodes=replace(nodes, labels_by_mode=(nodes.labels,)), directed=False)


def _read_attributed_graph(
    nodes: NodeSet,
    edges: AttributedEdges,
    is_directed: bool,
    node_modes: Sequence[Any],
    read_options: ReadOptions,
    graph_attributes: Mapping[Any, Any],
) -> RawEdges:
    weights = edges.parse_weights(read_options)
    validate_weights(nodes, edges.endpoints, weights, read_options)
    nodes = _add_pair_attributes(nodes, edges, is_directed, graph_attributes)
    raw_edges = _build_graph_edges(
        nodes, edges.endpoints, node_modes, is_directed, weights, read_options
    )
    return replace(raw_edges, notes=(*raw_edges.notes, *edges.notes), relation=edges.relation)


def _add_pair_attributes(
    nodes: NodeSet, edges: AttributedEdges, is_directed: bool, graph_attributes: Mapping[Any, Any]
) -> NodeSet:
    """Store the possible covariates. A graph attribute overrides an edge attribute of its name."""
    if not (graph_attributes or edges.attributes):
        return nodes
    labels = nodes.labels_by_mode[0]
    pair_attributes: dict[str, tuple[Sequence[Hashable], Any]] = {}
    for name, values in edges.attributes.items():
        pair_attributes[name] = labels, EdgeAttribute(labels, edges.endpoints, is_directed, values)
    for name, value in graph_attributes.items():
        if not is_scalar(value):
            pair_attributes[str(name)] = labels, value
    return replace(nodes, pair_attributes=pair_attributes)


def _build_graph_edges(
    nodes: NodeSet,
    endpoints: tuple[Array, Array],
    node_modes: Sequence[Any],
    is_directed: bool,
    weights: Array | None,
    read_options: ReadOptions,
) -> RawEdges:
    """Build the edges of a graph in one mode or two, as the options and `node_modes` imply."""
    labels = nodes.labels_by_mode[0]
    tails, heads = endpoints
    dropped = {"weights": 0 if weights is None else int((weights != 1).sum())}
    has_modes = len(node_modes) == len(labels) and all(mode in (0, 1) for mode in node_modes)
    is_two_mode = read_options.is_two_mode
    if has_modes and labels and not is_directed:
        is_two_mode = _detect_two_modes(endpoints, node_modes, read_options)

    if not is_two_mode:
        notes: tuple[str, ...] = ()
        may_have_modes = read_options.is_two_mode is None
        if may_have_modes and 0 < sum(mode == 1 for mode in node_modes) < len(labels):
            notes = (
                "The node attribute that marks the sides does not make an undirected two-mode "
                "network, so it has one mode.",
            )
        edges = RawEdges(nodes, tails, heads, is_directed, dropped, notes, weights=weights)
        return edges.align_to_node_list(read_options.node_list)

    node_list = read_options.node_list
    if node_list is None:
        if not has_modes:
            raise InputError(
                "A two-mode network needs the side of each node. Set the node attribute "
                '"bipartite" to 0 on the rows and 1 on the columns (in igraph, "type"), '
                'or give nodes={"rows": ..., "columns": ...}.'
            )
        rows = [label for label, mode in zip(labels, node_modes, strict=True) if mode == 0]
        columns = [label for label, mode in zip(labels, node_modes, strict=True) if mode == 1]
        node_list = NodeSet((rows, columns))
    check_mode_count(node_list, is_two_mode=True)
    edges = orient_two_mode_edges(labels, labels, tails, heads, merge_attributes(nodes, node_list))
    return replace(edges, dropped=dropped, weights=weights)


def _detect_two_modes(
    endpoints: tuple[Array, Array], node_modes: Sequence[Any], read_options: ReadOptions
) -> bool:
    """Return whether an undirected graph whose nodes are all marked 0 or 1 has two modes."""
    # In a release the model decides, since one tie can make a graph not bipartite.
    may_contradict_model = (
        read_options.bipartite is None
        and read_options.model_kind == "undirected"
        and not read_options.is_data_independent
        and read_options.value_name is None
    )
    if read_options.is_two_mode is not None and not may_contradict_model:
        return read_options.is_two_mode
    tails, heads = endpoints
    is_column = np.array(node_modes, bool)
    is_two_mode = bool(is_column.any() and (is_column[tails] != is_column[heads]).all())
    if is_two_mode and may_contradict_model:
        raise InputError(
            "The node attribute that marks the sides makes this a two-mode network, and the "
            f"model is for one mode. {ONE_MODE_HINT}"
        )
    return is_two_mode
