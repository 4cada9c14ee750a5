"""DuckDB connections with bounded memory, and the quoting of values in SQL."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from polyergm.io.streams import FilePath

# Above this limit, DuckDB spills to a temporary directory.
MEMORY_LIMIT = "400MB"
# Each thread needs a part of MEMORY_LIMIT.
MAX_THREAD_COUNT = 4


@contextmanager
def open_duckdb_session() -> Iterator[Any]:
    """Yield an in-memory connection that loads no extensions and raises MemoryError when full."""
    import duckdb

    with TemporaryDirectory(prefix="polyergm-") as temporary_directory:
        settings: dict[str, Any] = {
            "memory_limit": MEMORY_LIMIT,
            "threads": min(os.cpu_count() or 1, MAX_THREAD_COUNT),
            # Each thread reserves address space, which counts against a process's memory limit.
            "async_threads": 0,
            "temp_directory": temporary_directory,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield connection
            except duckdb.OutOfMemoryException as error:
                raise MemoryError(format_duckdb_error(error)) from None


def format_duckdb_error(error: Exception) -> str:
    """Return the first line of the message, without the error's type or the final period."""
    return str(error).split("\n")[0].partition(": ")[2].rstrip(".")


def quote_sql_string(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def format_sql_paths(paths: list[FilePath]) -> str:
    """Return a SQL list of the paths, absolute and escaped so that none is a URL or a glob."""
    literals = (quote_sql_string(glob.escape(str(Path(path).absolute()))) for path in paths)
    return f"[{', '.join(literals)}]"


def build_parquet_scan(paths: list[FilePath]) -> str:
    """Return the FROM clause that scans the Parquet files `paths`."""
    return (
        f"read_parquet({format_sql_paths(paths)}, hive_partitioning = false, "
        "binary_as_string = true)"
    )
