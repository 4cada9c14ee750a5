"""Detection of the title and header rows above an edge list."""

from collections.abc import Sequence
from itertools import islice

from polyergm.data.labels import is_number
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import find_endpoint_columns, is_node_table
from polyergm.io.text.delimited import (
    DIALECT_SAMPLE_LENGTH,
    HEADER_SEARCH_ROW_COUNT,
    DelimitedTable,
    NumberedRow,
    format_line,
    has_row_names,
)
from polyergm.io.text.preambles import parse_preamble

_HEADER_OPTIONS = "header=True or header=False"


def find_edge_header(
    table: DelimitedTable, head: list[NumberedRow], read_options: ReadOptions
) -> tuple[int, list[str] | None]:
    """Return the number of title rows, and the header below them if there is one."""
    rows = [cells for _, cells in head]
    if read_options.is_data_independent:
        row_count = read_options.count_rows_above_ties(
            rows[:HEADER_SEARCH_ROW_COUNT], _may_be_pandas_export(table)
        )
        if row_count and len(rows[row_count - 1]) > 1:
            return row_count - 1, rows[row_count - 1]
        return row_count, None

    if read_options.header is not False:
        if (index := _find_known_header(table, head, read_options)) is not None:
            return index, rows[index]
        may_be_r_export = table.separator is None and len(rows) > 2 and len(rows[0]) > 1
        if may_be_r_export and _starts_with_quotes(table, head) and has_r_row_names(table, head):
            return 0, rows[0]

    title_count = 0
    while title_count < len(rows) - 1 and _is_title(table, rows, title_count):
        title_count += 1
    if not rows or read_options.header is False:
        return title_count, None
    has_header = read_options.header or _is_unknown_header(table, head, title_count, read_options)
    return title_count, rows[title_count] if has_header else None


def has_r_row_names(table: DelimitedTable, rows: list[NumberedRow]) -> bool:
    """Return whether the header omits a first column of row numbers or quoted names, as in R."""
    (_, header), *body = rows
    if not (body and all(len(cells) == len(header) + 1 for _, cells in body)):
        return False
    return has_row_names(header, body) or _starts_with_quotes(table, rows)


def _starts_with_quotes(table: DelimitedTable, rows: list[NumberedRow]) -> bool:
    lines = table.text[:DIALECT_SAMPLE_LENGTH].split("\n")
    return all(number <= len(lines) and lines[number - 1].startswith('"') for number, _ in rows)


def _may_be_pandas_export(table: DelimitedTable) -> bool:
    return table.separator is not None and not parse_preamble(table.text).collection


def _occurs_below(table: DelimitedTable, row_index: int, cells: Sequence[str]) -> bool:
    """Return whether any of `cells` is in a row below `row_index`, other than a copy of that row.

    Node labels tend to occur again, and column names do not.
    """
    candidates = {cell for cell in cells if cell and table.text.count(cell) > 1}
    if not candidates:
        return False
    rows = (row for _, row in islice(table.iter_rows(), row_index, None))
    current_row = next(rows)
    return any(row != current_row and not candidates.isdisjoint(row) for row in rows)


def _find_known_header(
    table: DelimitedTable, head: list[NumberedRow], read_options: ReadOptions
) -> int | None:
    """Return the index of the first row that names the two endpoint columns."""
    for index, (_, cells) in enumerate(head[:HEADER_SEARCH_ROW_COUNT]):
        if (endpoint_indices := find_endpoint_columns(cells)) is None:
            continue
        names = [cells[column] for column in endpoint_indices]
        is_certain = read_options.header or list(map(str.lower, names)) == ["source", "target"]
        # Nodes may be called "from" and "to", or "v1" and "v2".
        if (is_certain and index == 0) or not _occurs_below(table, index, names):
            _check_no_ties(table, head[:index], len(cells))
            return index
    return None


def _check_no_ties(table: DelimitedTable, title_rows: list[NumberedRow], column_count: int) -> None:
    for index, (line_number, cells) in enumerate(title_rows):
        if len(cells) != column_count:
            continue
        if all(_occurs_below(table, index, [cell]) for cell in cells[:2]):
            raise InputError(f"Line {line_number} looks like a tie, but it is above the header.")


def _is_title(table: DelimitedTable, rows: list[list[str]], index: int) -> bool:
    cells = rows[index]
    if is_number(cells[0]):
        return False
    is_phrase = table.separator is None and len(cells) != len(rows[-1])
    is_candidate = len(cells) == 1 or is_phrase or _is_numbered_title(cells, rows[index + 1 :])
    return is_candidate and not _occurs_below(table, index, cells[:2])


def _is_numbered_title(cells: list[str], body: list[list[str]]) -> bool:
    """Return whether a row is like "Wave 1", above nodes none of which is a number."""
    has_numeric_labels = any(is_number(cell) for row in body for cell in row[:2])
    return is_number(cells[1]) and len(body) > 2 and not has_numeric_labels


def _is_unknown_header(
    table: DelimitedTable, head: list[NumberedRow], index: int, read_options: ReadOptions
) -> bool:
    """Distinguish a header with unrecognized names from a first tie, or raise if it is both."""
    line_number, cells = head[index]
    body = [row for _, row in head[index + 1 :]]
    if not cells[0] and len(cells) > 2:
        return True
    if body and _has_positional_names(table, index, cells):
        if not any(is_number(cell) for row in body for cell in row[:2]):
            return True
        if _may_be_pandas_export(table):
            raise InputError(
                f"{format_line(line_number, cells)} may be the header that pandas writes for "
                f"unnamed columns, or a tie between the nodes 0 and 1. Give {_HEADER_OPTIONS}."
            )
    if len(cells) < 2 or any(map(is_number, cells[:2])):
        return False
    for column, cell in enumerate(cells):
        is_numeric = body and all(column < len(row) and is_number(row[column]) for row in body)
        if is_numeric and not is_number(cell) and not _occurs_below(table, index, [cell]):
            return True
    if _occurs_below(table, index, cells[:2]) or any(map(is_number, cells)):
        return False
    if read_options.node_list is not None:
        return set(cells[:2]).isdisjoint(map(str, read_options.node_list.labels))
    if is_node_table(cells):
        return True
    raise InputError(
        f"{format_line(line_number, cells)} may be a header, or a tie between two nodes that have "
        f"no other. Head the columns source and target, or give {_HEADER_OPTIONS}."
    )


def _has_positional_names(table: DelimitedTable, index: int, cells: list[str]) -> bool:
    """Return whether a row can be the pandas header 0, 1, ..., with any named columns after it."""
    return cells[:2] == ["0", "1"] and all(
        cell == str(column) or (cell[:1].isalpha() and not _occurs_below(table, index, [cell]))
        for column, cell in enumerate(cells)
    )
