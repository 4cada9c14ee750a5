"""Exact projection onto the degree sequences of graphs, digraphs and two-mode networks.

This is the decomposition algorithm for separable convex minimization over a polymatroid. It solves
the relaxation with only bounds and totals. If that violates a degree inequality, the most violated
one is tight at an optimum, which fixes some ties and leaves two smaller problems.
"""

from dataclasses import replace

import numpy as np

from polyergm.projection.objective import (
    ProjectionTarget,
    build_no_interior_error,
    check_bounds_feasible,
)
from polyergm.utils.arrays import Array, compute_offsets

_GOLDEN_RATIO_CONJUGATE = 0.6180339887


def round_to_total(
    integers: Array, fractional_parts: Array, lower: Array, upper: Array, total: int
) -> Array:
    """Return the integer point with this `total`, within the bounds, that is nearest to a target.

    The target is `integers + fractional_parts`.
    """
    check_bounds_feasible(lower, upper, total)

    def shift_and_clip(shift: int) -> Array:
        return np.clip(integers + shift, lower, upper).astype(np.int64)

    # Bisect for the largest shift whose sum is at most the total. It is usually near 0.
    min_shift = int((lower - integers).min(initial=0))
    max_shift = int((upper - integers).max(initial=0))
    initial_shifts = [1, -1, 0]
    while min_shift < max_shift:
        shift = initial_shifts.pop() if initial_shifts else (min_shift + max_shift + 1) // 2
        if not min_shift < shift <= max_shift:
            continue
        if shift_and_clip(shift).sum() <= total:
            min_shift = shift
        else:
            max_shift = shift - 1
    point = shift_and_clip(min_shift)
    candidates = np.flatnonzero(shift_and_clip(min_shift + 1) > point)
    # A low-discrepancy sequence orders equal costs, so that no range of nodes is favoured.
    order = np.lexsort((candidates * _GOLDEN_RATIO_CONJUGATE % 1, -fractional_parts[candidates]))
    point[candidates[order[: total - point.sum()]]] += 1
    return point


def _compute_capped_sums(values: Array, max_cap: int) -> Array:
    """Return the sum of min(value, k), for each k from 0 to `max_cap`."""
    conjugate = len(values) - np.cumsum(np.bincount(values, minlength=max_cap))[:max_cap]
    return compute_offsets(conjugate)


def _add_nearest_margins(
    target: ProjectionTarget,
    lower: Array,
    upper: Array,
    point: Array,
    rows: Array,
    columns: Array,
    diagonal_offset: int = 0,
) -> None:
    """Add to `point` the margins of the 0/1 matrix that bring it nearest to `target`.

    `rows` and `columns` index the entries of `point`. Unless `diagonal_offset` is 0, row i has a
    structural zero in column i + `diagonal_offset`.
    """
    margins = np.zeros(len(point), np.int64)
    stack = [(rows, columns)]
    while stack:
        rows, columns = stack.pop()
        indices = np.concatenate([rows, columns])
        row_zeros, column_zeros = _find_structural_zeros(rows, columns, diagonal_offset)
        cell_counts = np.concatenate([len(columns) - row_zeros, len(rows) - column_zeros])
        min_margins = np.maximum(lower[indices] - point[indices], 0)
        max_margins = np.minimum(upper[indices] - point[indices], cell_counts)
        check_bounds_feasible(min_margins, max_margins)
        if not max_margins.any():
            continue
        # With the column sums negated, equal totals mean a total of 0.
        signs = np.repeat([1, -1], [len(rows), len(columns)])
        margins[indices] = signs * round_to_total(
            signs * (target.nearest_integers[indices] - point[indices]),
            signs * target.fractional_parts[indices],
            lower=np.where(signs > 0, min_margins, -max_margins),
            upper=np.where(signs > 0, max_margins, -min_margins),
            total=0,
        )
        row_order, violations = _compute_margin_violations(
            margins[rows], margins[columns], margins[rows + diagonal_offset] * row_zeros
        )
        if violations.max() <= 0:
            point[indices] += margins[indices]
            continue
        # The tight inequality fills the block of dense rows and columns, and empties the opposite.
        dense_rows, sparse_rows = np.split(rows[row_order], [violations.argmax() + 1])
        is_dense = margins[columns] >= len(dense_rows)
        dense_columns, sparse_columns = columns[is_dense], columns[~is_dense]
        row_zeros, column_zeros = _find_structural_zeros(dense_rows, dense_columns, diagonal_offset)
        point[dense_rows] += len(dense_columns) - row_zeros
        point[dense_columns] += len(dense_rows) - column_zeros
        stack += [(dense_rows, sparse_columns), (sparse_rows, dense_columns)]


def _compute_margin_violations(
    row_sums: Array, column_sums: Array, diagonal_sums: Array
) -> tuple[Array, Array]:
    """Return the rows by decreasing sum, and the violation of each prefix's inequality.

    `diagonal_sums` has the sum of the column in which each row has a structural zero, or 0. The
    inequalities are Fulkerson–Chen–Anstee's, and without structural zeros Gale–Ryser's.
    """
    row_count = len(row_sums)
    row_order = np.argsort(-(row_sums * (row_count + 1) + diagonal_sums))
    sorted_diagonal_sums = diagonal_sums[row_order]
    # A row's structural zero costs the prefixes from its rank up to its diagonal column's sum.
    is_binding = sorted_diagonal_sums >= np.arange(1, row_count + 1)
    expiry_counts = np.bincount(sorted_diagonal_sums[is_binding] + 1, minlength=row_count + 2)
    corrections = np.cumsum(is_binding) - np.cumsum(expiry_counts)[1:-1]
    capacities = _compute_capped_sums(column_sums, row_count)[1:]
    return row_order, np.cumsum(row_sums[row_order]) - capacities + corrections


def _find_structural_zeros(
    rows: Array, columns: Array, diagonal_offset: int
) -> tuple[Array, Array]:
    """Return masks of the rows and of the columns that have a structural zero in this submatrix."""
    if not diagonal_offset:
        return np.zeros(len(rows), bool), np.zeros(len(columns), bool)
    diagonal_columns = rows + diagonal_offset
    return np.isin(diagonal_columns, columns), np.isin(columns, diagonal_columns)


def find_nearest_margins(
    target: ProjectionTarget, lower: Array, upper: Array, row_count: int, directed: bool
) -> Array:
    """Return the nearest row sums and column sums of a 0/1 matrix, with no loops if `directed`."""
    point = np.zeros(len(target), np.int64)
    rows, columns = np.split(np.arange(len(target)), [row_count])
    _add_nearest_margins(target, lower, upper, point, rows, columns, row_count if directed else 0)
    return point


def _compute_erdos_gallai_slacks(degrees: Array) -> tuple[Array, Array]:
    """Return the degrees in decreasing order, and the Erdős–Gallai slack for k = 0, 1, ...

    It suffices to check each k for which the k-th largest degree is at least k - 1.
    """
    sorted_degrees = np.sort(degrees)[::-1]
    max_size = int(np.count_nonzero(sorted_degrees >= np.arange(len(sorted_degrees))))
    capped_sums = _compute_capped_sums(sorted_degrees, max_size)
    # The k largest are capped at k - 1 and not at k, so subtract those of them that reach k.
    capacities = capped_sums - np.minimum(np.arange(max_size + 1), np.diff(capped_sums, prepend=0))
    return sorted_degrees, capacities - compute_offsets(sorted_degrees[:max_size])


def find_nearest_degrees(target: ProjectionTarget, lower: Array, upper: Array) -> Array:
    """Return the nearest graphical degree sequence within the bounds."""
    point = np.zeros(len(target), np.int64)
    free_nodes = np.arange(len(target))
    while True:
        fixed_degrees = point[free_nodes]
        min_degrees = np.maximum(lower[free_nodes], fixed_degrees)
        max_degrees = np.minimum(upper[free_nodes], fixed_degrees + len(free_nodes) - 1)
        # The full target has its rounded values cached.
        free_target = target if len(free_nodes) == len(target) else target[free_nodes]
        degrees = free_target.round_to_bounds(min_degrees, max_degrees) - fixed_degrees
        sorted_degrees, slacks = _compute_erdos_gallai_slacks(degrees)
        if slacks.min() >= 0:
            point[free_nodes] += degrees
            break
        # The tight inequality gives a clique, an independent set that is tied only to the clique,
        # and the remaining nodes, which are tied to all of the clique.
        clique_size = int(slacks.argmin())
        clique, other_nodes = np.split(free_nodes[np.argsort(-degrees)], [clique_size])
        is_free = sorted_degrees[clique_size:] >= clique_size
        free_nodes, independent_set = other_nodes[is_free], other_nodes[~is_free]
        point[clique] += clique_size - 1 + len(free_nodes)
        point[free_nodes] += clique_size
        _add_nearest_margins(target, lower, upper, point, clique, independent_set)
    return _fix_parity(target, lower, upper, point) if point.sum() % 2 else point


def _fix_parity(target: ProjectionTarget, lower: Array, upper: Array, point: Array) -> Array:
    """Change one entry of `point` by 1, in place, to get the nearest sequence with an even sum.

    Degree sequences form a jump system, so that optimum is one step from the optimum of any parity.
    """
    sorted_degrees, slacks = _compute_erdos_gallai_slacks(point)
    # A step must keep the tight Erdős–Gallai inequalities.
    tight_sizes = np.flatnonzero(slacks == 0)
    ceiling = sorted_degrees[tight_sizes[-1] - 1] if tight_sizes[-1] else len(point)
    floor = np.minimum(tight_sizes, np.append(sorted_degrees, 0)[tight_sizes]).max()
    can_increase = point < np.minimum(upper, ceiling)
    can_decrease = point > np.maximum(lower, floor)
    is_feasible = np.concatenate([can_increase, can_decrease])
    if not is_feasible.any():
        raise build_no_interior_error()
    l2_target = replace(target, norm_order=2)
    step_costs = np.concatenate(
        [l2_target.compute_marginal_costs(point), -l2_target.compute_marginal_costs(point - 1)]
    )
    best_step = int(np.where(is_feasible, step_costs, np.inf).argmin())
    is_decrease, node = divmod(best_step, len(point))
    point[node] += -1 if is_decrease else 1
    return point
