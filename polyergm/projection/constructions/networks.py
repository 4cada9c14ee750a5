"""Construction of networks from node indices, and of ties from realizable degrees."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from polyergm.data.network import Hypergraph, Network
from polyergm.errors import LimitError
from polyergm.models.binding.bound_model import BoundModel
from polyergm.projection.constructions.havel_hakimi import (
    build_digraph_kleitman_wang,
    build_digraph_ryser,
    build_graph_havel_hakimi,
    compile_if_large,
)
from polyergm.utils.arrays import Array, set_read_only

MAX_STUB_COUNT = 200_000_000
_SORT_KEY_BITS = 63


def check_stub_count(stub_count: float) -> None:
    """Raise LimitError if a network with this sum of degrees is too large to construct."""
    if stub_count > MAX_STUB_COUNT:
        raise LimitError(
            f"The network's degrees would sum to {stub_count:.3g}, and the limit is "
            f"{MAX_STUB_COUNT:,}."
        )


def build_network(bound_model: BoundModel, ties: Iterable[Array]) -> Network:
    """Return the network of `ties`: arrays that each have a column of node indices for each tie."""
    nodes = bound_model.nodes
    ties_by_size = defaultdict(list)
    for endpoints in ties:
        ties_by_size[len(endpoints)].append(endpoints.astype(np.int64, copy=False))
    if bound_model.kind == "hypergraph":
        layers = {
            size: _sort_hyperedges(np.hstack(arrays), len(nodes))
            for size, arrays in ties_by_size.items()
        }
        return Hypergraph.from_layers(nodes, layers)
    tails, heads = np.hstack([np.empty((2, 0), np.int64), *ties_by_size[2]])
    directed = bound_model.kind == "directed"
    if not directed:
        tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
    return Network(nodes, set_read_only(tails), set_read_only(heads), directed)


def _sort_hyperedges(hyperedges: Array, node_count: int) -> Array:
    """Return a sorted row for each column of `hyperedges`, with the rows in lexicographic order."""
    rows = np.sort(hyperedges.T)
    # Several nodes are packed into each sort key, as digits in base `node_count`.
    key_length = _SORT_KEY_BITS // max(node_count.bit_length(), 1)
    keys = []
    for start in range(0, rows.shape[1], key_length):
        digits = rows[:, start : start + key_length]
        keys.append(digits @ node_count ** np.arange(digits.shape[1])[::-1])
    return rows[np.lexsort(keys[::-1]) if len(keys) > 1 else np.argsort(keys[0])]


def build_network_from_states(
    bound_model: BoundModel, unit_states: Iterable[tuple[Array, int]]
) -> Network:
    """Return the network of units that are each given by node-layer indices and a state index."""
    ties = []
    for node_layer_indices, state_index in unit_states:
        endpoints = node_layer_indices[:, None] % len(bound_model.nodes)
        state = bound_model.states[state_index]
        if state.forward:
            ties.append(endpoints)
        if state.backward:
            ties.append(endpoints[::-1])
    return build_network(bound_model, ties)


def _argsort_decreasing(degrees: Array) -> Array:
    # NumPy's stable sort is a radix sort on the narrowest integer types.
    keys = degrees.max(initial=0) - degrees
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def build_edges_from_degrees(degrees: Array) -> Array:
    """Return the edges of a graph with a graphical degree sequence, one in each column."""
    check_stub_count(degrees.sum())
    order = _argsort_decreasing(degrees)
    build_graph = compile_if_large(build_graph_havel_hakimi, degrees.sum() + len(degrees))
    return order[build_graph(degrees[order])]


def build_arcs_from_margins(margins: Array, row_count: int, directed: bool) -> Array:
    """Return the arcs of a digraph or a two-mode network with realizable margins.

    A two-mode network is built as a digraph in which rows only send and columns only receive.
    """
    check_stub_count(margins.sum())
    if directed:
        out_degrees, in_degrees = np.split(margins.copy(), 2)
    else:
        is_row = np.arange(len(margins)) < row_count
        out_degrees, in_degrees = margins * is_row, margins * ~is_row
    step_count = margins.sum() + len(margins)
    arcs = compile_if_large(build_digraph_ryser, step_count)(
        out_degrees, in_degrees.copy(), _argsort_decreasing(in_degrees)
    )
    if arcs.shape[1] == out_degrees.sum():
        return arcs
    # Ryser's algorithm is faster, but can leave a sender with only itself to send to.
    return compile_if_large(build_digraph_kleitman_wang, step_count)(out_degrees, in_degrees)
