"""What Newton's method requires of the concave function that it maximizes.

"Hessian" means the negative Hessian of the objective, which is positive semidefinite. For a
log-likelihood it is the Fisher information.
"""

from typing import Any, Protocol

from polyergm.utils.arrays import Array


class Evaluation(Protocol):
    """The value and the derivatives of an objective at one point."""

    @property
    def theta(self) -> Array:
        """The point."""

    @property
    def value(self) -> float:
        """The value of the objective."""

    @property
    def value_scale(self) -> float:
        """The magnitude to which the rounding error of `value` is proportional."""

    @property
    def gradient(self) -> Array:
        """The gradient of the objective."""

    @property
    def gradient_scale(self) -> Array:
        """The magnitudes to which the rounding errors of `gradient` are proportional."""

    @property
    def block_shape(self) -> tuple[int, int]:
        """The number and the size of the blocks that the leading coordinates form.

        The remaining coordinates are scalars. With no block structure, this is (0, 0).
        """

    @property
    def hessian_diagonal_blocks(self) -> tuple[Array, Array]:
        """A positive approximation of each block's Hessian, and of each scalar's diagonal entry."""

    @property
    def nonzero_count(self) -> float:
        """The number of coordinate pairs that the Hessian couples, or inf if it may be dense."""

    @property
    def is_sparse(self) -> bool:
        """Whether the Hessian should be factorized as a sparse matrix."""

    def hessp(self, vectors: Array) -> Array:
        """Return the product of the Hessian with each column of `vectors`."""

    def compute_hessian(self, allow_sparse: bool = False) -> Any:
        """Return the Hessian as a dense array or, if `allow_sparse`, possibly a sparse matrix."""


class Objective[EvaluationT: Evaluation](Protocol):
    """A smooth concave function of θ."""

    @property
    def multiplicities(self) -> Array:
        """The number of equal parameters that each coordinate represents."""

    @property
    def max_row_norm(self) -> float:
        """A bound on the change in any linear predictor when no coordinate moves by more than 1."""

    def evaluate_at(self, theta: Array) -> EvaluationT:
        """Return the value and the derivatives at `theta`."""
