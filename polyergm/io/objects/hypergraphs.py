"""Readers of hyperedge lists, XGI hypergraphs and the Hypergraph Interchange Format (HIF)."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from polyergm.data.labels import find_suspicious_labels
from polyergm.data.nodes import NodeSet, is_missing, validate_labels
from polyergm.data.rationals import check_unmasked
from polyergm.data.raw_edges import RawHyperedges
from polyergm.errors import InputError
from polyergm.io.objects.edge_lists import factorize_labels
from polyergm.io.options import ReadOptions
from polyergm.io.tables.hyperedge_tables import (
    build_layout_error,
    group_membership_rows,
    parse_hyperedge_frame,
    split_members,
)
from polyergm.io.tables.weights import parse_numeric_cell
from polyergm.io.text.hyperedge_files import parse_hyperedge_text
from polyergm.utils.formatting import format_label


def read_hyperedge_object(source: Any, read_options: ReadOptions) -> RawHyperedges:
    """Read a table, an array or a list in the layout that `read_options` declares."""
    if hasattr(source, "columns"):
        return read_hyperedge_rows(parse_hyperedge_frame(source, read_options))
    if read_options.layout == "memberships":
        check_unmasked(source, "The membership list")
        return read_hyperedge_rows(group_membership_rows(source))
    has_two_columns = getattr(source, "shape", ())[1:] == (2,)
    if read_options.is_data_independent and read_options.layout is None and has_two_columns:
        raise build_layout_error()
    return read_hyperedge_rows(source)


def read_hyperedge_rows(edges: Any, nodes: NodeSet | None = None) -> RawHyperedges:
    """Read sets or sequences of labels, or a table with one hyperedge per row, padded or not."""
    check_unmasked(edges, "The hyperedge list")
    _check_undirected(edges)
    if hasattr(edges, "columns"):
        edges = parse_hyperedge_frame(edges, ReadOptions())
    elif hasattr(edges, "to_list"):
        edges = split_members(edges.to_list())
    elif hasattr(edges, "members"):
        edges = edges.members()
    if isinstance(edges, str | bytes) or not isinstance(edges, Iterable):
        raise InputError(
            f"A hyperedge list must be a sequence of sets of nodes, got {format_label(edges)}."
        )
    members: Any
    if isinstance(edges, np.ndarray) and edges.ndim == 2:
        members = edges.ravel()
        sizes = np.full(len(edges), edges.shape[1])
    else:
        rows = list(edges.values() if isinstance(edges, Mapping) else edges)
        _check_row_types(rows)
        # Sorting makes the node order independent of the hash seed.
        rows = [sorted(row, key=str) if isinstance(row, set | frozenset) else row for row in rows]
        members = list(chain.from_iterable(rows))
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
    labels, (member_indices,) = factorize_labels([members])
    return RawHyperedges(NodeSet((labels,)), member_indices, sizes).align_to_node_list(nodes)


def read_hyperedge_text(text: str, read_options: ReadOptions) -> RawHyperedges:
    rows, notes = parse_hyperedge_text(text, read_options)
    hyperedges = read_hyperedge_rows(rows)
    label_notes: Iterable[str] = ()
    if not read_options.node_list:
        label_notes = find_suspicious_labels(list(map(str, hyperedges.nodes.labels)))
    return replace(hyperedges, notes=(*label_notes, *notes), form="a list of hyperedges")


def read_xgi_hypergraph(hypergraph: Any) -> RawHyperedges:
    _check_undirected(hypergraph.edges)
    if hasattr(hypergraph, "add_simplex"):
        raise InputError(
            "A simplicial complex holds every subset of each simplex, so its hyperedges are not "
            "independent. For its largest ones, pass xgi.from_max_simplices(complex)."
        )
    nodes = _build_node_set({node: hypergraph.nodes[node] for node in hypergraph.nodes})
    weights = {edge: hypergraph.edges[edge].get("weight", 1) for edge in hypergraph.edges}
    hyperedges = read_hyperedge_rows(hypergraph.edges.members(), nodes)
    return replace(hyperedges, weighted_count=_count_weights(weights.items()))


def read_hif(content: Mapping[str, Any]) -> RawHyperedges:
    """Read a parsed HIF document: a list of incidences, and optional lists of nodes and edges."""
    if content.get("network-type", "undirected") != "undirected":
        raise InputError(
            f"The HIF file's network-type is {format_label(content['network-type'])}, and the "
            "models take undirected hypergraphs."
        )
    try:
        node_attributes = {
            record["node"]: dict(record.get("attrs") or {}) for record in content.get("nodes", ())
        }
        edge_weights = {
            record["edge"]: _get_hif_weight(record) for record in content.get("edges", ())
        }
        # For each hyperedge, the weight of each member.
        incidences: dict[Any, dict[Any, Any]] = {edge: {} for edge in edge_weights}
        is_directed = any(record.get("direction") is not None for record in content["incidences"])
        for record in content["incidences"]:
            incidences.setdefault(record["edge"], {})[record["node"]] = _get_hif_weight(record)
            node_attributes.setdefault(record["node"], {})
    except AttributeError, KeyError, TypeError, ValueError:
        raise InputError(
            'In HIF, "incidences" must be a list of objects that each have an "edge" and a "node", '
            'and "nodes" and "edges" lists of objects that each have one of the two.'
        ) from None
    if any(map(is_missing, incidences)):
        raise InputError('In the HIF file, an "edge" is empty, null or NaN.')
    if is_directed:
        raise InputError(
            'The HIF file\'s incidences have a "direction", and the models take undirected '
            'hypergraphs. To ignore the directions, remove "direction" from the incidences.'
        )
    incidence_weights = (
        (edge, weight)
        for edge, members in incidences.items()
        for weight in members.values()
        if weight != 1
    )
    weighted_count = _count_weights(chain(edge_weights.items(), incidence_weights))
    nodes = _build_node_set(node_attributes)
    hyperedges = read_hyperedge_rows(map(list, incidences.values()), nodes)
    text_labels = [label for label in node_attributes if isinstance(label, str)]
    notes = tuple(find_suspicious_labels(text_labels))
    return replace(hyperedges, weighted_count=weighted_count, notes=notes, form="HIF")


def _get_hif_weight(record: Mapping[str, Any]) -> Any:
    return record.get("weight", (record.get("attrs") or {}).get("weight", 1))


def _check_undirected(edges: Any) -> None:
    if hasattr(edges, "dimembers"):
        raise InputError("This hypergraph is directed, and the models take undirected ones.")


def _check_row_types(rows: list[Any]) -> None:
    for row_type in set(map(type, rows)):
        if issubclass(row_type, str | bytes | Mapping) or not issubclass(row_type, Iterable):
            index = list(map(type, rows)).index(row_type)
            raise InputError(f"Hyperedge {index + 1} is {format_label(rows[index])}, not a set.")


def _build_node_set(attributes_by_label: Mapping[Any, Mapping[str, Any]]) -> NodeSet:
    labels = validate_labels(attributes_by_label)
    return NodeSet.from_records(labels, list(attributes_by_label.values()))


def _count_weights(weights: Iterable[tuple[Any, Any]]) -> int:
    """Count the (hyperedge id, weight) pairs with a weight other than 1, refusing invalid ones."""
    count = 0
    for edge, weight in weights:
        value = parse_numeric_cell(weight)
        if value is None or not value >= 0:
            raise InputError(
                f"A weight must be a number >= 0, got {format_label(repr(weight))} in the "
                f"hyperedge {format_label(edge)}. Remove it, and list unobserved hyperedges in "
                "missing=."
            )
        count += value != 1
    return count
