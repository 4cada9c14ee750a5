"""The validation of the arguments that dependent terms share."""

from numbers import Real
from typing import Any

from polyergm.errors import InputError, LimitError
from polyergm.models.adjacency import PathType
from polyergm.models.terms.geometric_weights import MAX_DECAY, GeometricWeights
from polyergm.utils.formatting import format_label

MAX_ORDER = 200
MAX_LEVELS = 200
_DIRECTED_PATH_TYPES = ("OTP", "ITP", "RTP", "OSP", "ISP")


def list_values(argument: Any) -> list[Any]:
    """Return a scalar or a list as a list, in which floats that are whole numbers are integers."""
    values = argument if isinstance(argument, list) else [argument]
    return [
        int(value) if type(value) is float and value.is_integer() else value for value in values
    ]


def validate_orders(term_name: str, argument: Any, minimum: int) -> list[int]:
    """Return an integer or a list of integers as a list, each from `minimum` to MAX_ORDER."""
    orders = list_values(argument)
    if not orders or not all(type(k) is int and minimum <= k <= MAX_ORDER for k in orders):
        raise InputError(
            f"The argument of {term_name} must be whole numbers from {minimum} to {MAX_ORDER}, got "
            f"{format_label(argument)}."
        )
    return orders


def validate_level_count(term_name: str, level_count: int) -> None:
    """Raise LimitError if a term with a coefficient for each level has too many levels."""
    if level_count > MAX_LEVELS:
        raise LimitError(
            f"In {term_name}, the attribute must have at most {MAX_LEVELS} levels, got "
            f"{level_count:,}. Select some with levels=."
        )


def validate_flag(term_name: str, parameter: str, value: Any) -> bool:
    """Return `value`, or raise InputError unless it is a boolean."""
    if not isinstance(value, bool):
        raise InputError(
            f"In {term_name}, {parameter}= must be TRUE or FALSE, got {format_label(repr(value))}."
        )
    return value


def validate_fixed_parameter(
    term_name: str, parameter: str, value: Any, fixed: Any, bounds: tuple[float, float]
) -> float:
    """Return a curved term's parameter, or raise InputError unless it is fixed and in `bounds`."""
    minimum, maximum = bounds
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if fixed is not True:
        example = format_label(value) if is_number else minimum + 0.5
        raise InputError(
            f"Without fixed=TRUE, {term_name} is a curved term whose {parameter} R estimates, and "
            f"here the {parameter} is not estimated. To fix the {parameter}, write "
            f"{term_name}({example}, fixed=TRUE)."
        )
    if not (is_number and minimum <= value <= maximum):
        raise InputError(
            f"In {term_name}, {parameter}= must be a number from {minimum:,} to {maximum:,}, got "
            f"{format_label(value)}."
        )
    return float(value)


def parse_decay(term_name: str, decay: Any, fixed: Any) -> GeometricWeights:
    """Return the weights of a geometrically weighted term, whose `decay` must be `fixed`."""
    return GeometricWeights(
        validate_fixed_parameter(term_name, "decay", decay, fixed, (0, MAX_DECAY))
    )


def parse_path_type(term_name: str, argument: Any, is_directed: bool) -> PathType:
    """Return the path type that `type=` names. It has no effect on an undirected network."""
    name = argument.upper() if isinstance(argument, str) else None
    if name not in (_DIRECTED_PATH_TYPES if is_directed else PathType.__members__):
        raise InputError(
            f"In {term_name}, type= must be one of {', '.join(_DIRECTED_PATH_TYPES)}, got "
            f"{format_label(repr(argument))}."
        )
    return PathType[str(name)] if is_directed else PathType.UTP
