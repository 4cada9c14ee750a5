"""The levels of the nodes under an attribute specification and a selection of levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyergm.data.attributes import factorize_attribute, sort_text_levels
from polyergm.data.labels import find_similar_labels
from polyergm.data.nodes import NodeSet
from polyergm.models.expressions import Call, Expression, Name, format_level
from polyergm.models.terms.attribute_functions import (
    RationalVector,
    Vector,
    is_text,
    paste_vectors,
    to_numbers,
    to_values,
    to_vector,
)
from polyergm.models.terms.attribute_specs import AttributeSpec, evaluate_column
from polyergm.models.terms.base import TermContext
from polyergm.models.terms.levels import select_levels
from polyergm.utils.arrays import Array


@dataclass(frozen=True, eq=False)
class NodeLevels:
    """A categorical attribute's name in coefficient names, and its levels in R's order.

    `codes` is each node's index in `values`, or -1 if its level or its mode is not selected.
    """

    name: str
    values: Sequence[Any]
    codes: Array

    @property
    def labels(self) -> list[str]:
        """The levels as R writes them in coefficient names."""
        return list(map(format_level, self.values))

    def select(self, selection: Any, argument_name: str = "levels") -> NodeLevels:
        """Return the levels that an R-style `selection` includes, in its order."""
        node_counts = np.bincount(self.codes[self.codes >= 0], minlength=len(self.values))
        indices = select_levels(self.values, selection, argument_name, node_counts)
        # The last entry maps the code -1 to itself.
        new_codes = np.full(len(self.values) + 1, -1)
        new_codes[indices] = np.arange(len(indices))
        values = [self.values[index] for index in indices]
        return NodeLevels(self.name, values, new_codes[self.codes])


def read_node_levels(
    context: TermContext, attribute: Any, levels: Any = None, *, mode: int | None = None
) -> NodeLevels:
    """Return the selected `levels` of `attribute`, among all nodes or those of `mode` 0 or 1."""
    spec = AttributeSpec.from_argument(attribute)
    nodes, selection = spec.select_nodes(context.nodes, mode)
    values, codes = _factorize_columns(nodes, [column for _, column in spec.columns])
    if similar := find_similar_labels(value for value in values if isinstance(value, str)):
        context.notes.append(f"Levels of {spec.name!r} that look alike were kept apart: {similar}.")
    if mode is not None:
        present_codes, mode_codes = np.unique(codes[selection], return_inverse=True)
        values, codes = [values[code] for code in present_codes], np.full(len(context.nodes), -1)
        codes[context.nodes.get_mode_slice(mode)] = mode_codes
    return NodeLevels(spec.name, values, codes).select(levels)


def _factorize_columns(nodes: NodeSet, columns: list[Expression]) -> tuple[Sequence[Any], Array]:
    """Return the sorted levels of one column, or of several joined by dots, and each node's."""
    match columns:
        case [Name(name)]:
            return factorize_attribute(nodes, name)
        case [Call("factor" | "as.factor", (column,), ())]:
            # R names the levels of a factor by their ranks.
            levels, codes = _factorize_columns(nodes, [column])
            return range(1, len(levels) + 1), codes
    vectors = [evaluate_column(nodes, column) for column in columns]
    vector = vectors[0] if len(vectors) == 1 else _join_columns(vectors)
    values = to_values(vector)
    if isinstance(vector, RationalVector) and vector.denominator > 1:
        # Numbers that print alike are one level, so that their coefficients' names are distinct.
        values = [float(format_level(value)) for value in values]
    levels = sort_text_levels(nodes, set(values)) if is_text(vector) else sorted(set(values))
    indices = {level: index for index, level in enumerate(levels)}
    return levels, np.fromiter(map(indices.__getitem__, values), np.int64, len(values))


def _join_columns(vectors: list[Vector]) -> Array:
    """Join each node's values with dots. As in R, TRUE is 1 beside numbers and no text."""
    has_numbers = any(isinstance(vector, RationalVector) for vector in vectors)
    if has_numbers and not any(map(is_text, vectors)):
        vectors = list(map(to_numbers, vectors))
    return paste_vectors(*vectors, sep=to_vector(["."]))
