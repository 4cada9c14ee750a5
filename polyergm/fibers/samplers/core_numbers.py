"""Order-based maintenance of core numbers as edges change [1]_. Importing this loads numba.

The nodes are kept in a degeneracy ordering, by core number and then by a real-valued label: no node
has more later neighbors than its core number. Most insertions preserve that invariant, and the
others affect few nodes.

References
----------
.. [1] Y. Zhang, J. X. Yu, Y. Zhang and L. Qin, "A fast order-based approach for core maintenance",
   IEEE International Conference on Data Engineering, 337-348, 2017.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np

from polyergm.kernels.bitset import ONE_BIT, count_trailing_zeros
from polyergm.kernels.jit import jit_cached

# A node's state during an update. Only a candidate may still be promoted to the next core.
_UNVISITED, _QUEUED, _CANDIDATE, _FINAL = range(4)
# The last two entries of `order_labels` are a lower and an upper bound on all labels.
_MIN_LABEL, _MAX_LABEL = -2, -1
_MIN_RELATIVE_LABEL_GAP = 1e-13


class CoreDecomposition(NamedTuple):
    """Each node's core number and order label, followed by workspace for the updates."""

    core_numbers: Any
    order_labels: Any
    node_states: Any
    support_counts: Any
    neighbor_buffer: Any
    worklist: Any
    visited_nodes: Any


@jit_cached
def _list_neighbors(bits, node, neighbors):
    """Write the node's neighbors to the start of `neighbors`, and return their number."""
    count = 0
    for word_index in range(bits.shape[1]):
        word = bits[node, word_index]
        while word:
            neighbors[count] = 64 * word_index + count_trailing_zeros(word)
            count += 1
            word &= word - ONE_BIT
    return count


@jit_cached
def _recompute_cores(bits, decomposition):
    """Compute all core numbers and labels by repeatedly removing a node of minimum degree."""
    cores, labels, _, _, neighbors, queue, _ = decomposition
    node_count = len(bits)
    degrees = np.array([_list_neighbors(bits, node, neighbors) for node in range(node_count)])
    queue_start = queue_end = core = 0
    while queue_start < node_count:
        for node in range(node_count):
            if degrees[node] == core:
                queue[queue_end] = node
                queue_end += 1
        while queue_start < queue_end:
            node = queue[queue_start]
            cores[node] = core
            labels[node] = queue_start
            queue_start += 1
            for index in range(_list_neighbors(bits, node, neighbors)):
                neighbor = neighbors[index]
                if degrees[neighbor] > core:
                    degrees[neighbor] -= 1
                    if degrees[neighbor] == core:
                        queue[queue_end] = neighbor
                        queue_end += 1
        core += 1
    labels[_MIN_LABEL], labels[_MAX_LABEL] = 0, node_count


@jit_cached
def compute_core_decomposition(bits):
    """Return the CoreDecomposition of the graph with the adjacency bitset `bits`."""
    rows = np.zeros((6, len(bits) + 1), np.int64)
    labels = np.zeros(len(bits) + 2)
    decomposition = CoreDecomposition(rows[0], labels, rows[1], rows[2], rows[3], rows[4], rows[5])
    _recompute_cores(bits, decomposition)
    return decomposition


@jit_cached
def update_cores_after_removal(bits, decomposition, u, v):
    """Update for the removal of u-v. Return a core number, and how many nodes dropped below it."""
    cores, labels, states, _, neighbors, stack, _ = decomposition
    core = min(cores[u], cores[v])
    stack[0], stack[1] = u, v
    states[u] = states[v] = _QUEUED
    stack_size = 2
    demoted_count = 0
    while stack_size:
        stack_size -= 1
        node = stack[stack_size]
        states[node] = _UNVISITED
        if cores[node] != core:
            continue
        neighbor_count = _list_neighbors(bits, node, neighbors)
        support = 0
        for index in range(neighbor_count):
            support += cores[neighbors[index]] >= core
        if support < core:
            # The node becomes the last one of the lower core.
            labels[_MAX_LABEL] += 1
            labels[node] = labels[_MAX_LABEL]
            cores[node] = core - 1
            demoted_count += 1
            for index in range(neighbor_count):
                neighbor = neighbors[index]
                if cores[neighbor] == core and states[neighbor] == _UNVISITED:
                    states[neighbor] = _QUEUED
                    stack[stack_size] = neighbor
                    stack_size += 1
    return core, demoted_count


@jit_cached
def _finalize_node(bits, decomposition, node, next_label, max_node_count):
    """Keep `node` in its core, together with the candidates whose promotion depended on it.

    Those get labels between the node's and `next_label`. The result is False if the labels are too
    close together for floating point.
    """
    cores, labels, states, supports, neighbors, queue, _ = decomposition
    first_label = labels[node]
    label_gap = min((next_label - first_label) / (max_node_count + 1), 1)
    states[node] = _FINAL
    queue[0] = node
    queue_start, queue_end = 0, 1
    while queue_start < queue_end:
        labels[queue[queue_start]] = first_label + queue_start * label_gap
        for index in range(_list_neighbors(bits, queue[queue_start], neighbors)):
            neighbor = neighbors[index]
            state = states[neighbor]
            # Only former candidates, which `node` is not, have supported the queued nodes.
            supports[neighbor] -= state == _CANDIDATE or (state == _QUEUED and queue_start > 0)
            if state == _CANDIDATE and supports[neighbor] <= cores[neighbor]:
                states[neighbor] = _FINAL
                queue[queue_end] = neighbor
                queue_end += 1
        queue_start += 1
    labels[_MAX_LABEL] = max(labels[_MAX_LABEL], first_label + queue_start * label_gap)
    return queue_end == 1 or label_gap > _MIN_RELATIVE_LABEL_GAP * (abs(first_label) + 1)


@jit_cached
def update_cores_after_insertion(bits, decomposition, u, v):
    """Update for the insertion of u-v. Return a core number, and how many nodes rose above it."""
    cores, labels, states, supports, neighbors, _, visited = decomposition
    root = u if (cores[u], labels[u], u) < (cores[v], labels[v], v) else v
    core = cores[root]
    heap = [(labels[root], root)]
    visited_count = 0
    are_labels_distinct = True
    while heap:
        label, node = heappop(heap)
        visited[visited_count] = node
        visited_count += 1
        # The later neighbors in the same core are compacted to the start of `neighbors`.
        higher_count = later_count = 0
        is_affected = supports[node] != 0 or node == root
        for index in range(_list_neighbors(bits, node, neighbors) if is_affected else 0):
            neighbor = neighbors[index]
            higher_count += cores[neighbor] > core
            if (
                cores[neighbor] == core
                and states[neighbor] < _CANDIDATE
                and (labels[neighbor], neighbor) > (label, node)
            ):
                neighbors[later_count] = neighbor
                later_count += 1
        if supports[node] + higher_count + later_count > core:
            states[node] = _CANDIDATE
            supports[node] += higher_count + later_count
            for index in range(later_count):
                neighbor = neighbors[index]
                supports[neighbor] += 1
                if states[neighbor] == _UNVISITED:
                    states[neighbor] = _QUEUED
                    heappush(heap, (labels[neighbor], neighbor))
        elif supports[node]:
            next_label = heap[0][0] if heap else np.inf
            are_labels_distinct &= _finalize_node(
                bits, decomposition, node, next_label, visited_count
            )
        else:
            states[node] = _FINAL

    # The remaining candidates become the first nodes of the next core, in the same order.
    promoted_count = 0
    for index in range(visited_count - 1, -1, -1):
        node = visited[index]
        if states[node] == _CANDIDATE:
            labels[_MIN_LABEL] -= 1
            labels[node] = labels[_MIN_LABEL]
            cores[node] = core + 1
            promoted_count += 1
        states[node] = _UNVISITED
        supports[node] = 0
    if not are_labels_distinct:
        _recompute_cores(bits, decomposition)
    return core, promoted_count
