"""Detection of whether an array, a table or a list of rows is an edge list or a matrix.

An input that could be either is refused. For a release, the decision uses the labels and the node
list, and never a shape or a value that one tie can change.
"""

from numbers import Number
from typing import Any

import numpy as np

from polyergm.data.labels import is_number
from polyergm.data.nodes import is_default_index
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.objects.edge_lists import read_edge_frame, read_edge_rows
from polyergm.io.objects.matrices import (
    LabeledMatrix,
    check_matrix_totals,
    get_nonzero_entries,
    has_axis_labels,
    parse_numeric_cells,
    read_adjacency_matrix,
    read_biadjacency_matrix,
    to_labeled_matrix,
)
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import find_endpoint_columns
from polyergm.io.tables.weights import parse_numeric_column
from polyergm.utils.arrays import Array

_LIST_LAYOUTS = ("edge_list", "adjacency_list")
_NUMERIC_DTYPE_KINDS = "biuf"


def read_matrix(matrix: Any, read_options: ReadOptions) -> RawEdges:
    """Read a matrix. Unless the options say otherwise, it has two modes if it is not square."""
    if read_options.layout not in (None, "matrix"):
        raise InputError(f"The input is a matrix, so layout must not be {read_options.layout!r}.")
    is_two_mode = read_options.is_two_mode
    if is_two_mode is None:
        is_two_mode = len(set(matrix.shape)) > 1
    if is_two_mode:
        return read_biadjacency_matrix(matrix, read_options)
    return read_adjacency_matrix(matrix, read_options)


def read_frame(frame: Any, read_options: ReadOptions) -> RawEdges:
    """Read a pandas or Polars table as an edge list or as a matrix."""
    if read_options.layout in _LIST_LAYOUTS:
        return read_edge_frame(frame, read_options)
    if read_options.layout == "matrix":
        return _read_matrix_frame(frame, read_options)
    names = [str(name) for name in frame.columns]
    if find_endpoint_columns(names):
        return read_edge_frame(frame, read_options)
    is_pandas = hasattr(frame, "iloc")
    if is_pandas and read_options.is_data_independent and _is_crosstab(frame, read_options):
        return read_matrix(frame, read_options)
    if is_pandas and not has_axis_labels(frame):
        return read_array(frame, read_options)
    values = frame.to_numpy()
    if read_options.is_data_independent:
        assert read_options.node_list is not None
        if len(names) == 2 or frame.shape != read_options.node_list.adjacency_shape:
            _check_not_cropped_matrix(values, read_options)
            return read_edge_frame(frame, read_options)
    if not is_pandas or not values.size:
        return read_edge_frame(frame, read_options)
    if sorted(map(str, frame.index)) == sorted(names):
        return read_matrix(frame, read_options)
    if all(dtype.kind in _NUMERIC_DTYPE_KINDS for dtype in frame.dtypes):
        return _read_numeric_frame(frame, values, read_options)
    # One missing-value marker, such as "?", turns a matrix's column into text.
    if frame.index.dtype.kind not in "iu" and _is_numeric_with_markers(values):
        return _read_matrix_frame(frame, read_options)
    return read_edge_frame(frame, read_options)


def _read_matrix_frame(frame: Any, read_options: ReadOptions) -> RawEdges:
    """Read a table that is known to be a matrix, and infer the number of modes from its labels."""
    if read_options.is_two_mode is not None:
        return read_matrix(frame, read_options)
    matrix = to_labeled_matrix(frame, read_options, is_one_mode=frame.shape[0] == frame.shape[1])
    if not has_axis_labels(matrix):
        return read_matrix(matrix, read_options)
    rows, columns = (set(map(str, axis)) for axis in matrix.axes)
    if rows == columns:
        return read_adjacency_matrix(matrix, read_options)
    check_matrix_totals(list(map(list, matrix.axes)), get_nonzero_entries(matrix), read_options)
    has_row_numbers = hasattr(matrix, "iloc") and is_default_index(matrix.index)
    if not rows.isdisjoint(columns) or (has_row_numbers and len(rows) == len(columns)):
        raise _build_ambiguous_modes_error(matrix.shape)
    return read_biadjacency_matrix(matrix, read_options)


def _read_numeric_frame(frame: Any, values: Array, read_options: ReadOptions) -> RawEdges:
    """Read a pandas table of numbers whose index and columns hold different labels."""
    if values.dtype == object:
        values = parse_numeric_cells(values, "A matrix")
    row_count, column_count = frame.shape
    has_text_index = frame.index.dtype.kind not in "iu"
    is_binary = _is_binary(values)
    is_narrow = column_count <= 3
    has_default_names = is_narrow and is_default_index(frame.columns)
    axes_overlap = not (
        has_default_names or set(map(str, frame.columns)).isdisjoint(map(str, frame.index))
    )
    looks_like_matrix = has_text_index or is_binary or axes_overlap
    if is_narrow and not looks_like_matrix:
        return read_edge_frame(frame, read_options)
    if has_text_index or axes_overlap:
        check_matrix_totals(list(map(list, frame.axes)), get_nonzero_entries(values), read_options)
    if column_count == 2 and not (has_text_index and is_binary):
        raise _build_ambiguity_error(frame.shape, "an edge list, or a matrix")
    may_be_adjacency = row_count == column_count and (
        not has_text_index or (values == values.T).all()
    )
    if read_options.is_two_mode is None and (axes_overlap or may_be_adjacency):
        raise _build_ambiguous_modes_error(frame.shape)
    if not (looks_like_matrix or may_be_adjacency):
        return read_edge_frame(frame, read_options)
    if read_options.is_two_mode is False:
        return read_adjacency_matrix(frame, read_options)
    return read_biadjacency_matrix(frame, read_options)


def _is_numeric_with_markers(cells: Array) -> bool:
    """Return whether all cells are numbers or missing-value markers, and some are markers."""
    numbers = parse_numeric_column(cells.ravel())
    return numbers is not None and bool(np.isnan(numbers).any())


def _is_crosstab(frame: Any, read_options: ReadOptions) -> bool:
    """Return whether a table's columns are named for nodes, so a release reads it as a matrix."""
    assert read_options.node_list is not None
    row_labels = set(map(str, read_options.node_list.labels_by_mode[0]))
    column_labels = set(map(str, read_options.node_list.labels_by_mode[-1]))
    names = set(map(str, frame.columns))
    has_default_names = is_default_index(frame.columns) and frame.columns.name is None
    if read_options.header or has_default_names or not names <= column_labels:
        return False
    has_all_nodes = names == column_labels and len(frame) == len(row_labels)
    if frame.index.dtype.kind in "iu" and not has_all_nodes:
        raise InputError(
            "The table's columns are named for nodes. If it is a matrix, give it a row and a "
            "column for every node. If it is an edge list, name its columns source and target."
        )
    return True


def read_row_list(rows: list[Any], read_options: ReadOptions) -> RawEdges:
    """Read a list of rows as an edge list or as a matrix.

    Pairs are edges unless they hold only 0 and 1. So are tuples of two integers and a float.
    """
    if read_options.layout in _LIST_LAYOUTS:
        return read_edge_rows(rows, read_options)
    if read_options.layout == "matrix":
        return read_matrix(LabeledMatrix(get_nonzero_entries(rows)), read_options)
    if not rows or not _is_numeric_row(rows[0]) or hasattr(rows[0], "_fields"):
        return read_edge_rows(rows, read_options)
    first_row = rows[0]
    width = len(first_row)
    if width == 2:
        if read_options.is_data_independent:
            are_edges = isinstance(first_row, tuple)
        else:
            are_edges = not all(_is_numeric_row(row) and set(row) <= {0, 1} for row in rows)
        if are_edges:
            return read_edge_rows(rows, read_options)
    if not all(_is_numeric_row(row) and len(row) == width for row in rows):
        if width > 3:
            raise InputError("A matrix must hold real numbers, in rows of equal length.")
        return read_edge_rows(rows, read_options)
    are_triples = width == 3 and isinstance(first_row, tuple)
    has_integer_labels = are_triples and isinstance(first_row[0], int)
    if has_integer_labels and any(isinstance(row[2], float) for row in rows):
        return read_edge_rows(rows, read_options)
    return read_array(np.array(rows), read_options, are_triples)


def read_array(source: Any, read_options: ReadOptions, are_triples: bool = False) -> RawEdges:
    """Read a 2-D array or an unlabeled pandas table as an edge list or as a matrix.

    `are_triples` says that the array was built from a list of 3-tuples.
    """
    if read_options.layout in _LIST_LAYOUTS:
        return read_edge_rows(source, read_options)
    if read_options.layout == "matrix":
        return read_matrix(source, read_options)
    array = source.to_numpy() if hasattr(source, "iloc") else source
    row_count, column_count = array.shape
    is_two_mode = read_options.is_two_mode
    if read_options.is_data_independent and column_count == 2 and _is_numeric_array(array):
        return _read_release_pairs(source, array, read_options)
    if is_two_mode is None and (row_count == 2 < column_count or column_count == 1 < row_count):
        raise _build_ambiguity_error(
            array.shape,
            "a biadjacency matrix, or transposed edges or degrees",
            "Give layout='matrix' for a matrix. Otherwise transpose the edges, or flatten the "
            "degrees.",
        )
    if column_count not in (2, 3):
        return read_matrix(source, read_options)
    if not _is_numeric_array(array):
        return read_edge_rows(np.asanyarray(array), read_options)
    is_binary = _is_binary(array)
    if column_count == 3:
        if read_options.counts and _is_count_edge_list(array, read_options, are_triples):
            return read_edge_rows(np.asanyarray(array), read_options, is_weighted=True)
        if not is_binary and (are_triples or row_count != 3) and not np.isnan(array).any():
            raise _build_ambiguity_error(array.shape, "a list of weighted edges, or a matrix")
        return read_matrix(source, read_options)
    if row_count == 2 and not is_two_mode:
        raise _build_ambiguity_error(array.shape, "an edge list, or an adjacency matrix")
    may_be_biadjacency = row_count > 0 if is_two_mode else row_count > 1 and is_two_mode is None
    if is_binary and may_be_biadjacency:
        raise _build_ambiguity_error(array.shape, "an edge list, or a biadjacency matrix")
    return read_edge_rows(np.asanyarray(array), read_options)


def _read_release_pairs(source: Any, array: Any, read_options: ReadOptions) -> RawEdges:
    """Read two columns of numbers by the node list alone, whatever the values and their count."""
    node_list = read_options.node_list
    assert node_list is not None
    if len(node_list.labels_by_mode[-1]) != 2:
        _check_not_cropped_matrix(array, read_options)
        return read_edge_rows(np.asanyarray(array), read_options)
    if any(is_number(str(label)) for label in node_list.labels):
        raise _build_ambiguity_error(array.shape, "an edge list, or a matrix")
    return read_matrix(source, read_options)


def _check_not_cropped_matrix(array: Any, read_options: ReadOptions) -> None:
    """Refuse a 0/1 matrix without its empty columns. No simple network has such an edge list."""
    may_be_matrix = len(array) > 2 and _is_numeric_array(array) and not read_options.is_two_mode
    if may_be_matrix and _is_binary(array):
        raise _build_ambiguity_error(array.shape, "an edge list, or an adjacency matrix")


def _is_count_edge_list(array: Any, read_options: ReadOptions, are_triples: bool) -> bool:
    """Return whether three columns must be (tail, head, count), and cannot be a matrix."""
    if read_options.is_two_mode:
        if read_options.node_list is None:
            return False
        mode_sizes = tuple(map(len, read_options.node_list.labels_by_mode))
        return array.shape not in (mode_sizes, mode_sizes[::-1])
    if len(array) != 3:
        return read_options.is_two_mode is False
    has_no_loops = are_triples and (array[:, 0] != array[:, 1]).all()
    return has_no_loops and (array != array.T).any()


def _is_numeric_array(array: Any) -> bool:
    return array.dtype.kind in _NUMERIC_DTYPE_KINDS


def _is_binary(array: Any) -> bool:
    return bool(((array == 0) | (array == 1)).all())


def _is_numeric_row(row: Any) -> bool:
    is_sequence = isinstance(row, list | tuple | np.ndarray)
    return is_sequence and all(isinstance(cell, Number | np.bool_) for cell in row)


def _build_ambiguity_error(
    shape: tuple[int, ...],
    alternatives: str,
    remedy: str = "Say which, with layout='matrix' or layout='edge_list'.",
) -> InputError:
    return InputError(
        f"This {shape[0]} by {shape[1]} array has two readings: it could be {alternatives}. "
        f"{remedy}"
    )


def _build_ambiguous_modes_error(shape: tuple[int, ...]) -> InputError:
    return _build_ambiguity_error(
        shape,
        "an adjacency matrix, or a biadjacency matrix",
        "Say which, with bipartite=False or bipartite=True.",
    )
