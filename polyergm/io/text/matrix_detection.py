"""The decision whether delimited text is a matrix or an edge list."""

from polyergm.data.labels import is_number
from polyergm.data.nodes import NodeSet
from polyergm.errors import InputError
from polyergm.io.options import HYPEREDGE_HINT, ReadOptions
from polyergm.io.text.delimited import HEAD_ROW_COUNT, format_row
from polyergm.io.text.matrix_layout import (
    MatrixLayout,
    TextRows,
    has_binary_entries,
    is_matrix_entry,
    locate_matrix,
    parse_matrix_layout,
)

# With a smaller fraction of valid entries, the first two columns may hold endpoints.
_MIN_LEADING_ENTRY_FRACTION = 0.75
_PANDAS_EDGE_HEADERS = (["0", "1"], ["0", "1", "2"])


def detect_matrix_layout(rows: TextRows, read_options: ReadOptions) -> MatrixLayout | None:
    """Return the layout of a matrix, or None for an edge list, or raise if `rows` fit both."""
    if read_options.layout == "matrix":
        return _locate_declared_matrix(rows, read_options)
    if (layout := parse_matrix_layout(rows, read_options.header)) is None:
        return None
    if read_options.is_data_independent:
        # For a release, only labels identify a matrix: no entry may change how another is read.
        assert read_options.node_list is not None
        if _has_node_list_header(layout, read_options.node_list):
            return layout
        is_ambiguous = _may_be_release_matrix(layout, read_options.node_list)
    elif _is_unambiguous_matrix(layout, read_options):
        return layout
    else:
        is_ambiguous = _may_be_matrix(layout)
    if is_ambiguous:
        raise InputError(
            f"Rows such as ({format_row(layout.first_rows[0])}) may be those of a matrix or of an "
            "edge list. Say which, with layout='matrix' or layout='edge_list'. " + HYPEREDGE_HINT
        )
    return None


def _locate_declared_matrix(rows: TextRows, read_options: ReadOptions) -> MatrixLayout | None:
    """Return the layout for `layout="matrix"`, or None if the rows are not a matrix."""
    layout = locate_matrix(rows, read_options.header)
    if layout is None or not read_options.is_data_independent:
        return layout
    node_list = read_options.node_list
    assert node_list is not None
    if _has_node_list_header(layout, node_list):
        return layout
    # `locate_matrix` uses the entries to find the labels. A release may use only the node list.
    row_count = len(node_list.labels_by_mode[0])
    column_labels = node_list.labels_by_mode[-1]
    if len(rows) == min(row_count, HEAD_ROW_COUNT) and set(map(len, rows)) == {len(column_labels)}:
        return None if read_options.header else MatrixLayout(0, rows, None, has_row_labels=False)
    header = rows[0][1:]
    if set(header) == set(map(str, column_labels)) and len(header) == len(column_labels):
        return MatrixLayout(1, rows[1:], header, has_row_labels=True, has_corner=True)
    raise InputError(
        "For a release, a matrix has a row and a column for every node, and either no labels or "
        "those of the node list on both its rows and its columns."
    )


def _has_node_list_header(layout: MatrixLayout, node_list: NodeSet) -> bool:
    """Return whether the header has a corner and the labels of the node list's last mode."""
    if not layout.has_corner or layout.column_labels in _PANDAS_EDGE_HEADERS:
        return False
    return set(layout.column_labels or ()) == set(map(str, node_list.labels_by_mode[-1]))


def _may_be_release_matrix(layout: MatrixLayout, node_list: NodeSet) -> bool:
    """Return whether a matrix could parse as ties on `node_list`, whatever its entries are."""
    if max(map(len, layout.first_rows)) < 3:
        return False
    if layout.column_labels is None:
        return "0" in map(str, node_list.labels)
    return layout.has_corner and layout.has_named_rows


def _is_unambiguous_matrix(layout: MatrixLayout, read_options: ReadOptions) -> bool:
    """Return whether no plausible edge list, which has two or three columns, has these rows."""
    width = layout.column_count
    row_labels = layout.row_labels
    if len(set(row_labels)) < len(row_labels) and not (layout.has_corner and width > 3):
        return False
    leading_cells = [cell for cells in layout.entry_rows for cell in cells[:2]]
    entry_count = sum(map(is_matrix_entry, leading_cells))
    if width < 2 or entry_count < _MIN_LEADING_ENTRY_FRACTION * len(leading_cells):
        return False
    column_labels = layout.column_labels
    if column_labels is None:
        return _is_headerless_matrix(layout)

    has_named_rows = layout.has_named_rows
    if row_labels and layout.may_be_square and set(row_labels) <= set(column_labels):
        return has_named_rows or layout.is_binary or layout.has_empty_diagonal or width > 3
    if layout.is_binary:
        return width > 2 or (has_named_rows and layout.has_corner)
    if has_named_rows and layout.has_corner:
        return width > 2 or bool(read_options.is_two_mode)
    # pandas and R number the rows of an edge table too, but its endpoints are seldom 0.
    min_width = 3 if has_named_rows else 4
    has_counts = bool(row_labels) and layout.has_zeros and width >= min_width
    has_numeric_labels = (
        layout.has_corner and all(map(is_number, column_labels)) and column_labels[0] != "0"
    )
    return width > 2 and (has_counts or has_numeric_labels or layout.has_empty_diagonal)


def _is_headerless_matrix(layout: MatrixLayout) -> bool:
    width = layout.column_count
    rows = layout.first_rows
    if width <= 2:
        return False
    if not layout.row_labels:
        is_rectangular = len(rows) > 2 and len(set(map(len, rows))) == 1
        return is_rectangular and (layout.is_binary or (width > 3 and layout.has_empty_diagonal))
    if layout.is_binary:
        return len(rows) > 1 and (layout.has_named_rows or width > 3)
    return layout.has_named_rows and layout.has_empty_diagonal


def _may_be_matrix(layout: MatrixLayout) -> bool:
    """Return whether the rows resemble a matrix too much to be read as an edge list."""
    rows = layout.first_rows
    max_width = max(map(len, rows))
    if len(rows) < 2 or max_width < 3:
        return False
    if layout.has_corner and layout.has_named_rows:
        return True
    is_binary = len(rows) > 2 and has_binary_entries([cells[1:] for cells in rows])
    is_regular = max_width <= len(rows[1]) + 1
    return is_regular and (len(rows[1]) > 4 or is_binary or layout.has_empty_diagonal)
