"""The linear system H x = r on the free coordinates, solved directly or by conjugate gradients."""

from contextlib import suppress
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from polyergm.mle.independent.banded_inverse import (
    MAX_DENSE_BLOCK_SIZE,
    BandedInverse,
    BandOrdering,
    find_band_ordering,
    to_dense,
)
from polyergm.mle.independent.objective import Evaluation
from polyergm.utils.arrays import Array

# Keeps a divisor positive after underflow.
DIVISOR_FLOOR = 1e-305
_MIN_RELATIVE_PIVOT = 1e-15
# The unit diagonal is raised by two ulps, so that a semidefinite matrix can be factorized.
_REGULARIZED_UNIT_DIAGONAL = 1 + 4e-16

_MAX_ALWAYS_DIRECT_SIZE = 90
_MIN_CG_ITERATIONS = 60
_MAX_CG_ITERATIONS = 1_000
# A dense solve of size n costs about as much as n / 15 iterations of conjugate gradients (CG).
_DENSE_SIZE_PER_CG_ITERATION = 15
_NORM_CHECK_INTERVAL = 16


def build_preconditioner(blocks: Array, free_mask: Array) -> Array:
    """Return the inverse Cholesky factor W of each block B, restricted to its free coordinates.

    W B Wᵀ is the identity on the coordinates in `free_mask`, and W is zero on the others.
    """
    factors = np.zeros(blocks.shape)
    for index in range(blocks.shape[1]):
        row = factors[:, index]
        row[:, index] = 1
        pivot = diagonal = blocks[:, index, index]
        for earlier_index in range(index):
            overlap = np.einsum("kb,kb->k", factors[:, earlier_index], blocks[:, index])
            row -= overlap[:, None] * factors[:, earlier_index]
            pivot = pivot - overlap**2
        pivot = np.maximum(pivot, _MIN_RELATIVE_PIVOT * np.abs(diagonal) + DIVISOR_FLOOR)
        row *= (free_mask[:, index] / np.sqrt(pivot))[:, None]
    return factors


class NewtonSystem:
    """The matrix H = Hessian + diag(`damping`), with a block-Jacobi preconditioner W.

    `diagonal_blocks` replaces the evaluation's blocks in W. After a solve, `is_direct` says whether
    H was factorized, and `has_stalled` whether conjugate gradients missed the tolerance.
    """

    def __init__(
        self,
        evaluation: Evaluation,
        free_mask: Array,
        *,
        diagonal_blocks: Array | None = None,
        damping: Array | None = None,
        is_direct: bool = False,
    ) -> None:
        self.evaluation = evaluation
        self.free_mask = free_mask
        self.is_direct = is_direct or len(free_mask) <= _MAX_ALWAYS_DIRECT_SIZE
        self.has_stalled = False
        self._diagonal_blocks = diagonal_blocks
        self._damping = damping
        self._block_shape = evaluation.block_shape
        self._scalar_offset = prod(self._block_shape)

    def _split_vector(self, vector: Array) -> tuple[Array, Array]:
        """Return views of the blocks, on a new first axis, and of the scalars."""
        blocks = vector[: self._scalar_offset].reshape(*self._block_shape, *vector.shape[1:])
        return blocks, vector[self._scalar_offset :]

    @cached_property
    def preconditioner_factors(self) -> tuple[Array, Array]:
        """The diagonal blocks of W, and its diagonal entries for the scalars."""
        blocks, scalar_diagonal = self.evaluation.hessian_diagonal_blocks
        if self._diagonal_blocks is not None:
            blocks = self._diagonal_blocks
        if self._damping is not None:
            block_damping, scalar_damping = self._split_vector(self._damping)
            blocks = blocks + block_damping[:, :, None] * np.eye(self._block_shape[1])
            scalar_diagonal = scalar_diagonal + scalar_damping
        block_mask, scalar_mask = self._split_vector(self.free_mask)
        scalar_factors = scalar_mask / np.sqrt(scalar_diagonal + DIVISOR_FLOOR)
        return build_preconditioner(blocks, block_mask), scalar_factors

    def apply_preconditioner(self, vectors: Array, transposed: bool = False) -> Array:
        """Return W, or Wᵀ if `transposed`, times each column of `vectors`."""
        block_factors, scalar_factors = self.preconditioner_factors
        blocks, scalars = self._split_vector(vectors)
        if self._block_shape[1] == 1:
            products = block_factors * blocks
        else:
            subscripts = "kba,kbm->kam" if transposed else "kab,kbm->kam"
            products = np.einsum(subscripts, block_factors, blocks)
        products = products.reshape(self._scalar_offset, vectors.shape[1])
        return np.concatenate([products, scalar_factors[:, None] * scalars])

    def compute_preconditioned_hessp(self, vectors: Array) -> Array:
        """Return W H Wᵀ times each column of `vectors`."""
        directions = self.apply_preconditioner(vectors, transposed=True)
        products = self.evaluation.hessp(directions)
        if self._damping is not None:
            products = products + self._damping[:, None] * directions
        return self.apply_preconditioner(products)

    @cached_property
    def scaled_hessian(self) -> tuple[Any, Array]:
        """S H S on the free coordinates, which has a unit diagonal, and the diagonal of S."""
        free_indices = np.flatnonzero(self.free_mask)
        matrix = self.evaluation.compute_hessian(allow_sparse=self.evaluation.is_sparse)
        is_dense = isinstance(matrix, np.ndarray)
        if is_dense:
            matrix = matrix[np.ix_(free_indices, free_indices)]
        else:
            matrix = matrix.tocsr()[free_indices][:, free_indices]
        diagonal = matrix.diagonal() + (0 if self._damping is None else self._damping[free_indices])
        scales = 1 / np.sqrt(np.maximum(diagonal, DIVISOR_FLOOR))
        if is_dense:
            matrix *= scales[:, None]
            matrix *= scales
            np.fill_diagonal(matrix, _REGULARIZED_UNIT_DIAGONAL)
        else:
            matrix.data *= np.repeat(scales, np.diff(matrix.indptr))
            matrix.data *= scales[matrix.indices]
            matrix.setdiag(_REGULARIZED_UNIT_DIAGONAL)
        return matrix, scales

    @cached_property
    def band_ordering(self) -> BandOrdering | None:
        """An ordering in which H is banded with the scalars as its border, if one is worthwhile."""
        if len(self.free_mask) > MAX_DENSE_BLOCK_SIZE and not self.evaluation.is_sparse:
            return None
        free_scalar_count = int(self.free_mask[self._scalar_offset :].sum())
        return find_band_ordering(self.scaled_hessian[0], free_scalar_count)

    @property
    def _can_factorize(self) -> bool:
        return len(self.free_mask) <= MAX_DENSE_BLOCK_SIZE or self.band_ordering is not None

    def _estimate_iteration_budget(self) -> int:
        """Return the number of CG iterations that cost about as much as one direct solve."""
        size = len(self.free_mask)
        if self.evaluation.is_sparse:
            bandwidth = 2 * self.evaluation.nonzero_count / size
            return int(min(max(_MIN_CG_ITERATIONS, bandwidth), _MAX_CG_ITERATIONS))
        if size <= MAX_DENSE_BLOCK_SIZE:
            return max(_MIN_CG_ITERATIONS, size // _DENSE_SIZE_PER_CG_ITERATION)
        return _MAX_CG_ITERATIONS

    @np.errstate(over="ignore", invalid="ignore")
    def solve_for(self, rhs: Array, tolerance: float, max_norm: float = np.inf) -> Array:
        """Return the x with H x = `rhs` on the free coordinates, and x = 0 on the others.

        CG stops at a relative residual of `tolerance`, or once the max-norm of x exceeds
        `max_norm`. If it stalls, H is factorized where that is feasible.
        """
        if self.is_direct and self._can_factorize:
            return self._solve_directly(rhs)
        budget = self._estimate_iteration_budget()
        solution, has_converged = self._run_cg(rhs, tolerance, budget, max_norm)
        self.is_direct = not has_converged and self._can_factorize
        if self.is_direct:
            return self._solve_directly(rhs)
        if not has_converged and budget != _MAX_CG_ITERATIONS:
            solution, has_converged = self._run_cg(rhs, tolerance, _MAX_CG_ITERATIONS, max_norm)
        self.has_stalled = not has_converged
        return solution

    def _solve_directly(self, rhs: Array) -> Array:
        """Solve by factorization or, if H is singular, with its diagonal alone."""
        matrix, scales = self.scaled_hessian
        scaled_solution = scaled_rhs = scales * rhs[self.free_mask]
        with suppress(np.linalg.LinAlgError):
            if self.band_ordering is None:
                scaled_solution = np.linalg.solve(to_dense(matrix), scaled_rhs)
            else:
                scaled_solution = BandedInverse(matrix, *self.band_ordering).matmat(scaled_rhs)
        solution = np.zeros(len(rhs))
        solution[self.free_mask] = scales * scaled_solution
        return solution

    def _run_cg(
        self, rhs: Array, tolerance: float, max_iterations: int, max_norm: float
    ) -> tuple[Array, bool]:
        """Solve W H Wᵀ y = W `rhs`, and return x = Wᵀ y and whether a stopping rule was met."""
        residual = self.apply_preconditioner(rhs[:, None])
        solution = np.zeros(residual.shape)
        search_direction = residual.copy()
        squared_norm = float(np.vdot(residual, residual))
        target_squared_norm = tolerance**2 * squared_norm
        for iteration in range(1, max_iterations + 1):
            if (
                iteration % _NORM_CHECK_INTERVAL == 0
                and np.abs(self.apply_preconditioner(solution, transposed=True)).max() > max_norm
            ):
                target_squared_norm = np.inf
            if squared_norm <= target_squared_norm:
                break
            product = self.compute_preconditioned_hessp(search_direction)
            curvature = float(np.vdot(search_direction, product))
            if not curvature > 0:
                break
            step_size = squared_norm / curvature
            solution += step_size * search_direction
            residual -= step_size * product
            previous_squared_norm = squared_norm
            squared_norm = float(np.vdot(residual, residual))
            search_direction = residual + squared_norm / previous_squared_norm * search_direction
        has_converged = squared_norm <= target_squared_norm
        return self.apply_preconditioner(solution, transposed=True)[:, 0], has_converged
