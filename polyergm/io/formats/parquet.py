"""The schema and the rows of a Parquet file, read through a DuckDB connection."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb

from polyergm.errors import InputError, LimitError
from polyergm.io.formats.duckdb_session import (
    build_parquet_scan,
    format_duckdb_error,
    format_sql_paths,
)
from polyergm.io.streams import FilePath, translate_read_errors
from polyergm.io.tables.columns import find_endpoint_columns, is_metadata_column
from polyergm.utils.formatting import format_label

MAX_PARQUET_CELLS = 100_000_000
# DuckDB converts these types to text, so that they are spelled as in the bulk reader.
_TEXT_CAST_TYPE_PREFIXES = ("TIME", "BOOLEAN")
_UNNAMED_PANDAS_INDEX = "__index_level_0__"
_FETCH_ROW_COUNT = 256


@dataclass(frozen=True)
class ParquetSchema:
    # An unnamed pandas index has the name "".
    names: tuple[str, ...]
    types: tuple[str, ...]
    row_count: int


@dataclass(frozen=True)
class PandasRangeIndex:
    """A pandas index that is stored in the metadata, and not as a column."""

    name: str
    values: range


@contextmanager
def _translate_duckdb_errors(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, UnicodeError) as error:
        reason = format_label(format_duckdb_error(error), 200)
        raise InputError(f"Cannot read {path} as Parquet: {reason}.") from None


def count_parquet_rows(connection: Any, path: FilePath) -> int:
    with translate_read_errors(path):
        Path(path).stat()
    query = f"SELECT num_rows FROM parquet_file_metadata({format_sql_paths([path])})"
    with _translate_duckdb_errors(path):
        return connection.execute(query).fetchall()[0][0]


def _read_schema(connection: Any, path: FilePath) -> ParquetSchema:
    row_count = count_parquet_rows(connection, path)
    with _translate_duckdb_errors(path):
        columns = connection.execute(f"DESCRIBE FROM {build_parquet_scan([path])}").fetchall()
    names = tuple("" if name == _UNNAMED_PANDAS_INDEX else name for name, *_ in columns)
    types = tuple(sql_type for _, sql_type, *_ in columns)
    return ParquetSchema(names, types, row_count)


def read_edge_schema(connection: Any, path: FilePath) -> ParquetSchema:
    """Return the schema of an edge table, or raise if a scan could miss a column of labels."""
    schema = _read_schema(connection, path)
    _, range_index = _read_pandas_index(connection, path, schema)
    name = range_index.name if range_index else ""
    if name and not (is_metadata_column(name) and find_endpoint_columns(schema.names)):
        raise InputError(
            f"The pandas index {format_label(repr(name))} is stored only in the metadata, which "
            "is not read in bulk. Save the table after reset_index()."
        )
    return schema


def _read_pandas_index(
    connection: Any, path: FilePath, schema: ParquetSchema
) -> tuple[list[int], PandasRangeIndex | None]:
    """Return the columns that hold the pandas index, and an index that is only in the metadata.

    The default index, an unnamed 0, 1, 2, ..., holds no labels and is not returned.
    """
    query = (
        f"SELECT value FROM parquet_kv_metadata({format_sql_paths([path])}) WHERE key = 'pandas'"
    )
    index_names = [""]
    range_index = None
    try:
        for (metadata,) in connection.execute(query).fetchall():
            for level in json.loads(metadata)["index_columns"]:
                if isinstance(level, str):
                    index_names.append(level)
                    continue
                name = "" if level["name"] is None else str(level["name"])
                values = range(level["start"], level["stop"], level["step"])
                # After pyarrow filters or splits a table, the metadata no longer fits its rows.
                is_valid = len(values) == schema.row_count and name not in schema.names
                if is_valid and (name or values != range(schema.row_count)):
                    range_index = PandasRangeIndex(name, values)
    except ValueError, KeyError, TypeError, OverflowError, RecursionError:
        raise InputError(
            f"Cannot read {path} as Parquet: its pandas metadata is invalid."
        ) from None
    index_columns = [index for index, name in enumerate(schema.names) if name in index_names]
    return index_columns, range_index


def iter_parquet_rows(connection: Any, path: FilePath) -> Iterator[Sequence[Any]]:
    """Yield the header and then each row, with the pandas index first, as it would be in CSV."""
    schema = _read_schema(connection, path)
    if schema.row_count * len(schema.names) > MAX_PARQUET_CELLS:
        raise LimitError(
            f"{path} is past the limit of {MAX_PARQUET_CELLS:,} cells for a table that is not "
            "an edge list."
        )
    index_columns, range_index = _read_pandas_index(connection, path, schema)
    column_order = sorted(range(len(schema.names)), key=lambda index: index not in index_columns)
    header = [schema.names[index] for index in column_order]
    yield [range_index.name, *header] if range_index else header

    expressions = []
    for index in column_order:
        cast = "::VARCHAR" if schema.types[index].startswith(_TEXT_CAST_TYPE_PREFIXES) else ""
        expressions.append(f"#{index + 1}{cast}")
    row_labels = iter(range_index.values if range_index else ())
    with _translate_duckdb_errors(path):
        connection.execute(f"SELECT {', '.join(expressions)} FROM {build_parquet_scan([path])}")
        while rows := connection.fetchmany(_FETCH_ROW_COUNT):
            yield from ((next(row_labels), *row) for row in rows) if range_index else rows
