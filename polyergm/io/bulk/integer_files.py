"""A NumPy reader for text files that hold only integers, on which it is faster than DuckDB."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from polyergm.data.raw_edges import RawEdges
from polyergm.io.bulk import file_selection
from polyergm.io.bulk.ranks import replace_with_ranks
from polyergm.io.bulk.scans import TablePart
from polyergm.io.integer_labels import IntegerLabels
from polyergm.io.objects.edge_lists import apply_attribute_columns, build_edges_from_indices
from polyergm.io.options import ReadOptions
from polyergm.io.streams import is_gzip, translate_read_errors
from polyergm.io.text.delimited import parse_integer_rows
from polyergm.io.text.edge_files import apply_file_metadata
from polyergm.utils.arrays import Array

_CHUNK_BYTES = 1 << 19
_THREAD_COUNT = 2


def read_integer_part(part: TablePart, read_options: ReadOptions) -> RawEdges | None:
    """Read a text file, or return None if it is compressed, too large or not all integers."""
    if part.layout is None or is_gzip(part.path) or not part.has_integer_labels:
        return None
    if part.row_count > file_selection.OUT_OF_CORE_ROW_THRESHOLD:
        return None
    if (values := _read_columns(part)) is None:
        return None
    read_options = part.layout.preamble.apply_to_options(read_options)
    source, target = part.scan.columns.endpoint_indices
    columns_by_mode = [[source], [target]] if read_options.is_two_mode else [[source, target]]
    labels = [IntegerLabels(replace_with_ranks(values, indices)) for indices in columns_by_mode]
    raw_edges = build_edges_from_indices(labels, values[source], values[target], read_options)
    row_count = len(raw_edges.tails)
    raw_edges = apply_attribute_columns(raw_edges, values, part.scan.columns, read_options)
    return apply_file_metadata(raw_edges, part.layout, read_options, row_count)


def _read_columns(part: TablePart) -> dict[int, Array] | None:
    """Return the used columns by index, or None unless `parse_integer_rows` accepts each line."""
    scan = part.scan

    def parse_chunk(chunk: bytes) -> Array | None:
        rows = parse_integer_rows(chunk, scan.separator or " ", len(scan.column_types))
        return rows.astype(np.int32) if rows is not None and rows.max() < 2**31 else rows

    blocks = []
    with (
        translate_read_errors(part.path),
        part.path.open("rb") as file,
        ThreadPoolExecutor(_THREAD_COUNT) as pool,
    ):
        for _ in range(scan.skipped_line_count):
            # `skipped_line_count` takes a lone carriage return for a line end. readline does not.
            if b"\r" in file.readline(_CHUNK_BYTES).rstrip(b"\r\n"):
                return None
        chunks = iter(lambda: file.read(_CHUNK_BYTES) + file.readline(_CHUNK_BYTES), b"")
        for rows in pool.map(parse_chunk, chunks, buffersize=4 * _THREAD_COUNT):
            if rows is None:
                return None
            blocks.append(rows)
    if not blocks:
        return None
    return {
        index: np.concatenate([rows[:, index] for rows in blocks])
        for index in scan.columns.used_indices
    }
