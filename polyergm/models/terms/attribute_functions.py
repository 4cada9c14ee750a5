"""The functions that an attribute expression can call, on a vector with a value for each node.

Numbers are exact rationals, so that centring or scaling an attribute keeps the equalities among
its sums, on which a face depends. Only a function without a rational result rounds, to a float.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from polyergm.data.rationals import to_common_denominator, to_real_array
from polyergm.models.expressions import format_level
from polyergm.utils.arrays import Array, get_max_abs

# A result with longer integers is rounded to floats.
_MAX_EXACT_BITS = 400
_MAX_EXACT_POWER = 10


@dataclass(frozen=True, eq=False)
class RationalVector:
    """The numbers `numerators / denominator`, where the numerators are Python integers."""

    numerators: Array
    denominator: int

    @classmethod
    def from_values(cls, values: Any, name: str = "") -> Self:
        """Convert finite numbers, reading a float as the simple fraction that it rounds, if any."""
        (numerators,), denominator = to_common_denominator([to_real_array(values, name)])
        return cls(numerators.astype(object), denominator)

    def to_floats(self) -> Array:
        return np.asarray(self.numerators / self.denominator, float)


# Truth values are an array of booleans, and text is an array of objects. A constant has length 1.
type Vector = RationalVector | Array


def is_text(vector: Vector) -> bool:
    """Return whether `vector` holds text, and not numbers or truth values."""
    return not isinstance(vector, RationalVector) and vector.dtype == object


def to_vector(values: Sequence[Any], name: str = "") -> Vector:
    """Return `values` as truth values or numbers if all are, and otherwise as text."""
    value_types = set(map(type, values))
    if value_types == {bool}:
        return np.array(values, bool)
    if value_types <= {bool, int, float}:
        return RationalVector.from_values(values, name)
    return np.array(list(map(format_level, values)), object)


def to_numbers(vector: Vector) -> RationalVector:
    """Return `vector` as numbers, with TRUE as 1, or raise ValueError for text."""
    if isinstance(vector, RationalVector):
        return vector
    if is_text(vector):
        raise ValueError(f"{vector[0]!r} is not a number")
    return RationalVector(vector.astype(np.int64).astype(object), 1)


def to_values(vector: Vector) -> list[Any]:
    """Return the entries of `vector` as Python values."""
    if not isinstance(vector, RationalVector):
        return list(vector.tolist())
    return list((vector.numerators if vector.denominator == 1 else vector.to_floats()).tolist())


def _to_text(vector: Vector) -> Array:
    return np.array(list(map(format_level, to_values(vector))), object)


def _to_truth_values(vector: Vector) -> Array:
    return np.asarray(to_numbers(vector).numerators != 0)


def _reduce_fraction(numerators: Array, denominator: int) -> RationalVector:
    """Return the numbers in lowest terms, or rounded if their integers are too long."""
    divisor = math.gcd(denominator, *numerators.tolist())
    result = RationalVector(numerators // divisor, denominator // divisor)
    if max(get_max_abs(result.numerators), result.denominator).bit_length() > _MAX_EXACT_BITS:
        return _apply_float_function(np.asarray, result)
    return result


def _apply_float_function(function: Callable[..., Any], *vectors: Vector) -> RationalVector:
    with np.errstate(all="ignore"):
        result = np.atleast_1d(function(*(to_numbers(vector).to_floats() for vector in vectors)))
    if not np.isfinite(result).all():
        raise ValueError(f"a value is {result[~np.isfinite(result)][0]}, and must be finite")
    return RationalVector.from_values(result)


def _combine_numerators(function: Callable[..., Any], *vectors: Vector) -> RationalVector:
    """Apply a positively homogeneous `function` exactly, over a common denominator."""
    numbers = list(map(to_numbers, vectors))
    denominator = math.lcm(*(item.denominator for item in numbers))
    result = function(*(item.numerators * (denominator // item.denominator) for item in numbers))
    return _reduce_fraction(np.array(result, object, ndmin=1), denominator)


def _add(*vectors: Vector) -> RationalVector:
    return _combine_numerators(operator.add if len(vectors) > 1 else operator.pos, *vectors)


def _subtract(*vectors: Vector) -> RationalVector:
    return _combine_numerators(operator.sub if len(vectors) > 1 else operator.neg, *vectors)


def _multiply(first: Vector, second: Vector) -> RationalVector:
    left, right = to_numbers(first), to_numbers(second)
    return _reduce_fraction(
        left.numerators * right.numerators, left.denominator * right.denominator
    )


def _divide(first: Vector, second: Vector) -> RationalVector:
    divisor = to_numbers(second)
    if len(divisor.numerators) > 1 or not (numerator := divisor.numerators[0]):
        return _apply_float_function(np.divide, first, second)
    signed_denominator = divisor.denominator if numerator > 0 else -divisor.denominator
    return _multiply(first, RationalVector(np.array([signed_denominator], object), abs(numerator)))


def _raise_to_power(first: Vector, second: Vector) -> RationalVector:
    base, exponents = to_numbers(first), to_values(to_numbers(second))
    if len(exponents) > 1 or exponents[0] not in range(_MAX_EXACT_POWER + 1):
        return _apply_float_function(np.power, first, second)
    exponent = int(exponents[0])
    return _reduce_fraction(base.numerators**exponent, base.denominator**exponent)


def _compute_log(x: Vector, base: Vector | None = None) -> RationalVector:
    if base is None:
        return _apply_float_function(np.log, x)
    # The dedicated functions are exact at the powers of their base.
    function = {(2,): np.log2, (10,): np.log10}.get(tuple(to_values(base)))
    if function is not None:
        return _apply_float_function(function, x)
    return _apply_float_function(lambda values, bases: np.log(values) / np.log(bases), x, base)


def _compute_mean(x: Vector) -> RationalVector:
    numbers = to_numbers(x)
    total = np.array([numbers.numerators.sum()], object)
    return _reduce_fraction(total, numbers.denominator * len(numbers.numerators))


def _compute_median(x: Vector) -> RationalVector:
    numbers = to_numbers(x)
    ordered = np.sort(numbers.numerators)
    middle = ordered[[(len(ordered) - 1) // 2, len(ordered) // 2]]
    return _compute_mean(RationalVector(middle, numbers.denominator))


def _compute_deviation(x: Vector) -> RationalVector:
    if len(to_numbers(x).numerators) < 2:
        raise ValueError("a standard deviation needs two values")
    return _apply_float_function(partial(np.std, ddof=1), x)


def _standardize(x: Vector) -> RationalVector:
    return _divide(_subtract(x, _compute_mean(x)), _compute_deviation(x))


def _to_comparable_arrays(*vectors: Vector) -> list[Array]:
    """Return text if any vector is text, as R coerces, and otherwise floats, as R compares."""
    if any(map(is_text, vectors)):
        return list(map(_to_text, vectors))
    return [to_numbers(vector).to_floats() for vector in vectors]


def _compare_values(function: Callable[..., Any], first: Vector, second: Vector) -> Array:
    if function not in (operator.eq, operator.ne):
        # The order of text depends on the locale.
        first, second = to_numbers(first), to_numbers(second)
    return np.asarray(function(*_to_comparable_arrays(first, second)))


def _find_members(x: Vector, table: Vector) -> Array:
    values, members = _to_comparable_arrays(x, table)
    return np.fromiter(map(set(members.tolist()).__contains__, values.tolist()), bool)


def _combine_truth_values(function: Callable[..., Array], *vectors: Vector) -> Array:
    return function(*map(_to_truth_values, vectors))


def _choose_values(test: Vector, yes: Vector, no: Vector) -> Vector:
    condition = _to_truth_values(test)
    if len(condition) == 1:
        raise ValueError("the condition must have a value for each node")
    if is_text(yes) or is_text(no):
        return np.where(condition, _to_text(yes), _to_text(no))
    if isinstance(yes, RationalVector) or isinstance(no, RationalVector):
        return _combine_numerators(partial(np.where, condition), yes, no)
    return np.where(condition, yes, no)


def paste_vectors(*vectors: Vector, sep: Vector | None = None) -> Array:
    """Return R's `paste`: each node's values as text, joined by `sep` or by a space."""
    separator = " " if sep is None else _to_text(sep)[0]
    return reduce(lambda left, right: left + separator + right, map(_to_text, vectors))


def _apply_unary(apply: Callable[..., Vector], function: Callable[..., Any], x: Vector) -> Vector:
    """Call `apply` with one vector, since NumPy would write its result into a second one."""
    return apply(function, x)


_FLOAT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "sign": np.sign,
    "floor": np.floor,
    "ceiling": np.ceil,
    "round": np.rint,
    "as.integer": np.trunc,
}
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# The functions whose value at one node depends on the other nodes.
AGGREGATE_FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "mean": _compute_mean,
    "median": _compute_median,
    "sd": _compute_deviation,
    "scale": _standardize,
    "min": partial(_apply_unary, _combine_numerators, np.min),
    "max": partial(_apply_unary, _combine_numerators, np.max),
}
FUNCTIONS: dict[str, Callable[..., Vector]] = {
    "(": lambda x: x,
    "I": lambda x: x,
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "^": _raise_to_power,
    "%%": partial(_apply_float_function, np.mod),
    "%/%": partial(_apply_float_function, np.floor_divide),
    "%in%": _find_members,
    "!": partial(_combine_truth_values, np.logical_not),
    "&": partial(_combine_truth_values, np.logical_and),
    "|": partial(_combine_truth_values, np.logical_or),
    **{name: partial(_compare_values, function) for name, function in _COMPARISONS.items()},
    "log": _compute_log,
    "abs": partial(_apply_unary, _combine_numerators, np.abs),
    **{
        name: partial(_apply_unary, _apply_float_function, function)
        for name, function in _FLOAT_FUNCTIONS.items()
    },
    "pmin": partial(_combine_numerators, lambda *arrays: reduce(np.minimum, arrays)),
    "pmax": partial(_combine_numerators, lambda *arrays: reduce(np.maximum, arrays)),
    "ifelse": _choose_values,
    "paste": paste_vectors,
    "as.numeric": to_numbers,
    "as.character": _to_text,
    **AGGREGATE_FUNCTIONS,
}
