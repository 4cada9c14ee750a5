"""The polytope of a model with dependent ties: the convex hull of all graphs' statistics."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, partial

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.mle.convex_hull import ExactConvexHull
from polyergm.mle.dependent.enumeration import enumerate_graphs
from polyergm.mle.dependent.point_location import PolytopeApproximation
from polyergm.mle.dependent.verdict import DependentVerdict
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.point_set import RationalPointSet
from polyergm.polytopes.backends.base import MAX_HULL_DIMENSION, FacetClasses, PolytopeBackend
from polyergm.polytopes.minkowski_sum import MinkowskiSum
from polyergm.utils.arrays import Array


class DependentBackend(PolytopeBackend):
    """The backend that enumerates graphs, unless the hull has a closed form."""

    bound_model: DependentBoundModel
    max_facet_method_dimension = 6

    @cached_property
    def _approximation(self) -> PolytopeApproximation:
        return PolytopeApproximation(self.bound_model)

    @cached_property
    def equations(self) -> list[tuple[list[int], Fraction]]:
        approximation = self._approximation
        max_dimension = self.coordinate_count - len(approximation.equations)
        if approximation.exact_hull is None:
            # The known equations are complete if witness graphs span the space that they leave.
            witnesses = approximation.expand_witnesses([Fraction()] * self.coordinate_count)
            if ExactConvexHull(witnesses).dimension < max_dimension:
                # Only enumeration can settle it, and this raises if there are too many graphs.
                enumerate_graphs(self.bound_model)
        return approximation.equations

    @cached_property
    def minkowski_sum(self) -> MinkowskiSum:
        hull = self._approximation.exact_hull or ExactConvexHull(self.realizable_points)
        return MinkowskiSum.from_points(hull.points)

    @cached_property
    def facet_classes(self) -> FacetClasses:
        """Most points are not vertices, so Qhull proposes the vertices, and all points verify."""
        from scipy.spatial import ConvexHull, QhullError

        points = self.minkowski_sum.state_vectors
        if 2 < self.dimension <= MAX_HULL_DIMENSION:
            values = points.float_values[:, self.free_coordinates]
            with suppress(QhullError):
                vertices = points.take_rows(ConvexHull(values / np.ptp(values, axis=0)).vertices)
                if ExactConvexHull(vertices).dimension == self.dimension:
                    hull = MinkowskiSum.from_points(vertices)
                    normals, bounds = self._enumerate_facet_classes(hull)
                    if list(map(self.minkowski_sum.compute_support, normals)) == bounds:
                        return normals, bounds
        return super().facet_classes

    @property
    def points_and_counts(self) -> tuple[RationalPointSet, Array]:
        return self._approximation.full_enumeration.points_and_counts

    @property
    def verdict_function(self) -> Callable[[Statistic], DependentVerdict]:
        return partial(DependentVerdict.from_statistic, self._approximation)
