"""The positions of the header, labels and entries of a matrix in delimited text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import nan

from polyergm.data.labels import MISSING_MARKERS, is_default_numbering, is_number, parse_float
from polyergm.io.tables.columns import (
    CORNER_NAMES,
    find_endpoint_columns,
    has_weight_column,
    normalize_column_name,
)
from polyergm.io.text.delimited import (
    HEAD_ROW_COUNT,
    HEADER_SEARCH_ROW_COUNT,
    DelimitedTable,
    NumberedRow,
)

BOOLEAN_CELL_VALUES = {"true": 1.0, "false": 0.0, "x": 1.0}
# Rows with a smaller fraction of valid entries are not a matrix, not even one with errors.
_MIN_ENTRY_FRACTION = 0.7

type TextRows = Sequence[Sequence[str]]


def is_matrix_entry(cell: str) -> bool:
    return (
        not cell
        or is_number(cell)
        or cell in MISSING_MARKERS
        or cell.lower() in BOOLEAN_CELL_VALUES
    )


def parse_matrix_entry(cell: str) -> float:
    """Return the value of a cell, or NaN if it is empty or a missing-value marker."""
    return parse_float(cell) if is_number(cell) else BOOLEAN_CELL_VALUES.get(cell.lower(), nan)


def _is_zero_or_missing(cell: str) -> bool:
    return is_matrix_entry(cell) and not abs(parse_matrix_entry(cell)) > 0


def has_binary_entries(rows: TextRows) -> bool:
    """Return whether every positive entry is 1. A negative one gets a specific error later."""
    cells = {cell for row in rows for cell in row}
    if not all(map(is_matrix_entry, cells)):
        return False
    return all(value == 1 for value in map(parse_matrix_entry, cells) if value > 0)


@dataclass(frozen=True)
class MatrixLayout:
    """An interpretation of the first rows of a table as a matrix."""

    # The number of title and header rows, and the first rows below them.
    header_row_count: int
    first_rows: TextRows
    column_labels: Sequence[str] | None
    has_row_labels: bool
    # Whether the header has an empty cell, or none, above the row labels, as only a matrix's has.
    has_corner: bool = False

    @property
    def column_count(self) -> int:
        if self.column_labels is not None:
            return len(self.column_labels)
        return max(map(len, self.first_rows)) - int(self.has_row_labels)

    @property
    def row_labels(self) -> list[str]:
        return [cells[0] for cells in self.first_rows] if self.has_row_labels else []

    @property
    def has_named_rows(self) -> bool:
        return not all(map(is_number, self.row_labels))

    @property
    def entry_rows(self) -> list[Sequence[str]]:
        return [cells[int(self.has_row_labels) :] for cells in self.first_rows]

    @property
    def is_binary(self) -> bool:
        return has_binary_entries(self.entry_rows)

    @property
    def has_zeros(self) -> bool:
        """Whether at least two columns have a zero or missing entry."""
        column_indices = {
            index
            for cells in self.entry_rows
            for index, cell in enumerate(cells)
            if _is_zero_or_missing(cell)
        }
        return len(column_indices) > 1

    @property
    def may_be_square(self) -> bool:
        row_count = len(self.first_rows)
        is_truncated = self.header_row_count + row_count == HEAD_ROW_COUNT
        return row_count == self.column_count or (is_truncated and row_count < self.column_count)

    @property
    def has_empty_diagonal(self) -> bool:
        diagonal = (
            cells[index].lower() if index < len(cells) else ""
            for index, cells in enumerate(self.entry_rows)
        )
        return self.may_be_square and all(map(_is_zero_or_missing, diagonal))


def drop_empty_columns(table: DelimitedTable, head: Sequence[NumberedRow]) -> DelimitedTable:
    """Return `table` without the columns that are empty in `head`, if it has a text header."""
    rows = [cells for _, cells in head]
    filled_indices = {
        index for cells in rows if len(cells) > 1 for index, cell in enumerate(cells) if cell
    }
    empty_indices = set(range(max(map(len, rows), default=0))) - filled_indices
    has_header = any(sum(not is_matrix_entry(cell) for cell in cells) > 1 for cells in rows[:5])
    if not (empty_indices and has_header):
        return table
    # The indices in `head` do not count the leading columns that are already skipped.
    original_indices = {index + len(table.empty_columns) for index in empty_indices}
    return replace(table, empty_columns=table.empty_columns | original_indices)


def parse_matrix_layout(rows: TextRows, header: bool | None) -> MatrixLayout | None:
    """Return `locate_matrix(rows, header)`, or None if a row is the header of an edge list."""
    layout = locate_matrix(rows, header)
    edge_headers = [
        cells
        for cells in rows[:HEADER_SEARCH_ROW_COUNT]
        if find_endpoint_columns(cells) or has_weight_column(cells[1:])
    ]
    if layout is None or not edge_headers:
        return layout
    # Nodes can be called Ego and Alter, or geneA and geneB. Then the rows have names too.
    is_labeled = layout.has_corner or set(layout.row_labels) <= set(layout.column_labels or ())
    names = map(normalize_column_name, edge_headers[0])
    may_be_node_labels = {"source", "from", "weight"}.isdisjoint(names)
    return layout if layout.has_named_rows and is_labeled and may_be_node_labels else None


def locate_matrix(rows: TextRows, header: bool | None) -> MatrixLayout | None:
    """Return the layout of `rows` as a matrix, or None if too few of their cells are entries."""
    entry_row_indices = (
        index
        for index, cells in enumerate(rows)
        if len(cells) > 1 and all(map(is_matrix_entry, cells[1:]))
    )
    if (first_entry_row := next(entry_row_indices, None)) is None:
        return None
    header_index = _find_header(rows, first_entry_row, header)
    header_row_count = first_entry_row if header_index is None else header_index + 1
    body = rows[header_row_count:]
    cells = [cell for row in body for cell in row[1:]]
    if not body or sum(map(is_matrix_entry, cells)) < _MIN_ENTRY_FRACTION * len(cells):
        return None
    return _locate_labels(
        None if header_index is None else rows[header_index], body, header_row_count
    )


def _find_header(rows: TextRows, first_entry_row: int, header: bool | None) -> int | None:
    """Return the index of the row with the column labels, if there is one."""
    if header is False:
        return None
    max_width = max(map(len, rows[first_entry_row:]))
    # Of the text rows as wide as the last one, the first is the header. The others are invalid.
    widths = [len(cells) for cells in rows[:first_entry_row]]
    index = next((widths.index(width) for width in reversed(widths) if width > 1), None)
    if index is not None and widths[index] >= max_width - 1:
        return index
    return first_entry_row if header or _has_numeric_header(rows[first_entry_row:]) else None


def _locate_labels(
    header: Sequence[str] | None, body: TextRows, header_row_count: int
) -> MatrixLayout:
    """Decide whether the first column holds row labels, and whether the header has a corner."""
    first_column = [cells[0] for cells in body]
    is_text = sum(not is_matrix_entry(cell) for cell in first_column) > len(body) / 2
    if header is None:
        has_row_labels = is_text or _has_numeric_row_labels(body)
        return MatrixLayout(header_row_count, body, None, has_row_labels)

    is_corner_omitted = max(map(len, body)) > len(header) or (
        is_text and sorted(header) == sorted(first_column)
    )
    if is_corner_omitted:
        has_corner = set(first_column) <= set(header)
        return MatrixLayout(
            header_row_count, body, header, has_row_labels=True, has_corner=has_corner
        )

    corner, column_labels = header[0], header[1:]
    is_corner = not corner or (normalize_column_name(corner) in CORNER_NAMES and len(header) > 3)
    row_labels = set(first_column)
    are_labels_shared = row_labels <= set(column_labels) and len(row_labels) == len(body) > 2
    if is_corner or is_text or are_labels_shared:
        return MatrixLayout(
            header_row_count, body, column_labels, has_row_labels=True, has_corner=not corner
        )
    if _has_numeric_row_labels(body) or (len(body) > 2 and is_default_numbering(first_column)):
        return MatrixLayout(header_row_count, body, column_labels, has_row_labels=True)
    return MatrixLayout(header_row_count, body, header, has_row_labels=False)


def _has_numeric_row_labels(body: TextRows) -> bool:
    """Return whether the first column has distinct values, and the others are binary."""
    first_column = [cells[0] for cells in body]
    is_distinct = len(set(first_column)) == len(first_column) > 2
    if not is_distinct or _has_missing_code(first_column):
        return False
    return has_binary_entries([cells[1:] for cells in body])


def _has_missing_code(cells: Sequence[str]) -> bool:
    """Return whether a cell is a missing-value marker or negative, and so is not a label."""
    return any(
        cell in MISSING_MARKERS or (is_number(cell) and parse_float(cell) < 0) for cell in cells
    )


def _has_numeric_header(rows: TextRows) -> bool:
    """Return whether the first row, whose cells are valid entries, holds the column labels."""
    first_row, *body = rows
    corner, column_labels = first_row[0], first_row[1:]
    if not body or len(set(column_labels)) < len(column_labels):
        return False
    row_labels = [cells[0] for cells in body]
    if not corner or normalize_column_name(corner) in CORNER_NAMES - {"row", "node", "cell"}:
        return all(row_labels)
    if len(body) > 2:
        # R omits the corner. A number there would be the diagonal of a symmetric matrix.
        if len(first_row) > 2 and set(map(len, body)) == {len(first_row) + 1}:
            return len(set(row_labels)) == len(row_labels)
        if not is_matrix_entry(corner) and row_labels == column_labels[: len(body)]:
            return True
    if len(first_row) <= 3 or _has_missing_code(first_row):
        return False
    is_body_binary = has_binary_entries([cells[1:] for cells in body])
    return is_body_binary and not has_binary_entries([column_labels])
