"""Dyad-independent terms that count the ties in the cells of a mixing matrix."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from polyergm.errors import InputError
from polyergm.models.arguments import evaluate_argument
from polyergm.models.expressions import Constant, Expression, FormulaArgument, Name
from polyergm.models.terms import accessors
from polyergm.models.terms.base import (
    AttributeTerm,
    DyadBlock,
    IndependentTerm,
    TermContext,
    build_arc_entries,
    list_attribute_names,
    validate_block_count,
    validate_coefficient_count,
)
from polyergm.models.terms.levels import DROP_FIRST, UNSET, resolve_base_levels, select_levels
from polyergm.models.terms.node_levels import NodeLevels, read_node_levels
from polyergm.models.terms.registry import register_term
from polyergm.utils.arrays import Array, group_rows
from polyergm.utils.formatting import format_label, format_list

# The side of mm's formula that is summed over.
_MARGIN = Name(".")


@dataclass(frozen=True, eq=False)
class MixingCells:
    """The selected cells of a mixing matrix, as (row, column) codes of the levels.

    If `is_symmetric`, a cell also stands for its transpose.
    """

    rows: NodeLevels
    columns: NodeLevels
    cells: list[tuple[int, int]]
    is_symmetric: bool

    @classmethod
    def from_levels(cls, rows: NodeLevels, columns: NodeLevels, is_symmetric: bool) -> MixingCells:
        """Return all cells, column by column; if `is_symmetric`, those of the upper triangle."""
        validate_coefficient_count(len(rows.values) * len(columns.values) // 2)
        cells = [
            (row, column)
            for column in range(len(columns.values))
            for row in range(column + 1 if is_symmetric else len(rows.values))
        ]
        return cls(rows, columns, cells, is_symmetric)

    @property
    def row_codes(self) -> Array:
        return self.rows.codes

    @property
    def column_codes(self) -> Array:
        return self.columns.codes

    @property
    def labels(self) -> list[str]:
        rows, columns = self.rows.labels, self.columns.labels
        return [f"{rows[row]}.{columns[column]}" for row, column in self.cells]

    @property
    def index_matrix(self) -> Array:
        """Each cell's index or -1. Its last row and column are for the code -1."""
        matrix = np.full((len(self.rows.values) + 1, len(self.columns.values) + 1), -1)
        for index, cell in enumerate(self.cells):
            matrix[cell] = index
            if self.is_symmetric:
                matrix[cell[::-1]] = index
        return matrix

    @property
    def node_types(self) -> Array:
        return group_rows([self.row_codes, self.column_codes])[1]

    def select(self, levels2: Any) -> MixingCells:
        """Return the cells that `levels2` includes, by index or by a matrix of truth values."""
        labels = self.labels
        validate_coefficient_count(len(labels))
        if isinstance(levels2, tuple):
            levels2 = self._read_cell_matrix(levels2)
        items = levels2 if isinstance(levels2, list) else [levels2]
        if any(isinstance(item, str) for item in items):
            indices = [labels.index(item) + 1 for item in items if item in labels] or [2, 3]
            raise InputError(
                f"levels2={format_label(levels2)} is text, which in R does not select cells. "
                f"Select by index, as in levels2=c({', '.join(map(str, indices))}), from "
                f"{format_list(labels)}."
            )
        cells = [self.cells[index] for index in select_levels(labels, levels2, "levels2")]
        return MixingCells(self.rows, self.columns, cells, self.is_symmetric)

    def _read_cell_matrix(self, rows: tuple[Any, ...]) -> list[bool]:
        matrix, shape = np.array(rows), (len(self.rows.values), len(self.columns.values))
        if matrix.dtype != bool or matrix.shape != shape:
            raise InputError(
                f"A matrix for levels2= must have {shape[0]} rows and {shape[1]} columns of TRUE "
                f"or FALSE, such as diag(TRUE, {shape[0]}), got {format_label(rows)}."
            )
        if self.is_symmetric:
            matrix = matrix | matrix.T
        return [bool(matrix[cell]) for cell in self.cells]


def select_mixing_cells(
    context: TermContext,
    attr: Any,
    *,
    levels: Any = None,
    b1levels: Any = None,
    b2levels: Any = None,
    levels2: Any = None,
) -> MixingCells:
    """Return the cells of one attribute's mixing matrix that nodemix's arguments select."""
    if context.nodes.is_two_mode:
        if levels is not None and levels is not True:
            raise InputError(
                f"R ignores levels={format_label(levels)} for the mixing matrix of a two-mode "
                "network. Use b1levels= for the rows and b2levels= for the columns."
            )
        rows = read_node_levels(context, attr, mode=0).select(b1levels, "b1levels")
        columns = read_node_levels(context, attr, mode=1).select(b2levels, "b2levels")
    elif (b1levels, b2levels) != (None, None):
        raise InputError("b1levels= and b2levels= need two modes. Use levels=.")
    else:
        rows = columns = read_node_levels(context, attr, levels)
    return MixingCells.from_levels(rows, columns, context.kind == "undirected").select(levels2)


@register_term
@dataclass(frozen=True, eq=False)
class NodeMix(AttributeTerm):
    """The cells of the mixing matrix, column by column; if undirected, of its upper triangle."""

    base: Any = None
    b1levels: Any = None
    b2levels: Any = None
    levels: Any = None
    levels2: Any = UNSET

    name = "nodemix"

    def bind(self, context: TermContext) -> DyadBlock:
        # R's nodemix, unlike its other terms, reads base=0 as no base= at all.
        selection = resolve_base_levels(self.levels2, self.base if np.any(self.base) else None)
        cells = select_mixing_cells(
            context,
            self.attr,
            levels=self.levels,
            b1levels=self.b1levels,
            b2levels=self.b2levels,
            levels2=selection,
        )
        accessor = partial(
            accessors.get_mixing_indicator, cells.index_matrix, cells.row_codes, cells.column_codes
        )
        entries = build_arc_entries(context, accessor, len(cells.cells))
        return DyadBlock(f"mix.{cells.rows.name}", entries, cells.labels, cells.node_types)


@register_term
@dataclass(frozen=True, eq=False)
class MixingMatrix(IndependentTerm):
    """The cells or margins of the mixing matrix of `rows ~ columns`, each as a block of its own."""

    attrs: Any
    levels: Any = None
    levels2: Any = DROP_FIRST

    name = "mm"

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(*self._split_attributes())

    def bind(self, context: TermContext) -> list[DyadBlock]:
        attributes, selections = self._split_attributes(), self._split_levels()
        if attributes == (None, None):
            raise InputError(
                f"In mm, attrs= must name an attribute, got {format_label(self.attrs)}."
            )
        rows, columns = (
            _read_side_levels(context, attributes[side], selections[side], side) for side in (0, 1)
        )
        is_undirected = context.kind == "undirected"
        is_symmetric = is_undirected and rows.name == columns.name
        if is_symmetric and not np.array_equal(rows.codes, columns.codes):
            raise InputError(
                "In mm, one attribute of an undirected network must have the same levels= for rows "
                f"and columns, got {format_label(self.levels)}. Select cells with levels2=."
            )
        cells = MixingCells.from_levels(rows, columns, is_symmetric).select(self.levels2)
        validate_block_count(len(cells.cells), self.name)
        if not cells.cells:
            return [DyadBlock(f"mm[{rows.name},{columns.name}]", [], [])]
        row_labels, column_labels = (
            ["."] if attribute is None else [f"{side.name}={label}" for label in side.labels]
            for attribute, side in zip(attributes, (rows, columns), strict=True)
        )
        index_matrix, node_types, blocks = cells.index_matrix, cells.node_types, []
        for index, (row, column) in enumerate(cells.cells):
            accessor = partial(
                accessors.get_cell_indicator, index_matrix == index, rows.codes, columns.codes
            )
            entries = build_arc_entries(context, accessor)
            if is_undirected and not is_symmetric:
                # R counts an undirected tie in both orientations.
                entries += build_arc_entries(context, partial(accessors.swap_endpoints, accessor))
            name = f"mm[{row_labels[row]},{column_labels[column]}]"
            blocks.append(DyadBlock(name, entries, node_types=node_types))
        return blocks

    def _split_attributes(self) -> tuple[Any, Any]:
        """Return the specifications of the rows and of the columns, with None for a margin."""
        if not isinstance(self.attrs, FormulaArgument) or self.attrs.left is None:
            return self.attrs, self.attrs
        return _convert_side(self.attrs.left), _convert_side(self.attrs.right)

    def _split_levels(self) -> tuple[Any, Any]:
        if not isinstance(self.levels, FormulaArgument):
            return self.levels, self.levels
        left, right = self.levels.left or self.levels.right, self.levels.right
        return evaluate_argument(left), evaluate_argument(right)


def _convert_side(expression: Expression) -> Any:
    """Return one side of mm's formula as an attribute specification, or None for a margin."""
    if isinstance(expression, Constant):
        return expression.value
    return None if expression == _MARGIN else FormulaArgument(None, expression)


def _read_side_levels(context: TermContext, attribute: Any, levels: Any, side: int) -> NodeLevels:
    if attribute is None:
        return NodeLevels(".", ["."], np.zeros(len(context.nodes), np.int64))
    mode = side if context.nodes.is_two_mode else None
    return read_node_levels(context, attribute, levels, mode=mode)
