"""Projection by a mixed-integer linear program, with a binary variable for each unit and state."""

from fractions import Fraction
from functools import partial
from time import monotonic
from typing import Any

import numpy as np

from polyergm.mle.independent.verdict import IndependentVerdict
from polyergm.models.binding.bound_model import IndependentBoundModel
from polyergm.models.binding.partition import NodePartition
from polyergm.models.sufficient_statistic import unflatten_statistic
from polyergm.projection.constructions.networks import build_network_from_states
from polyergm.projection.objective import (
    ProjectionSolution,
    ProjectionTarget,
    build_no_interior_error,
)
from polyergm.projection.state_variables import StateVariables
from polyergm.solvers import import_cvxpy, solve_cvxpy_problem
from polyergm.utils.arrays import Array, compute_offsets

MAX_MILP_VARIABLES = 5_000
MAX_CUTTING_PLANE_VARIABLES = 300
TIMEOUT_SECONDS = 10
# The objective has a variable for each unit step of a coordinate, so covariates must be small.
_COVARIATE_LIMIT = 2**10
_MAX_OBJECTIVE_COEFFICIENT = 1e4
_MAX_CUTS = 20
_MIN_STATE_PROBABILITY = 1e-4
_MAX_CONSTRAINT_VIOLATION = 0.1
_HIGHS_STATUS_FEASIBLE = 2
# The number of variables is already bounded, so the design rows need no limit.
_MAX_ENDPOINT_COUNT = 10**9


def count_milp_variables(bound_model: IndependentBoundModel) -> int:
    """Return the number of binary variables, or 0 unless all covariates are small integers."""
    is_integer = max(bound_model.denominators, default=1) == 1
    is_small = max(bound_model.float_scales, default=1) < _COVARIATE_LIMIT
    if not (is_integer and is_small and bound_model.unit_sets):
        return 0
    return bound_model.unit_count * (len(bound_model.states) - 1)


class ProjectionMILP:
    """The program that minimizes the cost with each entry `margin` inside its bounds.

    Unless `is_exact`, the solver may stop at a nearly optimal point.
    """

    def __init__(
        self,
        bound_model: IndependentBoundModel,
        target: ProjectionTarget,
        margin: int,
        is_exact: bool,
    ) -> None:
        cp = import_cvxpy()
        self.bound_model = bound_model
        self.target = target
        self.margin = margin
        self.is_exact = is_exact
        self.deadline = monotonic() + TIMEOUT_SECONDS
        partition = NodePartition.from_singletons(bound_model)
        self._variables = StateVariables(partition, _MAX_ENDPOINT_COUNT)
        self._design_matrix = self._variables.design_matrix[partition.reported_coordinates].rint()
        self._indicators = cp.Variable(len(self._variables), boolean=True)
        self._point = self._design_matrix @ self._indicators
        self._constraints = [self._variables.unit_incidence @ self._indicators <= 1]
        if bound_model.model.is_sorted:
            self._constraints.append(self._point[1:] <= self._point[:-1])
        self._objective, self._objective_scale = self._add_piecewise_objective()

    def _compute_bounds(self) -> tuple[Array, Array]:
        lower = np.rint(self._design_matrix.minimum(0).sum(axis=1)).astype(np.int64)
        upper = np.rint(self._design_matrix.maximum(0).sum(axis=1)).astype(np.int64)
        margins = self.margin * (upper > lower)
        return lower + margins, upper - margins

    def _add_piecewise_objective(self) -> tuple[Any, float]:
        """Write each entry as its lower bound plus unit steps; return the objective and its scale.

        The objective is the cost over the scale, up to a constant. The cost is convex, so an
        optimum takes the steps of an entry in order.
        """
        from scipy.sparse import csr_array

        cp = import_cvxpy()
        lower, upper = self._compute_bounds()
        step_counts = np.maximum(upper - lower, 0)
        step_indices = np.arange(step_counts.sum())
        step_entries = np.repeat(np.arange(len(lower)), step_counts)
        step_starts = step_indices + (lower - compute_offsets(step_counts)[:-1])[step_entries]
        step_costs = self.target[step_entries].compute_marginal_costs(step_starts)
        # There is one unused step, because cvxpy accepts no empty variable.
        variable_count = len(step_indices) + 1
        steps = cp.Variable(variable_count, bounds=[0, 1])
        incidence = csr_array(
            (np.ones(len(step_indices)), (step_entries, step_indices)), (len(lower), variable_count)
        )
        self._constraints.append(self._point == lower + incidence @ steps)
        scale = max(np.abs(step_costs).max(initial=0) / _MAX_OBJECTIVE_COEFFICIENT, 1)
        return np.append(step_costs / scale, 0) @ steps, scale

    def add_cut(self, verdict: IndependentVerdict) -> None:
        """Exclude the integer points of the face that `verdict` certifies."""
        normal = np.array(verdict.normal_vector, float)
        self._constraints.append(normal @ self._point <= float(verdict.certificate.bound) - 1)

    def require_interior(self) -> None:
        """Restrict the point to means of distributions that give each state a minimum probability.

        Such a point is interior, but some interior points are excluded.
        """
        cp = import_cvxpy()
        probabilities = cp.Variable(len(self._variables), bounds=[_MIN_STATE_PROBABILITY, 1])
        self._constraints += [
            self._design_matrix @ probabilities == self._point,
            self._variables.unit_incidence @ probabilities <= 1 - _MIN_STATE_PROBABILITY,
        ]

    def find_solution(self, is_relaxation: bool = True) -> ProjectionSolution | None:
        """Return the solution, or None if HiGHS finds no feasible point in time.

        Optimality and infeasibility prove something only if the program `is_relaxation`, that is,
        if it excludes no admissible point.
        """
        cp = import_cvxpy()
        problem = cp.Problem(cp.Minimize(self._objective), self._constraints)
        time_limit = max(self.deadline - monotonic(), TIMEOUT_SECONDS / 2)
        if self.is_exact:
            tolerances = {"mip_abs_gap": 1e-9, "mip_rel_gap": 0}
        else:
            tolerances = {"mip_abs_gap": 2 / self._objective_scale}
        status = solve_cvxpy_problem(problem, solver=cp.HIGHS, time_limit=time_limit, **tolerances)
        if status == cp.INFEASIBLE and is_relaxation and self.margin:
            raise build_no_interior_error()
        # After a timeout with no feasible point, cvxpy still sets values.
        if self._indicators.value is None or not _has_feasible_point(problem):
            return None
        indicators = np.rint(self._indicators.value).clip(0, 1)
        self._indicators.value = indicators
        violations = (np.max(constraint.violation(), initial=0) for constraint in self._constraints)
        if max(violations) > _MAX_CONSTRAINT_VIOLATION:
            return None
        point = np.rint(self._design_matrix @ indicators).astype(np.int64)
        is_optimal = (
            self.is_exact and is_relaxation and status == cp.OPTIMAL and self._objective_scale == 1
        )
        return ProjectionSolution(
            point,
            self.target.compute_cost(point) if is_optimal else Fraction(),
            partial(build_network_from_states, self.bound_model, self._decode_states(indicators)),
            "an integer program",
        )

    def _decode_states(self, indicators: Array) -> list[tuple[Array, int]]:
        """Return the endpoints and the state of each unit that is not empty."""
        return [
            (endpoints, group.state)
            for group, values in self._variables.pair_with_groups(indicators)
            for endpoints in group.design_rows.endpoints[:, group.row_indices[values > 0]].T
        ]


def _has_feasible_point(problem: Any) -> bool:
    return problem.solver_stats.extra_stats.primal_solution_status == _HIGHS_STATUS_FEASIBLE


def project_by_milp(
    bound_model: IndependentBoundModel, target: ProjectionTarget, interior: bool, is_exact: bool
) -> ProjectionSolution | None:
    """Return the integer program's projection, or None if it finds none.

    For an interior point, cutting planes remove faces one at a time. The last attempt restricts
    the program to a subset of the interior.
    """
    program = ProjectionMILP(bound_model, target, int(interior), is_exact)
    if not interior:
        return program.find_solution()
    uses_cuts = is_exact and count_milp_variables(bound_model) <= MAX_CUTTING_PLANE_VARIABLES
    max_cuts = _MAX_CUTS if uses_cuts else 0
    for cut_count in range(max_cuts + 1):
        if cut_count == max_cuts:
            program.require_interior()
        solution = program.find_solution(is_relaxation=cut_count < max_cuts)
        if solution is None:
            return None
        statistic = unflatten_statistic(bound_model, solution.point)
        verdict = IndependentVerdict.from_statistic(bound_model, statistic)
        if verdict.exists:
            return solution
        if verdict.exists is None or monotonic() > program.deadline:
            return None
        program.add_cut(verdict)
    return None
