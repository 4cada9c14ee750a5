"""The reader of hyperedge lists and membership tables in delimited text."""

import re

from polyergm.data.labels import SPREADSHEET_ERRORS, is_default_numbering, is_number
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.tables.hyperedge_tables import (
    MemberLists,
    check_layout_known,
    group_membership_rows,
    is_bracketed,
    is_hyperedge_column_name,
    is_member_list,
    parse_hyperedge_columns,
    split_members,
)
from polyergm.io.text.delimited import (
    HEADER_SEARCH_ROW_COUNT,
    DelimitedTable,
    NumberedRow,
    detect_delimited_table,
    format_line,
    format_row,
    has_row_names,
    transpose_rows,
)
from polyergm.io.text.hyperedge_headers import (
    count_hyperedge_header_rows,
    has_pandas_header,
    is_hyperedge_header,
)
from polyergm.io.text.release_headers import count_header_rows
from polyergm.utils.formatting import format_count, format_label

# A bracketed set without quotes, which is a whole line or its last cell.
_UNQUOTED_SET = re.compile(
    r"(?P<separator>^|[,;\t|]) *"
    r"(?P<members>\{[^{}\n]*\}|\[[^\[\]\n]*\]|(?<![^\n])\([^()\n]*\))[,; \t]*$",
    re.MULTILINE,
)


def parse_hyperedge_text(text: str, read_options: ReadOptions) -> tuple[MemberLists, list[str]]:
    """Return the members of each hyperedge, and notes for the user."""
    text = _UNQUOTED_SET.sub(_quote_set, text)
    table = detect_delimited_table(text, is_hyperedge_header, allow_spaces=True, allow_ragged=True)
    rows = list(table.iter_rows())
    if not rows and read_options.node_list is None:
        raise InputError("The file is empty. For a hypergraph with no ties, give its nodes too.")
    notes: list[str] = []
    if read_options.is_data_independent:
        hyperedges = _parse_release_rows(table, rows, read_options)
    elif has_pandas_header(table, rows, read_options):
        header = rows[0][1]
        hyperedges = _parse_with_header(header, rows[1:], read_options)
        if header[-2:] == ["0", "1"] and read_options.layout is None:
            hyperedges = _drop_id_column(hyperedges)
    else:
        hyperedges, notes = _parse_rows(rows, read_options)
    _check_labels(hyperedges, read_options)
    return hyperedges, notes


def _quote_set(match: re.Match[str]) -> str:
    members = match["members"].replace('"', '""')
    return f'{match["separator"]}"{members}"'


def _parse_rows(
    rows: list[NumberedRow], read_options: ReadOptions
) -> tuple[MemberLists, list[str]]:
    """Parse rows whose header and layout may be inferred from their contents."""
    split_rows = _split_single_cells(rows)
    member_rows = split_rows or rows
    skipped_count = count_hyperedge_header_rows(member_rows, read_options)
    last_skipped = rows[skipped_count - 1][1] if skipped_count else []
    is_known_header = is_hyperedge_header(last_skipped)
    is_widest = len(last_skipped) > 1 and all(len(cells) <= len(last_skipped) for _, cells in rows)
    has_header = is_known_header or (
        is_widest and (read_options.header or any(map(is_hyperedge_column_name, last_skipped)))
    )
    if has_header and not split_rows:
        return _parse_with_header(last_skipped, rows[skipped_count:], read_options), []

    # Concatenated files repeat their title.
    repeated_row = member_rows[skipped_count - 1][1] if skipped_count else None
    hyperedges = _drop_empty_cells(
        [row for row in member_rows[skipped_count:] if row[1] != repeated_row]
    )
    if read_options.layout == "memberships":
        hyperedges = group_membership_rows(hyperedges)
    elif not (split_rows or read_options.layout):
        hyperedges = _drop_id_column(hyperedges)
    if not skipped_count or is_known_header:
        return hyperedges, []
    note = f"Skipped {format_count(skipped_count, 'line')} as a title: {format_row(rows[0][1])}."
    return hyperedges, [note]


def _parse_release_rows(
    table: DelimitedTable, rows: list[NumberedRow], read_options: ReadOptions
) -> MemberLists:
    """Parse rows for a release, where only the header and the options decide the layout."""
    assert read_options.node_list is not None
    split_rows = _split_single_cells(rows)
    member_rows = split_rows or rows
    # A set in brackets is a hyperedge: it is neither a header nor a membership.
    are_sets = all(len(cells) == 1 and is_bracketed(cells[0]) for _, cells in rows)
    head = [cells for _, cells in member_rows[:HEADER_SEARCH_ROW_COUNT]]
    skipped_count = count_header_rows(
        head,
        read_options.node_list,
        header=False if are_sets and not read_options.header else read_options.header,
        is_delimited=table.separator is not None,
        is_header=is_hyperedge_header,
    )
    if skipped_count and not split_rows:
        header = rows[skipped_count - 1][1]
        is_widest = len(header) == max(len(cells) for _, cells in rows)
        if is_hyperedge_header(header) or not header[0] or is_widest:
            return _parse_with_header(header, rows[skipped_count:], read_options)
    hyperedges = _drop_empty_cells(member_rows[skipped_count:])
    if read_options.layout == "memberships":
        return group_membership_rows(hyperedges)
    has_list_header = skipped_count and split_rows and is_hyperedge_header(head[skipped_count - 1])
    if not (are_sets or has_list_header):
        check_layout_known(hyperedges, read_options)
    return hyperedges


def _drop_empty_cells(rows: list[NumberedRow]) -> MemberLists:
    return [list(filter(None, cells)) for _, cells in rows]


def _split_single_cells(rows: list[NumberedRow]) -> list[NumberedRow] | None:
    """Split each one-cell row into members, or return None if cells are typically single nodes."""
    single_cells = [cells[0] for _, cells in rows if len(cells) == 1]
    if len(single_cells) < len(rows) and 2 * sum(map(is_member_list, single_cells)) <= len(rows):
        return None
    member_lists = iter(split_members(single_cells))
    return [(number, cells if len(cells) > 1 else next(member_lists)) for number, cells in rows]


def _parse_with_header(
    header: list[str], rows: list[NumberedRow], read_options: ReadOptions
) -> MemberLists:
    """Parse the `rows` below `header`, skipping repetitions of it that cannot be hyperedges."""
    body = [row for row in rows if row[1] != header]
    if len(body) < len(rows) and all(header) and _may_be_hyperedge(header, rows, read_options):
        body = rows
    names = ["", *header] if has_row_names(header, body) else header
    has_single_name = len(names) == 1 and is_hyperedge_column_name(names[0])
    if has_single_name and any(len(cells) > 1 for _, cells in body):
        hyperedges = _drop_empty_cells(body)
        if read_options.layout == "memberships":
            return group_membership_rows(hyperedges)
        return hyperedges
    for line_number, cells in body:
        if len(cells) > len(names):
            raise InputError(
                f"{format_line(line_number, cells)} has more cells than its header "
                f"({format_row(names)}). A list of members in one cell needs quotes."
            )
    columns = transpose_rows(body, len(names))
    if sum(map(bool, names)) > 2:
        columns = [_remove_padding(column, read_options) for column in columns]
    return parse_hyperedge_columns(names, columns, read_options)


def _may_be_hyperedge(
    header: list[str], rows: list[NumberedRow], read_options: ReadOptions
) -> bool:
    """Return whether a row that equals `header` is data, and not an appended file's header."""
    if read_options.node_list is not None:
        return bool((read_options.node_list.find_indices(header) >= 0).all())
    return any(cells != header and not set(header).isdisjoint(cells) for _, cells in rows)


def _remove_padding(column: list[str], read_options: ReadOptions) -> list[str]:
    """Undo the padding of short rows: R writes NA, and pandas then writes the node 3 as 3.0."""
    node_list = read_options.node_list
    if node_list is None or node_list.find_indices(["NA"])[0] < 0:
        column = ["" if cell == "NA" else cell for cell in column]
    if all(re.fullmatch(r"(\d+\.0)?", cell) for cell in column):
        return [cell.removesuffix(".0") for cell in column]
    return column


def _drop_id_column(rows: MemberLists) -> MemberLists:
    """Drop an unnamed first column that clearly holds hyperedge ids, or raise if it may."""
    if not (rows and all(rows)):
        return rows
    first_column = [row[0] for row in rows]
    other_cells = [cell for row in rows for cell in row[1:]]
    are_pairs = set(map(len, rows)) == {2}
    has_set_column = are_pairs and all(map(is_bracketed, other_cells))
    if has_set_column and not any(map(is_bracketed, first_column)):
        return split_members(other_cells)
    has_row_numbers = (
        len(rows) > 2
        and is_default_numbering(first_column)
        and is_number(first_column[0])
        and not any(map(is_number, other_cells))
    )
    if has_row_numbers or all(cell.endswith(":") for cell in first_column):
        raise InputError(
            "The first column of this file seems to name the hyperedges. Remove it, or head the "
            "columns edge, node1, node2, ... If it holds nodes, give layout='hyperedge_list'."
        )
    if not are_pairs:
        return rows
    ids = set(first_column)
    may_be_memberships = ids.isdisjoint(other_cells) and 2 <= len(ids) <= len(rows) / 2
    may_have_lists = any(map(is_member_list, other_cells)) and not any(map(is_member_list, ids))
    if may_be_memberships or may_have_lists:
        raise InputError(
            "The first of this file's two columns may name hyperedges, or nodes. Head the columns "
            "edge and node, or edge and members, or else node1 and node2; or give "
            "layout='memberships' or layout='hyperedge_list'."
        )
    return rows


def _check_labels(hyperedges: MemberLists, read_options: ReadOptions) -> None:
    for label in dict.fromkeys(label for members in hyperedges for label in members):
        if label in SPREADSHEET_ERRORS and read_options.node_list is None:
            raise InputError(
                f"The cell {format_label(label)} is a spreadsheet error, not a node. Correct it, "
                "or list it in nodes= if it is a label."
            )
        if "{" in label[:1] or "}" in label[-1:]:
            raise InputError(
                f"The node {format_label(label)} looks like part of a set. Write one hyperedge a "
                "line."
            )
