"""Readers of design matrices, from arrays, data frames and files."""

import os
import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from polyergm.data.design import Design, check_design_size
from polyergm.data.labels import (
    CATEGORY_MISSING_MARKERS,
    check_decimal_separators,
    is_default_numbering,
    is_number,
    parse_float,
)
from polyergm.data.nodes import is_default_index, validate_labels
from polyergm.data.rationals import check_unmasked
from polyergm.errors import InputError
from polyergm.io.formats.table_text import read_table_text
from polyergm.io.objects.adapters import convert_arrow
from polyergm.io.objects.matrices import parse_numeric_cells
from polyergm.io.streams import FilePath
from polyergm.io.tables.columns import CORNER_NAMES, normalize_column_name
from polyergm.io.tables.totals import iter_candidate_lines
from polyergm.io.tables.weights import parse_numeric_cell
from polyergm.io.text.delimited import (
    HEAD_ROW_COUNT,
    NumberedRow,
    detect_delimited_table,
    format_row,
    has_row_names,
)
from polyergm.io.text.matrix_layout import drop_empty_columns
from polyergm.utils.formatting import format_label

# A number with thousands separators, such as 1 200, 1'200 or 1.200.000.
_GROUPED_NUMBER = re.compile(
    r"[-+]?\d{1,3}([\s.,'\N{RIGHT SINGLE QUOTATION MARK}]\d{3})+([.,]\d+)?"
)


class NumericTable(NamedTuple):
    """The numbers of a text table. A list of labels is empty if the table has none."""

    values: list[list[float]]
    row_labels: list[str]
    column_labels: list[str]


def read_design(source: Any) -> Design:
    """Read a Design from a path, a data frame, or a dense or sparse matrix."""
    if isinstance(source, Design):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_design_file(source)
    source = convert_arrow(source)
    if hasattr(source, "columns"):
        return _read_design_frame(source)
    return _read_design_matrix(source)


def _read_design_matrix(source: Any) -> Design:
    from scipy.sparse import csr_array

    check_unmasked(source, "The design")
    try:
        values = source if hasattr(source, "tocoo") else np.asarray(source)
        if values.dtype.kind not in "biuO":
            values = values.astype(float, casting="safe")
    except TypeError, ValueError, OverflowError:
        values = None
    if values is None or values.ndim != 2:
        raise InputError("A design must be a matrix of numbers, with a column for each cell.")
    if values.dtype == object:
        values = parse_numeric_cells(values, "A design")
    check_design_size(*values.shape)
    matrix = csr_array(values, dtype=float if values.dtype.kind == "f" else np.int64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    is_finite = np.isfinite(matrix.data)
    if not is_finite.all():
        row, column = (indices[is_finite.argmin()] + 1 for indices in matrix.tocoo().coords)
        raise InputError(
            f"The design has a NaN or an infinite value, in row {row}, column {column}."
        )
    return Design(matrix, range(matrix.shape[0]), range(matrix.shape[1]))


def _read_design_frame(frame: Any) -> Design:
    """Read a pandas or Polars table. Without an index, a first column of text names the rows."""
    cells = frame.to_numpy()
    column_labels = list(frame.columns)
    if hasattr(frame, "iloc"):
        row_labels = [] if is_default_index(frame.index) else list(frame.index)
        has_default_columns = is_default_index(frame.columns)
    else:
        row_labels = []
        has_default_columns = is_default_numbering(column_labels)
    first_column = cells[:, 0] if cells.size and not row_labels else []
    if any(parse_numeric_cell(cell) is None for cell in first_column):
        row_labels = cells[:, 0].tolist()
        column_labels = column_labels[1:]
        cells = cells[:, 1:]
    return _build_labeled_design(cells, row_labels, [] if has_default_columns else column_labels)


def _read_design_file(path: FilePath) -> Design:
    values, row_labels, column_labels = parse_numeric_table(read_table_text(path), path)
    first_row = [f"{value:g}" for value in values[0]]
    is_unlabeled = not (row_labels or column_labels)
    if is_unlabeled and min(len(values), len(first_row)) > 1 and is_default_numbering(first_row):
        raise InputError(
            f"The first row of {path} ({format_row(first_row)}) may number the columns, or be a "
            "margin. Delete it if it numbers them. If it is a margin, start each row with its name."
        )
    return _build_labeled_design(values, row_labels or range(len(values)), column_labels)


def _build_labeled_design(
    values: Any, row_labels: Sequence[Hashable], column_labels: Sequence[Hashable]
) -> Design:
    unlabeled = _read_design_matrix(values)
    design = Design(
        unlabeled.matrix,
        validate_labels(row_labels or unlabeled.rows),
        validate_labels(column_labels or unlabeled.columns),
    )
    if row_labels or column_labels:
        _check_no_totals(design)
    return design


def _check_no_totals(design: Design) -> None:
    """Refuse a row or a column that a spreadsheet added as the total of the others."""
    entries = design.matrix.tocoo()
    for line in iter_candidate_lines((design.rows, design.columns), entries.coords, entries.data):
        if line.axis == 0:
            # An intercept is the sum of a factor's rows. A directed `edges` is 2 on a mutual dyad.
            is_intercept = (line.values == 1).all() or line.label == "edges"
            is_first_or_last = line.index in (0, len(design.rows) - 1)
            is_total = line.is_evident_sum and is_first_or_last and not is_intercept
            remedy = "If it is a margin of the model, move it between two other rows."
        else:
            is_total = line.is_evident_sum or (line.has_total_name and line.is_sum)
            remedy = "If it is a cell, move it between two others, and do not name it as a total."
        if is_total:
            raise InputError(f"In the design: {line.describe_total()} Leave it out. {remedy}")


def parse_numeric_table(text: str, path: FilePath, is_counts: bool = False) -> NumericTable:
    """Parse rows of numbers, with optional row labels, a header and a title.

    `is_counts` declares that the numbers are counts, which makes 1.200 ambiguous.
    """
    table = detect_delimited_table(text, lambda _: False, allow_spaces=True)
    rows = list(drop_empty_columns(table, table.read_head()).iter_rows())
    body_start = next((i for i, (_, cells) in enumerate(rows) if _is_body_row(cells)), len(rows))
    _check_preamble(rows[:body_start][-HEAD_ROW_COUNT:], path)
    header = rows[body_start - 1][1] if body_start else []
    body = [(line_number, cells) for line_number, cells in rows[body_start:] if cells != header]
    if not body:
        raise InputError(f"{path} has no row of numbers. Only a row's first cell can be a name.")

    first_line_number, first_row = body[0]
    has_corner = len(header) == len(first_row) > 1 and _is_corner(header[0])
    has_row_labels = (
        has_corner or not is_number(first_row[0]) or bool(header and has_row_names(header, body))
    )
    value_start = 1 if has_row_labels else 0
    column_count = len(first_row) - value_start
    for line_number, cells in body:
        if len(cells) != len(first_row) or not all(map(is_number, cells[value_start:])):
            is_first = line_number == first_line_number
            comparison = "" if is_first else f", as line {first_line_number} is"
            raise InputError(
                f"Line {line_number} of {path} ({format_row(cells)}) is not a row of "
                f"{column_count} numbers{comparison}."
            )
    value_cells = (cell for _, cells in body for cell in cells[value_start:])
    check_decimal_separators(value_cells, str(path), is_counts)
    has_column_labels = len(header) in (column_count, len(first_row))
    return NumericTable(
        values=[list(map(parse_float, cells[value_start:])) for _, cells in body],
        row_labels=[cells[0] for _, cells in body] if has_row_labels else [],
        column_labels=header[-column_count:] if has_column_labels else [],
    )


def _is_corner(cell: str) -> bool:
    """Return whether `cell` is a usual name for the top left cell of a labeled table."""
    return normalize_column_name(cell) in CORNER_NAMES


def _is_body_row(cells: Sequence[str]) -> bool:
    """Return whether a row holds values, and not a title or numbers that name the columns."""
    has_leading_zeros = any(re.match(r"0\d", cell) for cell in cells[1:])
    return is_number(cells[-1]) and not has_leading_zeros and not _is_corner(cells[0])


def _is_invalid_number(cell: str) -> bool:
    """Return whether `cell` is a missing value, or a number with thousands separators."""
    is_grouped = _GROUPED_NUMBER.fullmatch(cell) is not None and not is_number(cell)
    return is_grouped or cell in CATEGORY_MISSING_MARKERS


def _check_preamble(rows: Sequence[NumberedRow], path: FilePath) -> None:
    """Refuse a row above the body that is not a header, but data with an invalid last cell."""
    for index, (line_number, cells) in enumerate(rows):
        last_cell = cells[-1]
        is_numeric = all(is_number(cell) or _is_invalid_number(cell) for cell in cells[1:-1])
        # Below a header of the same width, any text at the end of a numeric row is a mistake.
        follows_header = (
            len(cells) > 2
            and not is_number(last_cell)
            and any(len(earlier_cells) == len(cells) for _, earlier_cells in rows[:index])
        )
        is_invalid = _is_invalid_number(last_cell) or follows_header
        if is_numeric and is_invalid and not _is_corner(cells[0]):
            raise InputError(
                f"Line {line_number} of {path} ({format_row(cells)}) has {format_label(last_cell)} "
                "where a number belongs. Give every value, and write thousands with no separator."
            )
