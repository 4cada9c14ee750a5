"""Conversion of workbooks and Parquet files to delimited text, which is then parsed as CSV is."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from polyergm.errors import InputError
from polyergm.io.streams import check_text_size, get_source_name, read_text

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
R_SUFFIXES = {".rds", ".rda", ".rdata"}
_ARCHIVE_SUFFIXES = {".zip", ".bz2", ".xz", ".tar", ".tgz", ".7z", ".zst"}
_UNSUPPORTED_SUFFIXES = {".ods", ".feather", ".arrow", ".npy", ".npz", ".pkl", ".mat"}


def get_file_suffix(source: Any) -> str:
    """Return the lowercase suffix of a path, or "" for a stream."""
    return "" if hasattr(source, "readline") else Path(get_source_name(source)).suffix.lower()


def read_table_text(source: Any, is_node_list: bool = False) -> str:
    """Return any file as text. With `is_node_list`, a workbook's node sheet is preferred."""
    suffix = get_file_suffix(source)
    if suffix in WORKBOOK_SUFFIXES:
        from polyergm.io.formats.excel import read_single_sheet

        return to_delimited_text(read_single_sheet(source, is_node_list), source)
    if suffix in PARQUET_SUFFIXES:
        from polyergm.io.formats.duckdb_session import open_duckdb_session
        from polyergm.io.formats.parquet import iter_parquet_rows

        with open_duckdb_session() as connection:
            return to_delimited_text(iter_parquet_rows(connection, source), source)
    if suffix in _ARCHIVE_SUFFIXES:
        raise InputError(f"{source} is an archive. Unpack it, or compress the file with gzip.")
    if suffix in R_SUFFIXES:
        raise InputError(f"{source} is an R file, which is read only as a network. Save it as CSV.")
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{source} is in a format that is not read. Save it as CSV or Parquet.")
    return read_text(source)


def to_delimited_text(rows: Iterable[Sequence[Any]], source: Any) -> str:
    """Return `rows` as tab-separated text, quoted so that no other separator is detected."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter="\t", quoting=csv.QUOTE_ALL, lineterminator="\n")
    for row in rows:
        writer.writerow(map(_format_cell, row))
        check_text_size(source, buffer.tell())
    return unicodedata.normalize("NFC", buffer.getvalue())


def _format_cell(value: Any) -> str:
    """Return a cell as it was typed: "" for None or NaN, and "7" for the stored 7.0."""
    if value is None or value != value:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
