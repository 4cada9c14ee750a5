"""The slacks of a point in the facet inequalities of a polytope."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.geometry.constraints import Constraint
from polyergm.models.point_set import RationalPointSet
from polyergm.polytopes.size_estimate import SizeEstimate
from polyergm.utils.arrays import Array, divide_to_float, matmul_exact, multiply_exact


class FacetSlacks(ABC):
    """The slacks b - a · x of some facets, which include the nearest facet of each class.

    `numerators` are exact. `distances` are the slacks divided by `norms`, which are the lengths of
    the normals within the polytope's affine hull.
    """

    def __init__(
        self, numerators: Array, denominator: int, norms: Array, coordinate_count: int
    ) -> None:
        self.numerators = numerators
        self.distances = divide_to_float(numerators, denominator) / norms
        self.coordinate_count = coordinate_count

    @abstractmethod
    def get_facet(self, index: int) -> Constraint:
        """Return the facet whose slack is `numerators[index]`."""

    def select_facets(self, mask: Array) -> list[Constraint]:
        """Return the facets in `mask`, or raise LimitError if there are too many."""
        indices = np.flatnonzero(mask).tolist()
        SizeEstimate.from_count(len(indices)).check_limit(
            "facets at this point", entries_per_item=self.coordinate_count
        )
        return list(map(self.get_facet, indices))


class ExplicitFacetSlacks(FacetSlacks):
    """The slacks of the facets `normals[k] · x ≤ class_bounds[class_indices[k]]`."""

    def __init__(
        self,
        statistic: Statistic,
        *,
        normals: Array,
        norms: Array,
        class_indices: Array,
        class_bounds: Sequence[Fraction | int],
        build_constraint: Callable[[Array, Fraction | int], Constraint],
    ) -> None:
        self._normals = normals
        self._class_indices = class_indices
        self._class_bounds = class_bounds
        self._build_constraint = build_constraint
        # The extra 0 gives the point set a column even if there is no facet.
        bounds = RationalPointSet.from_rows([[bound] for bound in [*class_bounds, 0]])
        bound_denominator = bounds.denominators[0]
        point_denominator = statistic.denominator * statistic.network_count
        scores = multiply_exact(matmul_exact(normals, statistic.flat_numerators), bound_denominator)
        numerators = multiply_exact(bounds.numerators[class_indices, 0], point_denominator) - scores
        super().__init__(numerators, point_denominator * bound_denominator, norms, normals.shape[1])

    def get_facet(self, index: int) -> Constraint:
        bound = self._class_bounds[self._class_indices[index]]
        return self._build_constraint(self._normals[index], bound)
