"""The interface of one additive term of the log-partition function ψ.

Nodes of one class share their parameters. A vector therefore has one block of coordinates for
each class, followed by the scalar coordinates, and every derivative of ψ is a total over the nodes
of a class. The gradient of ψ is the mean of the statistic T, and its Hessian is the covariance.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from polyergm.utils.arrays import Array


class LogPartitionTerm(ABC):
    """The contribution of a subset of the units to ψ, on one face of the model polytope."""

    # The integer statistic of the units that the face fixes. `evaluate_at` excludes these units.
    fixed_contribution: Array | None = None

    @abstractmethod
    def evaluate_at(self, theta: Array) -> LogPartitionValue:
        """Return the term and its derivatives at `theta`."""

    def bound_support(self, direction: Array) -> float:
        """Return a lower bound on the maximum of direction · T, or -inf if none is cheap."""
        return -np.inf


class LogPartitionValue(ABC):
    """One term of ψ and its derivatives at one θ. `mean` is the gradient."""

    mean: Array

    @property
    def nonzero_count(self) -> float:
        """The number of coordinate pairs that the Hessian couples, or inf if it may be dense."""
        return np.inf

    @property
    def absolute_sum(self) -> Array:
        """The sum of the absolute values of the summands of `mean`."""
        return self.mean

    @property
    @abstractmethod
    def rounding_error_factor(self) -> Array | float:
        """A factor c such that the rounding error of `mean` is at most c · ε · `absolute_sum`."""

    @property
    @abstractmethod
    def log_partition(self) -> float:
        """The value of the term."""

    @property
    @abstractmethod
    def hessian_diagonal_blocks(self) -> tuple[Array, Array]:
        """Each node's covariance matrix, summed over its class, and each scalar's variance."""

    @property
    @abstractmethod
    def within_class_hessian(self) -> Array:
        """For each class, the cross-covariance matrix of two distinct nodes of that class."""

    @abstractmethod
    def hessp(self, vectors: Array) -> Array:
        """Return the product of the Hessian with each column of `vectors`."""

    @abstractmethod
    def compute_hessian(self) -> Any:
        """Return the Hessian as a dense array or as a sparse matrix."""
