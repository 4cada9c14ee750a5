"""An attribute specification: a name, a list of names, or an expression such as `~log(x)`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polyergm.data.attributes import factorize_attribute, find_attribute
from polyergm.data.nodes import NodeSet
from polyergm.errors import InputError
from polyergm.models.arguments import evaluate_argument
from polyergm.models.expressions import (
    Call,
    Constant,
    Expression,
    FormulaArgument,
    Name,
    format_expression,
    is_name,
    iter_subexpressions,
    list_variable_names,
)
from polyergm.models.terms.attribute_functions import (
    AGGREGATE_FUNCTIONS,
    FUNCTIONS,
    RationalVector,
    Vector,
    to_vector,
)
from polyergm.utils.formatting import format_label


@dataclass(frozen=True)
class AttributeSpec:
    """The `name` that R gives an attribute specification, and its columns with their own names."""

    name: str
    columns: tuple[tuple[str, Expression], ...]

    @classmethod
    def from_argument(cls, argument: Any) -> AttributeSpec:
        """Convert a term's argument, or raise InputError if it does not specify attributes."""
        match argument:
            case str():
                return cls(argument, ((argument, Name(argument)),))
            case [_, *_] if all(isinstance(item, str) for item in argument):
                return cls(".".join(argument), tuple((name, Name(name)) for name in argument))
            case FormulaArgument(None, right) if list_variable_names(right):
                return cls._from_expression("".join(format_expression(right).split()), right)
            case FormulaArgument(Constant(str() as name), right) if list_variable_names(right):
                return cls._from_expression(name, right)
        raise InputError(
            "An attribute must be named in quotes, as in 'grade', or be a function of attributes, "
            f"as in ~log(grade), got {format_label(argument)}."
        )

    @classmethod
    def _from_expression(cls, name: str, expression: Expression) -> AttributeSpec:
        match expression:
            case Call("cbind", (column,)):
                return cls(name, ((name, column),))
            case Call("cbind", columns):
                names = [
                    keyword or (column.name if isinstance(column, Name) else "")
                    for keyword, column in expression.iter_arguments()
                ]
                if not all(names):
                    names = [f"{name}.{number}" for number in range(1, len(names) + 1)]
                return cls(name, tuple(zip(names, columns, strict=True)))
        return cls(name, ((name, expression),))

    @property
    def attribute_names(self) -> list[str]:
        return [name for _, column in self.columns for name in list_variable_names(column)]

    def select_nodes(self, nodes: NodeSet, mode: int | None) -> tuple[NodeSet, slice]:
        """Return the nodes to evaluate on, and the slice of the result that belongs to `mode`.

        The other mode's values can be missing, unless a function such as `mean` reads them.
        """
        if mode is None:
            return nodes, slice(None)
        mode_slice = nodes.get_mode_slice(mode)
        parts = (part for _, column in self.columns for part, _ in iter_subexpressions(column))
        is_aggregated = any(
            isinstance(part, Call) and part.function in AGGREGATE_FUNCTIONS for part in parts
        )
        columns = {name: find_attribute(nodes, name) for name in self.attribute_names}
        attributes = {
            name: list(values)[mode_slice] for name, values in columns.items() if values is not None
        }
        if is_aggregated or len(attributes) < len(columns):
            return nodes, mode_slice
        labels = (nodes.labels_by_mode[mode],)
        return replace(nodes, labels_by_mode=labels, attributes=attributes), slice(None)


def evaluate_column(nodes: NodeSet, expression: Expression) -> Vector:
    """Return the value of `expression` at each node."""
    try:
        vector = _evaluate_expression(nodes, expression)
    except InputError:
        raise
    except (ArithmeticError, LookupError, ValueError) as error:
        text = format_label(format_expression(expression))
        raise InputError(f"Cannot compute ~{text}: {error}.") from None
    if isinstance(vector, RationalVector):
        return replace(vector, numerators=np.broadcast_to(vector.numerators, len(nodes)))
    return np.broadcast_to(vector, len(nodes))


def _evaluate_expression(nodes: NodeSet, expression: Expression) -> Vector:
    match expression:
        case Name(name):
            levels, codes = factorize_attribute(nodes, name)
            vector = to_vector(levels, name)
            if isinstance(vector, RationalVector):
                return replace(vector, numerators=vector.numerators[codes])
            return vector[codes]
        case Constant(value, text):
            if value is None:
                raise ValueError(f"{text} is not a value")
            return to_vector([value], text)
        case Call("%in%", (values, members)) if not list_variable_names(members):
            table = evaluate_argument(members)
            table_vector = to_vector(table if isinstance(table, list) else [table])
            return FUNCTIONS["%in%"](_evaluate_expression(nodes, values), table_vector)
    function = expression.function
    if function not in FUNCTIONS or function == "%in%":
        names = ", ".join(sorted(filter(is_name, FUNCTIONS)))
        raise ValueError(
            f"{format_label(function)} is not supported here. Add the result to the nodes as a new "
            f"attribute, or use arithmetic, comparisons, %in% c(...), {names}"
        )
    positional, keywords = [], {}
    for keyword, argument in expression.iter_arguments():
        if keyword is None:
            positional.append(_evaluate_expression(nodes, argument))
        # No value is missing, so there is none to remove.
        elif keyword != "na.rm" or function not in AGGREGATE_FUNCTIONS:
            keywords[keyword] = _evaluate_expression(nodes, argument)
    try:
        return FUNCTIONS[function](*positional, **keywords)
    except TypeError:
        raise ValueError(f"these arguments of {function} are not supported") from None
