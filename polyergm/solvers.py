"""Every call to an LP, MILP or QP solver. A solver only proposes: callers verify its answers.

The solvers are imported on first use, so that a verdict that needs none starts quickly.
"""

import os
import warnings
from functools import cache, partial
from typing import Any

import numpy as np

from polyergm.errors import MissingExtra
from polyergm.utils.arrays import Array

_MAX_SEARCH_NODES = 20
_RELATIVE_GAP = 0.02


def solve_linear_program(objective: Any, *constraints: Any, **options: Any) -> Any | None:
    """Return the result of `scipy.optimize.linprog`, or None unless it found an optimum."""
    from scipy.optimize import linprog

    result = linprog(objective, *constraints, **options)
    return result if result.success else None


def solve_nonnegative_least_squares(matrix: Array, right_sides: Array) -> Array:
    """Return the x >= 0 that minimizes the L2 norm of `matrix` x - `right_sides`."""
    from scipy.optimize import nnls

    return np.asarray(nnls(matrix, right_sides, maxiter=100 * sum(matrix.shape))[0])


def create_highs_model() -> Any:
    """Return an empty, silent HiGHS model that keeps its basis between solves."""
    from highspy import Highs

    _register_highs_fork_handler()
    model: Any = Highs()  # type: ignore[no-untyped-call]
    model.setOptionValue("output_flag", False)
    model.setOptionValue("presolve", "off")
    return model


def solve_integer_program(
    costs: Array, matrix: Any, right_sides: Array, upper_bounds: Array, is_integer: Array
) -> Array | None:
    """Return a nearly optimal x in [0, `upper_bounds`] with `matrix` x = `right_sides`, or None.

    The search is limited by its number of nodes, so the result does not depend on the machine.
    """
    from scipy.sparse import csr_array

    rows = csr_array(matrix)
    model = create_highs_model()
    options = {"presolve": "on", "mip_max_nodes": _MAX_SEARCH_NODES, "mip_rel_gap": _RELATIVE_GAP}
    options |= {"mip_abs_gap": 0.9, "mip_allow_restart": False, "mip_heuristic_run_rins": False}
    for name, value in options.items():
        model.setOptionValue(name, value)
    columns = np.arange(len(costs))
    model.addVars(len(costs), np.zeros(len(costs)), upper_bounds)
    model.changeColsCost(len(costs), columns, costs)
    model.changeColsIntegrality(len(costs), columns, is_integer.astype(np.uint8))
    model.addRows(
        len(right_sides), right_sides, right_sides, rows.nnz, rows.indptr, rows.indices, rows.data
    )
    model.run()
    solution = model.getSolution()
    return np.array(solution.col_value) if solution.value_valid else None


def import_cvxpy() -> Any:
    """Return the cvxpy module, or raise MissingExtra where it is not installed."""
    try:
        import cvxpy
    except ModuleNotFoundError as error:
        raise MissingExtra(
            "This projection needs cvxpy, which is not installed. Run it on Python 3.14, where "
            "cvxpy is installed with polyergm: on Python 3.15, its dependency osqp has no wheel."
        ) from error
    return cvxpy


def solve_cvxpy_problem(problem: Any, **options: Any) -> str:
    """Solve a cvxpy problem and return its status, which is "failed" if the solver raised."""
    _register_highs_fork_handler()
    with warnings.catch_warnings():
        # The warnings only repeat the status.
        warnings.simplefilter("ignore")
        try:
            problem.solve(**options)
        except import_cvxpy().SolverError:
            return "failed"
    return str(problem.status)


@cache
def _register_highs_fork_handler() -> None:
    """Stop highspy's threads before each fork, because a child would wait for them forever."""
    from highspy import Highs

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=partial(Highs.resetGlobalScheduler, True))
