"""Compiled counts of geodesic distances and shared partners. Importing this loads numba.

Graphs are in CSR form: the successors of node v are `heads[offsets[v]:offsets[v + 1]]`.
"""

import numpy as np

from polyergm.kernels.bitset import ONE_BIT, count_bits
from polyergm.kernels.jit import jit_cached
from polyergm.utils.arrays import Array

_SOURCES_PER_SEARCH = 64


@jit_cached
def count_geodesic_distances(
    offsets: Array, heads: Array, sources: Array, target_count: int
) -> Array:
    """Return the histogram of the distances from `sources` to the first `target_count` nodes.

    Each breadth-first search runs from 64 sources at once, with one bit of a word for each.
    """
    node_count = len(offsets) - 1
    histogram = np.zeros(node_count + 1, np.int64)
    visited_bits = np.zeros(node_count, np.uint64)
    frontier_bits = np.zeros(node_count, np.uint64)
    next_bits = np.zeros(node_count, np.uint64)
    frontier = np.empty(node_count, np.int32)
    next_frontier = np.empty(node_count, np.int32)
    for start in range(0, len(sources), _SOURCES_PER_SEARCH):
        frontier_size = min(_SOURCES_PER_SEARCH, len(sources) - start)
        visited_bits[:] = 0
        for index in range(frontier_size):
            frontier[index] = source = sources[start + index]
            visited_bits[source] = frontier_bits[source] = ONE_BIT << np.uint64(index)
        distance = 0
        while frontier_size:
            distance += 1
            next_size = 0
            for node in frontier[:frontier_size]:
                for successor in heads[offsets[node] : offsets[node + 1]]:
                    new_bits = frontier_bits[node] & ~visited_bits[successor]
                    if new_bits:
                        if not next_bits[successor]:
                            next_frontier[next_size] = successor
                            next_size += 1
                        next_bits[successor] |= new_bits
                        visited_bits[successor] |= new_bits
            for node in next_frontier[:next_size]:
                frontier_bits[node] = next_bits[node]
                next_bits[node] = 0
                if node < target_count:
                    histogram[distance] += count_bits(frontier_bits[node])
            frontier, next_frontier = next_frontier, frontier
            frontier_size = next_size
    return histogram


@jit_cached
def count_edgewise_partners(
    head_offsets: Array, heads: Array, tail_offsets: Array, tails: Array, ties: Array
) -> Array:
    """Return, for each column (u, v) of `ties`, the number of u's successors that precede v.

    `tail_offsets` and `tails` list each node's predecessors. `ties` should be sorted by u.
    """
    counts = np.zeros(ties.shape[1], np.int64)
    marked_by = np.full(len(head_offsets), -1, np.int32)
    previous_u = -1
    for index in range(ties.shape[1]):
        u, v = ties[0, index], ties[1, index]
        if u != previous_u:
            previous_u = u
            for successor in heads[head_offsets[u] : head_offsets[u + 1]]:
                marked_by[successor] = u
        partner_count = 0
        for predecessor in tails[tail_offsets[v] : tail_offsets[v + 1]]:
            partner_count += marked_by[predecessor] == u
        counts[index] = partner_count
    return counts


@jit_cached
def count_dyadwise_partners(offsets: Array, heads: Array, sources: Array) -> Array:
    """Return the histogram of the two-path counts from `sources` to other nodes, without zeros."""
    node_count = len(offsets) - 1
    histogram = np.zeros(node_count + 1, np.int64)
    path_counts = np.zeros(node_count, np.int32)
    targets = np.empty(node_count, np.int32)
    for source in sources:
        target_count = 0
        for partner in heads[offsets[source] : offsets[source + 1]]:
            for target in heads[offsets[partner] : offsets[partner + 1]]:
                if target != source:
                    # A branchless append: the entry is retained only on the first visit.
                    targets[target_count] = target
                    target_count += path_counts[target] == 0
                    path_counts[target] += 1
        for target in targets[:target_count]:
            histogram[path_counts[target]] += 1
            path_counts[target] = 0
    return histogram
