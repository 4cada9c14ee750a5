"""The reader of node lists in files and tables: ids, attributes and modes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from polyergm.data.labels import CATEGORY_MISSING_MARKERS, SPREADSHEET_ERRORS, is_number
from polyergm.data.nodes import NodeSet, is_default_index, to_node_set, validate_labels
from polyergm.errors import InputError
from polyergm.io.formats.table_text import read_table_text
from polyergm.io.objects.adapters import convert_arrow
from polyergm.io.streams import FilePath, get_source_name, is_file_source
from polyergm.io.tables.columns import (
    NODE_ID_NAMES,
    find_column,
    is_edge_header,
    normalize_column_name,
)
from polyergm.io.text.delimited import (
    NumberedRow,
    detect_delimited_table,
    format_row,
    has_row_names,
    transpose_rows,
)
from polyergm.io.text.node_file_checks import find_suspect_footer, find_suspect_heading

_MODE_COLUMN_NAMES = ("side", "bipartite")
_MODE_BY_VALUE = {
    **dict.fromkeys(["0", "false", "row", "rows", "source"], 0),
    **dict.fromkeys(["1", "true", "column", "columns", "col", "target"], 1),
}
_MAX_HEADER_ROW_COUNT = 10


def read_node_list(nodes: Any) -> NodeSet | None:
    """Convert the argument `nodes`: a file, a table, labels, or labels for each mode."""
    if (nodes := convert_arrow(nodes)) is None:
        return None
    if is_file_source(nodes):
        return parse_node_list(read_table_text(nodes, is_node_list=True), get_source_name(nodes))
    if not (hasattr(nodes, "columns") and hasattr(nodes, "to_numpy")):
        return to_node_set(nodes)
    names = [str(name) for name in nodes.columns]
    if not _has_id_column(names) and hasattr(nodes, "index") and not is_default_index(nodes.index):
        return read_node_list(nodes.rename_axis("id").reset_index())
    return _build_node_set(names, [nodes[name].to_list() for name in nodes.columns])


def parse_node_list(text: str, path: FilePath) -> NodeSet:
    """Parse a table with an id column, or one label per line. `path` is for messages."""
    rows, is_space_separated = _split_rows(text)
    if rows:
        first_row = rows[0][1]
        has_unnamed_index = len(rows) > 1 and not first_row[0]
        if has_unnamed_index and not (_has_id_column(first_row) or is_edge_header(first_row)):
            # R and pandas leave the column of row names unnamed.
            has_row_numbers = all(is_number(cells[0]) for _, cells in rows[1:])
            first_row[0] = "" if has_row_numbers else "id"
        if is_edge_header(first_row) and not _has_id_column(first_row[:1]):
            raise InputError(f"{path} is an edge list, where a list of nodes was expected.")
    if (header_index := _find_header(rows)) is None:
        return _parse_label_lines(rows, path)
    return _parse_table(rows[header_index][1], rows[header_index + 1 :], path, is_space_separated)


def _split_rows(text: str) -> tuple[list[NumberedRow], bool]:
    """Return the rows, and whether spaces separate their cells."""
    rows = list(detect_delimited_table(text, _has_id_column, allow_spaces=False).iter_rows())
    if _find_header(rows) is None:
        # Labels may contain spaces, so spaces are separators only if that reveals a header.
        table = detect_delimited_table(text, _has_id_column, allow_spaces=True)
        if _find_header(table.read_head()) is not None:
            return list(table.iter_rows()), True
    return rows, False


def _find_id_column(names: Sequence[str]) -> int | None:
    if list(names[:1]) == ["Vertex"]:
        # In a NodeXL sheet, the column ID holds row numbers.
        return 0
    for id_name in NODE_ID_NAMES:
        if (index := find_column(names, {id_name})) is not None:
            return index
    return None


def _has_id_column(names: Sequence[str]) -> bool:
    return _find_id_column(names) is not None


def _find_header(rows: list[NumberedRow]) -> int | None:
    for index, (_, cells) in enumerate(rows[:_MAX_HEADER_ROW_COUNT]):
        if _has_id_column(cells):
            return index
    return None


def _parse_table(
    header: list[str], rows: list[NumberedRow], path: FilePath, is_space_separated: bool
) -> NodeSet:
    body = [row for row in rows if row[1] != header]
    names = ["", *header] if has_row_names(header, body) else header
    id_index = _find_id_column(names) or 0
    min_cell_count = len(names) if is_space_separated else id_index + 1
    for line_number, cells in body:
        if not (min_cell_count <= len(cells) <= len(names) and cells[id_index]):
            raise InputError(
                f"Line {line_number} of {path} ({format_row(cells)}) does not fit its header "
                f"({format_row(names)}). Each node needs an id, in quotes if it holds the "
                "separator."
            )
    _check_ids(body, id_index, path)
    columns = transpose_rows(body, len(names))
    for index, column in enumerate(columns):
        if index != id_index:
            column[:] = ["" if cell in CATEGORY_MISSING_MARKERS else cell for cell in column]
    suspects = find_suspect_footer(body[-1][0], columns[id_index][-1], path) if body else {}
    return replace(_build_node_set(names, columns), suspect_labels=suspects)


def _parse_label_lines(rows: list[NumberedRow], path: FilePath) -> NodeSet:
    """Parse one label per line, and flag a first or last line that may not be a node."""
    if any(len(cells) > 1 for _, cells in rows):
        raise InputError(
            f'Cannot tell which cells of {path} are the nodes. Head their column "id".'
        )
    _check_ids(rows, 0, path)
    labels = [cells[0] for _, cells in rows]
    suspects = find_suspect_heading(rows, path)
    if rows:
        suspects |= find_suspect_footer(rows[-1][0], labels[-1], path)
    return NodeSet((validate_labels(labels),), suspect_labels=suspects)


def _check_ids(rows: Sequence[NumberedRow], id_index: int, path: FilePath) -> None:
    for line_number, cells in rows:
        if cells[id_index] in SPREADSHEET_ERRORS:
            raise InputError(
                f"Line {line_number} of {path} has the spreadsheet error {cells[id_index]} as its "
                "id. Fill in the id, or remove the row."
            )


def _build_node_set(names: Sequence[str], columns: Sequence[Sequence[Any]]) -> NodeSet:
    """Return the nodes with every column as an attribute, grouped by mode if a column has it."""
    id_index = _find_id_column(names)
    if id_index is None and len(names) != 1:
        raise InputError(
            'Cannot tell which column of the node table names the nodes. Call it "id".'
        )
    labels = columns[id_index or 0]
    attributes = dict(zip(names, columns, strict=True))
    if (indices_by_mode := _group_by_mode(names, columns)) is None:
        return NodeSet((validate_labels(labels),), attributes)
    order = indices_by_mode[0] + indices_by_mode[1]
    return NodeSet(
        tuple(validate_labels([labels[index] for index in indices]) for indices in indices_by_mode),
        {name: [values[index] for index in order] for name, values in attributes.items()},
    )


def _group_by_mode(
    names: Sequence[str], columns: Sequence[Sequence[Any]]
) -> list[list[int]] | None:
    """Return the row indices of each mode, or None if no column assigns every node a mode."""
    for name, values in zip(names, columns, strict=True):
        if normalize_column_name(name) not in _MODE_COLUMN_NAMES:
            continue
        modes = [_MODE_BY_VALUE.get(str(value).lower()) for value in values]
        if None not in modes:
            return [
                [index for index, row_mode in enumerate(modes) if row_mode == mode]
                for mode in (0, 1)
            ]
    return None
