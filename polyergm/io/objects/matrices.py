"""Readers of adjacency and biadjacency matrices: dense, sparse or labeled."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyergm.data.labels import is_default_numbering
from polyergm.data.nodes import (
    NodeSet,
    PositionalKeys,
    check_node_count,
    is_default_index,
    resolve_node_set,
    validate_labels,
)
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.tables.totals import iter_total_lines
from polyergm.io.tables.weights import check_nonnegative, parse_numeric_cell
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

_TWO_MODE_HINT = "For two modes use the model Bipartite, or Network.from_biadjacency."

# The shape, and the row, column and value of each nonzero entry.
type MatrixEntries = tuple[tuple[int, ...], Array, Array, Array]


@dataclass(frozen=True)
class LabeledMatrix:
    """A sparse matrix with optional labels. `axes` and `shape` imitate those of a DataFrame."""

    entries: MatrixEntries
    axes: tuple[Sequence[Hashable], Sequence[Hashable]] | None = None
    # Whether some cells of the file were empty. They are not among the entries.
    has_empty_cells: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.entries[0]


def read_adjacency_matrix(matrix: Any, read_options: ReadOptions) -> RawEdges:
    """Read a one-mode matrix, matching its columns to its rows by label if it has labels."""
    matrix = to_labeled_matrix(matrix, read_options, is_one_mode=True)
    entries = get_nonzero_entries(matrix)
    shape, tails, heads, values = entries
    node_list = read_options.one_mode_node_list
    is_labeled = has_axis_labels(matrix, node_list)
    notes = []
    if is_labeled:
        check_matrix_totals(_validate_axes(matrix), entries, read_options)
        nodes, column_nodes = _merge_axes(matrix)
        heads = column_nodes[heads]
        if len(nodes) > min(shape):
            notes.append(
                f"The index and the columns differ. Together they name {len(nodes):,} nodes."
            )
    elif shape[0] == shape[1]:
        nodes = resolve_node_set(shape[:1], node_list)
    else:
        raise InputError(
            f"An adjacency matrix must be square, got {shape[0]} by {shape[1]}. {_TWO_MODE_HINT}"
        )
    edges = _build_raw_edges(nodes, tails, heads, values, read_options)
    edges = replace(edges, notes=tuple(notes), is_matrix=True)
    return edges.align_to_node_list(node_list) if is_labeled else edges


def read_biadjacency_matrix(matrix: Any, read_options: ReadOptions) -> RawEdges:
    """Read a matrix whose rows are one mode and whose columns are the other."""
    matrix = to_labeled_matrix(matrix, read_options, is_one_mode=False)
    entries = get_nonzero_entries(matrix)
    shape, rows, columns, values = entries
    if has_axis_labels(matrix, read_options.node_list):
        nodes = NodeSet(_validate_axes(matrix))
        check_matrix_totals(nodes.labels_by_mode, entries, read_options)
    else:
        nodes = resolve_node_set(shape, read_options.node_list)
    edges = _build_raw_edges(nodes, rows, columns + shape[0], values, read_options)
    return edges.align_to_node_list(read_options.node_list)


def _validate_axes(matrix: Any) -> tuple[Sequence[Hashable], ...]:
    return tuple(map(validate_labels, matrix.axes))


def _merge_axes(matrix: Any) -> tuple[NodeSet, Array]:
    """Return the union of the row and column labels, and the node index of each column."""
    rows, columns = _validate_axes(matrix)
    column_nodes = NodeSet((rows,)).find_indices(columns)
    new_columns = np.flatnonzero(column_nodes < 0)
    if len(new_columns) and len(rows) == len(columns) and _has_row_numbers(matrix):
        return NodeSet((columns,)), np.arange(len(columns))
    if len(new_columns) == len(columns) > 0:
        raise InputError(
            f"The table's index and its columns name different nodes. {_TWO_MODE_HINT}"
        )
    column_nodes[new_columns] = len(rows) + np.arange(len(new_columns))
    new_labels = [columns[index] for index in new_columns.tolist()]
    return NodeSet(([*rows, *new_labels],)), column_nodes


def _has_row_numbers(matrix: Any) -> bool:
    has_default_index = not isinstance(matrix, LabeledMatrix) and is_default_index(matrix.index)
    # A crosstab names its axes, whose numbers are then labels.
    return has_default_index and matrix.index.name is None


def check_matrix_totals(
    axes: Sequence[Sequence[Hashable]], entries: MatrixEntries, read_options: ReadOptions
) -> None:
    """Refuse a row or column of totals, unless the node list says that it is a node.

    A release skips this test of the entries, and refuses every label not on the node list.
    """
    if read_options.is_data_independent:
        return
    node_list = read_options.node_list
    _, rows, columns, values = entries
    for line in iter_total_lines(axes, (rows, columns), values):
        if node_list is None or not node_list.has_label(line.label):
            remedy = "If it is a node, list all nodes with nodes=."
        elif line.has_total_name and line.is_evident_sum:
            remedy = "If it is a node, rename it, and list all nodes with nodes=."
        else:
            continue
        raise InputError(f"{line.describe_total()} Leave it out. {remedy}")


def to_labeled_matrix(frame: Any, read_options: ReadOptions, is_one_mode: bool) -> Any:
    """Return a table as a LabeledMatrix if its labels are not in a pandas index, else unchanged."""
    is_pandas = hasattr(frame, "iloc")
    if not hasattr(frame, "columns") or (is_pandas and not is_default_index(frame.index)):
        return frame
    names = list(frame.columns)
    cells = frame.to_numpy()
    first_column = cells[:, 0].tolist() if cells.size else []
    if any(parse_numeric_cell(cell) is None for cell in first_column):
        return LabeledMatrix(get_nonzero_entries(cells[:, 1:]), (first_column, names[1:]))
    if is_pandas:
        return frame
    # Polars has no index. Its rows follow the columns, or with two modes the node list.
    row_labels: Sequence[Hashable]
    if is_one_mode:
        row_labels = names
    elif read_options.node_list is None:
        row_labels = range(len(cells))
    else:
        row_labels = read_options.node_list.labels_by_mode[0]
    is_labeled = len(row_labels) == len(cells) and not is_default_numbering(names)
    return LabeledMatrix(get_nonzero_entries(cells), (row_labels, names) if is_labeled else None)


def _build_raw_edges(
    nodes: NodeSet, tails: Array, heads: Array, values: Array, read_options: ReadOptions
) -> RawEdges:
    """Build edges from nonzero entries. An off-diagonal NaN becomes a missing pair."""

    def describe_entry(index: int) -> str:
        return f"The matrix's entry {nodes.format_pair(tails[index], heads[index])}"

    # Counts and covariates have their own ranges, which are checked later.
    if not read_options.counts and len(values) and not 0 < values.min() <= values.max() < np.inf:
        off_diagonal = np.where(tails != heads, values, 0)
        check_nonnegative(off_diagonal, describe_entry)
        is_infinite = np.isinf(off_diagonal)
        if is_infinite.any():
            raise InputError(
                f"{describe_entry(int(is_infinite.argmax()))} is infinite, as a distance is where "
                "there is no path. Write 1 for a tie and 0 for none."
            )
    missing_pairs = None
    is_nan = np.isnan(values)
    if is_nan.any():
        missing_pairs = np.vstack([tails, heads])[:, is_nan & (tails != heads)]
        tails, heads, values = tails[~is_nan], heads[~is_nan], values[~is_nan]
    dropped = {"weights": int(np.count_nonzero((values != 1) & (tails != heads)))}
    return RawEdges(
        nodes, tails, heads, dropped=dropped, weights=values, missing_pairs=missing_pairs
    )


def has_axis_labels(matrix: Any, node_list: NodeSet | None = None) -> bool:
    """Return whether a matrix has labels. Default pandas axes count only if they are the nodes."""
    if not hasattr(matrix, "iloc"):
        return isinstance(matrix, LabeledMatrix) and matrix.axes is not None
    if not all(map(is_default_index, matrix.axes)):
        return True
    if node_list is None or node_list.adjacency_shape != matrix.shape:
        return False
    return all(
        PositionalKeys(range(len(labels))).has_all_labels(labels)
        for labels in node_list.labels_by_mode
    )


def get_nonzero_entries(matrix: Any) -> MatrixEntries:
    """Return the shape and the distinct nonzero entries of a dense or sparse matrix."""
    if isinstance(matrix, LabeledMatrix):
        return matrix.entries
    if hasattr(matrix, "tocoo") and matrix.ndim == 2:
        check_node_count(max(matrix.shape))
        # CSR sums duplicates faster, but allocates an offset for every row, even an empty one.
        use_csr = matrix.nnz >= matrix.shape[0]
        sparse = matrix.tocsr(copy=True) if use_csr else matrix.tocoo(copy=True)
        sparse.sum_duplicates()
        sparse.eliminate_zeros()
        sparse = sparse.tocoo()
        return sparse.shape, sparse.row.astype(np.int64), sparse.col.astype(np.int64), sparse.data
    dense = _to_dense_array(matrix)
    rows, columns = np.divmod(np.flatnonzero(dense != 0), dense.shape[1] or 1)
    return dense.shape, rows.astype(np.int64), columns.astype(np.int64), dense[rows, columns]


def _to_dense_array(matrix: Any) -> Array:
    if np.ma.is_masked(matrix):
        raise InputError("The matrix has masked entries. Write 1 for a tie and 0 for none.")
    try:
        dense = np.asarray(matrix)
        if dense.dtype.kind not in "biufOU":
            # A same-kind cast of complex numbers raises, where an unsafe one would only warn.
            is_complex = dense.dtype.kind == "c"
            dense = dense.astype(float, casting="same_kind" if is_complex else "unsafe")
    except TypeError, ValueError:
        raise InputError("A matrix must hold real numbers, in rows of equal length.") from None
    if dense.ndim != 2:
        raise InputError(f"A matrix must have two dimensions, got {dense.ndim}.")
    return parse_numeric_cells(dense, "A matrix") if dense.dtype.kind in "OU" else dense


def parse_numeric_cells(cells: Array, subject: str) -> Array:
    """Return a 2-D array of text or of objects as floats, with NaN for each missing value."""
    with suppress(TypeError, ValueError, OverflowError):
        return cells.astype(float)
    numbers = np.empty(cells.shape)
    for (row, column), cell in np.ndenumerate(cells):
        has_comma = isinstance(cell, str) and "," in cell
        number = None if has_comma else parse_numeric_cell(cell)
        if number is None or np.isinf(number):
            raise InputError(
                f"{subject} must hold real numbers, and has {format_label(cell)} in row {row + 1}, "
                f"column {column + 1}."
            )
        numbers[row, column] = number
    return numbers
