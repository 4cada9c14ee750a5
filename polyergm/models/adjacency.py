"""A sparse graph with vectorized queries for arcs, neighbours and shared partners."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np

from polyergm.utils.arrays import Array, compute_offsets, expand_runs

# The number of neighbours that one vectorized step lists.
CHUNK_SIZE = 1 << 21


class Relation(Enum):
    """The neighbours of a node. In an undirected graph, all four relations are equal."""

    OUT = auto()
    IN = auto()
    MUTUAL = auto()
    ANY = auto()

    @property
    def transpose(self) -> Relation:
        return {Relation.OUT: Relation.IN, Relation.IN: Relation.OUT}.get(self, self)


class PathType(Enum):
    """The relations in which a shared partner k stands to i and to j, named as in statnet."""

    UTP = (Relation.ANY, Relation.ANY)  # undirected: i - k - j
    OTP = (Relation.OUT, Relation.IN)  # i → k → j
    ITP = (Relation.IN, Relation.OUT)  # j → k → i
    RTP = (Relation.MUTUAL, Relation.MUTUAL)  # i ↔ k ↔ j
    OSP = (Relation.OUT, Relation.OUT)  # i → k ← j
    ISP = (Relation.IN, Relation.IN)  # i ← k → j


@dataclass(frozen=True, eq=False)
class NeighborIndex:
    """One relation, as the sorted keys node · node_count + neighbour."""

    node_count: int
    keys: Array

    @cached_property
    def degrees(self) -> Array:
        return np.bincount(self.keys // max(self.node_count, 1), minlength=self.node_count)

    @cached_property
    def offsets(self) -> Array:
        return compute_offsets(self.degrees)

    @cached_property
    def neighbors(self) -> Array:
        return self.keys % max(self.node_count, 1)

    def contains_pairs(self, nodes: Array, neighbors: Array) -> Array:
        return contains_keys(self.keys, nodes * self.node_count + neighbors)

    def list_neighbors(self, nodes: Array) -> tuple[Array, Array]:
        """Return an index into `nodes` and a neighbour, for each neighbour of each node."""
        indices, ranks = expand_runs(self.degrees[nodes])
        return indices, self.neighbors[self.offsets[nodes][indices] + ranks]

    def to_sparse_matrix(self) -> Any:
        from scipy.sparse import csr_array

        values = np.ones(len(self.keys), np.int32)
        return csr_array((values, self.neighbors, self.offsets), (self.node_count,) * 2)


@dataclass(frozen=True, eq=False)
class Adjacency:
    """An immutable simple graph. `arc_keys` is sorted, and has both arcs of an undirected edge."""

    node_count: int
    is_directed: bool
    arc_keys: Array
    _indices: dict[Relation, NeighborIndex] = field(default_factory=dict, repr=False)

    @classmethod
    def from_edges(cls, node_count: int, edges: Array, is_directed: bool) -> Adjacency:
        """Build the graph from distinct ties, given as the columns of `edges`."""
        return cls(node_count, is_directed, _compute_arc_keys(node_count, edges, is_directed))

    @cached_property
    def edges(self) -> Array:
        """The ties as sorted columns. An undirected tie has its lower node first."""
        arcs = np.array(np.divmod(self.arc_keys, max(self.node_count, 1)))
        return arcs if self.is_directed else arcs[:, arcs[0] < arcs[1]]

    def get_index(self, relation: Relation) -> NeighborIndex:
        if not self.is_directed:
            relation = Relation.OUT
        if relation not in self._indices:
            self._indices[relation] = NeighborIndex(self.node_count, self._compute_keys(relation))
        return self._indices[relation]

    def _compute_keys(self, relation: Relation) -> Array:
        if relation is Relation.OUT:
            return self.arc_keys
        if relation is Relation.IN:
            return _compute_arc_keys(self.node_count, self.edges[::-1], is_directed=True)
        reversed_keys = self.get_index(Relation.IN).keys
        is_mutual = contains_keys(self.arc_keys, reversed_keys)
        if relation is Relation.MUTUAL:
            return reversed_keys[is_mutual]
        return np.sort(np.concatenate([self.arc_keys, reversed_keys[~is_mutual]]))

    def has_arcs(self, tails: Array, heads: Array) -> Array:
        return contains_keys(self.arc_keys, tails * self.node_count + heads)

    def toggle_ties(self, ties: Array) -> Adjacency:
        """Return the graph in which each of the distinct `ties` is added or removed."""
        keys = _compute_arc_keys(self.node_count, ties, self.is_directed)
        is_present = contains_keys(self.arc_keys, keys)
        remaining = np.delete(self.arc_keys, np.searchsorted(self.arc_keys, keys[is_present]))
        added = keys[~is_present]
        arc_keys = np.insert(remaining, np.searchsorted(remaining, added), added)
        return Adjacency(self.node_count, self.is_directed, arc_keys)

    def count_partners(self, path_type: PathType, first: Array, second: Array) -> Array:
        """Return the number of shared partners of each pair (`first`, `second`)."""
        counts = np.zeros(len(first), np.int64)
        for pairs, indices, _ in self.iter_shared_partners(path_type, first, second):
            counts[pairs] = np.bincount(indices, minlength=len(pairs))
        return counts

    def iter_shared_partners(
        self, path_type: PathType, first: Array, second: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Yield chunks of pair indices, with an index into them and a node for each partner."""
        first_index, second_index = map(self.get_index, path_type.value)
        # Each pair lists the neighbours of its node of lower degree, and looks up the other's.
        is_first_smaller = first_index.degrees[first] <= second_index.degrees[second]
        for mask, listed, listed_index, other, other_index in (
            (is_first_smaller, first, first_index, second, second_index),
            (~is_first_smaller, second, second_index, first, first_index),
        ):
            selection = np.flatnonzero(mask)
            for chunk in iter_chunks(listed_index.degrees[listed[selection]]):
                pairs = selection[chunk]
                indices, partners = listed_index.list_neighbors(listed[pairs])
                is_shared = other_index.contains_pairs(other[pairs][indices], partners)
                yield pairs, indices[is_shared], partners[is_shared]

    def iter_partnered_pairs(self, path_type: PathType) -> Iterator[tuple[Array, Array, Array]]:
        """Yield, in chunks, the ordered pairs that have a shared partner, and their counts."""
        first_relation, second_relation = path_type.value
        left = self.get_index(first_relation).to_sparse_matrix()
        right_index = self.get_index(second_relation.transpose)
        right = right_index.to_sparse_matrix()
        for rows in iter_chunks(left @ right_index.degrees):
            product = (left[rows] @ right).tocoo()
            first, second = product.row.astype(np.int64) + rows.start, product.col.astype(np.int64)
            is_pair = first != second
            yield first[is_pair], second[is_pair], product.data[is_pair].astype(np.int64)


def contains_keys(sorted_keys: Array, queries: Array) -> Array:
    """Return a mask of the `queries` that are in `sorted_keys`."""
    if not len(sorted_keys):
        return np.zeros(np.shape(queries), bool)
    return sorted_keys.take(np.searchsorted(sorted_keys, queries), mode="clip") == queries


def iter_chunks(costs: Array) -> Iterator[slice]:
    """Yield consecutive slices of the items, each with a total cost of about CHUNK_SIZE."""
    offsets = compute_offsets(costs)
    start = 0
    while start < len(costs):
        stop = max(int(np.searchsorted(offsets, offsets[start] + CHUNK_SIZE)), start + 1)
        yield slice(start, min(stop, len(costs)))
        start = stop


def _compute_arc_keys(node_count: int, edges: Array, is_directed: bool) -> Array:
    tails, heads = np.asarray(edges, np.int64)
    keys = tails * node_count + heads
    return np.sort(keys if is_directed else np.concatenate([keys, heads * node_count + tails]))
