"""Discovery of the files of an edge table, and the test for whether to read it in bulk."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from polyergm.errors import InputError, LimitError
from polyergm.io.formats.table_text import (
    PARQUET_SUFFIXES,
    R_SUFFIXES,
    WORKBOOK_SUFFIXES,
    get_file_suffix,
)
from polyergm.io.options import ReadOptions
from polyergm.io.streams import get_encoding, get_source_name, is_gzip
from polyergm.io.tables.columns import is_kind_name
from polyergm.utils.formatting import format_list

# Python reads a smaller file in less time than DuckDB takes to start.
MIN_BULK_BYTES = 2_000_000
# For a table with more rows, only the degrees are loaded into memory.
OUT_OF_CORE_ROW_THRESHOLD = 15_000_000
MAX_PART_COUNT = 100_000
_TYPICAL_GZIP_RATIO = 3
_NON_TABLE_SUFFIXES = {".md", ".json", ".log", ".pdf", ".html", ".py", ".r"}


def find_table_parts(source: Any) -> list[Path] | None:
    """Return the sorted files of a directory or a glob pattern, or None for any other source."""
    name = get_source_name(source)
    # Unlike its pathlib counterpart, os.path.isfile does not raise for an invalid name.
    if hasattr(source, "readline") or os.path.isfile(name):  # noqa: PTH113
        return None
    if os.path.isdir(name):  # noqa: PTH112
        candidates = _iter_table_paths(Path(name))
    elif "*" in name and "\0" not in name:
        candidates = map(Path, glob.iglob(name, recursive=True))  # noqa: PTH207
    else:
        return None
    paths = []
    for path in filter(Path.is_file, candidates):
        paths.append(path)
        if len(paths) > MAX_PART_COUNT:
            raise LimitError(f"{name} has more than the limit of {MAX_PART_COUNT:,} parts.")
    if not paths:
        raise InputError(f"No such file: {name} holds or matches no CSV or Parquet file.")
    _check_single_relation(name, paths)
    return sorted(paths)


def _iter_table_paths(directory: Path) -> Iterator[Path]:
    for path in directory.rglob("*"):
        # Spark and similar tools write files such as _SUCCESS and .crc beside the parts.
        is_hidden = any(name[0] in "._" for name in path.relative_to(directory).parts)
        if not is_hidden and path.suffix.lower() not in _NON_TABLE_SUFFIXES:
            yield path


def _check_single_relation(source_name: str, paths: list[Path]) -> None:
    """Raise if Hive partitions such as relation=a and relation=b would be merged."""
    partitions = {name for path in paths for name in path.parent.parts if _is_kind_partition(name)}
    partition_columns = {name.partition("=")[0] for name in partitions}
    if len(partitions) > len(partition_columns):
        raise InputError(
            f"{source_name} holds the directories {format_list(sorted(partitions))}. "
            "Read one of them."
        )


def _is_kind_partition(directory_name: str) -> bool:
    column, separator, _ = directory_name.partition("=")
    return bool(separator) and is_kind_name(column)


def is_bulk_source(source: Any, read_options: ReadOptions) -> bool:
    """Return whether a single file goes to the bulk reader.

    For a release, the answer depends on the format alone, and never on the size of the file.
    """
    suffix = get_file_suffix(source)
    if suffix in PARQUET_SUFFIXES:
        return True
    if read_options.is_data_independent or read_options.counts:
        return False
    if suffix in WORKBOOK_SUFFIXES | R_SUFFIXES or hasattr(source, "readline"):
        return False
    if get_encoding() != "utf-8" or read_options.layout not in (None, "edge_list"):
        return False
    if not os.path.isfile(source) or str(source) == "-":  # noqa: PTH113
        return False
    expansion = _TYPICAL_GZIP_RATIO if is_gzip(source) else 1
    return Path(source).stat().st_size * expansion >= MIN_BULK_BYTES
