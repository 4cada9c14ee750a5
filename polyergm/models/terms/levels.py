"""The levels of a categorical attribute, selected as in R."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

import numpy as np

from polyergm.errors import InputError
from polyergm.models.expressions import FrequencyRank, format_level
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label, format_list


class _Default(Enum):
    """An enum, because a model is pickled with its terms and `object()` would lose its identity."""

    UNSET = auto()


# The default of a selection that `base=` can replace. It cannot be None, which is R's NULL.
UNSET = _Default.UNSET
# The selection of all levels but the first.
DROP_FIRST = -1


def select_levels(
    levels: Sequence[Any], selection: Any, argument_name: str, node_counts: Array | None = None
) -> list[int]:
    """Return the 0-based indices of the `levels` that an R-style `selection` includes.

    It is None or True for all levels, or else names, 1-based indices, negated 1-based indices of
    the levels to omit, or a boolean for each level. LARGEST and SMALLEST need `node_counts`.
    """
    if isinstance(selection, FrequencyRank) and node_counts is not None:
        # As in R, a later level counts as larger than an earlier one of the same size.
        order = np.argsort(node_counts, kind="stable")[:: -1 if selection.is_largest else 1]
        is_ranked = np.isin(np.arange(len(levels)), order[: selection.count])
        return list(np.flatnonzero(is_ranked != selection.is_excluded).tolist())
    if selection is None or selection is True:
        return list(range(len(levels)))
    items = selection if isinstance(selection, list) else [selection]
    has_names = any(isinstance(item, str) for item in items)
    if has_names and not all(isinstance(item, str) for item in items):
        raise InputError(
            f"{argument_name}={format_label(selection)} mixes names and indices. Quote all of "
            "them, or none."
        )
    if all(type(item) is int and item <= 0 for item in items) and any(items):
        omitted_indices = {-item - 1 for item in items}
        return [index for index in range(len(levels)) if index not in omitted_indices]
    if all(type(item) is bool for item in items) and len(items) == len(levels):
        items = [number for number, is_selected in enumerate(items, 1) if is_selected]
    indices_by_name: dict[str, int] = {}
    if has_names:
        for index, level in enumerate(levels):
            indices_by_name.setdefault(format_level(level), index)
    indices = [item - 1 if type(item) is int else indices_by_name.get(item, -1) for item in items]
    is_in_range = all(0 <= index < len(levels) for index in indices)
    if not (indices and is_in_range and len(indices) == len(set(indices))):
        names = format_list(map(format_level, levels), len(levels))
        raise InputError(
            f"{argument_name}={format_label(selection)} does not select from {names}. Give "
            "indices from 1, their negatives to omit them, names in quotes, TRUE for all, or a "
            "TRUE or a FALSE for each."
        )
    return indices


def resolve_kept_levels(selection: Any, keep: Any) -> Any:
    """Return the selection, given statnet's older `keep=`, which an explicit one overrides."""
    return keep if selection is UNSET else selection


def resolve_base_levels(selection: Any, base: Any) -> Any:
    """Return the selection, given statnet's older `base=`: the indices to omit, or 0 for none.

    As in R, an explicit `selection` overrides `base`, and with neither the first level is omitted.
    """
    if selection is not UNSET:
        return selection
    if base is None:
        return DROP_FIRST
    indices = base if isinstance(base, list) else [base]
    if not all(type(index) is int and index >= 0 for index in indices):
        raise InputError(
            f"base= must be indices from 1, or 0, got {format_label(repr(base))}. For names, use "
            "levels=."
        )
    return [-index for index in indices if index] or True
