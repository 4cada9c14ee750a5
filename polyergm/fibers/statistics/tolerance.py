"""The tolerance within which a value of the test statistic equals the observed one."""

import numpy as np

from polyergm.utils.arrays import Array

_RELATIVE_TOLERANCE = 1e-9
_ROUNDING_ERROR = 1e-13
_MAX_RANGE_FRACTION = 1e-6
_MAX_EXACT_INTEGER = 2**53


def compute_tolerance(
    values: Array, weights: Array | None, observed: float, fit_error: float
) -> float:
    """Return a tolerance that covers rounding, at any scale of the statistic.

    `fit_error` is the absolute error of a statistic that comes from an iterative fit, or 0.
    """
    relative_tolerance = _RELATIVE_TOLERANCE * abs(observed)
    if fit_error:
        return max(relative_tolerance, fit_error)
    magnitudes = np.abs(values)
    if magnitudes.max() < _MAX_EXACT_INTEGER and not (values % 1).any():
        return 0.0
    # A 0 that comes from cancellation is rounding noise, far below all the other values.
    scale = np.quantile(magnitudes, 0.75, weights=weights, method="inverted_cdf")
    noise = _ROUNDING_ERROR * scale
    is_noise = magnitudes <= noise
    if abs(observed) <= noise and (is_noise | (magnitudes > _MAX_RANGE_FRACTION * scale)).all():
        return float(2 * noise)
    # A large constant offset must not merge distinct values.
    tolerance = min(relative_tolerance, _MAX_RANGE_FRACTION * np.ptp(values))
    return float(max(tolerance, _ROUNDING_ERROR * abs(observed)))
