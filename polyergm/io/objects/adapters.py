"""Conversion of pyarrow and networkx containers to the tables and rows that the readers take."""

from collections import Counter
from collections.abc import Hashable
from typing import Any


def convert_arrow(source: Any) -> Any:
    """Return a pyarrow table as a DataFrame, a pyarrow array as a list, and all else unchanged."""
    if not type(source).__module__.startswith("pyarrow"):
        return source
    if hasattr(source, "read_all"):
        source = source.read_all()
    if hasattr(source, "column_names"):
        return source.to_pandas()
    return source.to_pylist() if hasattr(source, "to_pylist") else source


def drop_edge_keys(edges: Any) -> Any:
    """Return a networkx multigraph's edge view without its keys, and all else unchanged.

    A key is the third item of an edge, where it would be read as a weight.
    """
    type_name = type(edges).__name__
    is_keyed_data_view = type_name.endswith("MultiEdgeDataView") and edges.keys
    if type_name.endswith("MultiEdgeView") or is_keyed_data_view:
        return [(*edge[:2], *edge[3:]) for edge in edges]
    return edges


def has_edge_keys(rows: list[Any]) -> bool:
    """Return whether the third items number each pair's rows from 0, as a multigraph's keys do."""
    row_counts: Counter[Hashable] = Counter()
    for row in rows:
        if not (isinstance(row, tuple) and len(row) == 3 and type(row[2]) is int):
            return False
        pair = row[:2]
        if not all(isinstance(label, Hashable) for label in pair) or row[2] != row_counts[pair]:
            return False
        row_counts[pair] += 1
    return bool(rows)
