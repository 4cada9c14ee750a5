"""A prior on a range of integers, and its posterior under discrete Laplace noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyergm.utils.arrays import Array

# Keeps the hazard -log(1 - p) finite.
_MAX_STOP_PROBABILITY = 1 - 1e-15


@dataclass(frozen=True, eq=False)
class DiscretePrior:
    """Positive, unnormalized `weights` on the consecutive counts from `min_count`.

    Noise k has a probability proportional to `decay_ratio` ** |k|. So a noisy value outside the
    support has the same posterior as the nearest end of the support.
    """

    min_count: int
    weights: Array
    decay_ratio: float

    @property
    def support(self) -> Array:
        return self.min_count + np.arange(len(self.weights))

    def _get_support_indices(self, noisy_values: Array) -> Array:
        return np.clip(noisy_values - self.min_count, 0, len(self.weights) - 1)

    def _compute_decayed_sums(self, weights: Array) -> tuple[Array, Array]:
        """Return the sums of weights[j] * decay_ratio ** |i - j| over j <= i, and over j >= i.

        Each is a prefix scan that doubles its stride.
        """
        lower_sums, upper_sums = weights.copy(), weights.copy()
        stride = 1
        while stride < len(weights) and (decay := self.decay_ratio**stride):
            lower_sums[stride:] += decay * lower_sums[:-stride]
            upper_sums[:-stride] += decay * upper_sums[stride:]
            stride *= 2
        return lower_sums, upper_sums

    @cached_property
    def _decayed_weight_sums(self) -> tuple[Array, Array]:
        return self._compute_decayed_sums(self.weights)

    @cached_property
    def _convolved_weights(self) -> Array:
        lower_sums, upper_sums = self._decayed_weight_sums
        return lower_sums + upper_sums - self.weights

    def compute_likelihoods(self, noisy_values: Array) -> Array:
        """Return the marginal likelihoods, up to a factor that depends only on `decay_ratio`."""
        indices = self._get_support_indices(noisy_values)
        support_distances = np.abs(noisy_values - self.min_count - indices)
        decays = self.decay_ratio**support_distances
        return self._convolved_weights[indices] * decays / self.weights.sum()

    def compute_posterior_means(self, noisy_values: Array) -> Array:
        """Return the posterior mean of the count for each noisy value."""
        moments = self.weights * self.support
        lower_sums, upper_sums = self._compute_decayed_sums(moments)
        means = (lower_sums + upper_sums - moments) / self._convolved_weights
        return means[self._get_support_indices(noisy_values)]

    def draw_posterior(self, noisy_values: Array, rng: np.random.Generator) -> Array:
        """Draw a count from the posterior of each noisy value.

        A draw chooses the side of the value, and then moves that way. It stops at each count with
        that count's conditional probability, which does not depend on the start.
        """
        lower_sums, upper_sums = self._decayed_weight_sums
        indices = self._get_support_indices(noisy_values)
        last_index = len(self.weights) - 1
        is_lower = (
            rng.random(len(indices)) * self._convolved_weights[indices] <= lower_sums[indices]
        )
        draws = np.empty_like(indices)
        draws[~is_lower] = _draw_stop_indices(
            np.minimum(indices[~is_lower] + 1, last_index), self.weights / upper_sums, rng
        )
        draws[is_lower] = last_index - _draw_stop_indices(
            last_index - indices[is_lower], (self.weights / lower_sums)[::-1], rng
        )
        return self.min_count + draws


def _draw_stop_indices(
    start_indices: Array, stop_probabilities: Array, rng: np.random.Generator
) -> Array:
    """Draw the first index at or after each start that stops, by inverting the total hazard."""
    hazards = np.cumsum(-np.log1p(-np.minimum(stop_probabilities, _MAX_STOP_PROBABILITY)))
    thresholds = np.append(0, hazards)[start_indices] + rng.exponential(size=len(start_indices))
    return np.minimum(np.searchsorted(hazards, thresholds), len(stop_probabilities) - 1)
