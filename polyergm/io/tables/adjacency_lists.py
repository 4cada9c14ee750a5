"""The reader of adjacency lists and nomination tables, whose rows are a node and its neighbors."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from polyergm.data.labels import (
    MISSING_MARKERS,
    SPREADSHEET_ERRORS,
    check_endpoint_labels,
    is_default_numbering,
    is_number,
)
from polyergm.data.nodes import is_missing
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import convert_labels_to_strings
from polyergm.io.objects.edge_lists import (
    build_edges_from_indices,
    factorize_labels,
    has_label_index,
)
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import (
    NODE_ID_NAMES,
    ROW_NUMBER_NAMES,
    get_column_stem,
    is_edge_header,
    normalize_column_name,
)
from polyergm.io.text.delimited import (
    HEADER_SEARCH_ROW_COUNT,
    NumberedRow,
    count_leading_empty_cells,
    detect_delimited_table,
    format_line,
    has_row_names,
)
from polyergm.utils.formatting import format_label, format_list

_NODE_COLUMN_NAMES = {*NODE_ID_NAMES, "ego", "source", "from", "sender", "respondent"}
_PADDING_MARKERS = MISSING_MARKERS - SPREADSHEET_ERRORS


def read_adjacency_list_text(
    text: str, read_options: ReadOptions, is_delimited: bool = True
) -> RawEdges:
    """Read delimited text. `is_delimited` is False for text that was generated from a sheet."""
    table = detect_delimited_table(text, _is_known_header, allow_spaces=True, allow_ragged=True)
    rows = list(table.iter_rows())
    if not rows and read_options.node_list is None:
        raise InputError("The file is empty. For a network with no ties, give its nodes too.")
    # A table in a sheet need not start in the first column.
    offset = min((count_leading_empty_cells(cells) for _, cells in rows), default=0)
    rows = [(line_number, cells[offset:]) for line_number, cells in rows]
    if (header_index := _find_header(rows, table.separator, read_options)) is not None:
        rows = _extract_body(rows[header_index][1], rows[header_index + 1 :])
    if rows and all(re.search(r":( |$)", cells[0]) for _, cells in rows):
        raise InputError(
            f"{format_line(*rows[0])} has a colon after its node. Separate the node from its "
            "neighbours as they are separated from each other."
        )
    raw_edges = _build_raw_edges(rows, "Line", read_options)
    form = "an adjacency list"
    if is_delimited:
        form += f", {table.separator_description}"
    return replace(convert_labels_to_strings(raw_edges, read_options), form=form)


def read_adjacency_list_frame(frame: Any, read_options: ReadOptions) -> RawEdges:
    """Read a pandas or Polars data frame. A pandas index of labels holds the nodes."""
    names = list(map(str, frame.columns))
    is_polars = hasattr(frame, "get_columns")
    series = frame.get_columns() if is_polars else [column for _, column in frame.items()]
    columns = [column.to_list() for column in series]
    has_node_column = bool(names) and normalize_column_name(names[0]) in _NODE_COLUMN_NAMES
    if has_label_index(frame) and not has_node_column:
        names.insert(0, "id")
        columns.insert(0, frame.index.to_list())
    rows = zip(*columns[_find_node_column(names) :], strict=True)
    return read_adjacency_list_rows(rows, read_options)


def read_adjacency_list_rows(rows: Iterable[Any], read_options: ReadOptions) -> RawEdges:
    """Read rows of labels. A list or a set after the node holds several neighbors."""
    numbered_rows = []
    for row_number, row in enumerate(rows, 1):
        is_text_or_unordered = isinstance(row, str | bytes | Mapping | set | frozenset)
        if is_text_or_unordered or not isinstance(row, Iterable):
            raise InputError(
                f"Row {row_number} is {format_label(row)}, not a node followed by its neighbours."
            )
        node, *cells = list(row) or [None]
        labels = [node]
        for cell in cells:
            # A tuple can be a label, so it is not unpacked.
            labels.extend(cell if isinstance(cell, list | set | frozenset | np.ndarray) else [cell])
        numbered_rows.append((row_number, list(map(_restore_integer, labels))))
    return _build_raw_edges(numbered_rows, "Row", read_options)


def _restore_integer(cell: Any) -> Any:
    """Undo the conversion of integers to floats in a column that is padded with NaN."""
    return int(cell) if isinstance(cell, float | np.floating) and cell.is_integer() else cell


def _is_known_header(cells: Sequence[str]) -> bool:
    names = [name for name in cells if normalize_column_name(name) not in ROW_NUMBER_NAMES]
    if len(names) < 2 or any(map(is_number, names)):
        return False
    stems = set(map(get_column_stem, names[1:]))
    is_series = len(names) > 2 and len(stems) == 1 and get_column_stem(names[0]) not in stems
    has_node_column = normalize_column_name(names[0]) in _NODE_COLUMN_NAMES
    return has_node_column or is_series or is_edge_header(names)


def _find_header(
    rows: Sequence[NumberedRow], separator: str | None, read_options: ReadOptions
) -> int | None:
    """Return the index of the header among `rows`, or raise if the first row is ambiguous."""
    if read_options.header is False or not rows:
        return None
    node_list = read_options.node_list
    node_labels = set(map(str, node_list.labels)) if node_list else set()
    # For a release, only the node list may distinguish a header from a row of ties.
    body = () if read_options.is_data_independent else rows[1:]
    for index, (_, cells) in enumerate(rows[:HEADER_SEARCH_ROW_COUNT]):
        if not node_labels.isdisjoint(cells) or is_number(cells[0]):
            break
        if _is_known_header(cells):
            later_labels = {cell for _, row in body[index:] if row != cells for cell in row}
            title_cells = chain.from_iterable(row for _, row in rows[:index])
            if later_labels.isdisjoint(chain(filter(None, cells), title_cells)):
                return index
    if read_options.header:
        return 0

    line_number, first_row = rows[0]
    labels = node_labels.union(*(cells for _, cells in body))
    if read_options.is_data_independent:
        may_be_pandas_header = {"0", "1"} <= labels
    else:
        is_widest = len(first_row) >= max(len(cells) for _, cells in rows) > 1
        is_numbering = is_default_numbering(list(filter(None, first_row)))
        may_be_pandas_header = is_widest and is_numbering and first_row[0] in ("", "0")
    has_unseen_names = (
        bool(labels) and labels.isdisjoint(first_row) and not all(map(is_number, first_row))
    )
    if has_unseen_names or (may_be_pandas_header and separator is not None):
        raise InputError(
            f"{format_line(line_number, first_row)} may be a header, or a node and its "
            "neighbours. Give header=True or header=False."
        )
    return None


def _extract_body(header: list[str], rows: list[NumberedRow]) -> list[NumberedRow]:
    """Return the `rows` below `header` from the node column on, without repeated headers."""
    if not any(map(is_number, header)):
        rows = [row for row in rows if row[1] != header]
    names = ["", *header] if has_row_names(header, rows) else header
    node_index = _find_node_column(names)
    # A single name, such as "neighbors", may head any number of cells.
    has_fixed_width = len(names) > node_index + 2
    for line_number, cells in rows:
        if has_fixed_width and len(cells) > len(names):
            raise InputError(
                f"{format_line(line_number, cells)} has more cells than its header. A label that "
                "contains the separator needs quotes."
            )
    return [(line_number, cells[node_index:] or [""]) for line_number, cells in rows]


def _find_node_column(names: Sequence[str]) -> int:
    """Return the index of the node column, after any row numbers. Later columns are neighbors."""
    stems = list(map(get_column_stem, names))
    has_row_numbers = (
        len(names) > 2
        and normalize_column_name(names[0]) in ROW_NUMBER_NAMES
        and (stems[1] != stems[2] or is_default_numbering(names[1:]))
    )
    node_index = 1 if has_row_numbers else 0
    neighbor_names = names[node_index + 1 :]
    if "id" in map(normalize_column_name, neighbor_names):
        raise InputError(
            f"With layout='adjacency_list', the nodes are in the first of {format_list(names)}. "
            "Move the column id there."
        )
    distinct_stem_count = len(set(stems[node_index + 1 :]))
    if 1 < distinct_stem_count < len(neighbor_names):
        raise InputError(
            "With layout='adjacency_list', every column after "
            f"{format_label(repr(names[node_index]))} holds neighbours, but "
            f"{format_list(neighbor_names)} are not one numbered series. Move attributes to a "
            "node table, and choose one series of nominations."
        )
    return node_index


def _build_raw_edges(
    rows: Sequence[tuple[int, Sequence[Any]]], row_noun: str, read_options: ReadOptions
) -> RawEdges:
    """Return the ties of numbered rows. `row_noun` is "Line" or "Row", for messages."""
    if not all(isinstance(cell, Hashable) for _, cells in rows for cell in cells):
        raise InputError("A node's label must be hashable.")
    node_list = read_options.node_list
    nodes = [cells[0] for _, cells in rows]
    declared_labels = set(map(str, nodes if node_list is None else node_list.labels))
    neighbors = []
    neighbor_counts = []
    for row_number, (node, *cells) in rows:
        if is_missing(node):
            raise InputError(f"{row_noun} {row_number} has no node in its first cell.")
        row_neighbors = [
            cell
            for cell in cells
            if not is_missing(cell) and (cell not in _PADDING_MARKERS or cell in declared_labels)
        ]
        for label in map(str, row_neighbors):
            if label not in declared_labels:
                _check_undeclared_neighbor(label, declared_labels, f"{row_noun} {row_number}")
        neighbors += row_neighbors
        neighbor_counts.append(len(row_neighbors))

    if read_options.is_two_mode:
        row_labels, (node_indices,) = factorize_labels([nodes])
        column_labels, (heads,) = factorize_labels([neighbors])
        labels_by_mode = [row_labels, column_labels]
    else:
        labels, (indices,) = factorize_labels([nodes + neighbors])
        labels_by_mode = [labels]
        node_indices, heads = indices[: len(nodes)], indices[len(nodes) :]
    if node_list is None:
        for labels in labels_by_mode:
            check_endpoint_labels(labels)
    tails = np.repeat(node_indices, neighbor_counts)
    raw_edges = build_edges_from_indices(labels_by_mode, tails, heads, read_options)
    if node_list is None and not read_options.is_two_mode:
        return replace(raw_edges, nodes=replace(raw_edges.nodes, has_unknown_isolates=False))
    return raw_edges


def _check_undeclared_neighbor(label: str, declared_labels: set[str], location: str) -> None:
    """Raise if a neighbor with no row is a missing-value code, or a list of several labels."""
    if re.fullmatch(r"0|-\d+", label):
        raise InputError(
            f"{location} names {label}, which has no row and may be a code for no neighbour. "
            "Leave such cells empty. If it is a node, list all nodes with nodes=."
        )
    delimited_items = [item.strip(" '\"") for item in re.split(r"[,;|]", label.strip("[]{}()"))]
    for items in (delimited_items, label.split()):
        if len(items) > 1 and all(item in declared_labels or item.isdecimal() for item in items):
            raise InputError(
                f"{location} has several neighbours in one cell ({format_label(label)}). Give "
                "each its own cell. If it is one label, list all nodes with nodes=."
            )
