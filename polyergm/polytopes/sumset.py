"""Enumeration of the values of a sum of independent units, with the number of ways to get each."""

from collections.abc import Iterator, Sequence
from math import lgamma, log, log10

import numpy as np

from polyergm.models.point_set import RationalPointSet
from polyergm.polytopes.minkowski_sum import MinkowskiSum
from polyergm.polytopes.size_estimate import SizeEstimate
from polyergm.utils.arrays import Array, get_max_abs, matmul_exact, promote_dtype

MAX_POINTS = 40_000_000
_MAX_MEMORY_WORDS = 400_000_000
# A count with this many bits is a Python int, which costs many machine words of overhead.
_BIG_INTEGER_BITS = 62
_BIG_INTEGER_OVERHEAD_WORDS = 40
_SUM_CHUNK_SIZE = 1 << 23

# The keys of some points, and the number of ways to get each point.
type KeyCounts = tuple[Array, Array]


def _compute_bounding_box(polytope: MinkowskiSum) -> tuple[Array, Array]:
    """Return the minimum of each coordinate's numerator, and the number of values in its range."""
    vectors = polytope.state_vectors.numerators
    minima = np.minimum.reduceat(vectors, polytope.summand_offsets)
    maxima = np.maximum.reduceat(vectors, polytope.summand_offsets)
    ranges = matmul_exact(polytope.weights, maxima - minima).astype(object)
    return matmul_exact(polytope.weights, minima), ranges + 1


def bound_point_count(polytope: MinkowskiSum, free_coordinates: Sequence[int]) -> SizeEstimate:
    """Bound the number of points by the multisets of states, and by the bounding box.

    The box is taken in `free_coordinates`, which must determine the other coordinates.
    """
    state_counts = np.bincount(polytope.state_to_summand).tolist()
    log_multiset_count = sum(
        lgamma(weight + state_count) - lgamma(weight + 1) - lgamma(state_count)
        for weight, state_count in zip(polytope.weights, state_counts, strict=True)
    )
    _, box_sizes = _compute_bounding_box(polytope)
    log10_box_count = sum(map(log10, box_sizes[list(free_coordinates)]))
    return SizeEstimate(min(log_multiset_count / log(10), log10_box_count))


class SumsetEnumerator:
    """The sumset of the summands' states, built by adding one summand at a time.

    A point is encoded as a *key*: a mixed-radix integer with one digit for each coordinate. The key
    of a sum is then the sum of the keys. LimitError is raised if there may be over `limit` points.
    """

    def __init__(
        self, polytope: MinkowskiSum, free_coordinates: Sequence[int], limit: int = MAX_POINTS
    ) -> None:
        self.minkowski_sum = polytope
        self._summand_states = polytope.split_state_indices()
        outcome_counts = (np.bincount(polytope.state_to_summand) - 1) * polytope.trials + 1
        count_bits = sum(
            multiplicity * log(count, 2)
            for multiplicity, count in zip(polytope.multiplicities, outcome_counts, strict=True)
        )
        words_per_point = 1
        if count_bits >= _BIG_INTEGER_BITS:
            words_per_point = _BIG_INTEGER_OVERHEAD_WORDS + int(count_bits) // 32
        bound_point_count(polytope, free_coordinates).check_limit(
            "realizable points", min(limit, _MAX_MEMORY_WORDS // words_per_point)
        )

        self._minima, radices = _compute_bounding_box(polytope)
        # The first weight is the number of keys, and the others are those of the digits.
        weights = np.cumprod(np.array([1, *radices[::-1]], object))[::-1]
        key_bound = 2 * weights[0]
        self._radix_weights = promote_dtype(weights, key_bound)
        state_keys = matmul_exact(polytope.state_vectors.numerators, weights[1:])
        self._state_keys = promote_dtype(state_keys, key_bound)
        self._origin_key = promote_dtype(-matmul_exact(self._minima[None], weights[1:]), key_bound)
        count_bound = 2 ** min(int(count_bits) + 1, 64)
        self._unit_count = promote_dtype(np.ones(1, np.int64), count_bound)

    def iter_partial_sums(self) -> Iterator[KeyCounts]:
        """Yield the sumset of no summands, and then the sumset after each summand."""
        polytope, state_keys = self.minkowski_sum, self._state_keys
        total = self._origin_key, self._unit_count
        yield total
        for states, multiplicity, trials in zip(
            self._summand_states, polytope.multiplicities, polytope.trials, strict=True
        ):
            if trials == 1:
                keys = state_keys[states]
            else:
                keys = state_keys[states[-1]] * np.arange(trials + 1, dtype=state_keys.dtype)
            unit_outcomes = keys, np.repeat(self._unit_count, len(keys))
            total = _convolve_counts(total, _compute_convolution_power(unit_outcomes, multiplicity))
            yield total

    def decode_points(self, keys: Array) -> RationalPointSet:
        digits = keys[:, None] % self._radix_weights[:-1] // self._radix_weights[1:]
        numerators = digits + self._minima
        return RationalPointSet(
            promote_dtype(numerators, get_max_abs(numerators)),
            self.minkowski_sum.state_vectors.denominators,
        )

    def backtrack_states(self, partial_sums: Sequence[KeyCounts], point_index: int) -> list[int]:
        """Return a state of each summand such that the states add up to one point of the sumset.

        `partial_sums` are those of `iter_partial_sums`, and each summand must be a single unit.
        """
        key = partial_sums[-1][0][point_index]
        reversed_states = []
        for states, (keys, _) in zip(self._summand_states[::-1], partial_sums[-2::-1], strict=True):
            remainders = key - self._state_keys[states]
            is_reachable = keys.take(keys.searchsorted(remainders), mode="clip") == remainders
            state = int(is_reachable.argmax())
            reversed_states.append(state)
            key = remainders[state]
        return reversed_states[::-1]


def _compute_convolution_power(outcomes: KeyCounts, exponent: int) -> KeyCounts:
    """Return the sumset of `exponent` copies of `outcomes`."""
    total = outcomes
    for _ in range(exponent - 1):
        total = _convolve_counts(total, outcomes)
    return total


def _convolve_counts(left: KeyCounts, right: KeyCounts) -> KeyCounts:
    """Return the sorted distinct sums of a key from each argument, and their total counts."""
    if len(left[0]) < len(right[0]):
        left, right = right, left
    left_keys, left_counts = left
    right_keys, right_counts = right
    keys, counts = left_keys[:0], left_counts[:0]
    chunk_size = max(_SUM_CHUNK_SIZE // len(left_keys), 1)
    for start in range(0, len(right_keys), chunk_size):
        chunk = slice(start, start + chunk_size)
        keys = np.concatenate([keys, np.add.outer(right_keys[chunk], left_keys).ravel()])
        counts = np.concatenate([counts, np.outer(right_counts[chunk], left_counts).ravel()])
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        run_starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
        keys = keys[run_starts]
        counts = np.add.reduceat(counts[order], run_starts)
    return keys, counts
