"""Exact point location in the convex hull of a finite set of rational points."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from polyergm.data.rationals import to_common_denominator
from polyergm.data.statistic import Statistic
from polyergm.geometry.constraints import scale_to_integers
from polyergm.geometry.general_face import GeneralFace
from polyergm.geometry.polygons import compute_polygon_facets, find_hull_vertices
from polyergm.mle.certificate import rescale_direction
from polyergm.mle.independent.facial_reduction import run_facial_reduction
from polyergm.models.base import Location
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.bound_model import IndependentBoundModel
from polyergm.models.point_set import PointSetModel, RationalPointSet
from polyergm.utils.arrays import Array

# The normal a and the bound b of an equation a · x = b, or of an inequality a · x ≤ b.
type Hyperplane = tuple[list[int], Fraction]


class ExactConvexHull:
    """The convex hull of `points`, analysed by facial reduction on the cone over it.

    The cone's coordinates are a leading 1, and then the offset from the first point.
    """

    def __init__(self, points: RationalPointSet) -> None:
        self.points = points

    @cached_property
    def equations(self) -> list[Hyperplane]:
        """A basis of the equations of the affine hull."""
        full_face = self.build_face([0] * self.points.coordinate_count)
        normals = [
            rescale_direction(full_face.aggregated_statistic, equation)[0][1:].tolist()
            for equation in full_face.iter_equations()
        ]
        return [(normal, self._score_first_point(normal)) for normal in normals]

    @property
    def dimension(self) -> int:
        return self.points.coordinate_count - len(self.equations)

    @cached_property
    def polygon_facets(self) -> list[Hyperplane] | None:
        """The facets if the hull is a full-dimensional polygon in the plane, and otherwise None."""
        if self.points.coordinate_count != 2:
            return None
        numerators = self.points.numerators.tolist()
        vertices = [numerators[index] for index in find_hull_vertices(numerators)]
        if len(vertices) < 3:
            return None
        x_denominator, y_denominator = self.points.denominators
        return [
            ([x_coefficient * x_denominator, y_coefficient * y_denominator], Fraction(bound))
            for (x_coefficient, y_coefficient), bound in compute_polygon_facets(vertices)
        ]

    def build_face(self, direction: Sequence[int] | Array) -> GeneralFace:
        """Build the face that `direction` exposes, in the cone's coordinates."""
        on_face, max_score = self.points.find_exposed_face(direction)
        coefficients = [
            Fraction(int(value), denominator)
            for value, denominator in zip(direction, self.points.denominators, strict=True)
        ]
        cone_direction = [self._score_first_point(direction) - max_score, *coefficients]
        aggregated = self._aggregate_target(self._get_point(int(on_face.argmax())))
        return GeneralFace(aggregated, np.array(scale_to_integers(cone_direction), object))

    def locate_point(self, target: Sequence[Fraction]) -> tuple[Location, list[int]]:
        """Locate `target`, and return a direction that separates it or exposes its face."""
        if self.polygon_facets is not None:
            return _locate_in_polygon(self.polygon_facets, target)
        reduction = run_facial_reduction(self._aggregate_target(target))
        face = reduction.face
        cone_direction, _ = rescale_direction(face.aggregated_statistic, face.direction)
        return reduction.location, scale_to_integers(cone_direction[1:].tolist())

    @cached_property
    def _bound_model(self) -> IndependentBoundModel:
        return PointSetModel(self.points).bind()

    def _get_point(self, index: int) -> list[Fraction]:
        return self.points.take_rows([index]).to_exact_array()[0].tolist()

    def _score_first_point(self, direction: Sequence[int] | Array) -> Fraction:
        return self.points.take_rows([0]).find_exposed_face(direction)[1]

    def _aggregate_target(self, target: Sequence[Fraction]) -> AggregatedStatistic:
        """Express `target` in the cone's coordinates, as a statistic of the point-set model."""
        offsets = [value - origin for value, origin in zip(target, self._get_point(0), strict=True)]
        margins = np.array([1, *offsets], object)
        (numerators,), denominator = to_common_denominator([margins], max_denominator_bits=None)
        statistic = Statistic(self._bound_model.nodes, {"margins": numerators}, denominator)
        return AggregatedStatistic.from_statistic(self._bound_model, statistic)


def _locate_in_polygon(
    facets: Sequence[Hyperplane], target: Sequence[Fraction]
) -> tuple[Location, list[int]]:
    """Locate `target` by its slacks. Outside, the direction is the most violated facet's normal."""
    violated_facets = []
    tight_normals = []
    for normal, bound in facets:
        slack = bound - normal[0] * target[0] - normal[1] * target[1]
        if slack < 0:
            violated_facets.append((slack / max(map(abs, normal)), scale_to_integers(normal)))
        elif slack == 0:
            tight_normals.append(scale_to_integers(normal))
    if violated_facets:
        return "outside", min(violated_facets)[1]
    normal_sum = [sum(normal[axis] for normal in tight_normals) for axis in (0, 1)]
    return "boundary" if tight_normals else "interior", scale_to_integers(normal_sum)
