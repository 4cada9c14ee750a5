"""The target of a projection, its cost function, and the type of a solution."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from polyergm.data.network import Network
from polyergm.errors import NoInteriorPoint
from polyergm.utils.arrays import (
    Array,
    divide_to_float,
    dot_exact,
    get_max_abs,
    multiply_exact,
    promote_dtype,
)

_GRID_DENOMINATOR = 2**10
# Below this, a float times the grid's denominator fits in int64.
MAX_FRACTIONAL_FLOAT = 1e15
_MAX_FLOAT_RESIDUAL = 1e300


@dataclass(frozen=True, eq=False)
class ProjectionTarget:
    """The point `numerators / denominator`, with the L1 or the L2 norm.

    The cost of a point is the sum of its absolute residuals to the power `norm_order`.
    """

    numerators: Array
    denominator: int
    norm_order: int

    @classmethod
    def from_integers(cls, integers: Array) -> ProjectionTarget:
        """Return an L2 target at an integer point."""
        return cls(integers, 1, 2)

    @classmethod
    def from_floats(cls, values: Array) -> ProjectionTarget:
        """Return an L2 target at floats below 1e18, rounded to ten binary digits if they fit."""
        has_fractions = np.abs(values).max(initial=0) < MAX_FRACTIONAL_FLOAT
        denominator = _GRID_DENOMINATOR if has_fractions else 1
        return cls(np.rint(values * denominator).astype(np.int64), denominator, 2)

    def __len__(self) -> int:
        return len(self.numerators)

    def __getitem__(self, indices: Any) -> ProjectionTarget:
        return replace(self, numerators=self.numerators[indices])

    @cached_property
    def nearest_integers(self) -> Array:
        """The rounded values, in a dtype that holds the sum of four of them."""
        magnitude = get_max_abs(self.numerators)
        if self.denominator == 1:
            return promote_dtype(self.numerators, 4 * magnitude)
        numerators = promote_dtype(self.numerators, 4 * (magnitude + self.denominator))
        integers = (numerators + self.denominator // 2) // self.denominator
        return promote_dtype(integers, 4 * get_max_abs(integers))

    @cached_property
    def fractional_parts(self) -> Array:
        """The values minus `nearest_integers`, from -1/2 to 1/2."""
        if self.denominator == 1:
            return np.zeros(len(self))
        remainders = self.numerators - multiply_exact(self.nearest_integers, self.denominator)
        return divide_to_float(remainders, self.denominator)

    @cached_property
    def float_values(self) -> Array:
        return divide_to_float(self.numerators, self.denominator)

    def compute_residuals(self, points: Array) -> Array:
        """Return `points` minus the target, times `denominator`, exactly."""
        if object in (points.dtype, self.numerators.dtype):
            return points.astype(object) * self.denominator - self.numerators
        numerators = promote_dtype(self.numerators, 2 * get_max_abs(self.numerators))
        return multiply_exact(points, self.denominator) - numerators

    def compute_cost(self, point: Array) -> Fraction:
        """Return the exact L1 distance, or the exact squared L2 distance, to `point`."""
        residuals = self.compute_residuals(point)
        denominator = self.denominator**self.norm_order
        if residuals.dtype == object:
            return Fraction((abs(residuals) ** self.norm_order).sum()) / denominator
        factors = residuals if self.norm_order == 2 else np.sign(residuals)
        return Fraction(dot_exact(residuals, factors), denominator)

    def compute_marginal_costs(self, point: Array) -> Array:
        """Return the change in cost from adding 1 to each entry of an integer point.

        Under L1 it is the change under L2, clipped to [-1, 1]. So a point that no step in two
        entries improves under L2 is optimal under L1 too, and one optimum serves both norms.
        """
        differences = np.asarray(point - self.nearest_integers, float)
        differences = np.clip(differences, -_MAX_FLOAT_RESIDUAL, _MAX_FLOAT_RESIDUAL)
        squared_changes = 2 * (differences - self.fractional_parts) + 1
        return squared_changes if self.norm_order == 2 else np.clip(squared_changes, -1, 1)

    def convert_cost_to_distance(self, cost: Fraction) -> float:
        # A squared distance can overflow a float where the distance does not.
        decimal_cost = Decimal(cost.numerator) / cost.denominator
        return float(decimal_cost.sqrt() if self.norm_order == 2 else decimal_cost)

    def round_to_bounds(self, lower: Array, upper: Array) -> Array:
        """Return the nearest integer point in the box from `lower` to `upper`."""
        check_bounds_feasible(lower, upper)
        return np.clip(self.nearest_integers, lower, upper).astype(np.int64)


def build_no_interior_error() -> NoInteriorPoint:
    """Return the error for a model that provably has no realizable interior point."""
    return NoInteriorPoint("No network on these nodes has an MLE under this model.")


def check_bounds_feasible(lower: Array, upper: Array, total: int | None = None) -> None:
    """Raise NoInteriorPoint if the box has no point, or none whose sum is `total`.

    Only the tightened bounds of an interior point can be infeasible.
    """
    if np.any(lower > upper):
        raise build_no_interior_error()
    if total is not None and not lower.sum() <= total <= upper.sum(dtype=float):
        raise build_no_interior_error()


@dataclass(frozen=True, eq=False)
class ProjectionSolution:
    """A feasible point, a lower bound on the cost of any such point, and its network's factory."""

    point: Array
    cost_lower_bound: Fraction
    network_factory: Callable[[], Network] | None
    # What proves the bound, as a phrase that follows "by".
    bound_reason: str = "its totals"


def select_best_candidate[Ties](
    candidates: Iterable[tuple[Array, Ties]],
    relaxed_point: Array,
    target: ProjectionTarget,
    tolerance: int = 0,
) -> tuple[Array, Ties]:
    """Return the first candidate within an L1 `tolerance` of `relaxed_point`, or else the cheapest.

    A candidate is a statistic and the ties that have it.
    """
    best = None
    for point, ties in candidates:
        if np.abs(point - relaxed_point).sum() <= tolerance:
            return point, ties
        if best is None or target.compute_cost(point) < target.compute_cost(best[0]):
            best = point, ties
    assert best is not None
    return best
