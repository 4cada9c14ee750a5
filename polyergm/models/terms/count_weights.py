"""The weight functions that terms apply to a degree or to a number of shared partners."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import comb, inf


class CountWeights(ABC):
    """A function from a count to a non-negative rational weight."""

    @abstractmethod
    def compute_weight(self, count: int) -> int:
        """Return the weight of `count`, times `denominator`."""

    @property
    def denominator(self) -> int:
        return 1

    @property
    def is_monotone(self) -> bool:
        """Whether the weight is 0 at the count 0, and never decreases as the count grows."""
        return True

    def is_resolved(self, count: int) -> bool:
        """Return False if rounding hides the curvature of the weights at `count`."""
        return True


@dataclass(frozen=True)
class RangeIndicator(CountWeights):
    """The weight 1 if `start` <= count < `stop`, and 0 otherwise."""

    start: int
    stop: float = inf

    def compute_weight(self, count: int) -> int:
        return int(self.start <= count < self.stop)

    @property
    def is_monotone(self) -> bool:
        return self.start > 0 and self.stop == inf


@dataclass(frozen=True)
class BinomialWeights(CountWeights):
    """The number of subsets with `size` elements, divided by `divisor`."""

    size: int
    divisor: int = 1

    def compute_weight(self, count: int) -> int:
        return comb(count, self.size)

    @property
    def denominator(self) -> int:
        return self.divisor


@dataclass(frozen=True)
class ExcessWeights(CountWeights):
    """The weight max(count - 1, 0)."""

    def compute_weight(self, count: int) -> int:
        return max(count - 1, 0)
