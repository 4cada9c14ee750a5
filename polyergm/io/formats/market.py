"""The Matrix Market reader, which validates a file and then parses it with SciPy."""

import io
import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.integer_labels import build_numbered_nodes, parse_declared_count
from polyergm.io.objects import matrices
from polyergm.io.objects.graphs import build_declared_edges
from polyergm.io.options import ReadOptions
from polyergm.utils.formatting import format_label

_HEADER = re.compile(
    r"\s*%+MatrixMarket(?P<banner>.*)\n(?P<comments>(?:[ \t]*+(?:%.*)?\n)*+)(?P<sizes>.*)",
    re.IGNORECASE,
)
# The comment with which the SuiteSparse collection declares the kind of a network.
_KIND_COMMENT = re.compile(
    r"^%\s*kind:\s*(directed|undirected|bipartite)", re.IGNORECASE | re.MULTILINE
)
_NUMBER = r"[-+]?\d++(?:\.\d*+)?(?:[eE][-+]?\d++)?|[-+]?\.\d++(?:[eE][-+]?\d++)?"
_MAX_SIZE_DIGITS = 29


@dataclass(frozen=True)
class _Header:
    # The words of the banner, such as "coordinate", "real" and "general".
    format: str
    field: str
    symmetry: str
    shape: tuple[int, int]
    entry_count: int
    # "directed", "undirected" or "bipartite", if a comment declares it.
    network_kind: str | None
    # The offset in the text at which the entries start.
    body_offset: int

    @property
    def is_sparse(self) -> bool:
        return self.format == "coordinate"

    @property
    def is_symmetric(self) -> bool:
        return self.symmetry != "general"


def read_graph(text: str, read_options: ReadOptions) -> RawEdges:
    """Read an adjacency or biadjacency matrix, whose nodes are numbered from 1."""
    header = _parse_header(text)
    _, rows, columns, values = matrices.get_nonzero_entries(_parse_matrix(text, header))
    row_count, column_count = header.shape
    is_two_mode = (
        row_count != column_count
        or header.network_kind == "bipartite"
        or (read_options.is_two_mode and not header.is_symmetric)
    )
    number_ranges = [range(1, row_count + 1)]
    if is_two_mode:
        number_ranges.append(range(1, column_count + 1))
        columns = columns + row_count
    nodes = build_numbered_nodes(number_ranges, read_options)
    directed = None
    if header.is_symmetric:
        directed = False
    elif header.network_kind == "directed":
        directed = True
    raw_edges = build_declared_edges(nodes, (rows, columns), values, directed, read_options)
    return replace(raw_edges, is_matrix=True, form="Matrix Market")


def _parse_header(text: str) -> _Header:
    if not (match := _HEADER.match(text)):
        raise InputError(
            "A Matrix Market file must start with %%MatrixMarket, and then a line with its sizes. "
            "If this is a plain table, give layout='edge_list' or layout='matrix'."
        )
    banner = match["banner"].lower().split()
    if len(banner) != 4 or banner[0] != "matrix" or {"complex", "skew-symmetric"} & set(banner):
        raise InputError(
            f"A Matrix Market {format_label(' '.join(banner))} is not a network's matrix."
        )
    _, matrix_format, field, symmetry = banner
    is_sparse = matrix_format == "coordinate"
    sizes = match["sizes"].split()
    are_integers = all(size.isdecimal() and len(size) <= _MAX_SIZE_DIGITS for size in sizes)
    if len(sizes) != (3 if is_sparse else 2) or not are_integers:
        raise InputError(
            f"The sizes in the Matrix Market file are not valid: {format_label(match['sizes'])}."
        )
    row_count, column_count = (parse_declared_count(size, "The banner") for size in sizes[:2])
    if symmetry != "general" and row_count != column_count:
        raise InputError("The Matrix Market file calls its matrix symmetric, and it is not square.")
    if is_sparse:
        entry_count = int(sizes[2])
    elif symmetry == "general":
        entry_count = row_count * column_count
    else:
        entry_count = row_count * (row_count + 1) // 2
    kind_match = _KIND_COMMENT.search(match["comments"])
    return _Header(
        matrix_format,
        field,
        symmetry,
        shape=(row_count, column_count),
        entry_count=entry_count,
        network_kind=kind_match[1].lower() if kind_match else None,
        body_offset=match.end(),
    )


def _parse_matrix(text: str, header: _Header) -> Any:
    """Return the dense or sparse matrix, with each entry of a symmetric one only once."""
    from scipy.io import mmread

    body = text[header.body_offset :].strip()
    _check_entries(text, body, header)
    if header.entry_count == 0:
        return np.empty((0, 0))
    field = header.field.replace("integer", "real")
    symmetry = header.symmetry
    sizes = f"{header.shape[0]} {header.shape[1]}"
    if header.is_sparse:
        symmetry = "general"  # This stops SciPy from mirroring the entries.
        sizes += f" {header.entry_count}"
    normalized_text = f"%%MatrixMarket matrix {header.format} {field} {symmetry}\n{sizes}\n{body}\n"
    try:
        # SciPy warns that it will return a sparse array instead of a sparse matrix. Both work.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            matrix = mmread(io.BytesIO(normalized_text.encode()))
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(
            f"The Matrix Market file is not valid: {format_label(error, 200)}"
        ) from None
    return np.tril(matrix) if header.is_symmetric and not header.is_sparse else matrix


def _check_entries(text: str, body: str, header: _Header) -> None:
    """Validate each line and their number, since SciPy trusts the count and accepts bad lines."""
    index_count = 2 if header.is_sparse else 0
    number_count = index_count if header.field == "pattern" else index_count + 1
    entry_pattern = r"[ \t]++".join([f"(?:{_NUMBER})"] * number_count)
    invalid_line = re.compile(rf"^(?![ \t]*+(?:{entry_pattern})?[ \t]*+$).+", re.MULTILINE)
    if match := invalid_line.search(text, header.body_offset):
        line_number = text.count("\n", 0, match.start()) + 1
        raise InputError(
            f"Line {line_number} ({format_label(match[0])}) is not an entry of {number_count} "
            "numbers."
        )
    line_count = body.count("\n") + 1 if body else 0
    entry_count = line_count - len(re.findall(r"\n[ \t]*+(?=\n)", body))
    if entry_count != header.entry_count:
        raise InputError(
            f"The Matrix Market file declares {header.entry_count:,} entries, and has "
            f"{entry_count:,}."
        )
