"""Inspection of the first rows of each file of a table, and the SQL that scans the file."""

from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from polyergm.data.labels import is_canonical_integer, is_number
from polyergm.errors import InputError, LimitError
from polyergm.io.file_formats import is_delimited_text
from polyergm.io.formats.duckdb_session import (
    build_parquet_scan,
    format_sql_paths,
    quote_sql_string,
)
from polyergm.io.formats.table_text import PARQUET_SUFFIXES, get_file_suffix
from polyergm.io.objects.edge_lists import read_edge_columns
from polyergm.io.options import ReadOptions
from polyergm.io.streams import (
    get_uncompressed_size,
    open_text,
    read_text_prefix,
    translate_read_errors,
)
from polyergm.io.tables.columns import (
    ADJACENCY_HINT,
    EdgeColumns,
    detect_edge_columns,
    find_endpoint_columns,
    normalize_column_name,
)
from polyergm.io.tables.endpoint_checks import check_release_columns
from polyergm.io.text.delimited import (
    HEADER_SEARCH_ROW_COUNT,
    DelimitedTable,
    NumberedRow,
    format_row,
)
from polyergm.io.text.edge_files import is_matrix_allowed
from polyergm.io.text.edge_layout import EdgeLayout, detect_edge_layout, detect_edge_table
from polyergm.io.text.matrix_detection import detect_matrix_layout

SAMPLE_CHARACTER_COUNT = 1 << 18


class BulkReadError(InputError):
    """The table cannot be read in bulk. A single file may still be read row by row."""


@dataclass(frozen=True)
class ScanSpec:
    """The parameters with which DuckDB scans a file, whose columns it names c0, c1, ..."""

    columns: EdgeColumns
    column_types: tuple[str, ...]
    # The remaining fields are for text files only.
    separator: str | None = None
    skipped_line_count: int = 0
    # The names of the two endpoint columns, which concatenated files repeat among their rows.
    endpoint_names: tuple[str, ...] = ()

    def build_sql_source(self, paths: list[Any]) -> str:
        """Return the FROM clause that scans `paths`."""
        names = [f"c{index}" for index in range(len(self.column_types))]
        if self.separator is None:
            return f"{build_parquet_scan(paths)} AS part({', '.join(names)})"
        columns = ", ".join(
            f"{name}: '{column_type}'"
            for name, column_type in zip(names, self.column_types, strict=True)
        )
        return (
            f"read_csv({format_sql_paths(paths)}, auto_detect = false, header = false, "
            f"quote = '\"', escape = '\"', delim = {quote_sql_string(self.separator)}, "
            f"skip = {self.skipped_line_count}, columns = {{{columns}}}, "
            "hive_partitioning = false)"
        )


@dataclass(frozen=True)
class TablePart:
    """One file of a table."""

    path: Path
    scan: ScanSpec
    # Exact for Parquet, and an estimate for text.
    row_count: int
    # False if a label in the first rows is not an integer.
    has_integer_labels: bool = True
    # None for Parquet.
    layout: EdgeLayout | None = None


def inspect_parts(connection: Any, paths: list[Path], read_options: ReadOptions) -> list[TablePart]:
    """Inspect each file, and skip text files with no ties. Only Parquet uses `connection`."""
    if read_options.layout not in (None, "edge_list"):
        raise BulkReadError(
            f"layout={read_options.layout!r} takes one file, and for a release a text file or "
            "a sheet."
        )
    parts = []
    first_layout = None
    for path in paths:
        try:
            if get_file_suffix(path) in PARQUET_SUFFIXES:
                parts.append(_inspect_parquet_part(connection, path, read_options))
            elif part := _inspect_text_part(path, read_options, first_layout):
                first_layout = first_layout or part.layout
                parts.append(part)
        except InputError as error:
            if isinstance(error, LimitError) or str(path) in str(error):
                raise
            raise BulkReadError(f"In {path}: {error}") from None
    if not parts:
        raise BulkReadError("The files are empty.")
    return parts


def _inspect_parquet_part(connection: Any, path: Path, read_options: ReadOptions) -> TablePart:
    from polyergm.io.formats.parquet import read_edge_schema

    schema = read_edge_schema(connection, path)
    max_column_count = 4 if "" in schema.names else 3  # "" is the pandas index.
    if not find_endpoint_columns(schema.names) and len(schema.names) > max_column_count:
        raise BulkReadError("Name the two endpoint columns source and target.")
    columns = detect_edge_columns(
        schema.names, read_options.value_name, is_declared=read_options.layout == "edge_list"
    )
    if read_options.is_data_independent:
        check_release_columns(columns)
    if columns.id_index is not None:
        raise BulkReadError(
            "Name the two endpoint columns source and target, or give layout='edge_list'. "
            + ADJACENCY_HINT
        )
    if any(_is_nested_type(schema.types[index]) for index in columns.endpoint_indices):
        raise BulkReadError(
            "An endpoint must be one label, and these columns hold lists or records."
        )
    return TablePart(path, ScanSpec(columns, schema.types), schema.row_count)


def _is_nested_type(sql_type: str) -> bool:
    return ("[" in sql_type or "(" in sql_type) and "DECIMAL" not in sql_type


def _inspect_text_part(
    path: Path, read_options: ReadOptions, first_layout: EdgeLayout | None
) -> TablePart | None:
    """Inspect a delimited file, or return None if it has no ties."""
    sample = _read_sample(path)
    layout = _detect_part_layout(sample, read_options, first_layout)
    if layout is None or not layout.first_rows:
        return None
    _check_first_rows(layout, read_options)

    endpoint_indices = layout.columns.endpoint_indices
    header = layout.repeated_header
    skipped_line_count = layout.first_rows[0][0] - 1
    scan = ScanSpec(
        layout.columns,
        column_types=("VARCHAR",) * max(layout.column_count, 2),
        separator=layout.table.separator or " ",
        skipped_line_count=skipped_line_count,
        endpoint_names=tuple(header[index] for index in endpoint_indices) if header else (),
    )
    with translate_read_errors(path):
        file_size = get_uncompressed_size(path, float("inf"))
    body = sample.split("\n", skipped_line_count)[-1]
    estimated_row_count = file_size * (body.count("\n") + 1) // len(body)
    has_integer_labels = all(
        is_canonical_integer(cells[index])
        for _, cells in layout.first_rows
        for index in endpoint_indices
        if index < len(cells)
    )
    return TablePart(path, scan, estimated_row_count, has_integer_labels, layout)


def _read_sample(path: Path) -> str:
    """Return the first complete lines of a delimited file."""
    sample = read_text_prefix(path, SAMPLE_CHARACTER_COUNT)
    if len(sample.encode()) >= SAMPLE_CHARACTER_COUNT:
        sample = sample[: sample.rfind("\n") + 1]
        if not sample:
            raise BulkReadError("Its first line is too long for an edge list.")
    if not is_delimited_text(sample, path):
        raise BulkReadError("It is not an edge list.")
    return sample


def _detect_part_layout(
    sample: str, read_options: ReadOptions, first_layout: EdgeLayout | None
) -> EdgeLayout | None:
    """Return the layout of a file that starts with `sample`, or None if it has no rows."""
    table = detect_edge_table(sample)
    head = table.read_head()
    if not head:
        return None
    if table.empty_columns:
        raise BulkReadError("Its first column is empty.")
    rows = [cells for _, cells in head]
    if first_layout and not any(map(find_endpoint_columns, rows[:HEADER_SEARCH_ROW_COUNT])):
        return _match_first_layout(first_layout, table, head, read_options)
    if is_matrix_allowed(sample, read_options) and detect_matrix_layout(rows, read_options):
        raise BulkReadError("It is a matrix, not an edge list.")
    return detect_edge_layout(table, head, read_options)


def _match_first_layout(
    first_layout: EdgeLayout,
    table: DelimitedTable,
    head: list[NumberedRow],
    read_options: ReadOptions,
) -> EdgeLayout:
    """Return the layout of a later part.

    The part must have the header of the first part, with the columns in any order, or else no
    header and numeric labels.
    """
    if first_layout.header is None:
        return detect_edge_layout(table, head, replace(read_options, header=False))
    first_row = head[0][1]
    endpoint_indices = first_layout.columns.endpoint_indices
    names = list(map(normalize_column_name, first_row))
    expected_names = list(map(normalize_column_name, first_layout.header))
    if sorted(names) == sorted(expected_names):
        source, target = (names.index(expected_names[index]) for index in endpoint_indices)
        layout = detect_edge_layout(table, head, replace(read_options, header=True))
        if set(layout.columns.endpoint_indices) == {source, target}:
            columns = replace(layout.columns, source_index=source, target_index=target)
            return replace(layout, columns=columns)
    elif len(names) == len(expected_names) and all(
        is_number(first_row[index]) for index in endpoint_indices
    ):
        return replace(first_layout, table=table, first_rows=head)
    raise BulkReadError(
        f"It lacks the header of the first part ({format_row(first_layout.header)})."
    )


def _check_first_rows(layout: EdgeLayout, read_options: ReadOptions) -> None:
    """Parse the first rows to detect what the names cannot, such as a third column of nodes."""
    if not (layout.columns.weight_candidates or layout.columns.has_guessed_endpoints):
        return
    complete_rows = [
        cells for _, cells in layout.first_rows if len(cells) == layout.column_count and all(cells)
    ]
    if not complete_rows:
        return
    values = dict(enumerate(map(list, zip(*complete_rows, strict=True))))
    sample_options = ReadOptions(
        node_list=read_options.node_list,
        bipartite=read_options.is_two_mode,
        layout=read_options.layout,
        counts=read_options.counts,
        value_name=read_options.value_name,
    )
    read_edge_columns(values, replace(layout.columns, kind_columns=()), sample_options)


def format_row_location(part: TablePart, row_number: int) -> str:
    """Return the location of a row that DuckDB numbers from 1, not counting empty lines."""
    if part.scan.separator is None:
        return f"Row {row_number} of {part.path}"
    with open_text(part.path) as file:
        lines = islice(enumerate(file, 1), part.scan.skipped_line_count, None)
        nonempty_line_numbers = (number for number, line in lines if line != "\n")
        line_number = next(islice(nonempty_line_numbers, row_number - 1, None), row_number)
    return f"Line {line_number} of {part.path}"
