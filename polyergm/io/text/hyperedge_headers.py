"""Detection of the title and header rows above a list of hyperedges."""

from collections.abc import Sequence

from polyergm.data.labels import is_number
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.tables.hyperedge_tables import is_bracketed, is_hyperedge_column_name
from polyergm.io.text.delimited import DelimitedTable, NumberedRow, format_line

_MAX_HEADER_ROW_COUNT = 10
_HEADER_HINT = "Give header=True or header=False, or put node1, node2, ... above the hyperedges."


def is_hyperedge_header(cells: Sequence[str]) -> bool:
    """Return whether all nonempty cells, or at least two, are recognized column names."""
    is_known = [is_hyperedge_column_name(cell) for cell in cells if cell]
    return bool(is_known) and (all(is_known) or sum(is_known) > 1)


def has_pandas_header(
    table: DelimitedTable, rows: list[NumberedRow], read_options: ReadOptions
) -> bool:
    """Return whether the first row is a header with an unnamed index, or is 0, 1, 2, ..."""
    if len(rows) < 2 or read_options.header is False:
        return False
    line_number, first_row = rows[0]
    body = [cells for _, cells in rows[1:]]
    if max(map(len, body)) > len(first_row):
        return False
    if not first_row[0]:
        return all(cells[0] for cells in body)
    if first_row != list(map(str, range(len(first_row)))):
        return False
    is_padded = f"{table.separator}\n" in table.text
    if min(map(len, body)) < len(first_row) and not is_padded:
        return False
    has_integer_labels = all(cell.isdecimal() for cells in body for cell in cells if cell)
    if read_options.header or not has_integer_labels:
        return True
    if table.separator is None or len(first_row) < 2:
        return False
    raise InputError(
        f"{format_line(line_number, first_row)} may be the header that pandas writes, or a "
        f"hyperedge. {_HEADER_HINT}"
    )


def count_hyperedge_header_rows(rows: list[NumberedRow], read_options: ReadOptions) -> int:
    """Return the number of title and header rows, or raise if the first row is ambiguous."""
    if read_options.header is False or not rows:
        return 0
    candidate_count, has_known_header = _count_header_candidates(rows, read_options)
    if has_known_header:
        return candidate_count
    if read_options.header:
        return 1
    if candidate_count == 0:
        return 0

    line_number, first_row = rows[0]
    location = format_line(line_number, first_row)
    candidates, body = rows[:candidate_count], rows[candidate_count:]
    has_node_list = bool(read_options.node_list)
    has_numeric_labels = all(is_number(cell) for _, cells in body for cell in cells if cell)
    if has_node_list and not has_numeric_labels and any(len(cells) > 1 for _, cells in candidates):
        raise InputError(
            f"{location} names no node of the node list. It may be a header, or a hyperedge of "
            f"unknown nodes. {_HEADER_HINT}"
        )
    if body and (has_node_list or has_numeric_labels):
        return candidate_count
    if len(first_row) == 1:
        raise InputError(
            f"{location} may be a title, or a hyperedge of one node. Give header=True or "
            "header=False."
        )
    is_widest = len(rows) > 1 and len(first_row) >= max(len(cells) for _, cells in rows)
    if is_widest and not has_node_list:
        raise InputError(
            f"{location} may be a header, or a hyperedge whose nodes are in no other. "
            + _HEADER_HINT
        )
    return 0


def _count_header_candidates(
    rows: list[NumberedRow], read_options: ReadOptions
) -> tuple[int, bool]:
    """Count the leading rows whose cells never occur again, up to a recognized header.

    The second result is True if the last of those rows is such a header.
    """
    head = [cells for _, cells in rows[:_MAX_HEADER_ROW_COUNT]]
    later_rows = (cells for _, cells in rows[_MAX_HEADER_ROW_COUNT:] if cells not in head)
    labels = {cell for cells in later_rows for cell in cells}
    if read_options.node_list:
        labels.update(map(str, read_options.node_list.labels))
    for index, cells in enumerate(head):
        later_labels = labels.union(*(row for row in head[index + 1 :] if row != cells))
        nonempty_cells = list(filter(None, cells))
        is_hyperedge = all(map(is_number, nonempty_cells)) or any(map(is_bracketed, cells))
        if is_hyperedge or not later_labels.isdisjoint(nonempty_cells):
            return index, False
        # If two rows look like headers, the nodes have labels such as v1.
        other_rows = (row for row in head if row != cells and len(row) > 1)
        if is_hyperedge_header(cells) and not any(map(is_hyperedge_header, other_rows)):
            return index + 1, True
    return len(head), False
