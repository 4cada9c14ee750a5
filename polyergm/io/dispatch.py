"""Dispatch of one source to its reader, by duck typing, so that no other library is imported."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from numbers import Real
from typing import Any, get_args

import numpy as np

from polyergm.data.blocks import is_scalar
from polyergm.data.network import Hypergraph, Network
from polyergm.data.nodes import MODE_NAMES, NetworkKind, PositionalKeys, to_node_set
from polyergm.data.raw_edges import RawEdges, RawHyperedges
from polyergm.data.statistic import Statistic
from polyergm.errors import InputError
from polyergm.io.cell_values import check_table_shape, read_cell_values
from polyergm.io.objects import edge_lists, graphs, hypergraphs, layout_detection
from polyergm.io.objects.adapters import drop_edge_keys, has_edge_keys
from polyergm.io.options import ReadOptions
from polyergm.io.source_types import has_node_list, is_path, is_sample, is_xgi
from polyergm.io.streams import is_file_source
from polyergm.io.tables.hyperedge_tables import is_member_list

# A Network comes only from a table that is too large for its ties to be held in memory.
# A tuple is a sample of networks in one file.
type Content = RawEdges | RawHyperedges | Statistic | Network | tuple[RawEdges, ...]

# The number of leading items of a column that are inspected for lists of members.
_INSPECTED_ITEM_COUNT = 100


def read_content(source: Any, read_options: ReadOptions) -> Content:
    """Read one file or Python object, without simplifying its ties."""
    if is_file_source(source):
        from polyergm.io.file_formats import ParsedObject
        from polyergm.io.files import read_file_content

        content = read_file_content(source, read_options)
        if isinstance(content, ParsedObject):
            return read_content(content.value, read_options)
        return content
    if isinstance(source, Statistic):
        return source if read_options.node_list is None else _align_statistic(source, read_options)
    if read_options.expects_cells and not _has_cell_blocks(source) and not has_node_list(source):
        return _read_cell_counts(source, read_options)
    if isinstance(source, Hypergraph):
        return source.to_raw_hyperedges()
    if isinstance(source, Network):
        edges = graphs.merge_modes(source.to_raw_edges(read_options.counts), read_options)
        return edges.align_to_node_list(read_options.node_list)
    return _read_foreign_object(source, read_options)


def _read_foreign_object(source: Any, read_options: ReadOptions) -> Content:
    """Read a built-in container, or an object of another library."""
    module_name = type(source).__module__
    type_name = type(source).__name__
    if is_xgi(source):
        return hypergraphs.read_xgi_hypergraph(source)
    if module_name.startswith("xgi.") and type_name.endswith("EdgeView"):
        return hypergraphs.read_hyperedge_rows(source)
    if type_name == "LazyFrame":
        source = source.collect()
    if read_options.model_kind == "hypergraph":
        if len(getattr(source, "shape", ())) == 2:
            return _read_hyperedge_table(source, read_options)
        if _is_column_of_lists(source):
            return hypergraphs.read_hyperedge_object(source, read_options)
    if hasattr(source, "columns"):
        return layout_detection.read_frame(source, read_options)
    if hasattr(source, "tocoo"):
        return layout_detection.read_matrix(source, read_options)
    if hasattr(source, "__array__"):
        return _read_array(source, read_options)
    if hasattr(source, "adjacency") and hasattr(source, "is_multigraph"):
        return graphs.read_networkx_graph(source, read_options)
    if hasattr(source, "get_edgelist"):
        return graphs.read_igraph_graph(source, read_options)
    if type_name.endswith(("DegreeView", "EdgeView", "EdgeDataView")):
        return _read_networkx_view(source, read_options)
    if module_name.startswith("networkx."):
        raise InputError(
            f"Cannot read a networkx {type_name}. Pass the graph, its edges or its degree view."
        )
    if isinstance(source, Mapping):
        return _read_mapping(source, read_options)
    return _read_iterable(source, read_options)


def _has_cell_blocks(source: Any) -> bool:
    """Return whether `source` is a log-linear statistic, not a mapping from cells to counts."""
    return isinstance(source, Mapping) and any(
        str(name).startswith(("counts", "margins")) or not is_scalar(values)
        for name, values in source.items()
    )


def _read_cell_counts(source: Any, read_options: ReadOptions) -> Statistic:
    if isinstance(source, list | tuple) and source and is_path(source[0]):
        raise InputError(
            "A log-linear model takes one file of counts. Add the tables up into one; for a "
            'sample of k tables, give {"counts": their total, "networks": k}.'
        )
    return _build_statistic({"counts": source}, read_options)


def _is_column_of_lists(source: Any) -> bool:
    is_column = len(getattr(source, "shape", ())) == 1
    return is_column and any(map(is_member_list, islice(source, _INSPECTED_ITEM_COUNT)))


def _read_hyperedge_table(table: Any, read_options: ReadOptions) -> RawHyperedges:
    is_ambiguous = read_options.layout is None and min(table.shape) > 2
    if hasattr(table, "tocoo") or (is_ambiguous and _has_only_binary_cells(table)):
        raise InputError(
            "This looks like an incidence matrix, whose rows could be nodes or hyperedges. "
            "Pass a list of hyperedges, each a set of nodes."
        )
    return hypergraphs.read_hyperedge_object(table, read_options)


def _has_only_binary_cells(table: Any) -> bool:
    cells = np.asarray(table).flat
    return all(isinstance(cell, Real | np.bool_) and cell in (0, 1) for cell in cells)


def _read_networkx_view(view: Any, read_options: ReadOptions) -> RawEdges | Statistic:
    type_name = type(view).__name__
    is_directed = type_name.startswith(("Di", "In", "Out"))
    if "Edge" in type_name:
        edges = edge_lists.read_edge_rows(drop_edge_keys(view), read_options)
        return replace(edges, directed=is_directed)
    if is_directed:
        raise InputError("These are degrees of a directed graph. Pass the graph itself.")
    return _build_statistic({"degree": view}, read_options)


def _read_mapping(mapping: Mapping[Any, Any], read_options: ReadOptions) -> Content:
    """Read a statistic, a hypergraph in HIF, or the output of `Network.to_dict`."""
    if "incidences" in mapping:
        return hypergraphs.read_hif(mapping)
    is_network = set(mapping) - {"missing"} == {"kind", "nodes", "edges"}
    if is_network and mapping["kind"] in get_args(NetworkKind):
        return _read_network_dict(mapping, read_options)
    if "nodes" in mapping or "links" in mapping:
        raise InputError(
            "This is a graph or a saved result, not a statistic. "
            "Load a graph with the library that wrote it, and pass that."
        )
    has_degrees = any(str(name).lower().startswith("deg") for name in mapping)
    if read_options.model_kind == "hypergraph" and mapping and not has_degrees:
        raise InputError(
            'A mapping is read as a statistic, such as {"degree": ...}. If its values are the '
            "hyperedges, pass list(mapping.values())."
        )
    return _build_statistic(mapping, read_options)


def _read_network_dict(
    mapping: Mapping[str, Any], read_options: ReadOptions
) -> RawEdges | RawHyperedges:
    kind = mapping["kind"]
    nodes = to_node_set(mapping["nodes"])
    if kind == "hypergraph":
        if "missing" in mapping:
            raise InputError('A hypergraph has no key "missing". Use the model\'s missing=.')
        return hypergraphs.read_hyperedge_rows(mapping["edges"], nodes)
    stored_options = ReadOptions(nodes, bipartite=kind == "bipartite")
    edges = edge_lists.read_edge_rows(mapping["edges"], stored_options, is_weighted=True)
    if "missing" in mapping:
        missing = edge_lists.read_edge_rows(mapping["missing"], stored_options)
        missing_pairs = np.vstack([missing.tails, missing.heads])
        edges = replace(edges, missing_pairs=missing_pairs, declares_missing=True)
    return replace(edges, directed=kind == "directed").align_to_node_list(read_options.node_list)


def _build_statistic(blocks: Mapping[Any, Any], read_options: ReadOptions) -> Statistic:
    if "counts" in blocks:
        cells = read_cell_values(blocks["counts"])
        check_table_shape("counts", cells.shape, "the model", read_options.table_shape)
        blocks = {**blocks, "counts": cells}
    if read_options.has_unaligned_blocks or not {"n", "counts", "margins"}.isdisjoint(blocks):
        return Statistic.from_unaligned_blocks(blocks, read_options.node_list)
    is_two_mode = set(MODE_NAMES) <= set(blocks)
    return Statistic.from_blocks(blocks, read_options.get_node_list(is_two_mode))


def _align_statistic(statistic: Statistic, read_options: ReadOptions) -> Statistic:
    """Apply the node list to a statistic: label it if it is unlabeled, and else reorder it."""
    blocks = statistic.to_exact_blocks()
    for name, labels in statistic.labels_by_block.items():
        if not isinstance(labels, range | PositionalKeys):
            blocks[name] = dict(zip(labels, blocks[name], strict=True))
    return replace(
        _build_statistic(blocks, read_options),
        has_float_source=statistic.has_float_source,
        notes=statistic.notes,
        log_base_measure=statistic.log_base_measure,
        table_shape=statistic.table_shape,
        missing=statistic.missing,
    )


def _read_iterable(source: Any, read_options: ReadOptions) -> Content:
    """Read a sequence of degrees, edges, hyperedges or rows of a matrix."""
    if not isinstance(source, Iterable) or isinstance(source, bytes):
        raise InputError(
            f"Cannot read a {type(source).__name__}. Pass a path, a graph, an edge table, "
            'a matrix, a list of edges, or a statistic such as {"degree": [1, 2, 2, 1]}.'
        )
    items = list(source)
    if items and is_scalar(items[0]):
        # A set is passed on unchanged, so that it is refused for having no order.
        degrees = source if isinstance(source, set) else items
        return _build_statistic({"degree": degrees}, read_options)
    if is_sample(items, read_options):
        raise InputError("A sample of networks must be given as one list, not nested or in a file.")
    if read_options.model_kind == "hypergraph":
        return hypergraphs.read_hyperedge_object(items, read_options)
    is_empty = not items and read_options.node_list is None
    if is_empty and read_options.model_kind in (None, "undirected"):
        return _build_statistic({"degree": []}, read_options)
    if read_options.counts and not read_options.is_data_independent and has_edge_keys(items):
        return _read_keyed_edges(items, read_options)
    return layout_detection.read_row_list(items, read_options)


def _read_keyed_edges(rows: list[Any], read_options: ReadOptions) -> RawEdges:
    """Read triples whose third items are the keys of a multigraph's parallel edges."""
    if not any(row[2] for row in rows):
        raise InputError(
            "The third item of every edge is 0: a count, or a multigraph's key. For keys, pass "
            "the graph or the pairs alone. For counts, write 0.0."
        )
    edges = edge_lists.read_edge_rows([row[:2] for row in rows], read_options)
    note = "Read the third item of each edge as a multigraph's key, not as a count."
    return replace(edges, notes=(*edges.notes, note))


def _read_array(array: Any, read_options: ReadOptions) -> RawEdges | Statistic:
    if getattr(getattr(array, "index", None), "nlevels", 1) > 1:
        raise InputError(
            "This Series is indexed by pairs. To read them as ties, use reset_index()."
        )
    dimension_count = np.ndim(array)
    if dimension_count == 1:
        return _build_statistic({"degree": array}, read_options)
    if dimension_count != 2:
        raise InputError(f"An array with {dimension_count} dimensions is not a network.")
    return layout_detection.read_array(array, read_options)
