"""Parsing and validation of weight columns, in which 0 means no tie."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Number, Real
from typing import Any

import numpy as np

from polyergm.data.labels import (
    LOWERCASE_MISSING_MARKERS,
    check_decimal_separators,
    is_number,
    parse_float,
)
from polyergm.data.nodes import is_missing
from polyergm.data.raw_edges import RawEdges
from polyergm.errors import InputError
from polyergm.io.options import HYPEREDGE_HINT, ReadOptions
from polyergm.io.tables.columns import ADJACENCY_HINT
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label, format_list

type TableColumn = Sequence[Any] | Array

# Larger Python integers and fractions are clipped, since they may not fit in a float.
_MAX_MAGNITUDE = 1e300
NUMERIC_WORDS = {
    **{"false": 0.0, "no": 0.0, "true": 1.0, "yes": 1.0, "inf": np.inf, "-inf": -np.inf},
    **dict.fromkeys(["", *sorted(LOWERCASE_MISSING_MARKERS)], np.nan),
}


def _is_numeric_array(column: TableColumn) -> bool:
    return isinstance(column, np.ndarray) and column.dtype.kind in "biuf"


def parse_numeric_column(column: TableColumn) -> Array | None:
    """Return a numeric array with NaN for missing cells, or None if any cell is not a number."""
    if _is_numeric_array(column):
        return np.asanyarray(column)
    values = np.empty(len(column))
    for index, cell in enumerate(column):
        if (value := parse_numeric_cell(cell)) is None:
            return None
        values[index] = value
    return values


def parse_numeric_cell(cell: Any) -> float | None:
    """Return the value of a cell: NaN if it is missing, and None if it is not a number."""
    if isinstance(cell, str):
        cell = cell.strip().replace("\N{MINUS SIGN}", "-")
        return parse_float(cell) if is_number(cell) else NUMERIC_WORDS.get(cell.lower())
    if not isinstance(cell, Number | np.bool_):
        return np.nan if np.ndim(cell) == 0 and is_missing(cell) else None
    if cell != cell:
        return np.nan
    if not isinstance(cell, Real | np.bool_):
        return np.inf
    return float(min(max(cell, -_MAX_MAGNITUDE), _MAX_MAGNITUDE))


def has_numeric_values(column: TableColumn) -> bool:
    values = parse_numeric_column(column)
    return values is not None and not np.isnan(values).all()


def build_unnamed_values_error(
    candidate_names: Sequence[str], value_name: str | None
) -> InputError:
    return InputError(
        f"Nothing is named {format_label(repr(value_name))}, and "
        f"{format_list(map(repr, candidate_names))} may hold its values. Give them that name or, "
        "for a value of 1 on each pair, give the pairs alone."
    )


def check_nonnegative(values: Array, describe: Callable[[int], str]) -> None:
    """Refuse a negative tie value. `describe(index)` names it, as in "The weight of edge 3"."""
    if (is_negative := values < 0).any():
        index = int(is_negative.argmax())
        raise build_negative_error(describe(index), values[index])


def build_negative_error(subject: str, value: float) -> InputError:
    return InputError(
        f"{subject} is {value:g}, and a negative value is not a tie: it may be a negative "
        "relation or a code for a missing value. Write 0 for no tie, and list unobserved pairs in "
        "missing=. Signed values on pairs belong in covariates=."
    )


def _check_not_missing(values: Array, column: TableColumn, subject: str) -> None:
    if (is_nan := np.isnan(values)).any():
        index = int(is_nan.argmax())
        cell = column[index]
        marker = f" ({format_label(cell)})" if isinstance(cell, str) and cell else ""
        raise InputError(
            f"{subject} of edge {index + 1} is missing or NaN{marker}, so it may or may not be a "
            "tie. Fill it in, or leave the weights out. For an unobserved pair, use missing=."
        )


def expects_integers(read_options: ReadOptions) -> bool:
    """Return whether the values are counts or trials, and not a covariate."""
    return read_options.counts and read_options.value_name in (None, "trials")


def apply_weights(
    raw_edges: RawEdges, weights: TableColumn, keep_values: bool, expects_counts: bool = False
) -> RawEdges:
    """Return `raw_edges` with validated weights, and without the edges of weight 0.

    `keep_values` keeps the zeros, and allows negative values. With `expects_counts`, a cell such
    as "1,000" is ambiguous and is refused.
    """
    if keep_values and not _is_numeric_array(weights):
        check_decimal_separators(weights, "A column of values", expects_counts)
    values = parse_numeric_column(weights)
    if values is None:
        index = list(map(parse_numeric_cell, weights)).index(None)
        raise InputError(
            f"The weight of edge {index + 1} is {format_label(repr(weights[index]))}, which is "
            "not a number. Write a number, with 0 for no tie. If the column holds kinds of tie, "
            "name it relation and choose with relation=."
        )
    _check_not_missing(values, weights, "The weight")
    # A covariate is read with `counts` and can be negative. Counts are validated when merged.
    if not keep_values:
        check_nonnegative(values, lambda index: f"The weight of edge {index + 1}")
    is_kept = (values != 0) | keep_values
    kept_values = values[is_kept]
    return replace(
        raw_edges,
        tails=raw_edges.tails[is_kept],
        heads=raw_edges.heads[is_kept],
        dropped={"zero_weights": int((~is_kept).sum()), "weights": int((kept_values != 1).sum())},
        weights=kept_values,
    )


def apply_weight_candidate(
    raw_edges: RawEdges,
    column: TableColumn,
    name: str,
    read_options: ReadOptions,
    is_unnamed: bool = True,
) -> RawEdges:
    """Validate a column that may hold weights, times, keys or a third node, and count its weights.

    `name` is the column's title in messages. `is_unnamed` is True if the table has no header.
    """
    values = parse_numeric_column(column)
    if values is None:
        sample = set(map(str, column[:100]))
        if is_unnamed and not sample.isdisjoint(map(str, raw_edges.nodes.labels)):
            raise InputError(
                f"{name} names nodes too, as in hyperedges or an adjacency list. "
                "An edge list has two nodes a row, in the columns source and target. "
                f"{ADJACENCY_HINT} {HYPEREDGE_HINT}"
            )
        return raw_edges
    if read_options.counts:
        if raw_edges.weights is not None:
            raise InputError(f"{name} and another could each hold the counts. Name one weight.")
        return apply_weights(
            raw_edges, column, keep_values=True, expects_counts=expects_integers(read_options)
        )
    if (values == 0).any():
        raise InputError(
            f"{name} holds zeros, the first in edge {(values == 0).argmax() + 1}. If 0 means no "
            "tie, name the columns source, target and weight. Otherwise leave it out."
        )
    check_nonnegative(values, lambda index: f"{name} may hold weights. In edge {index + 1} it")
    if is_unnamed and not np.isnan(values).all():
        _check_not_missing(values, column, name)
    nonunit_count = int(((values != 1) & ~np.isnan(values)).sum())
    previous_count = raw_edges.dropped.get("weights", 0)
    return replace(raw_edges, dropped={"weights": max(nonunit_count, previous_count)})
