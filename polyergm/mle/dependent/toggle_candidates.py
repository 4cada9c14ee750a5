"""Random toggles of a graph, chosen so that rare change statistics are among them."""

from functools import cached_property

import numpy as np

from polyergm.models.adjacency import Adjacency, Relation
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.utils.arrays import Array, compute_offsets, factorize_integers, sort_unique


class ToggleSampler:
    """A source of free ties: edges, reversed arcs, two-path dyads, and pairs from all strata."""

    def __init__(self, bound_model: DependentBoundModel, rng: np.random.Generator) -> None:
        self._space = bound_model.sample_space
        self._node_classes = bound_model.attribute_classes
        self._rng = rng

    def draw_toggles(self, graph: Adjacency, count: int, focus_nodes: Array | None = None) -> Array:
        """Return about `count` distinct free ties as columns, some of them at `focus_nodes`."""
        node_count = graph.node_count
        if node_count * (node_count - 1) <= count * (1 if graph.is_directed else 2):
            return self._keep_free_ties(graph, np.indices((node_count,) * 2).reshape(2, -1))
        part_size = count // 8 + 1
        nodes = self._draw_nodes(graph, 2 * part_size)
        edges = self._draw_edges(graph, 3 * part_size)
        by_class = nodes[np.argsort(self._node_classes[nodes], kind="stable")]
        pairs = [
            edges,
            self._orient_randomly(
                self._extend_paths(graph, self._resample_pairs(edges, part_size))
            ),
            self._move_into_block(np.array([nodes, self._rng.permutation(nodes)])),
            self._move_into_block(by_class[: 2 * part_size].reshape(-1, 2).T),
        ]
        if graph.is_directed:
            pairs.append(self._resample_pairs(edges, part_size)[::-1])
        if focus_nodes is not None and len(focus_nodes):
            centres = np.tile(self._rng.choice(focus_nodes, part_size), (2, 1))
            neighbors = self._extend_paths(graph, centres)
            others = self._move_into_block(
                np.array([centres[0], self._rng.choice(nodes, part_size)])
            )
            local_pairs = np.hstack([neighbors, self._extend_paths(graph, neighbors), others])
            pairs.append(self._orient_randomly(local_pairs))
        return self._keep_free_ties(graph, np.hstack(pairs))

    def _keep_free_ties(self, graph: Adjacency, pairs: Array) -> Array:
        tails, heads = pairs if graph.is_directed else np.sort(pairs, axis=0)
        keys = sort_unique((tails * graph.node_count + heads)[self._space.is_free(tails, heads)])
        return np.array(np.divmod(self._rng.permutation(keys), graph.node_count))

    def _draw_nodes(self, graph: Adjacency, count: int) -> Array:
        """Draw nodes so that each class, each degree and each combination of them is likely."""
        out_degrees = graph.get_index(Relation.OUT).degrees
        in_degrees = graph.get_index(Relation.IN).degrees
        strata = [
            self._node_classes,
            out_degrees,
            in_degrees,
            self._node_classes * 16 + out_degrees.clip(0, 15),
        ]
        return self._draw_stratified(strata, count)

    def _draw_edges(self, graph: Adjacency, count: int) -> Array:
        edges = graph.edges
        if edges.shape[1] <= count:
            return edges
        tail_classes, head_classes = self._node_classes[edges]
        strata = [
            factorize_integers(tail_classes * (self._node_classes.max() + 1) + head_classes)[1],
            graph.get_index(Relation.OUT).degrees[edges[0]],
            graph.get_index(Relation.IN).degrees[edges[1]],
        ]
        return edges[:, self._draw_stratified(strata, count)]

    def _draw_stratified(self, strata: list[Array], count: int) -> Array:
        """Draw items from an equal mixture of the uniform and, for each key, of its values."""
        weights = np.full(len(strata[0]), 1 / len(strata[0]))
        for keys in strata:
            sizes = np.bincount(keys)
            weights += (1 / (sizes.clip(1) * np.count_nonzero(sizes)))[keys]
        cumulative_weights = weights.cumsum()
        return np.searchsorted(cumulative_weights, self._rng.random(count) * cumulative_weights[-1])

    def _resample_pairs(self, pairs: Array, count: int) -> Array:
        return pairs[:, self._rng.integers(pairs.shape[1], size=count)] if pairs.size else pairs

    def _orient_randomly(self, pairs: Array) -> Array:
        return np.where(self._rng.random(pairs.shape[1]) < 0.5, pairs, pairs[::-1])

    def _extend_paths(self, graph: Adjacency, pairs: Array) -> Array:
        """Replace the second node of each pair by one of its neighbours, if it has any."""
        index = graph.get_index(Relation.ANY)
        first, second = pairs[:, index.degrees[pairs[1]] > 0]
        ranks = self._rng.integers(index.degrees[second])
        return np.array([first, index.neighbors[index.offsets[second] + ranks]])

    @cached_property
    def _block_members(self) -> tuple[Array, Array]:
        blocks = self._space.block_indices
        assert blocks is not None
        return np.argsort(blocks, kind="stable"), compute_offsets(np.bincount(blocks))

    def _move_into_block(self, pairs: Array) -> Array:
        """Redraw the second node from the first node's block, where their blocks differ."""
        blocks = self._space.block_indices
        if blocks is None:
            return pairs
        members, offsets = self._block_members
        first_blocks, second_blocks = blocks[pairs]
        mates = members[self._rng.integers(offsets[first_blocks], offsets[first_blocks + 1])]
        return np.array([pairs[0], np.where(first_blocks == second_blocks, pairs[1], mates)])
