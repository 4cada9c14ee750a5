"""Sums of exp(z · Σ θ_i) over all subsets of j nodes, without enumerating the subsets.

Such a sum is the coefficient of t^j in Π (1 + t · exp(z θ_i)), which Cauchy's integral formula
expresses as a mean over a circle. On the circle through the saddle point, the integrand is hardly
larger than its mean, so the trapezoidal rule has little cancellation.
"""

from functools import cache
from math import log

import numpy as np

from polyergm.errors import LimitError
from polyergm.mle.independent.log_partition.logistic import expit
from polyergm.models.families import softplus
from polyergm.utils.arrays import Array, compute_offsets

# The limit on the number of exponents times quadrature points times classes.
_MAX_TERM_COUNT = 80_000_000
_TERM_CHUNK_SIZE = 1 << 15
# The log of the aliasing error of the trapezoidal rule, which is about 1e-17.
_MAX_LOG_ALIASING_ERROR = -39.2
_MAX_SADDLE_ITERATIONS = 30
# The saddle point is accepted when the mean size is within this multiple of √j of its target.
_SADDLE_TOLERANCE = 0.2


@cache
def _count_quadrature_points(subset_size: int) -> int:
    """Return how many points make the aliased coefficients negligible, by Chernoff's bound."""
    point_count = subset_size + 3
    while True:
        aliased_size = subset_size + point_count - 2
        log_tail = aliased_size * (1 + log(subset_size / aliased_size)) - subset_size
        if log_tail < _MAX_LOG_ALIASING_ERROR:
            return point_count
        point_count += 1


class SaddlePoint:
    """An approximate saddle point for each of the positive real `exponents` z.

    At radius t, include node i in a random subset with log-odds z θ_i + log t. The radius makes
    the subset's mean size slightly less than j, which is `subset_size`. The sum over all subsets
    of that size is at most exp(`log_bound`).
    """

    def __init__(
        self, theta: Array, node_counts: Array, subset_size: int, exponents: Array
    ) -> None:
        total_nodes = node_counts.sum()
        target_size = min(subset_size, total_nodes - 0.25)
        log_weights = exponents[:, None] * theta
        # For any split of the sorted classes, the mean size is at most the number of leading nodes
        # plus t times the weight of the others. The best split gives a start below the target.
        order = np.argsort(-theta)
        leading_counts = compute_offsets(node_counts[order])[:-1]
        log_class_weights = (log_weights + np.log(node_counts))[:, order[::-1]]
        log_tail_weights = np.logaddexp.accumulate(log_class_weights, axis=1)[:, ::-1]
        is_split = leading_counts < target_size
        log_radii = np.log(target_size - leading_counts[is_split]) - log_tail_weights[:, is_split]
        next_log_radii = log_radii.max(axis=1)
        for _ in range(_MAX_SADDLE_ITERATIONS):
            log_radii = next_log_radii
            self.logits = log_weights + log_radii[:, None]
            self.inclusion_probabilities = expit(self.logits)
            mean_sizes = self.inclusion_probabilities @ node_counts
            if (mean_sizes > target_size - _SADDLE_TOLERANCE * subset_size**0.5).all():
                break
            # The size has at most a binomial's variance, so this step cannot overshoot.
            odds_ratios = (
                target_size
                * (total_nodes - mean_sizes)
                / ((total_nodes - target_size) * mean_sizes)
            )
            next_log_radii = log_radii + np.log(odds_ratios)
        self.log_bound = softplus(self.logits) @ node_counts - subset_size * log_radii


class SubsetSums:
    """The sums for each of the complex `exponents` z, divided by exp(`log_bound`).

    `total_sums` is the sum over all subsets. `node_sums` is the sum over those that contain a given
    node of each class, and `node_bounds` bounds its summands. For two given nodes, the sum is that
    of `quadrature_weights` times the `inclusion_factors` of both, over the quadrature points.
    """

    def __init__(
        self, theta: Array, node_counts: Array, subset_size: int, exponents: Array
    ) -> None:
        # Consecutive exponents with the same real part share a saddle point.
        is_new_real_part = np.append(True, exponents.real[1:] != exponents.real[:-1])
        saddle_indices = np.cumsum(is_new_real_part) - 1
        saddle = SaddlePoint(theta, node_counts, subset_size, exponents.real[is_new_real_part])
        self.log_bound = saddle.log_bound[saddle_indices]
        self.node_bounds = saddle.inclusion_probabilities[saddle_indices]

        # With this many points the rule is exact. An odd number avoids the zeros at angle π.
        exact_point_count = int(max(subset_size, node_counts.sum() - subset_size)) + 1
        point_count = min(_count_quadrature_points(subset_size), exact_point_count) | 1
        # For real z, the lower half of the circle is the conjugate of the upper half.
        is_real = not exponents.imag.any()
        angle_count = point_count // 2 + 1 if is_real else point_count
        angles = np.arange(angle_count) * (2 * np.pi / point_count)
        terms_per_class = len(exponents) * angle_count
        if terms_per_class * len(theta) > _MAX_TERM_COUNT:
            raise LimitError(
                f"The statistic and the options distinguish {len(theta):,} kinds of node, and the "
                f"limit at these hyperedge probabilities is {_MAX_TERM_COUNT // terms_per_class:,}."
            )

        self.inclusion_factors = np.empty((len(exponents), angle_count, len(theta)), complex)
        log_products = np.empty((len(exponents), angle_count), complex)
        chunk_size = max(_TERM_CHUNK_SIZE // (angle_count * len(theta)), 1)
        for start in range(0, len(exponents), chunk_size):
            chunk = slice(start, start + chunk_size)
            logits = saddle.logits[saddle_indices[chunk]] + 1j * exponents.imag[chunk, None] * theta
            log_products[chunk] = _evaluate_on_circle(
                logits, node_counts, angles, out=self.inclusion_factors[chunk]
            )
        self.quadrature_weights = np.exp(log_products - 1j * subset_size * angles) / point_count
        if is_real:
            self.quadrature_weights[:, 1:] *= 2
        total_sums = self.quadrature_weights.sum(axis=1)
        node_sums = (self.quadrature_weights[:, None] @ self.inclusion_factors)[:, 0]
        self.total_sums = total_sums.real if is_real else total_sums
        self.node_sums = node_sums.real if is_real else node_sums


def _evaluate_on_circle(logits: Array, node_counts: Array, angles: Array, out: Array) -> Array:
    """Return Σ log((1 + w) / (1 + |w|)) over the nodes, and store w / (1 + w) in `out`.

    Here w = exp(logit + i · angle), and `out` has shape (exponents, angles, classes). To avoid
    overflow, x + i y is w if |w| ≤ 1, and otherwise the conjugate of 1 / w.
    """
    is_inverted = logits.real > 0
    radii = np.exp(-np.abs(logits.real))[:, None]
    arguments = logits.imag[:, None]
    cosines, sines = np.cos(angles)[:, None], np.sin(angles)[:, None]
    if arguments.any():
        real_parts, imaginary_parts = radii * np.cos(arguments), radii * np.sin(arguments)
        x = real_parts * cosines - imaginary_parts * sines
        y = real_parts * sines + imaginary_parts * cosines
    else:
        x, y = radii * cosines, radii * sines
    one_plus_x = 1 + x
    x_plus_squared_radii = x + radii**2
    squared_moduli = one_plus_x**2 + y**2
    real_numerators = x_plus_squared_radii
    if is_inverted.any():
        real_numerators = np.where(is_inverted[:, None], one_plus_x, x_plus_squared_radii)
    np.divide(real_numerators, squared_moduli, out=out.real)
    np.divide(y, squared_moduli, out=out.imag)

    # log1p is the more accurate for a modulus near 1, and log for one near 0.
    log_squared_moduli = np.log1p(np.maximum(x + x_plus_squared_radii, -0.75))
    np.log(squared_moduli, out=log_squared_moduli, where=squared_moduli < 0.25)
    signed_counts = np.where(is_inverted, -node_counts, node_counts)
    phases = (np.arctan2(y, one_plus_x) @ signed_counts[:, :, None])[:, :, 0]
    inverted_arguments = (is_inverted * logits.imag) @ node_counts
    phases += inverted_arguments[:, None] + np.outer(is_inverted @ node_counts, angles)
    return log_squared_moduli @ node_counts / 2 - np.log1p(radii) @ node_counts + 1j * phases
