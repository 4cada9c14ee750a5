"""The row-by-row reader of delimited text: edge lists, and the dispatch to other layouts."""

from dataclasses import replace
from itertools import islice
from typing import Any

from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import convert_labels_to_strings
from polyergm.io.objects.edge_lists import read_edge_columns
from polyergm.io.options import HYPEREDGE_HINT, ReadOptions
from polyergm.io.tables.adjacency_lists import read_adjacency_list_text
from polyergm.io.tables.columns import ADJACENCY_HINT
from polyergm.io.text.delimited import format_line
from polyergm.io.text.edge_layout import EdgeLayout, detect_edge_layout, detect_edge_table
from polyergm.io.text.matrix_detection import detect_matrix_layout
from polyergm.io.text.matrix_files import read_matrix_table
from polyergm.io.text.matrix_layout import drop_empty_columns
from polyergm.io.text.preambles import parse_preamble


def read_network_text(text: str, read_options: ReadOptions, is_delimited: bool = True) -> RawEdges:
    """Read an edge list, an adjacency list or a matrix.

    `is_delimited` is False for text that was generated from a sheet or a Parquet file, whose
    separator is then left out of the description of the format.
    """
    if read_options.layout == "adjacency_list":
        return read_adjacency_list_text(text, read_options, is_delimited)
    table = detect_edge_table(text)
    head = table.read_head()
    matrix_table = drop_empty_columns(table, head)
    matrix_head = matrix_table.read_head() if matrix_table.empty_columns else head
    if is_matrix_allowed(text, read_options):
        matrix_layout = detect_matrix_layout([cells for _, cells in matrix_head], read_options)
        if matrix_layout is not None:
            raw_edges = read_matrix_table(matrix_table, matrix_layout, read_options)
            if not is_delimited:
                return raw_edges
            return replace(raw_edges, form=f"{raw_edges.form}, {table.separator_description}")
    if read_options.layout not in (None, "edge_list"):
        raise InputError(f"The rows of this file do not fit layout={read_options.layout!r}.")
    layout = detect_edge_layout(table, head, read_options)
    read_options = layout.preamble.apply_to_options(read_options)
    values = _parse_regular_columns(layout) or _parse_columns_by_row(layout, read_options)
    raw_edges = read_edge_columns(values, layout.columns, read_options)
    row_count = len(values[layout.columns.source_index])
    return apply_file_metadata(raw_edges, layout, read_options, row_count, is_delimited)


def is_matrix_allowed(text: str, read_options: ReadOptions) -> bool:
    """Return whether neither `layout` nor a SNAP or KONECT preamble rules out a matrix."""
    if read_options.layout is None:
        return not parse_preamble(text).collection
    return read_options.layout == "matrix"


def apply_file_metadata(
    raw_edges: RawEdges,
    layout: EdgeLayout,
    read_options: ReadOptions,
    row_count: int,
    is_delimited: bool = True,
) -> RawEdges:
    """Return `raw_edges` with string labels, and the file's notes, format and preamble."""
    if layout.preamble.is_two_mode:
        # The file declares two modes, so a label that occurs in both needs no note.
        raw_edges = replace(raw_edges, notes=())
    raw_edges = convert_labels_to_strings(raw_edges, read_options)
    raw_edges = replace(
        raw_edges,
        notes=(*layout.notes, *raw_edges.notes),
        form=layout.describe_format(is_delimited),
    )
    return layout.preamble.apply_to_edges(raw_edges, read_options, row_count)


def _parse_regular_columns(layout: EdgeLayout) -> dict[int, Any] | None:
    """Return all columns by index, or None if a row is irregular or may repeat the header."""
    if not layout.first_rows or layout.column_count < 2:
        return None
    columns = layout.table.parse_regular_columns(layout.first_rows[0][0], layout.column_count)
    if columns is None:
        return None
    if layout.header and isinstance(columns[0], list) and layout.header[0] in columns[0]:
        return None
    return dict(enumerate(columns))


def _parse_columns_by_row(layout: EdgeLayout, read_options: ReadOptions) -> dict[int, Any]:
    """Return the used columns by index, without comments or repetitions of the header."""
    values: dict[int, list[str]] = {index: [] for index in layout.columns.used_indices}
    appenders = [(index, column.append) for index, column in values.items()]
    source, target = layout.columns.endpoint_indices
    column_count = max(layout.column_count, 2)
    repeated_header = layout.repeated_header
    if repeated_header and read_options.node_list is not None:
        endpoint_names = {repeated_header[source], repeated_header[target]}
        if endpoint_names <= set(map(str, read_options.node_list.labels)):
            repeated_header = None
    for line_number, cells in islice(layout.table.iter_rows(), layout.header_row_count, None):
        if len(cells) != column_count:
            is_comment = len(cells) == 1 and cells[0][0] in "#%" and " " in cells[0]
            if is_comment:
                continue
            has_attribute_dict = len(cells) > 2 and cells[2].startswith("{")
            is_ragged = len(cells) > column_count or (not layout.header and len(cells) > 1)
            if is_ragged and not has_attribute_dict:
                raise InputError(
                    f"{format_line(line_number, cells)} has {len(cells)} cells, where the first "
                    f"row has {column_count}. An edge list has one tie a row, so it holds no "
                    "hyperedges or adjacency lists, and a label that contains the separator needs "
                    f"quotes. {ADJACENCY_HINT} {HYPEREDGE_HINT}"
                )
            cells = cells + [""] * (column_count - len(cells))
        if not (cells[source] and cells[target]):
            raise InputError(
                f"{format_line(line_number, list(filter(None, cells)))} lacks one endpoint. "
                f"Nodes with no tie belong in the node list. {ADJACENCY_HINT}"
            )
        if cells != repeated_header:
            for index, append in appenders:
                append(cells[index])
    return values
