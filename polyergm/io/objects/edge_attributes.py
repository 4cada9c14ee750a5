"""The attributes of a graph's edges that affect its ties: weights and relations."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from polyergm.data.labels import check_decimal_separators
from polyergm.data.nodes import NodeSet
from polyergm.errors import InputError
from polyergm.io.options import ReadOptions
from polyergm.io.tables.columns import (
    EdgeColumns,
    find_column,
    find_value_column,
    has_weight_column,
    is_kind_name,
)
from polyergm.io.tables.edge_kinds import check_signs, describe_merged_kinds, select_kinds
from polyergm.io.tables.weights import TableColumn, check_nonnegative, parse_numeric_cell
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label


class RelationSelection(NamedTuple):
    """The rows of the selected relations. `mask` is None if all relations are merged."""

    mask: Array | None
    relation: str = ""
    notes: tuple[str, ...] = ()


def select_relation_rows(
    columns: Mapping[int, TableColumn], edge_columns: EdgeColumns, read_options: ReadOptions
) -> RelationSelection:
    """Select the rows whose kind of tie is among those that `read_options.relation` names."""
    cells = {index: list(map(str, columns[index])) for index, _ in edge_columns.kind_columns}
    kinds_by_column = {index: list(dict.fromkeys(column)) for index, column in cells.items()}
    selection = select_kinds(edge_columns, kinds_by_column, read_options)
    if selection is None:
        notes = tuple(describe_merged_kinds(edge_columns, kinds_by_column))
        return RelationSelection(None, notes=notes)
    kind_index, kinds = selection
    kind_cells = cells.pop(kind_index)
    mask = np.fromiter(map(set(kinds).__contains__, kind_cells), bool, len(kind_cells))
    remaining_kinds = {
        index: list(dict.fromkeys(compress(column, mask))) for index, column in cells.items()
    }
    check_signs(edge_columns, remaining_kinds)
    return RelationSelection(mask, relation=" + ".join(kinds))


@dataclass(frozen=True)
class AttributedEdges:
    """The edges of a graph, as node indices, with their attributes."""

    endpoints: tuple[Array, Array]
    # For each attribute, one value per edge, with None where the edge lacks it.
    attributes: Mapping[str, Sequence[Any]]
    # The relations that were selected, and notes on those that were merged.
    relation: str = ""
    notes: tuple[str, ...] = ()

    def select_relation(self, read_options: ReadOptions, is_file: bool) -> AttributedEdges:
        """Return the edges of `read_options.relation`, by the rules for an edge table."""
        names = [name for name in self.attributes if is_kind_name(name)]
        if not names or read_options.value_name is not None:
            return self
        edge_columns = EdgeColumns(
            type_index=find_column(names, {"type"}),
            kind_columns=tuple(enumerate(names)),
            merges_kinds=not is_file,
        )
        columns = {index: self.attributes[name] for index, name in enumerate(names)}
        mask, relation, notes = select_relation_rows(columns, edge_columns, read_options)
        if mask is None:
            return replace(self, notes=notes)
        tails, heads = self.endpoints
        attributes = {
            name: list(compress(values, mask)) for name, values in self.attributes.items()
        }
        return AttributedEdges((tails[mask], heads[mask]), attributes, relation)

    def parse_weights(self, read_options: ReadOptions) -> Array | None:
        """Return the weights, or None if no edge has one.

        An absent weight is 1. Non-numeric text becomes infinity, which is a tie but not a count.
        """
        names = list(self.attributes)
        weight_index = find_value_column(names, "weight")
        if weight_index is None:
            expects_counts = read_options.counts and read_options.value_name is None
            candidates = [name for name in names if expects_counts and has_weight_column([name])]
            if candidates:
                raise InputError(
                    f"The edge attribute {format_label(repr(candidates[0]))} may hold the counts. "
                    "If it does, name it weight. If each edge counts once, remove it."
                )
            return None
        weights = self.attributes[names[weight_index]]
        if all(weight is None for weight in weights):
            return None
        if set(map(type, weights)) <= {int, float}:
            with suppress(OverflowError):
                return np.array(weights, float)
        if read_options.counts:
            check_decimal_separators(weights, "The edge attribute weight")
        numbers = (1 if weight is None else parse_numeric_cell(weight) for weight in weights)
        return np.array([np.inf if number is None else number for number in numbers], float)


def validate_weights(
    nodes: NodeSet, endpoints: tuple[Array, Array], weights: Array | None, read_options: ReadOptions
) -> None:
    """Refuse a missing or negative weight, except on a loop, which is dropped."""
    # Counts and covariates are validated when they are merged, and a covariate can be negative.
    if weights is None or read_options.counts:
        return
    tails, heads = endpoints

    def describe_weight(index: int) -> str:
        return f"The weight of the tie {nodes.format_pair(tails[index], heads[index])}"

    weights = np.where(tails == heads, 1, weights)
    is_nan = np.isnan(weights)
    if is_nan.any():
        raise InputError(
            f"{describe_weight(int(is_nan.argmax()))} is missing or NaN, so it may or may not be a "
            "tie. Fill it in, or leave the weights out. For an unobserved pair, use missing=."
        )
    check_nonnegative(weights, describe_weight)
