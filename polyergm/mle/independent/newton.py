"""A damped Newton method for concave objectives, with some coordinates held fixed.

Its results are floating-point candidates. No verdict rests on them until they are verified.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polyergm.errors import ConvergenceError
from polyergm.mle.independent.newton_system import DIVISOR_FLOOR, NewtonSystem
from polyergm.mle.independent.objective import Evaluation, Objective
from polyergm.utils.arrays import Array

_MAX_ITERATIONS = 300
# Step norms and the trust radius are max-norms.
_MIN_TRUST_RADIUS = 4.0
_TRUST_RADIUS_GROWTH = 3

# The iteration has converged when the gradient and the last step meet all three tolerances,
_RELATIVE_GRADIENT_TOLERANCE = 1e-12
_ABSOLUTE_GRADIENT_TOLERANCE = 1e-10
_STEP_TOLERANCE = 1e-4
# or when the gradient has stopped decreasing and the last step meets this one.
_STAGNANT_STEP_TOLERANCE = 0.1

# The relative rounding error of the gradient, and the most by which it may move a parameter.
_GRADIENT_ROUNDING_ERROR = 5e-16
_PARAMETER_RESOLUTION = 0.02
# Below this relative gradient, a step may be an artefact of rounding.
_MAX_ROUNDING_DOMINATED_GRADIENT = 1e-11

# The loosest relative tolerance of a linear solve, and the step norm above which it suffices.
_LOOSE_SOLVE_TOLERANCE = 1e-2
_MIN_INEXACT_STEP_NORM = 4

# If `max_row_norm` is at most the reference, a Newton step of at most the safe norm always
# increases the objective, and the norm of the next step is about its square.
_SAFE_STEP_NORM = 0.3
_REFERENCE_ROW_NORM = 6
_MAX_BACKTRACKING_STEPS = 60
_ARMIJO_FRACTION = 1e-2
_VALUE_ROUNDING_ERROR = 1e-13


@dataclass(frozen=True)
class NewtonIterate[EvaluationT: Evaluation]:
    """An evaluation and the Newton step from it, which is None at the maximum."""

    evaluation: EvaluationT
    step: Array | None


def maximize_objective[EvaluationT: Evaluation](
    objective: Objective[EvaluationT], start_params: Array, free_mask: Array
) -> EvaluationT:
    """Return the evaluation at the maximum over the coordinates in `free_mask`, which must exist.

    The other coordinates keep their values in `start_params`.
    """
    if not free_mask.any():
        return objective.evaluate_at(start_params)
    for iterate in iter_newton_steps(objective, start_params, free_mask, allow_inexact_steps=True):
        if iterate.step is None:
            return iterate.evaluation
    raise ConvergenceError(
        "The maximum exists, but floating point cannot resolve it: some estimates depend only on "
        "probabilities within rounding error of 0 or 1. The verdict still holds."
    )


def iter_newton_steps[EvaluationT: Evaluation](
    objective: Objective[EvaluationT],
    start_params: Array,
    free_mask: Array,
    *,
    allow_inexact_steps: bool = False,
) -> Iterator[NewtonIterate[EvaluationT]]:
    """Yield the iterates until the maximum is reached or floating point can resolve no progress.

    `allow_inexact_steps` solves for long steps to a loose tolerance. It suits a maximum that is
    known to exist; otherwise the long steps are needed accurately, as directions of recession.
    """
    evaluation = objective.evaluate_at(start_params)
    trust_radius = _MIN_TRUST_RADIUS
    is_direct = False
    previous_newton_norm = previous_error = np.inf
    for _ in range(_MAX_ITERATIONS):
        abs_gradient = np.abs(evaluation.gradient)
        if not np.isfinite(abs_gradient).all():
            return
        relative_gradient = abs_gradient / (evaluation.gradient_scale + DIVISOR_FLOOR)
        error = float(relative_gradient[free_mask].max(initial=0))
        # This includes the fixed coordinates, whose gradient vanishes if they are redundant. If it
        # does not vanish, as in a profile likelihood, the iteration ends by stagnation instead.
        meets_tolerances = (
            error < _RELATIVE_GRADIENT_TOLERANCE
            and (abs_gradient / objective.multiplicities).max(initial=0)
            < _ABSOLUTE_GRADIENT_TOLERANCE
            and previous_newton_norm < _STEP_TOLERANCE
        )
        is_stagnant = (
            error <= 4 * _GRADIENT_ROUNDING_ERROR
            or previous_error / 2 < error < _RELATIVE_GRADIENT_TOLERANCE
        )
        if meets_tolerances or (is_stagnant and previous_newton_norm < _STAGNANT_STEP_TOLERANCE):
            if not _has_unresolved_coordinate(evaluation, free_mask):
                yield NewtonIterate(evaluation, None)
            return

        is_inexact = allow_inexact_steps and _MIN_INEXACT_STEP_NORM < previous_newton_norm < np.inf
        tolerance = _LOOSE_SOLVE_TOLERANCE if is_inexact else _compute_solve_tolerance(error)
        system = NewtonSystem(evaluation, free_mask, is_direct=is_direct)
        step = system.solve_for(evaluation.gradient, tolerance, max_norm=2 * trust_radius)
        newton_norm = float(np.abs(step).max())
        is_direct = system.is_direct
        if not newton_norm <= trust_radius:
            # Nearly flat directions would dominate. This damping limits each to about the radius.
            damped_system = NewtonSystem(
                evaluation, free_mask, damping=abs_gradient / trust_radius, is_direct=is_direct
            )
            step = damped_system.solve_for(evaluation.gradient, _LOOSE_SOLVE_TOLERANCE)
        step_norm = float(np.abs(step).max())
        if not np.isfinite(step_norm):
            return
        yield NewtonIterate(evaluation, step)

        if error < _MAX_ROUNDING_DOMINATED_GRADIENT and _is_rounding_artefact(evaluation, step):
            return
        max_step_size = trust_radius / max(step_norm, trust_radius)
        accepted = _search_line(objective, evaluation, step, max_step_size)
        if accepted is None:
            return
        evaluation, step_size = accepted
        trust_radius = max(_TRUST_RADIUS_GROWTH * step_size * step_norm, _MIN_TRUST_RADIUS)
        previous_newton_norm, previous_error = newton_norm, error


def _is_rounding_artefact(evaluation: Evaluation, step: Array) -> bool:
    """Return whether the objective is so flat along `step` that rounding could have caused it."""
    step_norm = np.abs(step).max()
    dominant_part = np.where(np.abs(step) > step_norm / 100, step, 0)
    slope_error = _GRADIENT_ROUNDING_ERROR * np.abs(dominant_part) @ evaluation.gradient_scale
    slope = abs(dominant_part @ evaluation.gradient)
    return bool(
        step_norm > _PARAMETER_RESOLUTION
        and step_norm * slope_error > _PARAMETER_RESOLUTION * slope
    )


def _has_unresolved_coordinate(evaluation: Evaluation, free_mask: Array) -> bool:
    """Return whether the gradient's rounding error moves a free coordinate beyond the resolution.

    This happens when a count is within rounding error of its maximum, so that its variance is tiny.
    """
    blocks, scalar_diagonal = evaluation.hessian_diagonal_blocks
    diagonal = np.concatenate([np.einsum("kaa->ka", blocks).ravel(), scalar_diagonal])
    gradient_error = _GRADIENT_ROUNDING_ERROR * evaluation.gradient_scale
    return bool((gradient_error > _PARAMETER_RESOLUTION * diagonal)[free_mask].any())


def _compute_solve_tolerance(error: float) -> float:
    """Return the relative tolerance of the linear solve at a relative gradient of `error`.

    It is no tighter than the step's second-order error, or than the gradient's rounding error.
    """
    return min(_LOOSE_SOLVE_TOLERANCE, max(0.1 * error, 1e-15 / max(error, 1e-15)))


@np.errstate(over="ignore", invalid="ignore")
def _search_line[EvaluationT: Evaluation](
    objective: Objective[EvaluationT], evaluation: EvaluationT, step: Array, step_size: float
) -> tuple[EvaluationT, float] | None:
    """Backtrack from `step_size`, and return the accepted evaluation and step size, or None."""
    scaled_norm = max(objective.max_row_norm / _REFERENCE_ROW_NORM, 1) * np.abs(step).max()
    slope = float(evaluation.gradient @ step)
    for _ in range(_MAX_BACKTRACKING_STEPS):
        trial = objective.evaluate_at(evaluation.theta + step_size * step)
        # Either condition implies an increase, and avoids computing the value.
        if step_size * scaled_norm <= _SAFE_STEP_NORM or trial.gradient @ step >= 0:
            return trial, step_size
        value_error = _VALUE_ROUNDING_ERROR * (evaluation.value_scale + 1)
        if trial.value - evaluation.value >= _ARMIJO_FRACTION * step_size * slope - value_error:
            return trial, step_size
        step_size /= 2
    return None
