"""Representatives of all graphs on a few nodes, with the number of labelled graphs for each.

A graph is stored as a dyad mask: one bool for each dyad, in the order of `get_dyad_indices`.
"""

from functools import cache
from itertools import permutations
from math import comb, factorial

import numpy as np

from polyergm.models.graph_batch import get_dyad_indices
from polyergm.utils.arrays import Array, set_read_only

MAX_ATLAS_NODES = 7


def build_subset_masks(element_count: int) -> Array:
    """Return one boolean row for each subset of `element_count` elements."""
    return (np.arange(1 << element_count)[:, None] >> np.arange(element_count) & 1).astype(bool)


def ravel_dyad_indices(endpoints: Array) -> Array:
    """Return the index of each dyad, whose two nodes are on the first axis of `endpoints`."""
    low, high = np.sort(endpoints, axis=0)
    return high * (high - 1) // 2 + low


def ravel_tie_indices(node_count: int, is_directed: bool, endpoints: Array) -> Array:
    """Return the index of each tie. The arcs that leave the higher node follow all the others."""
    is_backward = is_directed & (endpoints[0] > endpoints[1])
    return ravel_dyad_indices(endpoints) + is_backward * comb(node_count, 2)


def permute_dyads(node_permutations: Array) -> Array:
    """Return the permutation of the dyads that each row of `node_permutations` induces."""
    dyads = get_dyad_indices(node_permutations.shape[1])
    return ravel_dyad_indices(node_permutations[:, dyads].transpose(1, 0, 2))


@cache
def list_permutations(node_count: int) -> Array:
    """Return all permutations of `node_count` nodes, as rows."""
    rows = np.array(list(permutations(range(node_count))), np.int64)
    return set_read_only(rows.reshape(factorial(node_count), node_count))


def extend_graphs_by_node(node_count: int) -> tuple[Array, Array]:
    """Attach a last node in every way to each representative on `node_count - 1` nodes.

    The results are as for `list_graph_representatives`. The last node's neighbours vary fastest.
    """
    base_masks, graph_counts = list_graph_representatives(node_count - 1)
    neighbor_masks = build_subset_masks(node_count - 1)
    dyad_masks = np.hstack(
        [
            np.repeat(base_masks, len(neighbor_masks), axis=0),
            np.tile(neighbor_masks, (len(base_masks), 1)),
        ]
    )
    return set_read_only(dyad_masks), set_read_only(np.repeat(graph_counts, len(neighbor_masks)))


@cache
def list_graph_representatives(node_count: int) -> tuple[Array, Array]:
    """Return the dyad masks of representative graphs, and the number of labelled graphs for each.

    Up to `MAX_ATLAS_NODES`, there is one for each isomorphism class. Beyond it, graphs are
    identified only under permutations of the first `MAX_ATLAS_NODES` nodes.
    """
    if node_count > MAX_ATLAS_NODES:
        return extend_graphs_by_node(node_count)
    edge_lists = [edges for graph_order, edges in _load_atlas() if graph_order == node_count]
    dyad_masks = np.zeros((len(edge_lists), comb(node_count, 2)), bool)
    for mask, edges in zip(dyad_masks, edge_lists, strict=True):
        mask[ravel_dyad_indices(np.array(edges, np.int64).reshape(-1, 2).T)] = True
    # Encode each permuted graph as an integer. At most 21 bits are exact in float32.
    bit_values = (2.0 ** permute_dyads(list_permutations(node_count))).astype(np.float32)
    codes = dyad_masks.astype(np.float32) @ bit_values.T
    automorphism_counts = (codes == codes[:, :1]).sum(axis=1)
    return set_read_only(dyad_masks), set_read_only(factorial(node_count) // automorphism_counts)


@cache
def _load_atlas() -> list[tuple[int, list[tuple[int, int]]]]:
    """Return the node count and the edges of each graph in networkx's graph atlas."""
    from networkx import graph_atlas_g

    return [(len(graph), list(graph.edges)) for graph in graph_atlas_g()]
