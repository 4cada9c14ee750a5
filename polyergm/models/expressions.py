"""The syntax tree of an R expression, with a precedence-climbing parser and a formatter.

Python's `ast` cannot read R: `^`, `:`, `~`, `!` and `%in%` are missing or bind differently.
"""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from math import inf

import numpy as np

from polyergm.errors import LimitError

MAX_BRACKET_DEPTH = 20
MAX_NUMBER = 10**18

_CONSTANTS: dict[str, bool | float | None] = {
    **dict.fromkeys(("TRUE", "T", "True"), True),
    **dict.fromkeys(("FALSE", "F", "False"), False),
    **dict.fromkeys(("NULL", "None")),
    "Inf": inf,
}
_BINARY_PRECEDENCE = {
    "~": 1,
    **dict.fromkeys(("|", "||"), 2),
    **dict.fromkeys(("&", "&&"), 3),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), 5),
    **dict.fromkeys(("+", "-"), 6),
    **dict.fromkeys(("*", "/"), 7),
    **dict.fromkeys(("%%", "%/%", "%in%"), 8),
    ":": 9,
    "^": 11,
}
_UNARY_PRECEDENCE = {"~": 1, "!": 4, "+": 10, "-": 10}
_TOKEN_PATTERN = re.compile(
    r"""(?P<space>\s+|\#.*)
    |(?P<string>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")
    |(?P<number>0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>[\w.]+|`[^`]+`)
    |(?P<symbol>%[^%]*%|\*\*|[=!<>]=|&&|\|\||.)""",
    re.VERBOSE,
)
_NAME_PATTERN = re.compile(r"(?![0-9]|\.[0-9])[\w.]+")
_TYPOGRAPHIC_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


@dataclass(frozen=True)
class Constant:
    """A literal, with the `text` that R prints for it."""

    value: bool | int | float | str | None
    text: str


@dataclass(frozen=True)
class Name:
    """A variable."""

    name: str


@dataclass(frozen=True)
class Call:
    """A call of a function, an operator or "(". `keywords` has a name or None for each argument."""

    function: str
    arguments: tuple[Expression, ...]
    keywords: tuple[str | None, ...] = ()

    def iter_arguments(self) -> Iterator[tuple[str | None, Expression]]:
        """Yield each argument's keyword, or None, and its expression."""
        yield from zip(self.keywords or [None] * len(self.arguments), self.arguments, strict=True)


type Expression = Constant | Name | Call


@dataclass(frozen=True)
class FormulaArgument:
    """An argument `left ~ right` or `~ right`, which is evaluated once the nodes are known."""

    left: Expression | None
    right: Expression

    def __str__(self) -> str:
        left = "" if self.left is None else format_expression(self.left)
        return f"{left}~{format_expression(self.right)}"


@dataclass(frozen=True)
class FrequencyRank:
    """The selection `LARGEST(count)` or `SMALLEST(count)` of levels, or its negative."""

    is_largest: bool
    count: int = 1
    is_excluded: bool = False

    def __str__(self) -> str:
        return (
            f"{'-' * self.is_excluded}{'LARGEST' if self.is_largest else 'SMALLEST'}({self.count})"
        )


def parse_expression(text: str) -> Expression:
    """Return the syntax tree of `text`, or raise ValueError."""
    parser = _Parser(text)
    expression = parser.parse_operators(0)
    parser.expect_token("")
    return expression


def is_name(text: str) -> bool:
    """Return whether `text` is a name without quotes, and not an operator."""
    return _NAME_PATTERN.fullmatch(text) is not None


def iter_subexpressions(expression: Expression) -> Iterator[tuple[Expression, int]]:
    """Yield `expression` and all of its parts from left to right, each with its depth."""
    stack = [(expression, 0)]
    while stack:
        part, depth = stack.pop()
        yield part, depth
        if isinstance(part, Call):
            stack += [(argument, depth + 1) for argument in reversed(part.arguments)]


def list_variable_names(expression: Expression) -> list[str]:
    """Return the name of each variable in `expression`, from left to right."""
    return [part.name for part, _ in iter_subexpressions(expression) if isinstance(part, Name)]


def format_expression(expression: Expression) -> str:
    """Return `expression` as R prints it, with no space between tokens."""
    if isinstance(expression, Constant):
        return expression.text
    if isinstance(expression, Name):
        return _format_name(expression.name)
    function = expression.function
    texts = [
        ("" if keyword is None else f"{_format_name(keyword)}=") + format_expression(argument)
        for keyword, argument in expression.iter_arguments()
    ]
    if function in _BINARY_PRECEDENCE or function in _UNARY_PRECEDENCE:
        return function.join(texts) if len(texts) > 1 else function + texts[0]
    return f"{'' if function == '(' else function}({','.join(texts)})"


def format_argument(value: float) -> str:
    """Format a number as R does in a coefficient name: the shorter notation, fixed on a tie."""
    rounded = float(f"{value:.15g}")
    fixed = np.format_float_positional(rounded, trim="-")
    return min(fixed, np.format_float_scientific(rounded, trim="-"), key=len)


def format_level(level: object) -> str:
    """Format a level as R does in a coefficient name."""
    if isinstance(level, bool):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def _build_string(value: str) -> Constant:
    """Return the literal for the string `value`."""
    return Constant(value, f'"{"".join(map(_escape_character, value))}"')


def _escape_character(character: str) -> str:
    if character in '"\\':
        return f"\\{character}"
    is_plain = character.isprintable() and ord(character) not in _TYPOGRAPHIC_QUOTES
    return character if is_plain else f"\\U{ord(character):08x}"


def _format_name(name: str) -> str:
    return name if is_name(name) and name not in _CONSTANTS else f"`{name}`"


def _parse_string(token: str) -> Constant:
    with warnings.catch_warnings():
        # An unknown escape sequence stands for itself.
        warnings.simplefilter("ignore")
        value = token[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape")
    return _build_string(value)


def _parse_number(token: str) -> Constant:
    digits = token.removesuffix("L")
    is_hexadecimal = digits[:2] in ("0x", "0X")
    value: float
    if is_hexadecimal or digits.replace("_", "").isdecimal():
        value = int(digits, 16) if is_hexadecimal else float(digits)
        if value > MAX_NUMBER:
            raise LimitError(f"An integer in the formula exceeds the limit of {MAX_NUMBER:g}.")
        value = value if is_hexadecimal else int(digits)
    else:
        value = float(digits)
    if digits != token and value <= MAX_NUMBER and value.is_integer():
        return Constant(int(value), f"{int(value)}L")
    return Constant(value, "Inf" if value == inf else format_argument(value))


class _Parser:
    """The tokens that remain to be parsed, as (kind, text), last first."""

    def __init__(self, text: str) -> None:
        matches = _TOKEN_PATTERN.finditer(text.translate(_TYPOGRAPHIC_QUOTES))
        tokens = [(match.lastgroup, match[0]) for match in matches if match.lastgroup != "space"]
        steps = ((token in ("(", "[")) - (token in (")", "]")) for _, token in tokens)
        if (depth := max(accumulate(steps), default=0)) > MAX_BRACKET_DEPTH:
            raise LimitError(
                f"The formula's brackets are nested {depth:,} deep, and the limit is "
                f"{MAX_BRACKET_DEPTH}."
            )
        self._tokens = [("end", ""), ("end", ""), *reversed(tokens)]

    def expect_token(self, text: str) -> None:
        """Consume the token `text`, or raise ValueError if another one is next."""
        if not self._accept_token(text):
            raise self._build_error()

    def parse_operators(self, min_precedence: int) -> Expression:
        """Parse an operand, and the binary operators that bind tighter than `min_precedence`."""
        left = self._parse_operand()
        while True:
            operator = self._tokens[-1][1].replace("**", "^")
            precedence = _BINARY_PRECEDENCE.get(operator, 0)
            if precedence <= min_precedence:
                return left
            self._tokens.pop()
            # Only the power is right-associative.
            left = Call(operator, (left, self.parse_operators(precedence - (operator == "^"))))

    def _build_error(self) -> ValueError:
        token = self._tokens[-1][1]
        return ValueError(f"unexpected {token!r}" if token else "unexpected end")

    def _accept_token(self, text: str) -> bool:
        is_next = self._tokens[-1][1] == text
        if is_next:
            self._tokens.pop()
        return is_next

    def _parse_operand(self) -> Expression:
        kind, token = self._tokens[-1]
        if kind == "end" or (kind == "symbol" and token not in ("(", "[", *_UNARY_PRECEDENCE)):
            raise self._build_error()
        self._tokens.pop()
        if kind == "string":
            return _parse_string(token)
        if kind == "number":
            return _parse_number(token)
        if token in _UNARY_PRECEDENCE:
            return Call(token, (self.parse_operators(_UNARY_PRECEDENCE[token]),))
        if token == "(":
            inner = self.parse_operators(0)
            self.expect_token(")")
            return Call("(", (inner,))
        if token == "[":
            return self._parse_call("c", "]")
        if is_name(token) and self._accept_token("("):
            return self._parse_call(token, ")")
        return Constant(_CONSTANTS[token], token) if token in _CONSTANTS else Name(token.strip("`"))

    def _parse_call(self, function: str, closing_token: str) -> Call:
        arguments, keywords = [], []
        while not self._accept_token(closing_token):
            keyword = None
            if self._tokens[-1][0] in ("name", "string") and self._tokens[-2][1] == "=":
                keyword = self._tokens.pop()[1].strip("`'\"")
                self._tokens.pop()
            keywords.append(keyword)
            arguments.append(self.parse_operators(0))
            if self._tokens[-1][1] != closing_token:
                self.expect_token(",")
        return Call(function, tuple(arguments), tuple(keywords) if any(keywords) else ())
