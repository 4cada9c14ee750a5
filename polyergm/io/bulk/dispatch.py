"""The choice of a reader for a large or multi-file edge table."""

from pathlib import Path

from polyergm.data.network import Network
from polyergm.data.raw_edges import RawEdges
from polyergm.io.bulk.integer_files import read_integer_part
from polyergm.io.bulk.scans import inspect_parts
from polyergm.io.formats.duckdb_session import open_duckdb_session
from polyergm.io.formats.table_text import PARQUET_SUFFIXES, get_file_suffix, to_delimited_text
from polyergm.io.options import ReadOptions

# A smaller Parquet file goes to the row-by-row reader, which can also detect a matrix.
MIN_BULK_PARQUET_ROWS = 20_000


def read_bulk_table(
    paths: list[Path], read_options: ReadOptions, is_single_file: bool
) -> RawEdges | Network | str:
    """Read an edge table with NumPy or DuckDB, or raise BulkReadError.

    A table that is too large for memory is returned as an `OutOfCoreNetwork`. A single small
    Parquet file is returned as delimited text, for the caller to parse.
    """
    parts = None
    if is_single_file and get_file_suffix(paths[0]) not in PARQUET_SUFFIXES:
        parts = inspect_parts(None, paths, read_options)
        if (raw_edges := read_integer_part(parts[0], read_options)) is not None:
            return raw_edges

    # These import DuckDB, which a file of integers does not need.
    from polyergm.io.bulk.reader import read_parts
    from polyergm.io.formats.parquet import count_parquet_rows, iter_parquet_rows

    with open_duckdb_session() as connection:
        if parts is None:
            # For a release, the number of ties must not select the reader.
            can_use_text = is_single_file and not read_options.is_data_independent
            if can_use_text and count_parquet_rows(connection, paths[0]) < MIN_BULK_PARQUET_ROWS:
                return to_delimited_text(iter_parquet_rows(connection, paths[0]), paths[0])
            parts = inspect_parts(connection, paths, read_options)
        return read_parts(connection, parts, read_options)
