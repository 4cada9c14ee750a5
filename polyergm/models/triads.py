"""The 16 isomorphism classes of directed triads (Davis and Leinhardt), and the triad census.

An undirected graph is treated as a symmetric digraph, so it has only 003, 102, 201 and 300.
"""

from itertools import permutations

import numpy as np

from polyergm.models.adjacency import Adjacency, PathType, Relation, iter_chunks
from polyergm.utils.arrays import Array

# One labelled triad of each class. "01" is the arc from node 0 to node 1.
TRIAD_ARCS = {
    "003": "",
    "012": "01",
    "102": "01 10",
    "021D": "01 02",
    "021U": "10 20",
    "021C": "01 12",
    "111D": "01 10 21",
    "111U": "01 10 12",
    "030T": "01 12 02",
    "030C": "01 12 20",
    "201": "01 10 12 21",
    "120D": "01 02 12 21",
    "120U": "10 20 12 21",
    "120C": "10 02 12 21",
    "210": "01 12 21 02 20",
    "300": "01 10 12 21 02 20",
}
TRIAD_NAMES = tuple(TRIAD_ARCS)
UNDIRECTED_TRIAD_CLASSES = tuple(map(TRIAD_NAMES.index, ("003", "102", "201", "300")))
# A labelled triad's code has one bit for each of these arcs.
_CODE_ARCS = ((0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1))


def get_triad_edges(name: str) -> Array:
    """Return the arcs of the named class's representative, as columns."""
    arcs = [list(map(int, arc)) for arc in TRIAD_ARCS[name].split()]
    return np.array(arcs, np.int64).reshape(-1, 2).T


def count_null_dyads(name: str) -> int:
    """Return the number of pairs with no arc in the named class."""
    return int(name[2])


def count_directed_triangles(name: str) -> int:
    """Return the number of transitive and cyclic triples in the named class."""
    matrix = np.zeros((3, 3), np.int64)
    matrix[tuple(get_triad_edges(name))] = 1
    two_paths = matrix @ matrix
    return int((two_paths * matrix).sum() + (two_paths * matrix.T).sum() // 3)


def _build_class_table() -> Array:
    table = np.zeros(1 << len(_CODE_ARCS), np.int64)
    for class_index, name in enumerate(TRIAD_NAMES):
        edges = get_triad_edges(name).T.tolist()
        for labels in permutations(range(3)):
            arcs = [(labels[tail], labels[head]) for tail, head in edges]
            table[sum(1 << _CODE_ARCS.index(arc) for arc in arcs)] = class_index
    return table


# The class of each code.
TRIAD_CLASSES = _build_class_table()


def compute_dyad_states(graph: Adjacency, first: Array, second: Array) -> Array:
    """Return the two low bits of a triad's code: 1 for first → second, plus 2 for the reverse."""
    forward = graph.has_arcs(first, second).astype(np.int64)
    return forward + 2 * (graph.has_arcs(second, first) if graph.is_directed else forward)


def list_dyad_states(graph: Adjacency) -> tuple[Array, Array]:
    """Return the non-null dyads as sorted columns, lower node first, and the state of each."""
    dyads = np.array(np.divmod(graph.get_index(Relation.ANY).keys, max(graph.node_count, 1)))
    dyads = dyads[:, dyads[0] < dyads[1]]
    if not graph.is_directed:
        return dyads, np.ones(dyads.shape[1], np.int64)
    return dyads, compute_dyad_states(graph, *dyads)


def count_third_nodes(graph: Adjacency, first: Array, second: Array, node_count: int) -> Array:
    """Return a row for each pair that counts the other nodes by the code's four high bits.

    Only shared neighbours are listed, so that a pair costs the lower of its two degrees.
    """
    # The axes are the pair, and the third node's state with `second` and with `first`.
    counts = np.zeros((len(first), 4, 4), np.int64)
    for pairs, indices, third in graph.iter_shared_partners(PathType.UTP, first, second):
        states = [
            compute_dyad_states(graph, nodes[pairs][indices], third) for nodes in (second, first)
        ]
        bins = indices * 16 + states[0] * 4 + states[1]
        counts[pairs] = np.bincount(bins, minlength=16 * len(pairs)).reshape(-1, 4, 4)
    first_totals = _count_neighbor_states(graph, first, excluded=second)
    second_totals = _count_neighbor_states(graph, second, excluded=first)
    counts[:, 0, 1:] = first_totals - counts[:, 1:, 1:].sum(axis=1)
    counts[:, 1:, 0] = second_totals - counts[:, 1:, 1:].sum(axis=2)
    counts[:, 0, 0] = node_count - 2 - counts.sum(axis=(1, 2))
    return counts.reshape(-1, 16)


def _count_neighbor_states(graph: Adjacency, nodes: Array, excluded: Array) -> Array:
    """Return each node's number of dyads in the states 1 to 3, but for its dyad with `excluded`."""
    outgoing, incoming, mutual = (
        graph.get_index(relation).degrees[nodes]
        for relation in (Relation.OUT, Relation.IN, Relation.MUTUAL)
    )
    counts = np.column_stack([outgoing - mutual, incoming - mutual, mutual])
    return counts - (compute_dyad_states(graph, nodes, excluded)[:, None] == [1, 2, 3])


def count_triad_classes(states: Array, third_node_counts: Array) -> Array:
    """Return a row of class counts for each pair, given its state and `count_third_nodes`."""
    counts = np.zeros((len(states), len(TRIAD_NAMES)), np.int64)
    rows = np.arange(len(states))
    for high_bits, column in enumerate(third_node_counts.T):
        counts[rows, TRIAD_CLASSES[states | high_bits << 2]] += column
    return counts


def compute_triad_censuses(union: Adjacency, graph_count: int, node_count: int) -> Array:
    """Return a row of class counts for each graph of the disjoint `union`."""
    class_count = len(TRIAD_NAMES)
    index = union.get_index(Relation.ANY)
    first, second = np.divmod(index.keys, max(union.node_count, 1))
    first, second = first[first < second], second[first < second]
    counts = np.zeros((graph_count, class_count), np.int64)
    for chunk in iter_chunks(np.full(len(first), class_count)):
        pairs = first[chunk], second[chunk]
        third_node_counts = count_third_nodes(union, *pairs, node_count)
        class_counts = count_triad_classes(compute_dyad_states(union, *pairs), third_node_counts)
        # The pairs are sorted, so each graph's are consecutive.
        graph_indices, starts = np.unique(first[chunk] // node_count, return_index=True)
        counts[graph_indices] += np.add.reduceat(class_counts, starts)
    # Each triad was counted once at each of its non-null dyads.
    multiplicities = [max(3 - count_null_dyads(name), 1) for name in TRIAD_NAMES]
    censuses = (counts // multiplicities).astype(object)
    censuses[:, 0] = node_count * (node_count - 1) * (node_count - 2) // 6 - censuses.sum(axis=1)
    return censuses
