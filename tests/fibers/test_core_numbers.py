"""Core numbers stay correct as edges are inserted and removed."""

import networkx as nx
import numpy as np
import pytest

from polyergm.fibers.samplers.core_numbers import (
    compute_core_decomposition,
    update_cores_after_insertion,
    update_cores_after_removal,
)


def pack_bits(adjacency):
    return np.packbits(adjacency, axis=1, bitorder="little").view(np.uint64)


@pytest.mark.parametrize(("node_count", "max_edges"), [(8, 12), (70, 90), (70, 300)])
def test_updated_core_numbers_match_networkx(node_count, max_edges):
    rng = np.random.default_rng(node_count)
    graph = nx.empty_graph(node_count)
    adjacency = np.zeros((node_count, 128), bool)
    decomposition = compute_core_decomposition(pack_bits(adjacency))
    for step in range(2000):
        if graph.size() > max_edges:
            u, v = rng.choice(np.argwhere(adjacency))
        else:
            u, v = rng.choice(node_count, 2, replace=False)
        adjacency[u, v] = adjacency[v, u] = not adjacency[u, v]
        if adjacency[u, v]:
            graph.add_edge(u, v)
            update_cores_after_insertion(pack_bits(adjacency), decomposition, u, v)
        else:
            graph.remove_edge(u, v)
            update_cores_after_removal(pack_bits(adjacency), decomposition, u, v)
        if step % 20 == 0:
            assert dict(enumerate(decomposition.core_numbers[:node_count])) == nx.core_number(graph)
