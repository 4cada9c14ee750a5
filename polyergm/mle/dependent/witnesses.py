"""Generators of witness graphs, whose statistics are likely to surround a target.

A graph is an array of node indices with shape (2, edge count).
"""

from collections.abc import Iterator
from itertools import chain
from math import comb, isqrt

import numpy as np

from polyergm.mle.dependent.atlas import ravel_dyad_indices
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.binding.sample_space import SampleSpace
from polyergm.models.graph_batch import get_dyad_indices
from polyergm.models.terms.dependent import DegreeTerm, SharedPartnerTerm
from polyergm.utils.arrays import Array, sort_unique

MAX_DENSE_WITNESS_NODES = 400


def simplify_edges(node_count: int, endpoints: Array, is_directed: bool = False) -> Array:
    """Return sorted ties, without loops, duplicates or nodes of index `node_count` and above."""
    tails, heads = endpoints if is_directed else np.sort(endpoints, axis=0)
    is_tie = (tails != heads) & (np.maximum(tails, heads) < node_count)
    keys = (tails.astype(np.int64) * node_count + heads)[is_tie]
    return np.array(np.divmod(sort_unique(keys), max(node_count, 1)))


def restrict_to_sample_space(space: SampleSpace, ties: Array) -> Array:
    """Return the free ones among `ties`, and the fixed ties."""
    ties = np.hstack([ties[:, space.is_free(*ties)], space.fixed_ties])
    return simplify_edges(space.node_count, ties, space.is_directed)


def adapt_to_sample_space(
    space: SampleSpace, edges: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Generate networks of the sample space's kind from the undirected graph `edges`."""
    if space.is_directed:
        random_arcs = np.where(rng.random(edges.shape[1]) < 0.5, edges, edges[::-1])
        variants = [edges, edges[::-1], random_arcs, np.hstack([edges, edges[::-1]])]
    elif space.kind == "bipartite":
        row_count, column_count = space.mode_sizes
        variants = [
            np.array([rows % max(row_count, 1), row_count + columns % max(column_count, 1)])
            for rows, columns in (edges, edges[::-1])
        ]
    else:
        variants = [edges]
    return (restrict_to_sample_space(space, ties) for ties in variants)


def generate_minimal_graphs(bound_model: DependentBoundModel) -> Iterator[Array]:
    """Generate the empty graph, and the smallest stars and books on which each term is not 0."""
    node_count = bound_model.node_count
    yield np.empty((2, 0), np.int64)
    for term in bound_model.terms.values():
        weights = term.compute_weight_table(min(node_count, MAX_DENSE_WITNESS_NODES))
        leaves = np.arange(np.flatnonzero(np.append(weights[1:], 1))[0] + 1) + 2
        star = np.array([np.zeros_like(leaves), leaves])
        # The two hubs are the first nodes that the term counts.
        is_counted = np.ones(node_count, bool) if term.node_mask is None else term.node_mask
        nodes = np.argsort(~is_counted, kind="stable")
        shapes = [star]
        if isinstance(term, SharedPartnerTerm) and not isinstance(term, DegreeTerm):
            pages = np.hstack([star, star + np.array([[1], [0]])])
            shapes = [pages, np.hstack([pages, [[0], [1]]])]
        for edges in shapes:
            edges = simplify_edges(node_count, edges)
            yield edges if bound_model.kind == "bipartite" else nodes[edges]


def generate_base_graphs(node_count: int) -> Iterator[Array]:
    """Generate the empty graph, a single edge and, on few nodes, some Turán graphs."""
    yield np.empty((2, 0), np.int64)
    yield simplify_edges(node_count, np.array([[0], [1]]))
    if node_count <= MAX_DENSE_WITNESS_NODES:
        for part_count in {2, 3, 4, node_count // 2, node_count}:
            dyads = get_dyad_indices(node_count)
            yield dyads[:, (dyads[1] - dyads[0]) % max(part_count, 1) != 0]


def generate_extremal_graphs(
    node_count: int, edge_count: int, node_classes: Array | None, rng: np.random.Generator
) -> Iterator[Array]:
    """Generate graphs of extreme structure with about `edge_count` edges.

    With `node_classes`, the nodes are shuffled, and every second graph keeps each class contiguous.
    """
    dyad_count = comb(node_count, 2)
    edge_count = min(edge_count, dyad_count)
    graphs = _generate_structured_graphs(node_count, edge_count, rng)
    if 2 * edge_count > dyad_count and node_count <= MAX_DENSE_WITNESS_NODES:
        sparse_graphs = _generate_structured_graphs(node_count, dyad_count - edge_count + 1, rng)
        graphs = chain(graphs, (_build_complement(node_count, edges) for edges in sparse_graphs))
    if node_classes is None:
        yield from graphs
        return
    for index, edges in enumerate(graphs):
        class_ranks = rng.permutation(node_classes.max() + 1)[node_classes]
        primary_keys = class_ranks if index % 2 else np.zeros_like(class_ranks)
        permutation = np.lexsort((rng.random(node_count), primary_keys))
        yield simplify_edges(node_count, permutation[edges])


def _build_complement(node_count: int, edges: Array) -> Array:
    return np.delete(get_dyad_indices(node_count), ravel_dyad_indices(edges), axis=1)


def _generate_structured_graphs(
    node_count: int, edge_count: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Generate a random graph, circulants, unions of cliques, hub graphs and a windmill."""
    edge_indices = np.arange(edge_count)
    yield simplify_edges(node_count, rng.integers(node_count, size=(2, edge_count)))

    offsets, nodes = np.divmod(edge_indices, node_count)
    yield simplify_edges(node_count, np.array([nodes, (nodes + offsets + 1) % node_count]))
    # A circulant with odd offsets on an even number of nodes is bipartite, so it has no triangle.
    even_count = node_count - node_count % 2
    bipartite_edges = np.array([nodes, (nodes + 2 * offsets + 1) % max(even_count, 1)])
    yield simplify_edges(node_count, bipartite_edges[:, nodes < even_count])

    # Disjoint cliques. The spanning size uses all nodes, and the maximum size is one clique.
    spanning_size = 2 * edge_count // node_count + 2
    max_size = min(isqrt(2 * edge_count) + 1, node_count)
    for clique_size in {3, 4, max(spanning_size, 5), isqrt(max_size * spanning_size), max_size}:
        clique = get_dyad_indices(min(clique_size, node_count))
        clique_indices, dyad_indices = np.divmod(edge_indices, max(clique.shape[1], 1))
        yield simplify_edges(node_count, clique[:, dyad_indices] + clique_indices * clique_size)

    # Complete bipartite graphs of hubs and leaves, without and with edges among the hubs.
    min_hub_count = edge_count // node_count + 1
    for hub_count in {min_hub_count, min_hub_count + 1, isqrt(edge_count)}:
        leaves, hubs = np.divmod(edge_indices, hub_count)
        spokes = np.array([hubs, leaves + hub_count])
        hub_clique = get_dyad_indices(min(hub_count, node_count))
        yield simplify_edges(node_count, spokes)
        yield simplify_edges(node_count, np.hstack([spokes, hub_clique]))

    # A windmill graph: triangles that share node 0.
    leaves = np.arange(1, min(2 * edge_count // 3 + 2, node_count))
    spokes = np.array([np.zeros_like(leaves), leaves])
    yield simplify_edges(node_count, np.hstack([spokes, [leaves[:-1:2], leaves[1::2]]]))
