"""The observed and simulated histograms of one goodness-of-fit statistic."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_count

# Counts are means or scaled subsamples, so two that differ by less than this are equal.
_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class GofComparison:
    """The observed and simulated histograms of one statistic, such as the degree.

    Attributes
    ----------
    values : ndarray of shape (n_values,)
        The values that occur in some network, in increasing order.
    observed : ndarray of shape (n_values,)
        The number of nodes, ties or pairs with each value in the data.
    simulated : ndarray of shape (n_samples, n_values)
        The same counts in each simulation.
    is_calibrated : bool
        Whether data from a correct model would resemble the simulations. False if the model has
        a parameter for each node.

    Examples
    --------
    >>> import polyergm as pe
    >>> fit = pe.fit([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)], pe.ERGM("edges"))
    >>> comparison = fit.gof(samples=20, rng=0)["degree"]
    >>> comparison.values, comparison.observed
    (array([0., 1., 2., 3., 4.]), array([0., 1., 3., 1., 0.]))
    >>> comparison.simulated.shape, comparison.envelope.shape
    ((20, 5), (2, 5))
    """

    values: Array
    observed: Array
    simulated: Array
    is_calibrated: bool = True

    @cached_property
    def envelope(self) -> Array:
        """The pointwise 2.5% and 97.5% quantiles of the simulated counts, as two rows."""
        lower = np.quantile(self.simulated, 0.025, axis=0, method="lower")
        upper = np.quantile(self.simulated, 0.975, axis=0, method="higher")
        return np.array([lower, upper])

    @property
    def is_outside_envelope(self) -> Array:
        """For each value, whether its observed count is outside the envelope."""
        lower, upper = self.envelope
        return (self.observed < lower - _TOLERANCE) | (self.observed > upper + _TOLERANCE)

    @property
    def pvalues(self) -> Array:
        """For each value, the two-sided Monte Carlo p-value of its observed count."""
        differences = self.simulated - self.observed
        upper_tail_counts = (differences >= -_TOLERANCE).sum(axis=0)
        lower_tail_counts = (differences <= _TOLERANCE).sum(axis=0)
        tail_counts = np.minimum(upper_tail_counts, lower_tail_counts)
        return np.minimum(2 * (tail_counts + 1) / (len(differences) + 1), 1)

    @cached_property
    def pvalue(self) -> float | None:
        """The Monte Carlo p-value of the whole histogram, or None unless `is_calibrated`.

        It is the fraction of all histograms, the observed one included, whose Hellinger distance
        from their centroid is at least that of the observed one.
        """
        if not self.is_calibrated:
            return None
        roots = np.sqrt(np.vstack([self.observed, self.simulated]))
        distances = ((roots - roots.mean(axis=0)) ** 2).sum(axis=1)
        return float(np.mean(distances >= distances[0] * (1 - _TOLERANCE) - _TOLERANCE))

    def summary(self) -> str:
        """Format the number of values outside the envelope, and the p-value.

        Returns
        -------
        str
            The text that follows the statistic's title in `GoodnessOfFit.summary`.

        Examples
        --------
        >>> import polyergm as pe
        >>> gof = pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)
        >>> gof["degree"].summary()
        'outside the middle 95% at 0 of 5 values.'
        """
        outside_count = self.is_outside_envelope.sum()
        value_count = format_count(len(self.values), "value")
        text = f"outside the middle 95% at {outside_count:,} of {value_count}."
        return text if self.pvalue is None else f"{text} Overall, p = {self.pvalue:.2g}."

    def to_columns(self) -> dict[str, Array]:
        """Return the comparison as table columns, with one row for each value.

        Returns
        -------
        dict of str to ndarray
            The columns ``value``, ``observed``, ``mean``, ``lower``, ``upper`` and ``pvalue``.

        Examples
        --------
        >>> import polyergm as pe
        >>> gof = pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)
        >>> gof["degree"].to_columns()["observed"]
        array([0., 2., 3., 0., 0.])
        """
        lower, upper = self.envelope
        return {
            "value": self.values,
            "observed": self.observed,
            "mean": self.simulated.mean(axis=0),
            "lower": lower,
            "upper": upper,
            "pvalue": self.pvalues,
        }

    def merge_bins(self, starts: Array) -> GofComparison:
        """Sum the counts over runs of consecutive values.

        Parameters
        ----------
        starts : ndarray of int
            The index in `values` at which each run starts, in increasing order.

        Returns
        -------
        GofComparison
            The comparison in which each run is represented by its first value.

        Examples
        --------
        >>> import polyergm as pe
        >>> gof = pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)
        >>> gof["degree"].merge_bins([0, 2]).observed
        array([2., 3.])
        """
        observed = np.add.reduceat(self.observed, starts, axis=-1)
        simulated = np.add.reduceat(self.simulated, starts, axis=-1)
        return GofComparison(self.values[starts], observed, simulated, self.is_calibrated)
