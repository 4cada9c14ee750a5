"""The reader of adjacency and biadjacency matrices in delimited text."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import isnan

import numpy as np

from polyergm.data.labels import (
    SPREADSHEET_ERRORS,
    check_decimal_separators,
    is_default_numbering,
    is_number,
)
from polyergm.data.nodes import NodeSet
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import is_labeled_by_numbers
from polyergm.io.objects import matrices
from polyergm.io.objects.matrices import LabeledMatrix, MatrixEntries
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import is_edge_header, normalize_column_name
from polyergm.io.tables.weights import expects_integers
from polyergm.io.text.delimited import DelimitedTable, detect_delimited_table, format_line
from polyergm.io.text.matrix_layout import (
    MatrixLayout,
    is_matrix_entry,
    parse_matrix_entry,
    parse_matrix_layout,
)
from polyergm.utils.formatting import format_label, format_list

# A failed lookup gives #N/A, which is read as a missing value.
_FORMULA_ERRORS = SPREADSHEET_ERRORS - {"#N/A"}
_BIPARTITE_HINT = (
    "It could be an adjacency matrix or a biadjacency matrix. Say which, with bipartite=True or "
    "bipartite=False."
)


@dataclass(frozen=True)
class _ParsedMatrix:
    entries: MatrixEntries
    # A list is empty if the axis has no labels.
    row_labels: list[str]
    column_labels: list[str]
    # Whether one triangle is filled and the other is empty.
    is_triangular: bool
    # Whether any empty cells were read as 0.
    has_empty_cells: bool

    @property
    def shape(self) -> tuple[int, ...]:
        shape, _, _, _ = self.entries
        return shape


def read_matrix_table(
    table: DelimitedTable, layout: MatrixLayout, read_options: ReadOptions
) -> RawEdges:
    """Read a matrix, and infer the number of modes unless `read_options` gives it."""
    matrix = _parse_matrix(table, layout, read_options)
    row_count, column_count = matrix.shape
    node_list = read_options.node_list
    # Totals are checked first, since they would make the number of modes ambiguous.
    if node_list is None:
        axes = matrix.row_labels or range(row_count), matrix.column_labels or range(column_count)
        matrices.check_matrix_totals(axes, matrix.entries, read_options)
    elif read_options.is_data_independent and row_count != len(node_list.labels_by_mode[0]):
        raise InputError("For a release, a matrix has a row and a column for every node.")
    is_directed = read_options.directed or read_options.model_kind == "directed"
    is_triangular = matrix.is_triangular and not is_directed
    is_two_mode = read_options.is_two_mode
    if is_two_mode is None:
        is_two_mode = not is_triangular and _has_two_modes(matrix)
    if is_two_mode:
        labeled_matrix = _label_two_mode_matrix(matrix, node_list)
        raw_edges = matrices.read_biadjacency_matrix(labeled_matrix, read_options)
        return replace(raw_edges, form="a biadjacency matrix")
    labeled_matrix = _label_one_mode_matrix(matrix, read_options.one_mode_node_list)
    raw_edges = matrices.read_adjacency_matrix(labeled_matrix, read_options)
    if is_triangular:
        return replace(
            raw_edges, directed=False, missing_pairs=None, form="half an adjacency matrix"
        )
    return replace(raw_edges, form="an adjacency matrix")


def parse_option_matrix(
    text: str, nodes: NodeSet, read_options: ReadOptions
) -> LabeledMatrix | None:
    """Parse the file of a model option as a matrix, or return None if it can be a list of pairs."""
    table = detect_delimited_table(text, is_edge_header, allow_spaces=True)
    rows = [cells for _, cells in table.read_head()]
    if "{" in text or (layout := parse_matrix_layout(rows, None)) is None:
        return None
    expected_labels = set(map(str, nodes.labels_by_mode[-1]))
    has_node_header = layout.has_corner and set(layout.column_labels or ()) == expected_labels
    is_wide = len(rows[-1]) >= max(4, len(expected_labels) - 1)
    if not (has_node_header or is_wide):
        return None
    matrix = _parse_matrix(table, layout, read_options)
    label_matrix = _label_two_mode_matrix if nodes.is_two_mode else _label_one_mode_matrix
    return replace(label_matrix(matrix, nodes), has_empty_cells=matrix.has_empty_cells)


def _parse_matrix(
    table: DelimitedTable, layout: MatrixLayout, read_options: ReadOptions
) -> _ParsedMatrix:
    entries, row_labels, value_by_cell = _parse_rows(table, layout)
    if read_options.counts:
        check_decimal_separators(value_by_cell, "The matrix", expects_integers(read_options))
    shape, rows, columns, values = entries
    is_missing = np.isnan(values)
    # 1 for each missing entry above the diagonal, and -1 for each below it.
    signs = np.sign(columns - rows)[is_missing & (columns != rows)]
    triangle_size = shape[0] * (shape[0] - 1) // 2
    is_triangular = shape[0] == shape[1] > 2 and len(signs) == triangle_size == abs(signs.sum())
    # If no cell is an explicit 0 or NA, as in a sheet of check marks, an empty cell means 0.
    is_empty_zero = not any(
        cell and (value == 0 or isnan(value)) for cell, value in value_by_cell.items()
    )
    if is_empty_zero:
        entries = shape, rows[~is_missing], columns[~is_missing], values[~is_missing]
    return _ParsedMatrix(
        entries,
        row_labels,
        list(layout.column_labels or ()),
        is_triangular=bool(is_triangular),
        has_empty_cells=is_empty_zero and bool(is_missing.any()),
    )


def _parse_rows(
    table: DelimitedTable, layout: MatrixLayout
) -> tuple[MatrixEntries, list[str], dict[str, float]]:
    """Return the nonzero and NaN entries, the row labels, and the value of each distinct cell."""
    column_count = layout.column_count
    first_entry = int(layout.has_row_labels)
    value_by_cell: dict[str, float] = {}
    row_labels = []
    columns_by_row = []
    values_by_row = []
    for line_number, cells in islice(table.iter_rows(), layout.header_row_count, None):
        is_repeated_header = layout.column_labels and cells[-column_count:] == layout.column_labels
        if is_repeated_header and not is_number(cells[-1]):
            continue
        row_labels += cells[:first_entry]
        entry_cells = cells[first_entry:]
        new_cells = set(entry_cells).difference(value_by_cell)
        if len(entry_cells) > column_count or not all(map(_is_valid_entry, new_cells)):
            invalid_cells = [cell for cell in entry_cells if not _is_valid_entry(cell)]
            detail = f" It holds {format_label(invalid_cells[0])}." if invalid_cells else ""
            raise InputError(
                f"{format_line(line_number, cells)} is not a matrix's row of {column_count} "
                f"numbers.{detail}"
            )
        value_by_cell |= {cell: parse_matrix_entry(cell) for cell in new_cells}
        row = np.full(column_count, np.nan)
        row[: len(entry_cells)] = np.fromiter(map(value_by_cell.__getitem__, entry_cells), float)
        nonzero_columns = np.flatnonzero(row)
        columns_by_row.append(nonzero_columns)
        values_by_row.append(row[nonzero_columns])
    row_count = len(columns_by_row)
    rows = np.repeat(np.arange(row_count), list(map(len, columns_by_row)))
    columns = np.concatenate([np.empty(0, np.int64), *columns_by_row])
    values = np.concatenate([np.empty(0), *values_by_row])
    return ((row_count, column_count), rows, columns, values), row_labels, value_by_cell


def _is_valid_entry(cell: str) -> bool:
    return is_matrix_entry(cell) and cell not in _FORMULA_ERRORS


def _are_same_labels(row_labels: Sequence[str], column_labels: Sequence[str]) -> bool:
    """Compare labels in order, allowing for R's renaming of the column "7 Up" to X7.Up."""
    if len(row_labels) != len(column_labels):
        return False
    row_names = map(normalize_column_name, row_labels)
    column_names = map(normalize_column_name, column_labels)
    return all(
        column in (row, f"x{row}") for row, column in zip(row_names, column_names, strict=True)
    )


def _has_symmetric_pattern(entries: MatrixEntries) -> bool:
    (_, size), rows, columns, _ = entries
    return np.array_equal(np.sort(columns * size + rows), rows * size + columns)


def _has_two_modes(matrix: _ParsedMatrix) -> bool:
    """Infer from the labels, shape and diagonal whether this is a biadjacency matrix, or raise."""
    (row_count, column_count), rows, columns, values = matrix.entries
    row_labels, column_labels = matrix.row_labels, matrix.column_labels
    is_square = row_count == column_count
    shared_labels = set(row_labels).intersection(column_labels)
    if is_square and (
        len(shared_labels) == column_count or _are_same_labels(row_labels, column_labels)
    ):
        return False
    named_axis_count = sum(
        not is_default_numbering(labels) for labels in (row_labels, column_labels) if labels
    )
    if shared_labels and (named_axis_count == 2 or (is_square and named_axis_count == 0)):
        unshared = [label for label in row_labels + column_labels if label not in shared_labels]
        raise InputError(
            f"The matrix's rows and columns share labels, but not {format_list(unshared)}. "
            + _BIPARTITE_HINT
        )
    if not is_square:
        return True
    if named_axis_count == 0:
        return False
    has_loops = bool((values[rows == columns] > 0).any())
    if named_axis_count == 1 and (not has_loops or _has_symmetric_pattern(matrix.entries)):
        return False
    if named_axis_count == 2 and (has_loops or not _has_symmetric_pattern(matrix.entries)):
        return True
    raise InputError(
        "The matrix is square, and its rows and columns have different labels. " + _BIPARTITE_HINT
    )


def _drop_default_labels(labels: list[str], node_labels: Sequence[Hashable] | None) -> list[str]:
    """Return [] for the default numbering of pandas or R, if the nodes have other labels."""
    if node_labels is None or not is_default_numbering(labels):
        return labels
    return labels if is_labeled_by_numbers(labels, node_labels) else []


def _label_one_mode_matrix(matrix: _ParsedMatrix, node_list: NodeSet | None) -> LabeledMatrix:
    """Attach the labels, using those of one axis for both if the other has none of its own."""
    node_labels = None if node_list is None else node_list.labels
    rows = _drop_default_labels(matrix.row_labels, node_labels)
    columns = _drop_default_labels(matrix.column_labels, node_labels)
    is_square = matrix.shape[0] == matrix.shape[1]
    are_numeric = rows and columns and all(map(is_number, rows + columns))
    if is_square and set(rows) != set(columns) and not are_numeric:
        has_default_columns = not columns or (rows and is_default_numbering(columns))
        if has_default_columns or _are_same_labels(rows, columns):
            columns = rows
        elif not rows or is_default_numbering(rows):
            rows = columns
    return LabeledMatrix(matrix.entries, (rows, columns) if rows and columns else None)


def _label_two_mode_matrix(matrix: _ParsedMatrix, node_list: NodeSet | None) -> LabeledMatrix:
    """Attach the labels. An axis with none takes those of the node list, or else 0, 1, ..."""
    labels_by_mode = node_list.labels_by_mode if node_list and node_list.is_two_mode else None
    axes: list[Sequence[Hashable]] = []
    for mode, labels in enumerate((matrix.row_labels, matrix.column_labels)):
        length = matrix.shape[mode]
        node_labels = labels_by_mode[mode] if labels_by_mode else None
        default_labels = range(length) if node_labels is None else node_labels
        axes.append(_drop_default_labels(labels, node_labels) or default_labels)
        if len(axes[mode]) != length:
            return LabeledMatrix(matrix.entries)
    return LabeledMatrix(matrix.entries, (axes[0], axes[1]))
