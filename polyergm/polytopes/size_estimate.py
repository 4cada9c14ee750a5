"""Estimates of the size of a result, for refusing a computation that is too large to finish."""

from dataclasses import dataclass
from math import floor, log10

from polyergm.errors import LimitError

MAX_ENTRIES = 50_000_000
# A count with more digits is printed in scientific notation.
_MAX_PRINTED_DIGITS = 12
_LOG_TOLERANCE = 1e-12


@dataclass(frozen=True)
class SizeEstimate:
    """A count that is stored as its logarithm, since it can have millions of digits.

    `qualifier` precedes the count in its text, as in "up to " or "about ".
    """

    log10_count: float
    qualifier: str = "up to "
    exact_count: int | None = None

    @classmethod
    def from_count(cls, count: int, qualifier: str = "") -> SizeEstimate:
        return cls(log10(max(count, 1)), qualifier, count)

    def __str__(self) -> str:
        if self.log10_count < _MAX_PRINTED_DIGITS:
            count = round(10**self.log10_count) if self.exact_count is None else self.exact_count
            return f"{self.qualifier}{count:,}"
        mantissa = 10 ** (self.log10_count % 1)
        return f"{self.qualifier or 'about '}{mantissa:.1f}e{floor(self.log10_count)}"

    def check_limit(self, noun: str, limit: int = MAX_ENTRIES, entries_per_item: int = 1) -> None:
        """Raise LimitError if there are over `limit` items, or over MAX_ENTRIES entries in all."""
        max_count = min(limit, MAX_ENTRIES // max(entries_per_item, 1))
        if self.log10_count > log10(max(max_count, 1)) + _LOG_TOLERANCE:
            condition = f" with {entries_per_item:,} coordinates" if max_count < limit else ""
            raise LimitError(
                f"The polytope has {self} {noun}, and{condition} the limit is {max_count:,}."
            )
