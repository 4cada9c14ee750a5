"""The weights of geometrically weighted terms, as exact integers."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from math import exp, log, log1p

import numpy as np

from polyergm.models.terms.count_weights import CountWeights
from polyergm.utils.arrays import Array

# Each power of the ratio is rounded to 48 binary digits after the point.
GEOMETRIC_SCALE = 1 << 48
MAX_DECAY = 20
_MIN_TABLE_LENGTH = 64


@dataclass(frozen=True)
class GeometricWeights(CountWeights):
    """The weight 1 + r + ... + r^(k-1) of the count k, where r = 1 - exp(-decay).

    Rounding the powers, and not their sums, keeps the weights concave.
    """

    decay: float

    @property
    def denominator(self) -> int:
        return GEOMETRIC_SCALE

    def compute_weight(self, count: int) -> int:
        length = max(1 << count.bit_length(), _MIN_TABLE_LENGTH)
        return _build_weight_table(self.decay, length)[count]

    def is_resolved(self, count: int) -> bool:
        """Return whether the rounded weights are strictly concave at `count`, as the exact are."""
        if count < 2 or self.decay == 0:
            return True
        before, at, after = map(self.compute_weight, (count - 1, count, count + 1))
        return at - before > after - at > 0


@dataclass(frozen=True)
class AlternatingStarWeights(CountWeights):
    """The alternating sum of the star counts, Σ (-1 / λ)^(j - 2) C(k, j) over j >= 2.

    It is computed as λ (k - g(k)), where g has the decay log λ, so that its linear dependence on
    the number of edges and the geometrically weighted degree is exact.
    """

    ratio: float

    @cached_property
    def _exact_ratio(self) -> Fraction:
        return Fraction(str(self.ratio))

    @cached_property
    def _geometric_weights(self) -> GeometricWeights:
        return GeometricWeights(log(self.ratio))

    @property
    def denominator(self) -> int:
        return GEOMETRIC_SCALE * self._exact_ratio.denominator

    def compute_weight(self, count: int) -> int:
        difference = count * GEOMETRIC_SCALE - self._geometric_weights.compute_weight(count)
        return self._exact_ratio.numerator * difference

    def is_resolved(self, count: int) -> bool:
        return self._geometric_weights.is_resolved(count)


@lru_cache(maxsize=64)
def _build_weight_table(decay: float, length: int) -> Array:
    powers = np.zeros(length - 1)
    powers[0] = 1
    if (complement := exp(-decay)) < 1:
        powers = np.minimum.accumulate(np.exp(np.arange(length - 1) * log1p(-complement)))
    increments = np.rint(powers * GEOMETRIC_SCALE).astype(np.int64)
    return np.cumsum(np.append(0, increments).astype(object))
