"""Predicates on the type of an input, by duck typing, so that no other library is imported."""

import os
from collections.abc import Hashable
from typing import Any

import numpy as np

from polyergm.data.labels import is_number
from polyergm.data.network import Network
from polyergm.data.sample import Sample
from polyergm.io.options import ReadOptions

_ROW_TYPES = (list, tuple, set, frozenset)
# The length of the longest suffix that marks a string as a path, as in ".graphml".
_MAX_SUFFIX_LENGTH = 8


def has_node_list(source: Any) -> bool:
    """Return whether `source` is a graph object, which lists its isolates too."""
    return isinstance(source, Network) or hasattr(source, "is_directed") or is_xgi(source)


def is_xgi(source: Any) -> bool:
    return hasattr(source, "num_edges") and hasattr(source, "nodes")


def is_path(item: Any) -> bool:
    """Return whether an item of a list is a path, and not a label or a number."""
    if isinstance(item, os.PathLike):
        return True
    return isinstance(item, str) and "." in item[-_MAX_SUFFIX_LENGTH:-1] and not is_number(item)


def is_sample(source: Any, read_options: ReadOptions) -> bool:
    """Return whether `source` is a sequence of graphs, matrices, tables, paths or edge lists."""
    if isinstance(source, np.ndarray):
        return source.ndim == 3 and len(source) > 0
    if not isinstance(source, list | tuple | Sample) or not len(source):
        return False
    items: Any = source
    # An empty list may be a network or a hyperedge, so the first other item decides.
    first = next((item for item in items if not isinstance(item, _ROW_TYPES) or item), items[0])
    if is_path(first) or has_node_list(first) or len(getattr(first, "shape", ())) == 2:
        return True
    if not _is_list_of_rows(first):
        return type(first).__name__.endswith(("EdgeView", "EdgeDataView"))
    # Labels can be tuples, as in a grid graph. A tuple of two such labels is one edge.
    if not all(map(_is_tuple_label, first)):
        return True
    if read_options.node_list is not None:
        return set(read_options.node_list.labels).isdisjoint(first)
    may_be_edge = isinstance(first, tuple) and read_options.model_kind != "hypergraph"
    return not may_be_edge or any(len(item) != 2 for item in items if _is_list_of_rows(item))


def _is_list_of_rows(item: Any) -> bool:
    is_nonempty_list = isinstance(item, _ROW_TYPES) and bool(item)
    return is_nonempty_list and all(isinstance(row, _ROW_TYPES) for row in item)


def _is_tuple_label(value: Any) -> bool:
    return isinstance(value, tuple) and all(isinstance(part, Hashable) for part in value)
