"""The reader of statnet's `network` objects in R's .rds, .rda and .RData files.

A network is a list of its edges "mel", its vertex attributes "val" and its own attributes "gal".
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from polyergm.data.network import Network
from polyergm.data.nodes import NodeSet
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.formats.graph_records import select_graph
from polyergm.io.formats.r_serialization import parse_r_file
from polyergm.io.formats.r_values import RValue
from polyergm.io.integer_labels import describe_id_fallback
from polyergm.io.objects.edge_attributes import AttributedEdges
from polyergm.io.objects.graphs import EdgeAttribute, build_declared_edges
from polyergm.io.options import ReadOptions
from polyergm.io.streams import FilePath, get_encoding, get_source_name, translate_read_errors
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label, format_list

_FORM = "statnet network"
# R's names for the encoding of the C locale, in which a string can hold any bytes.
_ASCII_ENCODINGS = (None, "ANSI_X3.4-1968", "ASCII", "US-ASCII")


def read_networks(path: FilePath, read_options: ReadOptions) -> RawEdges | tuple[RawEdges, ...]:
    """Read the selected network of an R file, or each network of a list."""
    parsed, is_workspace = parse_r_file(path)
    encoding = parsed.extra.encoding
    is_declared = encoding not in _ASCII_ENCODINGS
    root = RValue(parsed.object, str(encoding) if is_declared else get_encoding())
    source_name = get_source_name(path)
    with translate_read_errors(path):
        try:
            objects = dict(root.iter_pairs()) if is_workspace else {"": root}
            return _read_selected_object(objects, source_name, read_options)
        except InputError, UnicodeError:
            raise
        except LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError:
            raise InputError(f"{source_name} holds a malformed network object.") from None


def _is_network(value: RValue) -> bool:
    # A networkLite inherits from network, and has another structure.
    return "network" in value.classes and "mel" in value.names


def _is_network_list(value: RValue) -> bool:
    return value.is_list and bool(value.items) and all(map(_is_network, value.items))


def _read_selected_object(
    objects: dict[str, RValue], source_name: str, read_options: ReadOptions
) -> RawEdges | tuple[RawEdges, ...]:
    names = [
        name for name, value in objects.items() if _is_network(value) or _is_network_list(value)
    ]
    if not names:
        descriptions = [
            f"{name or 'an object'} of class {value.classes[0]}" for name, value in objects.items()
        ]
        raise InputError(
            f"{source_name} must hold a statnet network or a list of them, got "
            f"{format_list(descriptions) or 'no object'}. Convert it in R with as.network(), or "
            "save it as CSV."
        )
    index, relation, read_options = _select_named(names, read_options)
    value = objects[names[index]]
    if not _is_network(value):
        if read_options.relation is None:
            networks = tuple(_read_network(item, read_options) for item in value.items)
            return tuple(replace(edges, relation=relation) for edges in networks)
        item_names = value.names or [str(index + 1) for index in range(len(value.items))]
        index, item_name, read_options = _select_named(item_names, read_options)
        value = value.items[index]
        relation = ", ".join(filter(None, [relation, item_name]))
    edges = _read_network(value, read_options)
    return replace(edges, relation=", ".join(filter(None, [relation, edges.relation])))


def _select_named(names: Sequence[str], read_options: ReadOptions) -> tuple[int, str, ReadOptions]:
    """Select as `select_graph` does, where `relation` may also name the only object."""
    relation = read_options.relation
    keys = list(relation) if isinstance(relation, list | tuple) else [relation]
    if len(names) == 1 and keys[:1] == [names[0]]:
        return 0, names[0], replace(read_options, relation=keys[1:] or None)
    return select_graph(names, read_options, "networks")


def _read_network(network: RValue, read_options: ReadOptions) -> RawEdges:
    parts = network.to_dict()
    properties = parts["gal"].to_dict()
    flags = {
        name: properties[name].to_scalar() if name in properties else False
        for name in ("directed", "hyper", "bipartite")
    }
    if flags["hyper"]:
        raise InputError(
            "The network must have hyper=FALSE, got hyper=TRUE. Save its hyperedges as text, one "
            "on each line."
        )
    vertex_records = [_to_record(vertex) for vertex in parts["val"].items]
    labels, notes = _get_labels(vertex_records, read_options)
    if "networkDynamic" in network.classes:
        notes.append("The network is dynamic, and has every tie that is active at any time.")
    nodes = NodeSet.from_records(labels, vertex_records)
    attributes = {name: values for name, values in nodes.attributes.items() if name != "na"}
    is_directed = bool(flags["directed"])
    edges, missing_pairs = _read_edges(parts["mel"], len(labels))
    edges = edges.select_relation(read_options, is_file=True)

    labels_by_mode: tuple[Sequence[Hashable], ...] = (labels,)
    if flags["bipartite"] is not False:
        row_count = _validate_row_count(flags["bipartite"], len(labels))
        labels_by_mode = labels[:row_count], labels[row_count:]
        missing_pairs = np.sort(missing_pairs, axis=0)
        if is_directed and read_options.directed is not False:
            notes.append("The network has two modes, so the directions of its ties are ignored.")
    nodes = NodeSet(labels_by_mode, attributes)
    covariates: dict[str, Any] = {
        name: EdgeAttribute(labels, edges.endpoints, is_directed, values)
        for name, values in edges.attributes.items()
    }
    for name, value in properties.items():
        if (covariate := _to_covariate(value, nodes)) is not None:
            covariates[name] = covariate
    pair_attributes = {name: (labels, covariate) for name, covariate in covariates.items()}

    weights = edges.parse_weights(read_options)
    raw_edges = build_declared_edges(
        replace(nodes, pair_attributes=pair_attributes),
        edges.endpoints,
        np.ones(len(edges.endpoints[0])) if weights is None else weights,
        is_directed,
        read_options,
        missing_pairs if missing_pairs.size else None,
    )
    return replace(
        raw_edges,
        notes=(*raw_edges.notes, *edges.notes, *notes),
        declares_missing=True,
        form=_FORM,
        relation=edges.relation,
    )


def _to_record(attribute_list: RValue) -> dict[str, Any]:
    return {name: value.to_scalar() for name, value in attribute_list.to_dict().items()}


def _get_labels(
    vertex_records: Sequence[dict[str, Any]], read_options: ReadOptions
) -> tuple[list[Hashable], list[str]]:
    """Return the vertex names if they are distinct, or else R's vertex numbers and any note."""
    names = [record.get("vertex.names") for record in vertex_records]
    labels: list[Hashable] = list(map(_to_label, names))
    if None not in labels and len(set(labels)) == len(labels):
        return labels, []
    has_names = any(name is not None for name in names)
    notes = [describe_id_fallback(read_options, "vertex name")] if has_names else []
    return list(range(1, len(names) + 1)), notes


def _to_label(name: Any) -> Hashable:
    if isinstance(name, float) and name.is_integer():
        return int(name)
    return str(name) if isinstance(name, str) else name


def _validate_row_count(value: Any, node_count: int) -> int:
    if value is True or value not in range(node_count + 1):
        raise InputError(
            "The network attribute bipartite must be FALSE or the size of the first mode, from 0 "
            f"to {node_count:,}, got {format_label(value)}."
        )
    return int(value)


def _read_edges(edge_list: RValue, node_count: int) -> tuple[AttributedEdges, Array]:
    """Return the observed edges, and the endpoints of those with na=TRUE as a (2, k) array."""
    # A deleted edge remains in the list as NULL.
    edges = [edge.to_dict() for edge in edge_list.items if not edge.is_null]
    numbers = np.array(
        [[edge[end].to_scalar() for edge in edges] for end in ("outl", "inl")], float
    )
    if numbers.ndim != 2 or not np.isin(numbers, np.arange(1, node_count + 1)).all():
        raise InputError(f"Each endpoint of an edge must be a vertex from 1 to {node_count:,}.")
    endpoints = numbers.astype(np.int64) - 1
    records = [_to_record(edge["atl"]) if "atl" in edge else {} for edge in edges]
    # An edge whose flag is itself NA is not known to be observed.
    is_missing = np.array([record.pop("na", False) not in (False, 0) for record in records], bool)
    records = [records[index] for index in np.flatnonzero(~is_missing).tolist()]
    names = dict.fromkeys(name for record in records for name in record)
    attributes = {name: [record.get(name) for record in records] for name in names}
    tails, heads = endpoints[:, ~is_missing]
    return AttributedEdges((tails, heads), attributes), endpoints[:, is_missing]


def _to_covariate(value: RValue, nodes: NodeSet) -> Any:
    """Convert a network attribute that `edgecov` can use, and return None for any other."""
    if _is_network(value):
        parts = value.to_dict()
        edges, missing_pairs = _read_edges(parts["mel"], len(parts["val"].items))
        if len(parts["val"].items) != len(nodes) or missing_pairs.size:
            return None
        is_directed = bool(parts["gal"].to_dict()["directed"].to_scalar())
        tails, heads = np.sort(edges.endpoints, axis=0) if nodes.is_two_mode else edges.endpoints
        return Network(nodes.without_attributes, tails, heads, is_directed)
    if not (value.is_numeric and "dim" in value.attributes):
        return None
    # As in R, the entries follow the order of the vertices, whatever the dimnames are.
    matrix = value.to_matrix()
    if not nodes.is_two_mode:
        return matrix
    if matrix.shape != nodes.adjacency_shape:
        return None
    rows, columns = np.nonzero(matrix)
    # A weighted network keeps the labels, which nodes= can reorder within each mode.
    values = matrix[rows, columns].astype(float)
    return Network(nodes.without_attributes, rows, columns + len(matrix), False, counts=values)
