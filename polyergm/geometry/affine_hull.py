"""Projection onto a polytope's affine hull, for floats that violate it only by rounding error."""

import sys
from dataclasses import replace
from fractions import Fraction
from itertools import islice

import numpy as np

from polyergm.data.statistic import Statistic
from polyergm.geometry.exact_linalg.null_space import NullSpace
from polyergm.geometry.general_face import GeneralFace
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.dyadic import DyadicModel
from polyergm.utils.arrays import Array, dot_exact, multiply_exact, set_read_only

# Relative to the sum of an equation's absolute terms. It covers floating-point error in a computed
# value, but not a value that was rounded for printing.
MAX_ROUNDING_ERROR = 256 * Fraction(sys.float_info.epsilon)
_MAX_EQUATIONS = 100
AFFINE_PROJECTION_NOTE = (
    "The values violated the model's equations by a relative error of {:.1e}, which is rounding "
    "error, and were moved onto them."
)


def project_to_affine_hull(aggregated: AggregatedStatistic, statistic: Statistic) -> Statistic:
    """Return `statistic` with its rounding error removed, or unchanged if that is not possible.

    The projection is by weighted least squares. Each value moves in proportion to its distance from
    an integer, and by less than half of it, so no count becomes or ceases to be an integer.
    """
    if not statistic.has_float_source or statistic.denominator == 1:
        return statistic
    polytope = GeneralFace(aggregated, np.zeros(aggregated.coordinate_count, np.int64))
    is_nonzero = aggregated.numerators != 0
    normals = (normal for normal in polytope.iter_equations() if normal[is_nonzero].any())
    equations = list(islice(normals, _MAX_EQUATIONS))
    residuals = [dot_exact(normal, aggregated.total_numerators) for normal in equations]
    if not any(residuals):
        return statistic
    relative_error = max(
        Fraction(abs(residual), dot_exact(abs(normal), abs(aggregated.total_numerators)))
        for normal, residual in zip(equations, residuals, strict=True)
    )
    if relative_error > MAX_ROUNDING_ERROR:
        return statistic

    distances = _compute_integer_distances(aggregated)
    step, scale = _solve_normal_equations(
        equations, residuals, aggregated.multiplicities, distances
    )
    if not scale or 2 * abs(step[distances > 0]).max() >= scale:
        return statistic
    projected = multiply_exact(aggregated.numerators, scale) - step * distances
    blocks = {
        name: set_read_only(projected[aggregated.get_entry_coordinates(name)])
        for name in aggregated.bound_model.blocks
    }
    numerators, user_scale = aggregated.bound_model.convert_to_user_scale(blocks)
    denominator = aggregated.common_denominator // aggregated.replicate_count
    return replace(
        statistic,
        numerators=numerators,
        denominator=denominator * scale * user_scale,
        notes=(*statistic.notes, AFFINE_PROJECTION_NOTE.format(float(relative_error))),
    )


def _solve_normal_equations(
    equations: list[Array], residuals: list[int], multiplicities: Array, weights: Array
) -> tuple[Array, int]:
    """Return integers `step` and `scale` such that `step * weights / scale` has the `residuals`.

    `step` is a combination of `equations`, and `scale` is 0 if there is no such combination.
    """
    system = NullSpace(range(len(equations) + 1))
    for normal, residual in zip(equations, residuals, strict=True):
        gram_row = [dot_exact(normal * other * multiplicities, weights) for other in equations]
        system.add_equation(enumerate([*gram_row, -residual]))
    *multipliers, scale = system.compute_solution({len(equations): 1})
    terms = [multiplier * normal for multiplier, normal in zip(multipliers, equations, strict=True)]
    return np.sum(terms, axis=0), scale


def _compute_integer_distances(aggregated: AggregatedStatistic) -> Array:
    """Return each value's distance from an integer, as a numerator.

    A value that contributes to a row or column sum has at most the distance of that sum. A term
    that is not a count has its distance from 0.
    """
    denominator = aggregated.common_denominator // aggregated.replicate_count

    def compute_distance(numerators: Array) -> Array:
        return np.minimum(numerators % denominator, -numerators % denominator)

    distances = compute_distance(aggregated.numerators)
    node_distances, scalar_distances = aggregated.split_vector(distances)
    node_values, scalar_values = aggregated.split_vector(aggregated.numerators)
    for index, term_denominator in enumerate(aggregated.bound_model.denominators):
        if term_denominator > 1:
            scalar_distances[index] = abs(scalar_values[index])
    model = aggregated.model
    marginals = model.matrix_marginals if isinstance(model, DyadicModel) else ()
    distinct_weights = {
        weights
        for marginal in marginals
        for weights in (marginal.row_weights, marginal.column_weights)
    }
    for weights in map(np.array, distinct_weights):
        sum_distances = compute_distance(node_values @ weights)[:, None]
        columns = weights != 0
        node_distances[:, columns] = np.minimum(node_distances[:, columns], sum_distances)
    return distances
