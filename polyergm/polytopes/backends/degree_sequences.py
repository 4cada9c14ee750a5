"""The polytopes of degree sequences and of degree partitions, in closed form.

The vertices of both are the degrees of the threshold graphs. For disjoint sets S and T of the n
nodes, every graph satisfies the *cut* inequality degree(S) - degree(T) ≤ |S| (n - 1 - |T|).
"""

from functools import cached_property
from itertools import chain, combinations_with_replacement
from math import comb, lgamma, log, log10
from typing import Any

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.geometry.constraints import Constraint
from polyergm.mle.dependent.atlas import build_subset_masks
from polyergm.models.point_set import RationalPointSet
from polyergm.polytopes.backends.base import MAX_FACETS, FacetClasses
from polyergm.polytopes.backends.independent import IndependentBackend
from polyergm.polytopes.minkowski_sum import MinkowskiSum
from polyergm.polytopes.size_estimate import SizeEstimate
from polyergm.polytopes.slacks import FacetSlacks
from polyergm.polytopes.symmetry import SymmetryGroup
from polyergm.utils.arrays import Array, compute_offsets, get_max_abs, multiply_exact, promote_dtype

_MAX_PARTITIONS = 6_000_000
_MAX_CUT_CLASSES = 2_000_000
# Up to this many nodes, the β model has so few facets that each has a slack.
_MAX_EXPLICIT_SLACK_NODES = 10
# With more nodes, the number of facets is estimated as 3**n and not counted.
_MAX_COUNTED_FACET_NODES = 60


def _enumerate_threshold_partitions(n: int) -> Array:
    """Return the descending degree sequence of each threshold graph on n nodes.

    In a threshold graph, each node after the first is adjacent to all earlier nodes or to none.
    """
    first_column = np.zeros((1 << (n - 1), 1), np.int64)
    is_dominating = np.hstack([first_column, build_subset_masks(n - 1)])
    later_neighbor_counts = is_dominating[:, ::-1].cumsum(axis=1)[:, ::-1] - is_dominating
    return np.sort(is_dominating * np.arange(n) + later_neighbor_counts)[:, ::-1]


def _enumerate_cut_sizes(n: int) -> tuple[Array, Array]:
    """Return |S| and |T| for each class of cuts that are facets on n nodes."""
    SizeEstimate.from_count(comb(n, 2), "about ").check_limit("classes of facets", _MAX_CUT_CLASSES)
    union_sizes, s_sizes = np.tril_indices(n + 1, -1)
    is_facet = (s_sizes > 0) & ((union_sizes < n - 2) | (union_sizes == n))
    s_sizes, t_sizes = s_sizes[is_facet], (union_sizes - s_sizes)[is_facet]
    if n > 3:
        # The bounds d ≥ 0 and d ≤ n - 1 are facets too.
        return np.append([0, 1], s_sizes), np.append([1, 0], t_sizes)
    return s_sizes, t_sizes


def _build_cut_classes(n: int) -> tuple[Array, Array]:
    """Return the normal and the bound of one cut of each class, with S first and T last."""
    estimate = SizeEstimate.from_count(comb(n, 2), "about ")
    estimate.check_limit("classes of facets", entries_per_item=n)
    s_sizes, t_sizes = _enumerate_cut_sizes(n)
    is_in_s = np.arange(n) < s_sizes[:, None]
    is_in_t = np.arange(n) >= n - t_sizes[:, None]
    return is_in_s.astype(np.int64) - is_in_t, s_sizes * (n - 1 - t_sizes)


class DegreeFacetSlacks(FacetSlacks):
    """Slacks that are computed from the prefix sums of the degrees, with no matrix of normals.

    The nearest cut of a class has the largest degrees in S and the smallest in T. A degree
    partition keeps its order instead, and its facets d_i ≥ d_(i+1) precede the cuts.
    """

    def __init__(self, backend: IndependentBackend, statistic: Statistic) -> None:
        self._backend = backend
        n = backend.coordinate_count
        is_partition = backend.bound_model.model.is_sorted
        s_sizes, t_sizes = self._s_sizes, self._t_sizes = _enumerate_cut_sizes(n)
        degrees = statistic.flat_numerators
        denominator = statistic.denominator * statistic.network_count
        self._order = np.arange(n) if is_partition else np.argsort(degrees)[::-1]
        degrees = promote_dtype(degrees, 4 * n * (get_max_abs(degrees) + 1))[self._order]

        order_slacks = -np.diff(degrees) if is_partition else degrees[:0]
        self._order_facet_count = len(order_slacks)
        prefix_sums = compute_offsets(degrees)
        bounds = multiply_exact(
            s_sizes * (n - 1 - t_sizes), denominator * backend.bound_model.trials
        )
        cut_slacks = bounds - prefix_sums[s_sizes] + (prefix_sums[-1] - prefix_sums[n - t_sizes])
        squared_norms = np.append(np.full(len(order_slacks), 2), s_sizes + t_sizes)
        super().__init__(np.append(order_slacks, cut_slacks), denominator, squared_norms**0.5, n)

    def get_facet(self, index: int) -> Constraint:
        n = self.coordinate_count
        normal = np.zeros(n, np.int64)
        if index < self._order_facet_count:
            normal[index : index + 2] = -1, 1
            return self._backend.build_constraint(normal, 0)
        cut_index = index - self._order_facet_count
        s_size, t_size = int(self._s_sizes[cut_index]), int(self._t_sizes[cut_index])
        normal[self._order[:s_size]] = 1
        normal[self._order[n - t_size :]] = -1
        bound = s_size * (n - 1 - t_size) * self._backend.bound_model.trials
        return self._backend.build_constraint(normal, bound)


class DegreeSequenceBackend(IndependentBackend):
    """The polytope of the β model, for at least 3 nodes and no dyad overrides."""

    @cached_property
    def facet_classes(self) -> FacetClasses:
        normals, bounds = _build_cut_classes(self.coordinate_count)
        return normals, [bound * self.bound_model.trials for bound in bounds.tolist()]

    def compute_slacks(self, statistic: Statistic) -> FacetSlacks:
        if self.coordinate_count <= _MAX_EXPLICIT_SLACK_NODES:
            return super().compute_slacks(statistic)
        return DegreeFacetSlacks(self, statistic)

    def check_facet_count(self) -> None:
        if self.coordinate_count > _MAX_COUNTED_FACET_NODES:
            estimate = SizeEstimate(self.coordinate_count * log10(3), "about ")
            estimate.check_limit("facets", MAX_FACETS)
        super().check_facet_count()

    @cached_property
    def vertices(self) -> RationalPointSet:
        n = self.coordinate_count
        # There are about n! (1 - log 2) / (log 2)**(n + 1) labeled threshold graphs.
        log10_count = (lgamma(n + 1) + log(1 - log(2)) - (n + 1) * log(log(2))) / log(10)
        SizeEstimate(log10_count, "about ").check_limit("vertices", entries_per_item=n)
        partitions = _enumerate_threshold_partitions(n)
        return self.expand_orbits(partitions * self.bound_model.trials, (1,) * n)


class DegreePartitionBackend(IndependentBackend):
    """The part of the polytope of degree sequences in which the degrees are descending."""

    # Verdicts are those of the β model.
    is_verdict_polytope = False

    @cached_property
    def symmetry(self) -> SymmetryGroup:
        return SymmetryGroup()

    @cached_property
    def facet_classes(self) -> FacetClasses:
        n = self.coordinate_count
        if n < 3:
            return super().facet_classes
        cut_normals, cut_bounds = _build_cut_classes(n)
        order_normals = np.diff(np.eye(n, dtype=np.int64), axis=0)
        return np.vstack([order_normals, cut_normals]), [0] * (n - 1) + cut_bounds.tolist()

    def compute_slacks(self, statistic: Statistic) -> FacetSlacks:
        if self.coordinate_count < 3:
            return super().compute_slacks(statistic)
        return DegreeFacetSlacks(self, statistic)

    @cached_property
    def vertices(self) -> RationalPointSet:
        n = self.coordinate_count
        SizeEstimate((n - 1) * log10(2), "").check_limit("vertices", entries_per_item=n)
        return RationalPointSet(_enumerate_threshold_partitions(max(n, 1))[:, :n], (1,) * n)

    @cached_property
    def minkowski_sum(self) -> MinkowskiSum:
        return MinkowskiSum.from_points(self.vertices)

    @cached_property
    def realizable_points(self) -> RationalPointSet:
        """The integer points of the polytope that have an even sum (Erdős and Gallai, 1960)."""
        n = self.coordinate_count
        # There are C(2n, n) / 2 descending sequences of n degrees.
        log10_count = (lgamma(2 * n + 1) - 2 * lgamma(n + 1)) / log(10) - log10(2)
        SizeEstimate(log10_count).check_limit("realizable points", _MAX_PARTITIONS)
        sequences = combinations_with_replacement(range(n - 1, -1, -1), n)
        points = np.fromiter(chain.from_iterable(sequences), np.int16).reshape(-1 if n else 1, n)
        points = points[points.sum(axis=1) % 2 == 0]
        for normal, bound in zip(*self.facet_classes, strict=True):
            points = points[points @ normal <= bound]
        return RationalPointSet(points.astype(np.int64), (1,) * n)

    def compute_census(self, executor: Any = None) -> tuple[int, int, int, int]:
        points = self.realizable_points
        is_interior = self.compute_off_facet_mask(points)
        graph_count = 2 ** comb(self.coordinate_count, 2)
        # Every graph on two or more nodes repeats a degree, so only a unique graph is interior.
        interior_graph_count = graph_count if is_interior.all() else 0
        return len(points), int(is_interior.sum()), graph_count, interior_graph_count
