"""The values of a node or pair covariate, as exact integers and as scaled floats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyergm.data.rationals import to_common_denominator, to_real_array
from polyergm.errors import LimitError
from polyergm.utils.arrays import (
    Array,
    ceil_to_power_of_two,
    divide_to_float,
    get_max_abs,
    promote_dtype,
)
from polyergm.utils.formatting import format_label

# A coefficient's variance scales as the inverse square of this magnitude, and must fit in a float.
MAX_COVARIATE_MAGNITUDE = 10**140
# A float64 represents every integer below this bound exactly.
_FLOAT_INTEGER_BOUND = 2**53


def check_covariate_scale(name: object, denominator: int, float_scale: int) -> None:
    """Raise LimitError if the magnitude `float_scale / denominator` is too large or too small."""
    is_too_large = float_scale > denominator * MAX_COVARIATE_MAGNITUDE
    is_too_small = denominator > float_scale * MAX_COVARIATE_MAGNITUDE
    if is_too_large or is_too_small:
        raise LimitError(
            f"The magnitude of {format_label(repr(name))} is outside the limits of "
            f"{1 / MAX_COVARIATE_MAGNITUDE:g} to {MAX_COVARIATE_MAGNITUDE:g}. Give its values in "
            "other units."
        )


@dataclass(frozen=True, eq=False)
class Covariate:
    """A covariate whose values are `numerators / denominator`.

    `float_values` is `numerators / float_scale`, or None if floats would round it. The scale is a
    power of two, so that dividing by it is exact.
    """

    numerators: Array
    denominator: int
    float_scale: int
    float_values: Array | None

    @classmethod
    def from_values(
        cls, values: Any, name: str, compute_bound: Callable[[Array], int] = get_max_abs
    ) -> Covariate:
        """Convert `values`. `compute_bound` maps their numerators to a bound on a tie's value."""
        real_values = to_real_array(values, name)
        (numerators,), denominator = to_common_denominator([real_values])
        is_float = real_values.dtype.kind == "f"
        return cls.from_numerators(numerators, denominator, name, compute_bound, is_float)

    @classmethod
    def from_numerators(
        cls,
        numerators: Array,
        denominator: int,
        name: str,
        compute_bound: Callable[[Array], int],
        is_float: bool = False,
    ) -> Covariate:
        """Scale exact values. `is_float` says that a float represents each numerator exactly."""
        numerators = promote_dtype(numerators, 4 * get_max_abs(numerators))
        float_scale = ceil_to_power_of_two(compute_bound(numerators))
        check_covariate_scale(name, denominator, float_scale)
        float_values = None
        if is_float or get_max_abs(numerators) < _FLOAT_INTEGER_BOUND:
            float_values = divide_to_float(numerators, float_scale)
        return cls(numerators, denominator, float_scale, float_values)

    @classmethod
    def from_scales(cls, denominator: int = 1, float_scale: int = 1) -> Covariate:
        """Return only the scales, for a block whose entries compute their own values."""
        return cls(np.zeros(0, np.int64), denominator, float_scale, None)

    def combine_values(
        self, combine: Callable[..., Array], index_arrays: Sequence[Array], exact: bool
    ) -> Array:
        """Return `combine` of the values at each of `index_arrays`, as numerators or as floats."""
        if self.float_values is not None and not exact:
            return combine(*(self.float_values[indices] for indices in index_arrays))
        numerators = combine(*(self.numerators[indices] for indices in index_arrays))
        return numerators if exact else divide_to_float(numerators, self.float_scale)


def compute_range(integers: Array) -> int:
    """Return the maximum minus the minimum of `integers`, or 0 if there are none."""
    return int(integers.max()) - int(integers.min()) if integers.size else 0
