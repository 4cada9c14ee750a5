"""The group of permutations of interchangeable nodes, and its action on coordinate vectors."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import factorial, prod

import numpy as np

from polyergm.utils.arrays import Array, group_rows


@dataclass(frozen=True, eq=False)
class SymmetryGroup:
    """A product of symmetric groups, one for each class of interchangeable nodes.

    Each array of `class_coordinates` has a row of coordinate indices for each node of one class.
    """

    class_coordinates: tuple[Array, ...] = ()

    def canonicalize_vectors(self, vectors: Array) -> Array:
        """Map each row to the member of its orbit whose nodes are in descending order."""
        result = vectors.copy()
        if not len(vectors):
            return result
        for coordinates in self.class_coordinates:
            node_values = vectors[:, coordinates].reshape(-1, coordinates.shape[1])
            distinct_values, ranks = group_rows(list(node_values.T))
            descending_ranks = np.sort(ranks.reshape(len(vectors), -1))[:, ::-1]
            result[:, coordinates] = distinct_values[descending_ranks]
        return result

    def find_orbit_representatives(self, vectors: Array) -> tuple[Array, Array]:
        """Return a representative of each orbit among the rows, and each row's orbit index."""
        # A column of zeros handles vectors with no coordinates.
        padding = np.zeros(len(vectors), np.int64)
        rows, orbit_indices = group_rows([padding, *self.canonicalize_vectors(vectors).T])
        return rows[:, 1:], orbit_indices

    def compute_orbit_size(self, vector: Array) -> int:
        return prod(
            factorial(len(coordinates)) // prod(map(factorial, counts.values()))
            for coordinates, counts in self._count_node_values(vector)
        )

    def enumerate_orbit(self, vector: Array) -> Array:
        """Return the distinct images of `vector`, as rows."""
        orbit = vector[None]
        for coordinates, counts in self._count_node_values(vector):
            distinct_values = np.array(list(counts), vector.dtype)
            permuted = distinct_values[_enumerate_multiset_permutations(tuple(counts.values()))]
            previous_size = len(orbit)
            orbit = np.repeat(orbit, len(permuted), axis=0)
            orbit[:, coordinates] = np.tile(permuted, (previous_size, 1, 1))
        return orbit

    def is_invariant(self, vector: Array) -> bool:
        return all(
            (vector[coordinates] == vector[coordinates[0]]).all()
            for coordinates in self.class_coordinates
        )

    def _count_node_values(self, vector: Array) -> Iterator[tuple[Array, Counter[tuple[int, ...]]]]:
        """Yield each class's coordinates, and how many of its nodes have each tuple of values."""
        for coordinates in self.class_coordinates:
            yield coordinates, Counter(map(tuple, vector[coordinates].tolist()))


@cache
def _enumerate_multiset_permutations(counts: tuple[int, ...]) -> Array:
    """Return every distinct row in which each value k occurs `counts[k]` times."""
    if not counts:
        return np.empty((1, 0), np.int16)
    # Insert the permutations of the smaller values among the copies of the largest.
    shorter = _enumerate_multiset_permutations(counts[:-1])
    length = sum(counts)
    positions = list(combinations(range(length), shorter.shape[1]))
    rows = np.full((len(positions), length, len(shorter)), len(counts) - 1, np.int16)
    rows[np.arange(len(positions))[:, None], np.array(positions, np.int64)] = shorter.T
    return rows.transpose(0, 2, 1).reshape(-1, length)
