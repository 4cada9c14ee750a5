"""The importance-sampling estimate of the likelihood, and the trust region for its steps."""

from functools import cached_property

import numpy as np

from polyergm.mle.dependent.stratified_sampler import StratifiedSample
from polyergm.mle.dependent.tilting import TiltedDistribution, match_moments
from polyergm.utils.arrays import Array

INITIAL_TRUST_RADIUS = 4.0
_MAX_TRUST_RADIUS = 100
_EXPANSION_FACTOR = 1.6
_MAX_PENALTY_UPDATES = 12
# The maximum length of a step, relative to the rejected step that precedes it.
_BACKTRACKING_FACTOR = 0.7


class ImportanceSample:
    """The statistics of one sampler run, minus `target`, as a weighted sample of all graphs."""

    def __init__(self, sample: StratifiedSample, target: Array) -> None:
        self.stratified_sample = sample
        self.theta = sample.theta
        self.points_by_sweep = sample.statistics - target
        self.points = self.points_by_sweep.reshape(-1, len(target))
        self.sweep_count = len(self.points_by_sweep)
        self._target_score = sample.theta @ target
        record_log_weights = sample.compute_log_weights(sample.mean_log_weights)
        self.log_weights = (
            np.tile(record_log_weights, self.sweep_count)
            - np.log(self.sweep_count)
            - self._target_score
        )
        self.loglik = self._target_score - sample.log_partition
        log_partitions = np.logaddexp.reduce(sample.log_stratum_weights, axis=1)
        self.loglik_error = float(log_partitions.std(ddof=1) / np.sqrt(self.sweep_count))
        self._residuals = self._subtract_stratum_means()

    @cached_property
    def mean(self) -> Array:
        return TiltedDistribution(self.points, self.log_weights, np.zeros_like(self.theta)).mean

    def compute_within_covariance(self, tilt: Array | None = None) -> Array:
        """Compute the within-stratum covariance, after reweighting by `tilt`.

        Reweighting is reliable for tilts that are short in the norm that this matrix defines.
        """
        if tilt is None:
            tilt = np.zeros_like(self.theta)
        probabilities = TiltedDistribution(self.points, self.log_weights, tilt).probabilities
        return self._residuals.T @ (self._residuals * probabilities[:, None])

    def compute_step_norm(self, tilt: Array) -> float:
        """Return the norm of `tilt` under the within-stratum covariances at both of its ends."""
        metric = self.compute_within_covariance() + self.compute_within_covariance(tilt)
        return float(tilt @ metric @ tilt) ** 0.5

    def estimate_mc_errors(self, tilt: Array, covariance: Array) -> tuple[Array, float]:
        """Estimate the Monte Carlo errors of `theta + tilt` and of its log-likelihood.

        They come from the variation between sweeps. `covariance` is the inverse information.
        """
        sample = self.stratified_sample
        log_weights = sample.compute_log_weights(sample.log_stratum_weights) - self._target_score
        sweeps = [
            TiltedDistribution(points, sweep_log_weights, tilt)
            for points, sweep_log_weights in zip(self.points_by_sweep, log_weights, strict=True)
        ]
        estimates = np.array([[*sweep.mean @ covariance, sweep.log_partition] for sweep in sweeps])
        variances = estimates.var(axis=0, ddof=1) / len(sweeps)
        # Hysteresis between upward and downward sweeps is a bias, and does not average out.
        hysteresis = (estimates[::2] - estimates[1::2]).mean(axis=0) / 2
        errors = np.sqrt(variances + np.maximum(hysteresis**2 - 4 * variances, 0))
        return errors[:-1], float(errors[-1])

    def _subtract_stratum_means(self) -> Array:
        _, strata = np.unique(self.stratified_sample.edge_counts, return_inverse=True)
        stratum_starts = np.flatnonzero(np.diff(strata, prepend=-1))
        stratum_sums = np.add.reduceat(self.points_by_sweep.mean(axis=0), stratum_starts)
        stratum_means = stratum_sums / np.bincount(strata)[:, None]
        return (self.points_by_sweep - stratum_means[strata]).reshape(self.points.shape)


class TrustRegion:
    """A trust region about the parameters of the best importance sample so far.

    A known graph or a rejected step can reveal a mode that the best sample lacks. Each is kept as
    a support point, whose weight is a lower bound on that mode's weight at any parameters.
    """

    def __init__(self, basis: Array, known_points: Array) -> None:
        self.basis = basis
        self.trust_radius = INITIAL_TRUST_RADIUS
        self._support_points = known_points
        self._support_entropies = np.zeros(len(known_points))
        self._rejected_step: Array | None = None

    def propose_step(self, best: ImportanceSample) -> tuple[Array, float]:
        """Return a step from `best.theta`, and its predicted gain in log-likelihood."""
        points = np.vstack([best.points, self._support_points])
        support_log_weights = self._support_entropies + self._support_points @ best.theta
        log_weights = np.append(best.log_weights, support_log_weights)
        within_covariance = best.compute_within_covariance()
        penalty = 1 / self.trust_radius
        for _ in range(_MAX_PENALTY_UPDATES):
            step = match_moments(points, log_weights, self.basis, penalty * within_covariance).tilt
            step_norm = best.compute_step_norm(step)
            if step_norm <= self.trust_radius:
                break
            penalty *= max(step_norm / self.trust_radius, 2)
        if self._rejected_step is not None:
            scales = np.abs(best.points).max(axis=0)
            max_length = _BACKTRACKING_FACTOR * (np.abs(self._rejected_step) @ scales)
            step = step * min(max_length / max(np.abs(step) @ scales, 1e-300), 1)
        predicted_loglik = -TiltedDistribution(best.points, best.log_weights, step).log_partition
        return step, predicted_loglik - best.loglik

    def reject_step(self, best: ImportanceSample, sample: ImportanceSample) -> None:
        """Halve the radius, and keep the mean of the rejected `sample` as a support point."""
        self._rejected_step = sample.theta - best.theta
        self.trust_radius /= 2
        entropy = -sample.loglik - 2 * sample.loglik_error - sample.theta @ sample.mean
        self._support_points = np.vstack([self._support_points, sample.mean])
        self._support_entropies = np.append(self._support_entropies, max(entropy, 0))

    def accept_step(self, expand: bool) -> None:
        self._rejected_step = None
        if expand:
            self.trust_radius = min(self.trust_radius * _EXPANSION_FACTOR, _MAX_TRUST_RADIUS)


def should_reject_step(
    best: ImportanceSample, sample: ImportanceSample, predicted_gain: float
) -> bool:
    """Return whether `sample` has a lower log-likelihood than `best`, or an impossibly high one.

    The log-likelihood is concave and negative, which bounds the gain from above.
    """
    sample_error = min(sample.loglik_error, 0.5 + abs(predicted_gain) / 4)
    tolerance = 0.5 + 4 * (sample_error + best.loglik_error)
    max_gain = min(-best.mean @ (sample.theta - best.theta), -best.loglik)
    return not -tolerance <= sample.loglik - best.loglik <= max_gain + tolerance + 10
