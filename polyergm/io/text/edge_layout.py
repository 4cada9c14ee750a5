"""The layout of an edge-list file: its separator, its header and the roles of its columns."""

import re
from dataclasses import dataclass, replace

from polyergm.data.labels import is_number
from polyergm.errors import InputError
from polyergm.io.options import HYPEREDGE_HINT, ReadOptions
from polyergm.io.tables.columns import (
    ADJACENCY_HINT,
    EdgeColumns,
    detect_edge_columns,
    is_edge_header,
)
from polyergm.io.tables.edge_kinds import find_categorical_columns
from polyergm.io.tables.weights import parse_numeric_column
from polyergm.io.text.delimited import (
    DelimitedTable,
    NumberedRow,
    count_leading_empty_cells,
    detect_delimited_table,
    format_line,
    format_row,
)
from polyergm.io.text.edge_headers import find_edge_header, has_r_row_names
from polyergm.io.text.preambles import Preamble, parse_preamble
from polyergm.utils.formatting import format_count

_NETWORKX_ATTRIBUTE_DICT = re.compile(r"\{'\w+': ")
# Spaces separate the endpoints, and the commas are in a decimal or in a networkx attribute dict.
_COMMA_INSIDE_VALUE = re.compile(r"[^\s,]+[ \t]+[^\s,]+[ \t]+(\{'|-?\d+,\d+\s*$)")


@dataclass(frozen=True)
class EdgeLayout:
    """An interpretation of a delimited table as an edge list."""

    table: DelimitedTable
    # The number of title and header rows, and the first rows below them.
    header_row_count: int
    first_rows: list[NumberedRow]
    header: list[str] | None
    columns: EdgeColumns
    preamble: Preamble
    notes: tuple[str, ...]

    @property
    def column_count(self) -> int:
        if self.header:
            return len(self.header)
        return len(self.first_rows[0][1]) if self.first_rows else 2

    @property
    def repeated_header(self) -> list[str] | None:
        """The row to skip in concatenated files. None for a numeric header, which equals a tie."""
        if not self.header:
            return None
        is_numeric = all(is_number(self.header[index]) for index in self.columns.endpoint_indices)
        return None if is_numeric else self.header

    def describe_format(self, is_delimited: bool = True) -> str:
        """Return a phrase such as "an edge list, split at commas, with no header"."""
        collection = self.preamble.collection
        phrases = [f"a {collection} edge list" if collection else "an edge list"]
        if is_delimited:
            phrases.append(self.table.separator_description)
        if self.header:
            source, target = (
                format_row(self.header[index : index + 1])
                for index in self.columns.endpoint_indices
            )
            phrases.append(f"with the ends in {source} and {target}")
        else:
            phrases.append("with no header")
        return ", ".join(phrases)


def detect_edge_table(text: str) -> DelimitedTable:
    """Detect the separator of an edge list or a matrix, and any empty leading columns."""
    table = detect_delimited_table(text, is_edge_header, allow_spaces=True)
    lines_with_commas = [line for line in text[:4096].split("\n")[:20] if "," in line]
    if table.separator == "," and all(map(_COMMA_INSIDE_VALUE.match, lines_with_commas)):
        return DelimitedTable(text, None)
    # A table in a sheet need not start in the first column.
    offsets = (count_leading_empty_cells(cells) for _, cells in table.read_head() if len(cells) > 1)
    return replace(table, empty_columns=frozenset(range(min(offsets, default=0))))


def detect_edge_layout(
    table: DelimitedTable, head: list[NumberedRow], read_options: ReadOptions
) -> EdgeLayout:
    """Return the layout of the edge list `table`, whose first rows are `head`."""
    if not head and read_options.node_list is None:
        raise InputError("The file is empty. For a network with no ties, give its nodes too.")
    title_count, header = find_edge_header(table, head, read_options)
    header_row_count = title_count + 1 if header else title_count
    body = head[header_row_count:]
    if header and has_r_row_names(table, head[title_count:]):
        header = ["", *header]
    preamble = parse_preamble(table.text)
    if header:
        columns = _detect_named_columns(header, body, read_options)
    else:
        columns = _detect_unnamed_columns(table, body, preamble, read_options)
    if read_options.counts and not header and _NETWORKX_ATTRIBUTE_DICT.search(table.text):
        raise InputError(
            "The values in this file are in networkx's dicts of attributes. Save it with "
            "write_weighted_edgelist, or as the columns source, target and weight."
        )
    notes = []
    if title_count and not (header and is_edge_header(header)):
        notes.append(
            f"Skipped {format_count(title_count, 'line')} as a title: {format_row(head[0][1])}."
        )
    return EdgeLayout(table, header_row_count, body, header, columns, preamble, tuple(notes))


def _detect_named_columns(
    header: list[str], body: list[NumberedRow], read_options: ReadOptions
) -> EdgeColumns:
    value_name = read_options.value_name
    is_declared = read_options.layout == "edge_list"
    columns = detect_edge_columns(header, value_name, is_declared)
    if read_options.is_data_independent or columns.kind_columns or value_name is not None:
        return columns
    return replace(columns, kind_columns=find_categorical_columns(header, columns, body))


def _detect_unnamed_columns(
    table: DelimitedTable, body: list[NumberedRow], preamble: Preamble, read_options: ReadOptions
) -> EdgeColumns:
    """Take the first two columns as the endpoints, and infer the role of a third."""
    if not body:
        return EdgeColumns()
    line_number, cells = body[0]
    if len(cells) < 3 or cells[2].startswith("{"):  # A networkx attribute dict is ignored.
        return EdgeColumns()
    if table.separator is None and not is_number(cells[2]):
        raise InputError(
            f"{format_line(line_number, cells)} has more than two words. "
            "If labels contain spaces, separate the two endpoints with a comma or a tab. "
            f"{ADJACENCY_HINT} {HYPEREDGE_HINT}"
        )
    if preamble.collection == "KONECT":
        return EdgeColumns(weight_index=2)
    values = {row[2] for _, row in body if len(row) > 2}
    has_digits = any(map(str.isdigit, "".join(values)))
    is_text = not has_digits and parse_numeric_column(list(values)) is None
    has_kinds = is_text and values.isdisjoint(cell for _, row in body for cell in row[:2])
    return EdgeColumns(
        weight_candidates=((2, "The third column"),),
        has_header=False,
        kind_columns=((2, "3"),) if has_kinds and read_options.value_name is None else (),
    )
