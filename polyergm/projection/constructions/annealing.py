"""Simulated annealing toward a triangle count, over the graphs with a fixed edge count."""

from collections.abc import Iterator

import numpy as np

from polyergm.kernels.jit import jit_cached
from polyergm.models.graph_batch import GraphBatch, get_dyad_indices
from polyergm.utils.arrays import Array

MAX_ANNEALING_NODES = 1_000
_STEP_COUNT = 400_000


def anneal_triangle_count(
    node_count: int, initial_edges: Array, edge_count: int, triangle_count: int
) -> Iterator[tuple[Array, int]]:
    """Yield the edges and the triangle count of the best graph from each of several starts."""
    rng = np.random.default_rng(0)
    dyads = get_dyad_indices(node_count)
    for keys in _iter_initial_orders(node_count, dyads, initial_edges, edge_count, rng):
        sorted_dyads = np.ascontiguousarray(dyads[:, np.argsort(keys, kind="stable")])
        edges = sorted_dyads[:, :edge_count]
        upper_triangle = np.zeros((node_count, node_count), np.int8)
        upper_triangle[edges[0], edges[1]] = 1
        deficit = triangle_count - _count_triangles(node_count, edges)
        best_edges = jit_cached(_run_annealing)(
            upper_triangle | upper_triangle.T, sorted_dyads, edge_count, deficit, _STEP_COUNT, rng
        )
        yield best_edges, _count_triangles(node_count, best_edges)


def _count_triangles(node_count: int, edges: Array) -> int:
    return int(GraphBatch.from_edges(node_count, [edges]).shared_partner_counts.sum()) // 3


def _iter_initial_orders(
    node_count: int, dyads: Array, initial_edges: Array, edge_count: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield sort keys of the dyads that put the edges of a starting graph first.

    The graphs are `initial_edges`, two Turán graphs, a clique and a random graph.
    """
    tails, heads = initial_edges
    is_absent = np.ones(dyads.shape[1], bool)
    is_absent[heads * (heads - 1) // 2 + tails] = False
    yield is_absent
    # A Turán graph with r parts has an edge density of about 1 - 1/r.
    complement_density = max(1 - 2 * edge_count / node_count**2, 1 / node_count)
    max_part_count = max(int(np.ceil(1 / complement_density)), 2)
    for part_count in (max_part_count, max(max_part_count - 1, 2)):
        is_within_part = (dyads[1] - dyads[0]) % part_count == 0
        yield is_within_part * (1 + dyads[0] % max_part_count)
    yield np.zeros(dyads.shape[1])
    yield rng.random(is_absent.shape)


def _run_annealing(
    adjacency: Array,
    dyads: Array,
    edge_count: int,
    deficit: int,
    step_count: int,
    rng: np.random.Generator,
) -> Array:
    """Return the edges of the best graph visited, which minimizes the absolute triangle `deficit`.

    The edges are the first `edge_count` columns of `dyads`. Each step proposes to replace one by a
    non-edge, and the temperature decreases linearly from 1 to 0.
    """
    best_cost = abs(deficit)
    best_edges = dyads[:, :edge_count].copy()
    for step in range(step_count):
        if deficit == 0:
            break
        old_index = int(rng.random() * edge_count)
        new_index = edge_count + int(rng.random() * (dyads.shape[1] - edge_count))
        old_tail, old_head = dyads[0, old_index], dyads[1, old_index]
        new_tail, new_head = dyads[0, new_index], dyads[1, new_index]
        adjacency[old_tail, old_head] = adjacency[old_head, old_tail] = 0
        triangle_change = 0
        for node in range(len(adjacency)):
            created = adjacency[new_tail, node] & adjacency[new_head, node]
            destroyed = adjacency[old_tail, node] & adjacency[old_head, node]
            triangle_change += created - destroyed
        cost_change = abs(deficit - triangle_change) - abs(deficit)
        temperature = 1 - step / step_count
        if cost_change <= -np.log(1 - rng.random()) * temperature:
            # The edges are copied only on leaving a record low.
            if cost_change > 0 and abs(deficit) < best_cost:
                best_cost = abs(deficit)
                best_edges = dyads[:, :edge_count].copy()
            dyads[0, old_index], dyads[1, old_index] = new_tail, new_head
            dyads[0, new_index], dyads[1, new_index] = old_tail, old_head
            adjacency[new_tail, new_head] = adjacency[new_head, new_tail] = 1
            deficit -= triangle_change
        else:
            adjacency[old_tail, old_head] = adjacency[old_head, old_tail] = 1
    return dyads[:, :edge_count].copy() if abs(deficit) < best_cost else best_edges
