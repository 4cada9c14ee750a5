"""The values of a term's arguments, and R's rules for matching them to parameters."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from keyword import iskeyword
from typing import Any

from polyergm.errors import InputError, LimitError
from polyergm.models.expressions import (
    MAX_NUMBER,
    Call,
    Constant,
    Expression,
    FormulaArgument,
    FrequencyRank,
    Name,
    format_expression,
    format_level,
    iter_subexpressions,
)
from polyergm.utils.formatting import format_label

MAX_VALUES = 10_000
MAX_ARGUMENT_DEPTH = 50

_ARITHMETIC_FUNCTIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": math.pow,
    "log": math.log,
    "exp": math.exp,
    "sqrt": math.sqrt,
}
_RANK_NAMES = ("LARGEST", "SMALLEST")

# A matrix in a formula is a tuple of rows, so that it is not mistaken for a list.
type Matrix = tuple[tuple[Any, ...], ...]


def evaluate_arguments(call: Call) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Return the positional and the keyword arguments of `call`.

    Keywords become Python names: `sign.action` is `sign_action`, and `from` is `from_`.
    """
    if max(depth for _, depth in iter_subexpressions(call)) > MAX_ARGUMENT_DEPTH:
        raise LimitError(
            f"An argument of {format_label(call.function)} is nested past the limit of "
            f"{MAX_ARGUMENT_DEPTH} operations."
        )
    positional, keywords, value_count = [], {}, 0
    for keyword, argument in call.iter_arguments():
        if keyword is None:
            positional.append(value := evaluate_argument(argument))
            # Checking as the lists arrive bounds the memory of a long c(...).
            value_count += len(value) if isinstance(value, list) else 0
            _validate_value_count(value_count)
            continue
        name = f"{keyword}_" if iskeyword(keyword) else keyword.replace(".", "_")
        if name in keywords:
            raise InputError(
                f"In {format_label(call.function)}, {format_label(keyword)}= is given twice."
            )
        keywords[name] = evaluate_argument(argument)
    return tuple(positional), keywords


def match_arguments(
    parameters: Sequence[str], positional: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Return the surplus positional arguments, and all others by parameter name.

    As in R, keywords are matched first, and positional arguments fill the other `parameters`.
    """
    free_parameters = [name for name in parameters if name not in keywords]
    matched = dict(zip(free_parameters, positional, strict=False))
    return list(positional[len(matched) :]), {**matched, **keywords}


def evaluate_argument(expression: Expression) -> Any:
    """Return a constant, a list or a matrix of constants, a FrequencyRank or a FormulaArgument.

    A bare name, and `~name`, stand for that name in quotes.
    """
    match expression:
        case Constant(value):
            return value
        case Name(name) if name in _RANK_NAMES:
            return FrequencyRank(name == "LARGEST")
        case Name(name):
            return name
        case Call("~", (Name(name),)) if name not in _RANK_NAMES:
            return name
        case Call("~", (right,)):
            return FormulaArgument(None, right)
        case Call("~", (left, right)):
            return FormulaArgument(left, right)
        case Call("c", items, ()) if any(
            isinstance(item, Call) and item.function == "I" for item in items
        ):
            raise InputError(
                f"In {format_label(format_expression(expression))}, R ignores I() and reads "
                "indices. To select by value, put it outside, as in I(c(7, 2))."
            )
    positional, keywords = evaluate_arguments(expression)
    try:
        return _apply_function(expression.function, positional, keywords)
    except InputError:
        raise
    except ArithmeticError, TypeError, ValueError:
        text = format_label(format_expression(expression))
        raise InputError(
            f"In the formula, {text} is not a name, a number or a list of them. A function of "
            "attributes starts with ~, as in nodecov(~log(x))."
        ) from None


def _apply_function(function: str, positional: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """Return the value of a call on constants, or raise TypeError if it is not supported."""
    if function in _CONSTRUCTORS:
        constructor, parameters = _CONSTRUCTORS[function]
        surplus, matched = match_arguments(parameters, positional, keywords)
        return constructor(*surplus, **matched)
    if keywords:
        raise TypeError(function)
    match function, positional:
        case ("(", [value]) | ("+", [int() | float() as value]):
            return value
        case "c", _:
            return _flatten_values(positional)
        case "I", _ if len(positional) == 1:
            return list(map(format_level, _flatten_values(positional)))
        case ":", [start, stop]:
            return _build_sequence(start, stop)
        case "-", [FrequencyRank(is_largest, count, is_excluded)]:
            return FrequencyRank(is_largest, count, not is_excluded)
        case "-", [list() as values]:
            return [-value for value in values]
        case "-", [int() | float() as value]:
            return -value
        case "!", [value]:
            return _negate_truth_values(value)
        case "LARGEST" | "SMALLEST", [int() as count] if count > 0:
            return FrequencyRank(function == "LARGEST", count)
    is_numeric = all(isinstance(value, int | float) for value in positional)
    if function not in _ARITHMETIC_FUNCTIONS or not is_numeric:
        raise TypeError(function)
    result = float(_ARITHMETIC_FUNCTIONS[function](*positional))
    if math.isnan(result):
        raise ValueError(function)
    return int(result) if result.is_integer() and abs(result) <= MAX_NUMBER else result


def _validate_value_count(count: int) -> None:
    if count > MAX_VALUES:
        raise LimitError(f"A list in the formula exceeds the limit of {MAX_VALUES:,} values.")


def _flatten_values(values: Iterable[Any]) -> list[Any]:
    """Concatenate constants, lists and ranges into one list, as R's c() does."""
    flat_values: list[Any] = []
    for value in values:
        if not isinstance(value, list | range | str | int | float | None):
            raise TypeError(value)
        items = value if isinstance(value, list | range) else [value]
        _validate_value_count(len(flat_values) + len(items))
        flat_values += items
    return flat_values


def _negate_truth_values(value: Any) -> Any:
    """Return R's `!value`, for a number or for each entry of a list or a matrix."""
    if isinstance(value, list | tuple):
        return type(value)(map(_negate_truth_values, value))
    if not isinstance(value, int | float):
        raise TypeError(value)
    return not value


def _build_sequence(from_: int, to: int, by: int | None = None) -> list[int]:
    """Return R's `seq` of integers."""
    direction = 1 if from_ <= to else -1
    return _flatten_values([range(from_, to + direction, direction if by is None else by)])


def _repeat_values(x: Any, times: int) -> list[Any]:
    """Return R's `rep`."""
    values = _flatten_values([x])
    _validate_value_count(len(values) * operator.index(times))
    return values * times


def _build_matrix(
    data: Any, nrow: int | None = None, ncol: int | None = None, byrow: bool = False
) -> Matrix:
    """Return R's `matrix` of one value, or of a value for each entry."""
    values = _flatten_values([data])
    row_count = operator.index(len(values) // (ncol or 1) if nrow is None else nrow)
    column_count = operator.index(len(values) // row_count if ncol is None else ncol)
    if min(row_count, column_count) < 1 or len(values) not in (1, row_count * column_count):
        raise ValueError(data)
    values = _repeat_values(values, row_count * column_count // len(values))
    return tuple(
        tuple(values[row * column_count :][:column_count] if byrow else values[row::row_count])
        for row in range(row_count)
    )


def _build_diagonal_matrix(x: Any = 1, nrow: int | None = None) -> Matrix:
    """Return R's `diag(size)` or `diag(value, size)`."""
    value, size = (1, x) if nrow is None else (x, nrow)
    if not isinstance(value, int | float) or operator.index(size) < 1:
        raise ValueError(x)
    _validate_value_count(size**2)
    zero = type(value)(0)
    return tuple(
        tuple(value if row == column else zero for column in range(size)) for row in range(size)
    )


_CONSTRUCTORS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "seq": (_build_sequence, ("from_", "to", "by")),
    "rep": (_repeat_values, ("x", "times")),
    "matrix": (_build_matrix, ("data", "nrow", "ncol", "byrow")),
    "diag": (_build_diagonal_matrix, ("x", "nrow")),
}
