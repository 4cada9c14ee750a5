"""Greedy constructions of graphs and digraphs with given degrees.

Each function runs as plain Python or compiled, overwrites its arguments, and returns a column of
endpoints for each tie.

References
----------
.. [1] V. Havel, "A remark on the existence of finite graphs", Časopis pro pěstování matematiky 80,
   477-480, 1955.
.. [2] S. L. Hakimi, "On realizability of a set of integers as degrees of the vertices of a linear
   graph. I", Journal of SIAM 10(3), 496-506, 1962.
.. [3] D. J. Kleitman and D. L. Wang, "Algorithms for constructing graphs and digraphs with given
   valences and factors", Discrete Mathematics 6(1), 79-88, 1973.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import heapq

import numpy as np

from polyergm.kernels.jit import JitFunction, jit_cached

_MIN_COMPILED_STEPS = 3_000


def compile_if_large(kernel: JitFunction, step_count: float) -> JitFunction:
    """Return `kernel`, compiled only if `step_count` justifies loading numba."""
    return kernel if step_count < _MIN_COMPILED_STEPS else jit_cached(kernel)


def build_graph_havel_hakimi(degrees):
    """Return a graph with the graphical, descending `degrees`, by Havel-Hakimi [1]_ [2]_.

    The node of the smallest degree is joined to those of the largest. Among equal degrees the last
    nodes are chosen, which keeps the sequence sorted.
    """
    node_count = len(degrees)
    edges = np.empty((2, degrees.sum() // 2), np.int64)
    edge_count = 0
    histogram = np.zeros(node_count + 1, np.int64)
    for degree in degrees:
        histogram[degree] += 1
    # For each degree, the number of nodes with a greater one.
    greater_counts = node_count - np.cumsum(histogram)
    for node in range(node_count - 1, 0, -1):
        degree = degrees[node]
        if degree:
            cutoff_degree = degrees[degree - 1]
            run_start = min(greater_counts[cutoff_degree], node)
            run_stop = min(greater_counts[cutoff_degree - 1], node)
            for rank in range(degree):
                partner = rank if rank < run_start else run_stop - 1 - (rank - run_start)
                degrees[partner] -= 1
                greater_counts[degrees[partner]] = min(greater_counts[degrees[partner]], partner)
                edges[0, edge_count], edges[1, edge_count] = partner, node
                edge_count += 1
    return edges


def build_digraph_ryser(out_degrees, in_degrees, order):
    """Join each node to the others with the largest remaining in-degrees, by Ryser's algorithm.

    `order` lists the nodes by descending in-degree. For bipartite margins this never fails. In a
    digraph the last senders can have only self-loops left, and then too few arcs are returned.
    """
    node_count = len(out_degrees)
    arcs = np.empty((2, out_degrees.sum()), np.int64)
    arc_count = 0
    ranks = np.empty(node_count, np.int64)
    histogram = np.zeros(node_count + 1, np.int64)
    for rank in range(node_count):
        ranks[order[rank]] = rank
        histogram[in_degrees[order[rank]]] += 1
    # For each in-degree, the number of nodes with a greater one.
    greater_counts = node_count - np.cumsum(histogram)
    for tail in order.copy():
        # If the tail is among the first candidates, one more is needed.
        candidate_count = out_degrees[tail] + (ranks[tail] < out_degrees[tail])
        if candidate_count > greater_counts[0]:
            break
        first_arc = arc_count
        for head in order[:candidate_count]:
            if head != tail:
                arcs[0, arc_count], arcs[1, arc_count] = tail, head
                arc_count += 1
        for head in arcs[1, first_arc:arc_count]:
            in_degrees[head] -= 1
            greater_counts[in_degrees[head]] -= 1
            # Exchanging the head with the last node of its former in-degree keeps `order` sorted.
            old_rank, new_rank = ranks[head], greater_counts[in_degrees[head]]
            displaced_node = order[new_rank]
            order[old_rank], order[new_rank] = displaced_node, head
            ranks[displaced_node], ranks[head] = old_rank, new_rank
    return arcs[:, :arc_count]


def build_digraph_kleitman_wang(out_degrees, in_degrees):
    """Return a digraph with the given realizable degrees, by the Kleitman-Wang algorithm [3]_.

    Heads are chosen by descending remaining in-degree, and then by descending out-degree.
    """
    node_count = len(out_degrees)
    arcs = np.empty((2, out_degrees.sum()), np.int64)
    arc_count = 0

    def compute_heap_key(node):
        return -(in_degrees[node] * (node_count + 1) + out_degrees[node])

    heap = [(compute_heap_key(node), node) for node in range(node_count) if in_degrees[node]]
    heapq.heapify(heap)
    for tail in range(node_count):
        first_arc = arc_count
        while arc_count < first_arc + out_degrees[tail]:
            key, head = heapq.heappop(heap)
            # An entry is stale if its node's degrees have changed since it was pushed.
            if head != tail and key == compute_heap_key(head):
                arcs[0, arc_count], arcs[1, arc_count] = tail, head
                arc_count += 1
        if arc_count == first_arc:
            continue
        out_degrees[tail] = 0
        for head in arcs[1, first_arc:arc_count]:
            in_degrees[head] -= 1
            if in_degrees[head]:
                heapq.heappush(heap, (compute_heap_key(head), head))
        if in_degrees[tail]:
            heapq.heappush(heap, (compute_heap_key(tail), tail))
    return arcs
