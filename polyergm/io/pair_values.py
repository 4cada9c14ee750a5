"""Readers of a model's options that are sets of pairs or values on pairs."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from polyergm.data.labels import is_default_numbering
from polyergm.data.network import Network
from polyergm.data.nodes import NetworkKind, NodeSet
from polyergm.data.raw_edges import ExcludedPairsGetter, RawEdges, RawHyperedges
from polyergm.errors import DataNotice, InputError
from polyergm.io.covariate_coverage import find_omitted_pairs
from polyergm.io.dispatch import read_content
from polyergm.io.formats.table_text import R_SUFFIXES, get_file_suffix
from polyergm.io.objects import edge_lists, matrices
from polyergm.io.objects.adapters import convert_arrow
from polyergm.io.objects.graphs import EdgeAttribute
from polyergm.io.objects.hypergraphs import read_hyperedge_rows
from polyergm.io.options import ReadOptions
from polyergm.io.simplification import build_simple_hypergraph
from polyergm.io.source_types import is_sample
from polyergm.io.tables.columns import find_endpoint_columns
from polyergm.utils.arrays import Array, find_column_indices, group_rows

# The tails, heads and values of distinct pairs.
type PairValues = tuple[Array, Array, Array]

# An edge list has two endpoints and at most one value in a row.
_MAX_EDGE_LIST_WIDTH = 3
# The tolerances for half the difference of two values, in machine epsilons: relative to the
# value, and relative to the largest value.
_RELATIVE_TOLERANCE = 128
_SCALE_TOLERANCE = 4


def read_pair_values(source: Any, nodes: NodeSet, kind: NetworkKind, option: str) -> PairValues:
    """Return the distinct pairs that `source` lists, and their values, which default to 1.

    An undirected pair may be listed in either direction or in both, with the same value.
    """
    with _prefix_option_errors(option):
        edges = _read_option(source, nodes, kind, option, keep_values=True)
        edges.check_missing_pairs(kind, None)
        return _merge_pairs(edges, kind)


def read_covariate(
    source: Any,
    nodes: NodeSet,
    kind: NetworkKind,
    name: str,
    get_excluded_pairs: ExcludedPairsGetter | None,
    matrix_nodes: NodeSet | None = None,
) -> tuple[PairValues, Array]:
    """Return a covariate's values, and a (2, k) array of the excluded pairs that have none.

    `matrix_nodes` are the nodes of an unlabeled matrix, if they are not `nodes`.
    """
    source_nodes = nodes if matrix_nodes is None else matrix_nodes
    with _prefix_option_errors(name):
        edges = _read_option(source, source_nodes, kind, name, keep_values=True)
        edges = edges.align_to_node_list(nodes.without_attributes)
        edges.check_missing_pairs(kind, get_excluded_pairs)
        tails, heads, values = _merge_pairs(edges, kind)
        unknown_pairs = edges.missing_pairs
        if unknown_pairs is None:
            unknown_pairs = np.empty((2, 0), np.int64)
        if kind != "directed":
            unknown_pairs = np.sort(unknown_pairs, axis=0)
        # A matrix or a network declares its zeros, and pairs without values are an indicator.
        is_complete = edges.is_matrix or isinstance(source, Network | EdgeAttribute)
        if not (is_complete or (values == 1).all()):
            omitted_pairs = find_omitted_pairs(nodes, kind, (tails, heads), get_excluded_pairs)
            unknown_pairs = np.hstack([unknown_pairs, omitted_pairs])
    # An undirected pair has the value in one triangle, even if the other triangle holds NaN.
    has_no_value = find_column_indices(np.vstack([tails, heads]), unknown_pairs) < 0
    return (tails, heads, values), unknown_pairs[:, has_no_value]


def read_pair_set(source: Any, nodes: NodeSet, kind: NetworkKind, option: str) -> Array:
    """Return a (2, k) array of the pairs that `source` lists with no value or a nonzero one."""
    with _prefix_option_errors(option):
        edges = _read_option(source, nodes, kind, option, keep_values=False)
        edges.check_missing_pairs(kind, None)
    selection = slice(None) if edges.weights is None else edges.weights != 0
    unweighted = RawEdges(nodes, edges.tails[selection], edges.heads[selection], edges.directed)
    tails, heads, _ = _merge_pairs(unweighted, kind)
    return np.vstack([tails, heads])


def read_hyperedge_set(source: Any, nodes: NodeSet, option: str) -> Mapping[int, Array]:
    """Return the distinct hyperedges of each size that `source` lists among `nodes`."""
    read_options = ReadOptions(nodes.without_attributes, model_kind="hypergraph")
    with _prefix_option_errors(option), warnings.catch_warnings():
        warnings.simplefilter("ignore", DataNotice)
        _check_not_sample(source, read_options)
        if isinstance(source, str | os.PathLike | Network) or hasattr(source, "edges"):
            content = read_content(source, read_options)
        else:
            content = read_hyperedge_rows(source)
        if not isinstance(content, RawHyperedges):
            raise InputError("This is not a list of hyperedges.")
        return build_simple_hypergraph(content, read_options).layers


def is_pair_matrix(source: Any, nodes: NodeSet) -> bool:
    """Return whether an option's `source` is meant as a matrix, and not as a list of pairs."""
    if isinstance(source, Network):
        return False
    shape = _get_source_shape(source)
    expected_shape = nodes.adjacency_shape
    is_wide = len(shape) == 2 and shape[1] > _MAX_EDGE_LIST_WIDTH
    if hasattr(source, "columns"):
        if find_endpoint_columns(list(map(str, source.columns))):
            return False
        if not is_default_numbering(source.columns):
            last_mode = len(nodes.labels_by_mode) - 1
            is_node = nodes.find_indices(list(source.columns), last_mode) >= 0
            return shape == expected_shape or bool(is_node.any() if is_wide else is_node.all())
    if hasattr(source, "tocoo") or is_wide or shape in (expected_shape, expected_shape[::-1]):
        return True
    # If one axis matches a mode, three columns are more probably a wrong matrix than triples.
    may_be_triples = nodes.is_two_mode and shape[1:] == (_MAX_EDGE_LIST_WIDTH,)
    return may_be_triples and (shape[0] == expected_shape[0] or shape[1] == expected_shape[1])


def _get_source_shape(source: Any) -> tuple[int, ...]:
    if isinstance(source, list | tuple) and source and isinstance(source[0], list | np.ndarray):
        return len(source), len(source[0])
    return tuple(getattr(source, "shape", ()))


@contextmanager
def _prefix_option_errors(option: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {option}: {error}") from None


def _check_not_sample(source: Any, read_options: ReadOptions) -> None:
    if is_sample(source, read_options):
        raise InputError(
            "this is a list of networks. The option applies to every network of a sample, "
            "so give it once."
        )


def _read_option(
    source: Any, nodes: NodeSet, kind: NetworkKind, option: str, keep_values: bool
) -> RawEdges:
    """Dispatch an option's `source` to the reader of its type."""
    nodes = nodes.without_attributes
    read_options = ReadOptions(
        nodes, model_kind=kind, counts=keep_values, value_name=option.removesuffix("=")
    )
    _check_not_sample(source, read_options)
    source = convert_arrow(source)
    if isinstance(source, EdgeAttribute):
        return source.to_raw_edges(read_options)
    if isinstance(source, str | os.PathLike):
        return _read_option_file(source, nodes, read_options)
    if is_pair_matrix(source, nodes):
        return _read_option_matrix(source, nodes, read_options)
    if isinstance(source, Network) or hasattr(source, "is_directed"):
        return _select_edge_values(read_content(source, read_options), read_options)
    if hasattr(source, "columns"):
        return edge_lists.read_edge_frame(source, read_options)
    # A networkx edge view is a Mapping too, and has the attribute `data`.
    if isinstance(source, Mapping) and not hasattr(source, "data"):
        edges = edge_lists.read_edge_rows(list(source), read_options)
        return replace(edges, weights=_to_numeric_array(source.values()))
    return edge_lists.read_edge_rows(source, read_options, is_weighted=True)


def _read_option_file(path: Any, nodes: NodeSet, read_options: ReadOptions) -> RawEdges:
    from polyergm.io.file_formats import InputFile, ParsedObject, is_delimited_text, parse_text_file
    from polyergm.io.text.matrix_files import parse_option_matrix

    if get_file_suffix(path) in R_SUFFIXES:
        return _select_edge_values(read_content(path, read_options), read_options)
    file = InputFile(path)
    if is_delimited_text(file.text, path):
        matrix = parse_option_matrix(file.text, nodes, read_options)
        if matrix is not None:
            return _read_option_matrix(matrix, nodes, read_options)
    content = parse_text_file(file, read_options)
    if isinstance(content, ParsedObject):
        return _select_edge_values(read_content(content.value, read_options), read_options)
    return _select_edge_values(content, read_options)


def _read_option_matrix(matrix: Any, nodes: NodeSet, read_options: ReadOptions) -> RawEdges:
    matrix = matrices.to_labeled_matrix(matrix, read_options, is_one_mode=not nodes.is_two_mode)
    shape = _get_source_shape(matrix)
    if shape != nodes.adjacency_shape and not matrices.has_axis_labels(matrix):
        row_count, column_count = nodes.adjacency_shape
        raise InputError(
            f"the matrix is {' by '.join(map(str, shape))}, and the network's is {row_count} by "
            f"{column_count}. If these are pairs, give them as a list of tuples."
        )
    if read_options.is_two_mode:
        edges = matrices.read_biadjacency_matrix(matrix, read_options)
    else:
        edges = matrices.read_adjacency_matrix(matrix, read_options)
    is_covariate = read_options.counts and read_options.value_name != "trials"
    if is_covariate and isinstance(matrix, matrices.LabeledMatrix) and matrix.has_empty_cells:
        return replace(edges, is_matrix=False)
    if is_covariate and matrices.has_axis_labels(matrix):
        return _expand_partial_matrix(edges, matrix, read_options.model_kind == "undirected")
    return replace(edges, is_matrix=True)


def _expand_partial_matrix(edges: RawEdges, matrix: Any, is_undirected: bool) -> RawEdges:
    """If a covariate's matrix lacks a node, return its entries as a list, zeros included."""
    nodes = edges.nodes
    row_labels, column_labels = matrix.axes
    rows = nodes.find_indices(list(row_labels))
    columns = nodes.find_indices(list(column_labels), len(nodes.labels_by_mode) - 1)
    has_all_nodes = (len(rows), len(columns)) == nodes.adjacency_shape
    if has_all_nodes or (rows < 0).any() or (columns < 0).any():
        return replace(edges, is_matrix=True)
    assert edges.weights is not None
    values = np.full((len(nodes), len(nodes)), np.nan)
    values[np.ix_(rows, columns)] = 0
    if is_undirected and not _uses_both_triangles(edges.tails, edges.heads):
        # The zeros of the unused triangle are not values.
        values[edges.heads, edges.tails] = edges.weights
    values[edges.tails, edges.heads] = edges.weights
    if edges.missing_pairs is not None:
        values[edges.missing_pairs[0], edges.missing_pairs[1]] = np.nan
    tails, heads = np.nonzero(~np.isnan(values))
    return replace(edges, tails=tails, heads=heads, weights=values[tails, heads], is_matrix=False)


def _select_edge_values(content: Any, read_options: ReadOptions) -> RawEdges:
    """Return a graph's edges, weighted by the edge attribute that holds the option's values."""
    if not isinstance(content, RawEdges):
        raise InputError("this is not a list of pairs.")
    attributes = {
        name: attribute
        for name, (_, attribute) in content.nodes.pair_attributes.items()
        if isinstance(attribute, EdgeAttribute)
    }
    values_by_name = {name: attribute.values for name, attribute in attributes.items()}
    name = edge_lists.select_value_attribute(values_by_name, read_options)
    return content if name in (None, "weight") else attributes[name].to_raw_edges(read_options)


def _to_numeric_array(values: Iterable[Any]) -> Array:
    array = np.array(list(values))
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise InputError("each pair's value must be a number.")
    return array


def _merge_pairs(edges: RawEdges, kind: NetworkKind) -> PairValues:
    """Return the distinct pairs without loops, each with its one finite value."""
    values = np.ones(len(edges.tails), np.int64) if edges.weights is None else edges.weights
    is_proper = edges.tails != edges.heads
    tails, heads, values = edges.tails[is_proper], edges.heads[is_proper], values[is_proper]
    if kind == "directed" and edges.directed is False:
        tails, heads = np.concatenate([tails, heads]), np.concatenate([heads, tails])
        values = np.tile(values, 2)
    if kind == "undirected":
        if edges.is_matrix and _uses_both_triangles(tails, heads):
            tails, heads, values = _add_transposed_zeros(tails, heads, values, len(edges.nodes))
        tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
    pairs, pair_indices = group_rows([tails, heads])
    # The assignment runs backward, so each pair keeps its first value.
    pair_values = np.zeros(len(pairs), values.dtype)
    pair_values[pair_indices[::-1]] = values[::-1]

    def check_rows(is_invalid: Array, problem: str) -> None:
        if is_invalid.any():
            tail, head = pairs[pair_indices[is_invalid.argmax()]].tolist()
            raise InputError(f"the pair {edges.nodes.format_pair(tail, head)} has {problem}.")

    check_rows(~np.isfinite(values), "a value that is not a finite number")
    check_rows(_find_mismatches(pair_values[pair_indices], values), "two different values")
    return pairs[:, 0], pairs[:, 1], pair_values


def _uses_both_triangles(tails: Array, heads: Array) -> bool:
    return bool((tails < heads).any() and (tails > heads).any())


def _add_transposed_zeros(
    tails: Array, heads: Array, values: Array, node_count: int
) -> tuple[Array, Array, Array]:
    """Append an explicit zero for each nonzero entry whose transposed entry is absent."""
    is_unpaired = ~np.isin(heads * node_count + tails, tails * node_count + heads)
    return (
        np.concatenate([tails, heads[is_unpaired]]),
        np.concatenate([heads, tails[is_unpaired]]),
        np.concatenate([values, np.zeros_like(values[is_unpaired])]),
    )


def _find_mismatches(first: Array, second: Array) -> Array:
    """Return a mask of the values that differ by more than rounding error.

    Rounding leaves a computed matrix of correlations or distances slightly asymmetric.
    """
    if first.dtype.kind != "f":
        return first != second
    epsilon = np.finfo(first.dtype).eps
    magnitudes = np.abs(second)
    relative_tolerance = _RELATIVE_TOLERANCE * epsilon * magnitudes
    absolute_tolerance = _SCALE_TOLERANCE * epsilon * magnitudes.max(initial=0)
    # Halving first keeps the difference from overflowing.
    return np.abs(first / 2 - second / 2) > relative_tolerance + absolute_tolerance
