"""The choice between the bulk readers, for large edge tables, and the reader of a file's format."""

from pathlib import Path
from typing import Any

from polyergm.errors import InputError, LimitError
from polyergm.io.bulk.file_selection import find_table_parts, is_bulk_source
from polyergm.io.file_formats import (
    FileContent,
    InputFile,
    expects_hyperedges,
    parse_file,
    parse_parquet_text,
)
from polyergm.io.formats.table_text import PARQUET_SUFFIXES, get_file_suffix
from polyergm.io.options import ReadOptions
from polyergm.io.streams import get_encoding


def read_file_content(source: Any, read_options: ReadOptions) -> FileContent:
    """Read a path, a stream, or a table in parts, with the fastest reader that applies."""
    if read_options.expects_cells or expects_hyperedges(source, read_options):
        return _read_row_by_row(source, read_options)
    if part_paths := find_table_parts(source):
        _check_text_parts(part_paths, read_options)
    elif not is_bulk_source(source, read_options):
        return _read_row_by_row(source, read_options)
    return _read_in_bulk(source, part_paths, read_options)


def _read_row_by_row(source: Any, read_options: ReadOptions) -> FileContent:
    return parse_file(InputFile(source), read_options)


def _check_text_parts(part_paths: list[Path], read_options: ReadOptions) -> None:
    """Refuse the options that a table in parts supports only if all parts are Parquet files."""
    if all(get_file_suffix(path) in PARQUET_SUFFIXES for path in part_paths):
        return
    if read_options.is_data_independent:
        raise InputError("A release takes one file of text, or any number of Parquet files.")
    if get_encoding() != "utf-8":
        raise InputError(f"encoding must be 'utf-8' for a table in parts, got {get_encoding()!r}.")


def _read_in_bulk(
    source: Any, part_paths: list[Path] | None, read_options: ReadOptions
) -> FileContent:
    """Read with a bulk reader. A single file that it refuses is read row by row."""
    from polyergm.io.bulk.dispatch import read_bulk_table
    from polyergm.io.bulk.scans import BulkReadError

    paths = part_paths or [Path(source)]
    try:
        content = read_bulk_table(paths, read_options, is_single_file=not part_paths)
    except BulkReadError as bulk_error:
        # In a release, the ties must not decide which reader is used.
        if part_paths or read_options.is_data_independent:
            raise InputError(str(bulk_error)) from None
        # The row-by-row reader accepts more layouts, and its errors are more specific.
        try:
            return _read_row_by_row(source, read_options)
        except LimitError as limit_error:
            raise LimitError(f"{limit_error} Nor can it be read in bulk. {bulk_error}") from None
    if isinstance(content, str):
        return parse_parquet_text(content, source, read_options)
    return content
