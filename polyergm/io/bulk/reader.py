"""The DuckDB reader, which returns a table's ties, or only its degrees if it is very large."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from polyergm.data.network import Network
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import DataNotice, LimitError
from polyergm.io.bulk import file_selection
from polyergm.io.bulk.edge_view import (
    MISSING_ENDPOINT_MESSAGE,
    NON_INTEGER_LABEL_MESSAGE,
    LabelType,
    build_missing_endpoint_error,
    create_edge_view,
)
from polyergm.io.bulk.in_memory import read_in_memory
from polyergm.io.bulk.out_of_core import read_out_of_core
from polyergm.io.bulk.scans import BulkReadError, TablePart, inspect_parts
from polyergm.io.bulk.table import BulkTable
from polyergm.io.formats.duckdb_session import format_duckdb_error, open_duckdb_session
from polyergm.io.options import ReadOptions
from polyergm.io.simplification import build_simple_network
from polyergm.utils.formatting import format_label

MAX_IN_MEMORY_ROWS = 300_000_000
MAX_OUT_OF_CORE_ROWS = 100_000_000_000
# The lines of a DuckDB CSV error that locate the invalid row.
_ERROR_DETAIL_PREFIXES = ("Original Line", "Expected Number", "file = ")


def read_parts(
    connection: Any, parts: list[TablePart], read_options: ReadOptions, needs_ties: bool = False
) -> RawEdges | Network:
    """Read `parts` as one table, out of core if it is very large and `needs_ties` is False."""
    row_count = sum(part.row_count for part in parts)
    is_in_memory = (
        needs_ties or read_options.counts or row_count <= file_selection.OUT_OF_CORE_ROW_THRESHOLD
    )
    _check_row_count(row_count, is_in_memory)
    if parts[0].layout:
        read_options = parts[0].layout.preamble.apply_to_options(read_options)
    # Only the first rows were inspected, so a later label may still turn out to be text.
    has_integer_labels = all(part.has_integer_labels for part in parts)
    label_types: list[LabelType] = ["integer", "text"] if has_integer_labels else ["text"]
    for label_type in label_types:
        table = BulkTable(connection, parts, read_options, label_type)
        try:
            create_edge_view(connection, parts, label_type, read_options.counts)
            if is_in_memory:
                return read_in_memory(table)
            paths = [part.path.absolute() for part in parts]
            return read_out_of_core(table, partial(_load_network, paths, read_options))
        except duckdb.OutOfMemoryException:
            raise
        except (duckdb.Error, UnicodeError) as error:
            if MISSING_ENDPOINT_MESSAGE in str(error):
                raise build_missing_endpoint_error(connection, parts) from None
            if NON_INTEGER_LABEL_MESSAGE not in str(error):
                raise _build_scan_error(error) from None
    raise BulkReadError("The labels cannot be read.")


def _check_row_count(row_count: int, is_in_memory: bool) -> None:
    limit = MAX_IN_MEMORY_ROWS if is_in_memory else MAX_OUT_OF_CORE_ROWS
    if row_count > limit:
        message = f"The table has about {row_count:,} rows, and the limit is {limit:,}"
        if is_in_memory:
            message += " where the ties themselves are needed, and not only the degrees"
        raise LimitError(f"{message}.")


def _build_scan_error(error: Exception) -> BulkReadError:
    lines = map(str.strip, str(error).split("\n"))
    details = [line for line in lines if line.startswith(_ERROR_DETAIL_PREFIXES)]
    messages = [format_duckdb_error(error), *details]
    return BulkReadError("; ".join(format_label(message, 200) for message in messages) + ".")


def _load_network(paths: list[Path], read_options: ReadOptions, out_of_core: Network) -> Network:
    """Read the ties of `out_of_core` into memory, with its nodes and its direction."""
    read_options = replace(
        read_options, node_list=out_of_core.node_set, directed=out_of_core.directed
    )
    with open_duckdb_session() as connection:
        parts = inspect_parts(connection, paths, read_options)
        raw_edges = read_parts(connection, parts, read_options, needs_ties=True)
    assert isinstance(raw_edges, RawEdges)
    # The first read has already issued the notices.
    with warnings.catch_warnings(action="ignore", category=DataNotice):
        return build_simple_network(raw_edges, read_options)
