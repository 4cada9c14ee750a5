"""Readers of edge lists and edge tables, which convert labels to node indices."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from operator import itemgetter
from typing import Any

import numpy as np

from polyergm.data.labels import check_endpoint_labels, is_default_numbering
from polyergm.data.nodes import (
    NodeSet,
    check_known_labels,
    check_mode_count,
    is_missing,
    sort_numeric_labels,
    to_python_values,
)
from polyergm.data.rationals import check_unmasked
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import IntegerLabels
from polyergm.io.objects.adapters import drop_edge_keys
from polyergm.io.objects.edge_attributes import select_relation_rows
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import (
    ADJACENCY_HINT,
    EdgeColumns,
    detect_edge_columns,
    find_endpoint_columns,
    find_value_column,
    is_metadata_column,
)
from polyergm.io.tables.edge_kinds import get_direction
from polyergm.io.tables.endpoint_checks import (
    check_guessed_endpoints,
    check_one_tie_per_row,
    check_release_columns,
)
from polyergm.io.tables.weights import (
    TableColumn,
    apply_weight_candidate,
    apply_weights,
    build_unnamed_values_error,
    expects_integers,
    has_numeric_values,
    parse_numeric_column,
)
from polyergm.utils.arrays import MAX_SAFE_INT64, Array, factorize_integers, get_max_abs
from polyergm.utils.formatting import format_label, format_list


def read_edge_rows(
    edges: Iterable[Any], read_options: ReadOptions, is_weighted: bool = False
) -> RawEdges:
    """Read pairs, or triples that end in a weight or in a dict of attributes.

    `is_weighted` declares that a third item is a weight, even if it is an integer.
    """
    edges = drop_edge_keys(edges)
    check_unmasked(edges, "The edge list")
    if read_options.layout == "adjacency_list":
        from polyergm.io.tables.adjacency_lists import read_adjacency_list_rows

        return read_adjacency_list_rows(edges, read_options)
    if isinstance(edges, np.ndarray) and edges.ndim == 2 and edges.shape[1] in (2, 3):
        columns: list[TableColumn] = list(np.asarray(edges).T)
    elif isinstance(edges, str | bytes) or not isinstance(edges, Iterable):
        raise InputError(f"An edge list must be a sequence of pairs, got {format_label(edges)}.")
    else:
        rows = list(edges)
        if rows and hasattr(rows[0], "_fields") and find_endpoint_columns(rows[0]._fields):
            return _read_named_tuples(rows, read_options)
        columns, is_weighted = _transpose_rows(rows, read_options, is_weighted)
    raw_edges = _build_edges_from_labels(columns[0], columns[1], read_options)
    if len(columns) == 2:
        return raw_edges
    return _apply_third_items(raw_edges, columns[2], read_options, is_weighted)


def _read_named_tuples(rows: list[Any], read_options: ReadOptions) -> RawEdges:
    columns = dict(enumerate(zip(*rows, strict=True)))
    is_declared = read_options.layout == "edge_list"
    edge_columns = detect_edge_columns(rows[0]._fields, read_options.value_name, is_declared)
    return read_edge_columns(columns, replace(edge_columns, merges_kinds=True), read_options)


def _transpose_rows(
    rows: list[Any], read_options: ReadOptions, is_weighted: bool
) -> tuple[list[TableColumn], bool]:
    """Return the two or three columns of `rows`, and whether a third is known to hold weights."""
    row_types = set(map(type, rows))
    are_sequences = all(issubclass(row_type, tuple | list | np.ndarray) for row_type in row_types)
    if not are_sequences or not set(map(len, rows)) <= {2, 3}:
        rows = [_validate_row(row, number) for number, row in enumerate(rows, 1)]
    columns: list[TableColumn] = [list(map(itemgetter(index), rows)) for index in (0, 1)]
    if 3 not in map(len, rows):
        return columns, is_weighted
    third_items: list[Any] = [row[2] if len(row) == 3 else {} for row in rows]
    item_types = set(map(type, third_items))
    is_weighted |= all(issubclass(item_type, Mapping | float) for item_type in item_types)
    if not (is_weighted or read_options.counts) and 2 in map(len, rows):
        raise InputError(
            "Some edges have two items and some three. If they are hyperedges, read them with "
            f"hypergraph=True. If the third is a weight, give every edge one. {ADJACENCY_HINT}"
        )
    if any(issubclass(item_type, Mapping) for item_type in item_types):
        third_items = _extract_weights(third_items, read_options)
    return [*columns, third_items], is_weighted


def _validate_row(row: Any, number: int) -> tuple[Any, ...]:
    is_sequence = isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping)
    items = tuple(row) if is_sequence else ()
    if len(items) not in (2, 3):
        raise InputError(
            f"Edge {number} is {format_label(row)}, which is not a pair of nodes. {ADJACENCY_HINT}"
        )
    return items


def _extract_weights(third_items: list[Any], read_options: ReadOptions) -> list[Any]:
    """Replace each dict of edge attributes by its weight, or by the value of a model's option."""
    name = "weight"
    default = 1.0
    if read_options.value_name is not None:
        records = [item for item in third_items if isinstance(item, Mapping)]
        keys = dict.fromkeys(chain.from_iterable(records))
        attributes = {key: [record.get(key) for record in records] for key in keys}
        selected_name = select_value_attribute(attributes, read_options)
        if selected_name not in (None, "weight"):
            name = selected_name
            default = np.nan
    return [item.get(name, default) if isinstance(item, Mapping) else item for item in third_items]


def _apply_third_items(
    edges: RawEdges, items: TableColumn, read_options: ReadOptions, is_weighted: bool
) -> RawEdges:
    if is_weighted or (read_options.layout == "edge_list" and has_numeric_values(items)):
        return apply_weights(edges, items, read_options.counts, expects_integers(read_options))
    edges = apply_weight_candidate(edges, items, "The third item", read_options)
    if parse_numeric_column(items) is None:
        note = "Ignored the third item of each edge. If it is a node, give hypergraph=True."
        return replace(edges, notes=(*edges.notes, note))
    return edges


def select_value_attribute(attributes: Mapping[Any, TableColumn], read_options: ReadOptions) -> Any:
    """Return the name of the edge attribute that holds an option's values, or None."""
    names = list(attributes)
    index = find_value_column(list(map(str, names)), read_options.value_name)
    if index is not None:
        return names[index]
    if "weight" in names:
        return "weight"
    if read_options.counts:
        candidates = [name for name in names if has_numeric_values(attributes[name])]
        if candidates:
            raise build_unnamed_values_error(candidates, read_options.value_name)
    return None


def read_edge_frame(frame: Any, read_options: ReadOptions) -> RawEdges:
    """Read a pandas or Polars table with one tie per row."""
    if read_options.layout == "adjacency_list":
        from polyergm.io.tables.adjacency_lists import read_adjacency_list_frame

        return read_adjacency_list_frame(frame, read_options)
    names = list(map(str, frame.columns))
    is_declared = read_options.layout == "edge_list"
    has_endpoint_names = bool(find_endpoint_columns(names))
    if has_label_index(frame) and len(names) == 2 and not has_endpoint_names:
        # This raises if the index may hold the nodes that nominate those of the two columns.
        detect_edge_columns(["", *names], read_options.value_name, is_declared)
    edge_columns = detect_edge_columns(names, read_options.value_name, is_declared)
    # The caller can see the relations of a table in memory, so they are merged by default.
    edge_columns = replace(edge_columns, merges_kinds=True)
    if hasattr(frame, "get_columns"):
        series = frame.get_columns()
    else:
        series = [column for _, column in frame.items()]
    columns = {index: series[index].to_numpy() for index in edge_columns.used_indices}
    edges = read_edge_columns(columns, edge_columns, read_options)
    has_known_header = has_endpoint_names or read_options.header or is_declared
    if not (has_known_header or is_default_numbering(names[:2])):
        _check_header_is_not_tie([names[i] for i in edge_columns.endpoint_indices], edges.nodes)
    return edges


def has_label_index(frame: Any) -> bool:
    """Return whether a pandas table's index holds labels, and not row numbers."""
    index = getattr(frame, "index", None)
    return index is not None and (index.name is not None or index.dtype.kind not in "iu")


def _check_header_is_not_tie(names: Sequence[str], nodes: NodeSet) -> None:
    """Refuse column names that are nodes: pandas and Polars use a file's first row as names."""
    if set(names) <= set(map(str, nodes.labels)):
        raise InputError(
            f"The columns are named {format_list(names)}, which are nodes, so the header may be a "
            "tie. Load the table with no header. If it is a header, name the columns source and "
            "target, or give header=True."
        )


def read_edge_columns(
    columns: Mapping[int, TableColumn], edge_columns: EdgeColumns, read_options: ReadOptions
) -> RawEdges:
    """Read the columns of an edge table, by index, in the roles that `edge_columns` gives them."""
    are_endpoints_named = edge_columns.has_header and not edge_columns.has_guessed_endpoints
    if read_options.is_data_independent:
        check_release_columns(edge_columns)
    elif not (are_endpoints_named or read_options.is_two_mode):
        check_guessed_endpoints(columns, edge_columns)
        check_one_tie_per_row(columns, edge_columns, read_options)
    edges = _build_edges_from_labels(
        columns[edge_columns.source_index], columns[edge_columns.target_index], read_options
    )
    check_table_labels(edges.nodes)
    return apply_attribute_columns(edges, columns, edge_columns, read_options)


def check_table_labels(nodes: NodeSet) -> None:
    """Refuse labels that look like missing values, unless a node list has confirmed them."""
    if not nodes.has_unknown_isolates:
        return
    for labels in nodes.labels_by_mode:
        if not isinstance(labels, IntegerLabels):
            check_endpoint_labels(labels)


def apply_attribute_columns(
    edges: RawEdges,
    columns: Mapping[int, TableColumn],
    edge_columns: EdgeColumns,
    read_options: ReadOptions,
) -> RawEdges:
    """Apply a table's columns of relations, weights and directions to the edges of its rows."""
    if edge_columns.kind_columns:
        mask, relation, notes = select_relation_rows(columns, edge_columns, read_options)
        edges = replace(edges, notes=(*edges.notes, *notes))
        if mask is not None:
            # The nodes of the other relations are kept.
            edges = replace(
                edges, tails=edges.tails[mask], heads=edges.heads[mask], relation=relation
            )
            columns = {index: list(compress(column, mask)) for index, column in columns.items()}
    edges = _apply_weight_columns(edges, columns, edge_columns, read_options)
    type_column = () if edge_columns.type_index is None else columns[edge_columns.type_index]
    return replace(edges, directed=get_direction(edge_columns, type_column))


def _apply_weight_columns(
    edges: RawEdges,
    columns: Mapping[int, TableColumn],
    edge_columns: EdgeColumns,
    read_options: ReadOptions,
) -> RawEdges:
    if edge_columns.weight_index is not None:
        weights = columns[edge_columns.weight_index]
        edges = apply_weights(edges, weights, read_options.counts, expects_integers(read_options))
    is_headerless = not edge_columns.has_header
    for index, title in edge_columns.weight_candidates:
        if edge_columns.has_guessed_endpoints and parse_numeric_column(columns[index]) is None:
            raise InputError(
                f"{title} is not a weight, so any two of three columns could be the endpoints of "
                "a tie. Name them source and target."
            )
        edges = apply_weight_candidate(edges, columns[index], title, read_options, is_headerless)
    # If no column is named for the values, only one column may hold numbers.
    candidate_indices = {index for index, _ in edge_columns.weight_candidates}
    other_numeric_names = [
        name
        for index, name in edge_columns.value_candidates
        if index not in candidate_indices and has_numeric_values(columns[index])
    ]
    is_unambiguous = edges.weights is not None and all(map(is_metadata_column, other_numeric_names))
    if read_options.counts and other_numeric_names and not is_unambiguous:
        raise build_unnamed_values_error(other_numeric_names, read_options.value_name)
    return edges


def _build_edges_from_labels(
    sources: TableColumn, targets: TableColumn, read_options: ReadOptions
) -> RawEdges:
    if read_options.is_two_mode:
        source_labels, (tails,) = factorize_labels([sources])
        target_labels, (heads,) = factorize_labels([targets])
        return build_edges_from_indices([source_labels, target_labels], tails, heads, read_options)
    labels, (tails, heads) = factorize_labels([sources, targets])
    return build_edges_from_indices([labels], tails, heads, read_options)


def build_edges_from_indices(
    label_lists: Sequence[Sequence[Hashable]], tails: Array, heads: Array, read_options: ReadOptions
) -> RawEdges:
    """Build edges from indices into one list of labels, or for two modes one list per column."""
    node_list = read_options.node_list
    if len(label_lists) == 1:
        nodes = NodeSet((label_lists[0],), has_unknown_isolates=True)
        return RawEdges(nodes, tails, heads).align_to_node_list(node_list)
    rows, columns = label_lists
    if node_list is not None:
        check_mode_count(node_list, is_two_mode=True)
        return orient_two_mode_edges(rows, columns, tails, heads, node_list)
    notes = []
    if shared_labels := set(rows).intersection(columns):
        names = format_list(label for label in rows if label in shared_labels)
        notes.append(
            f"Both columns of the edge list hold {names}. The first column was read as the rows "
            "and the second as the columns, so each such label is two nodes. If the endpoints are "
            "in no order, give the sides with nodes=."
        )
    nodes = NodeSet((rows, columns), has_unknown_isolates=True)
    return RawEdges(nodes, tails, heads + len(rows), notes=tuple(notes))


def orient_two_mode_edges(
    tail_labels: Sequence[Hashable],
    head_labels: Sequence[Hashable],
    tails: Array,
    heads: Array,
    node_list: NodeSet,
) -> RawEdges:
    """Return the edges on `node_list`, each from a row to a column, whichever came first."""

    def find_in_modes(labels: Sequence[Hashable], endpoints: Array) -> tuple[Array, Array]:
        row_indices = node_list.find_indices(labels, 0)
        column_indices = node_list.find_indices(labels, 1)
        check_known_labels(labels, (row_indices >= 0) | (column_indices >= 0), node_list)
        return row_indices[endpoints], column_indices[endpoints]

    tail_rows, tail_columns = find_in_modes(tail_labels, tails)
    head_rows, head_columns = find_in_modes(head_labels, heads)
    is_forward = (tail_rows >= 0) & (head_columns >= 0)
    is_valid = is_forward | ((head_rows >= 0) & (tail_columns >= 0))
    if not is_valid.all():
        index = int(is_valid.argmin())
        raise InputError(
            f"The network is not bipartite: the tie {format_label(tail_labels[tails[index]])}-"
            f"{format_label(head_labels[heads[index]])} joins two nodes of one side."
        )
    return RawEdges(
        node_list,
        np.where(is_forward, tail_rows, head_rows),
        np.where(is_forward, head_columns, tail_columns),
    )


def factorize_labels(columns: list[TableColumn]) -> tuple[list[Hashable], list[Array]]:
    """Return the distinct labels of `columns`, and each column as indices into those labels."""
    integer_columns = [array for array in map(_to_integer_array, columns) if array is not None]
    if len(integer_columns) == len(columns):
        integers, indices = factorize_integers(np.concatenate(integer_columns))
        return integers.tolist(), np.split(indices, len(columns))
    lists = [column.tolist() if isinstance(column, np.ndarray) else column for column in columns]
    try:
        distinct_labels = dict.fromkeys(chain.from_iterable(zip(*lists, strict=True)))
    except TypeError as error:
        raise InputError(f"A node's label must be hashable: {error}.") from None
    if any(map(is_missing, distinct_labels)):
        rows = enumerate(zip(*lists, strict=True), 1)
        number = next(number for number, row in rows if any(map(is_missing, row)))
        raise InputError(f"Edge {number} has an endpoint that is missing or NaN.")
    labels = sort_numeric_labels(to_python_values(distinct_labels))
    if {int, str} <= set(map(type, labels)):
        for label in labels:
            if isinstance(label, int) and str(label) in distinct_labels:
                raise InputError(
                    f"The edges name both the number {label} and the text '{label}'. Use one type."
                )
    get_index = dict(zip(labels, range(len(labels)), strict=True)).__getitem__
    return labels, [np.fromiter(map(get_index, column), np.int64, len(column)) for column in lists]


def _to_integer_array(column: TableColumn) -> Array | None:
    """Return a NumPy column as int64 if all of its values are integers in range, and else None."""
    if not isinstance(column, np.ndarray) or column.dtype.kind not in "iuf":
        return None
    if column.dtype.kind == "f" and not (np.isfinite(column).all() and (column % 1 == 0).all()):
        return None
    if get_max_abs(column) >= MAX_SAFE_INT64 // 2:
        return None
    return column.astype(np.int64, copy=False)
