"""Formatting of parsed formulas as text that parses to the same values."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from polyergm.models.expressions import FormulaArgument, FrequencyRank
from polyergm.models.formula import INTERACTION, TermCall

_CONSTANT_NAMES = {True: "TRUE", False: "FALSE", None: "NULL"}
# Quotes end a string, and the parser converts typographic ones before it reads escapes.
_ESCAPED_CHARACTERS = "'\"\\\u2018\u2019\u201c\u201d"
_MIN_RANGE_LENGTH = 3


def format_formula(calls: Iterable[TermCall]) -> str:
    """Return the formula that is the sum of `calls`."""
    return " + ".join(map(_format_call, calls))


def _format_call(call: TermCall) -> str:
    if call.name == INTERACTION:
        return INTERACTION.join(f"({format_formula(side)})" for side in call.arguments)
    arguments = list(map(format_value, call.arguments))
    arguments += [f"{name}={format_value(value)}" for name, value in call.keywords.items()]
    return f"{call.name}({', '.join(arguments)})" if arguments else call.name


def format_value(value: Any) -> str:
    """Return a parsed argument in R's syntax."""
    if value is None or isinstance(value, bool):
        return _CONSTANT_NAMES[value]
    if isinstance(value, str):
        return f"'{''.join(map(_escape_character, value))}'"
    if isinstance(value, TermCall):
        return _format_call(value)
    if isinstance(value, FormulaArgument | FrequencyRank):
        return str(value)
    if isinstance(value, tuple):
        entries = [entry for row in value for entry in row]
        return f"matrix({format_value(entries)}, {len(value)}, byrow=TRUE)"
    if not isinstance(value, list):
        return repr(value).replace("inf", "Inf")
    is_integer_list = all(type(item) is int for item in value)
    items = _iter_ranges(value) if is_integer_list else map(format_value, value)
    # Without spaces, a rewritten formula is rarely longer than the original, which has a limit.
    return f"c({','.join(items)})"


def _escape_character(character: str) -> str:
    if character.isprintable() and character not in _ESCAPED_CHARACTERS:
        return character
    return f"\\U{ord(character):08x}"


def _iter_ranges(integers: list[int]) -> Iterator[str]:
    """Yield the integers as text, with each run of consecutive absolute values as `a:b`."""

    def get_run_key(item: tuple[int, int]) -> tuple[bool, int]:
        index, integer = item
        return integer < 0, abs(integer) - index

    for _, items in groupby(enumerate(integers), get_run_key):
        run = [integer for _, integer in items]
        if len(run) >= _MIN_RANGE_LENGTH:
            yield f"{run[0]}:{run[-1]}"
        else:
            yield from map(str, run)
