"""Exponential tilting of a finite set of weighted points, and moment matching."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyergm.utils.arrays import Array

_MAX_ITERATIONS = 300
_MAX_PENALIZED_ITERATIONS = 50
_MAX_POLISH_STEPS = 30
# Undamped Newton steps are taken while the squared Newton decrement is within this range.
_MIN_POLISH_DECREMENT = 1e-26
_MAX_POLISH_DECREMENT = 1e-6
_RELATIVE_RIDGE = 1e-6
_RCOND = 1e-15


@dataclass(frozen=True, eq=False)
class TiltedDistribution:
    """The distribution on the rows of `points` that is proportional to weight · exp(tilt · row)."""

    points: Array
    log_weights: Array
    tilt: Array

    @property
    def log_partition(self) -> float:
        return self._normalization[0]

    @property
    def probabilities(self) -> Array:
        return self._normalization[1]

    @cached_property
    def mean(self) -> Array:
        return self.probabilities @ self.points

    @cached_property
    def covariance(self) -> Array:
        centred = self.points - self.mean
        return centred.T @ (centred * self.probabilities[:, None])

    @cached_property
    def _normalization(self) -> tuple[float, Array]:
        log_weights = self.log_weights + self.points @ self.tilt
        max_log_weight = log_weights.max()
        weights = np.exp(log_weights - max_log_weight)
        total = weights.sum()
        return float(max_log_weight + np.log(total)), weights / total


def compute_affine_basis(points: Array, dimension: int) -> Array:
    """Return orthonormal columns that span the differences of `points`, of rank `dimension`."""
    differences = points - points[0]
    scales = np.maximum(np.abs(differences).max(axis=0), 1e-300)
    triangular_factor = np.linalg.qr(differences / scales, mode="r")
    axes = np.linalg.svd(triangular_factor, full_matrices=False).Vh
    return np.linalg.qr((axes[:dimension] * scales).T).Q


def invert_on_subspace(basis: Array, covariance: Array) -> Array:
    """Return the inverse of `covariance` restricted to the span of the columns of `basis`."""
    restricted = basis.T @ covariance @ basis
    scales = np.sqrt(np.maximum(restricted.diagonal(), 1e-300))
    inverse = np.linalg.pinv(restricted / np.outer(scales, scales), _RCOND, hermitian=True)
    return (basis / scales) @ inverse @ (basis / scales).T


def match_moments(
    points: Array, log_weights: Array, basis: Array, penalty: Array | None = None
) -> TiltedDistribution:
    """Find the tilt in the span of `basis` that minimizes log_partition + tilt' penalty tilt / 2.

    Without a penalty, the mean of the result is 0. With one, the result only proposes a step and
    the minimum may not be attained, so fewer iterations are allowed.
    """
    from scipy.optimize import minimize

    current = TiltedDistribution(points, log_weights, np.zeros(points.shape[1]))
    if not basis.shape[1]:
        return current
    max_iterations = _MAX_ITERATIONS if penalty is None else _MAX_PENALIZED_ITERATIONS
    penalty_matrix = np.zeros((len(basis), len(basis))) if penalty is None else penalty
    # The search runs in coordinates where the initial Hessian is close to the identity.
    ridge = np.abs(points @ basis).max(axis=0) * _RELATIVE_RIDGE
    eigenvalues, eigenvectors = np.linalg.eigh(
        basis.T @ (current.covariance + penalty_matrix) @ basis + np.diag(ridge**2)
    )
    whitening = basis @ eigenvectors / np.sqrt(np.maximum(eigenvalues, eigenvalues.max() * _RCOND))

    def get_distribution(position: Array) -> TiltedDistribution:
        nonlocal current
        tilt = whitening @ position
        if not np.array_equal(tilt, current.tilt):
            current = TiltedDistribution(points, log_weights, tilt)
        return current

    def compute_value_and_gradient(position: Array) -> tuple[float, Array]:
        distribution = get_distribution(position)
        penalty_gradient = penalty_matrix @ distribution.tilt
        value = distribution.log_partition + float(distribution.tilt @ penalty_gradient) / 2
        return value, (distribution.mean + penalty_gradient) @ whitening

    def compute_hessian(position: Array) -> Array:
        return whitening.T @ (get_distribution(position).covariance + penalty_matrix) @ whitening

    position = minimize(
        compute_value_and_gradient,
        np.zeros(len(eigenvalues)),
        jac=True,
        hess=compute_hessian,
        method="trust-exact",
        options={"gtol": 1e-9, "max_trust_radius": 1e9, "maxiter": max_iterations},
    ).x
    # The trust-region test compares function values, which cannot resolve the last digits.
    for _ in range(_MAX_POLISH_STEPS):
        _, gradient = compute_value_and_gradient(position)
        step = np.linalg.lstsq(compute_hessian(position), gradient, _RCOND)[0]
        if not _MIN_POLISH_DECREMENT < step @ gradient < _MAX_POLISH_DECREMENT:
            break
        position = position - step
    return get_distribution(position)
