"""The continuous projection for a model with dependent ties that is too large to enumerate."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.errors import ConvergenceError
from polyergm.mle.dependent.nearest_mixture import find_nearest_mixture
from polyergm.mle.dependent.point_location import PolytopeApproximation
from polyergm.mle.dependent.refinement import ApproximationRefiner
from polyergm.mle.dependent.relaxations import OuterRelaxations
from polyergm.mle.dependent.verdict import DependentVerdict
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.point_set import RationalPointSet
from polyergm.projection.convex import divide_to_fractions
from polyergm.projection.cutting_planes import project_onto_relaxations
from polyergm.projection.objective import ProjectionSolution, ProjectionTarget
from polyergm.utils.arrays import Array

_GRID_DENOMINATOR = 10**15
# The moves toward the witnesses' mean, as multiples of their hull's distance from the relaxation's
# nearest point. The verdict finds other witnesses, so it needs a margin.
_MARGIN_FACTORS = (0.1, 1, 10)
_MIN_MARGIN = 1e-7


def project_by_witnesses(
    bound_model: DependentBoundModel, statistic: Statistic, target: ProjectionTarget
) -> ProjectionSolution:
    """Return a near point that the verdict proves feasible, and a lower bound on the cost."""
    verdict = DependentVerdict.from_statistic(PolytopeApproximation(bound_model), statistic)
    if verdict.location in ("interior", "boundary"):
        return ProjectionSolution(verdict.statistic.flat_values, Fraction(), None)
    relaxed_point, bound = project_onto_relaxations(verdict.approximation.relaxations, target)
    is_feasible, witnesses = _locate_quickly(bound_model, relaxed_point)
    if is_feasible:
        return ProjectionSolution(relaxed_point, bound, None)
    for point in _iter_mixtures(witnesses, target, relaxed_point):
        if _locate_quickly(bound_model, point)[0]:
            return ProjectionSolution(point, bound, None)
    raise ConvergenceError("No statistic near the target could be proven feasible.")


def _locate_quickly(
    bound_model: DependentBoundModel, point: Array
) -> tuple[bool, RationalPointSet]:
    """Return whether the verdict's first stages prove `point` feasible, and their witnesses.

    A new refiner repeats the random choices of `diagnose`, which therefore agrees.
    """
    refiner = ApproximationRefiner(OuterRelaxations(bound_model))
    result = refiner.locate_point(point.tolist(), (), is_quick=True)
    return result.location in ("interior", "boundary"), refiner.pool.statistics


def _iter_mixtures(
    witnesses: RationalPointSet, target: ProjectionTarget, relaxed_point: Array
) -> Iterator[Array]:
    """Yield the nearest point of the witnesses' hull, shrunk more and more toward their mean."""
    if not len(witnesses):
        return
    weights = find_nearest_mixture(witnesses.float_values - target.float_values, target.norm_order)
    nearest = _mix_exactly(witnesses, weights)
    mean = _mix_exactly(witnesses, np.full(len(witnesses), 1 / len(witnesses)))
    gap = max(float(np.abs(nearest - relaxed_point).max()), _MIN_MARGIN)
    ratio = gap / max(float(np.abs(mean - nearest).max()), gap)
    for value in sorted({1, *(min(factor * ratio, 1) for factor in _MARGIN_FACTORS)}):
        weight = Fraction(f"{value:.0e}")
        yield nearest + weight * (mean - nearest)


def _mix_exactly(witnesses: RationalPointSet, weights: Array) -> Array:
    grid_weights = (weights * _GRID_DENOMINATOR).astype(np.int64)
    grid_weights[weights.argmax()] += _GRID_DENOMINATOR - grid_weights.sum()
    totals = grid_weights.astype(object) @ witnesses.numerators.astype(object)
    return divide_to_fractions(totals, np.array(witnesses.denominators, object) * _GRID_DENOMINATOR)
