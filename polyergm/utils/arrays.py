"""Array helpers: exact integers of any size, and grouping of equal values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

MAX_SAFE_INT64 = 2**62
# Up to this length, Python's own loops are faster than a call into NumPy.
_MAX_PYTHON_LOOP_LENGTH = 32


def get_max_abs(integers: Array) -> int:
    """Return the largest absolute value, as a Python integer."""
    if integers.size <= _MAX_PYTHON_LOOP_LENGTH:
        return int(max(map(abs, integers.ravel().tolist()), default=0))
    return max(int(integers.max()), -int(integers.min()))


def promote_dtype(integers: Array, bound: int) -> Array:
    """Return the same integers, in a type that holds every result up to `bound` exactly."""
    return integers.astype(np.int64 if bound < MAX_SAFE_INT64 else object, copy=False)


def multiply_exact(integers: Array, factor: int) -> Array:
    """Return the exact product, in a type that also holds the sum of two such products."""
    return promote_dtype(integers, 2 * (get_max_abs(integers) + 1) * (abs(factor) + 1)) * factor


def dot_exact(left: Array, right: Array) -> int:
    """Return the exact sum of the elementwise products."""
    bound = (get_max_abs(left) + 1) * (get_max_abs(right) + 1) * max(left.size, 1)
    return int((promote_dtype(left, bound) * promote_dtype(right, bound)).sum())


def matmul_exact(left: Array, right: Array) -> Array:
    """Return the exact matrix product."""
    bound = 4 * (get_max_abs(left) + 1) * (get_max_abs(right) + 1) * max(left.shape[-1], 1)
    return promote_dtype(left, bound) @ promote_dtype(right, bound)


def divide_to_float(numerators: Array, denominator: int) -> Array:
    """Return the floats that are nearest to `numerators / denominator`."""
    bound = max(get_max_abs(numerators), denominator)
    return np.asarray(promote_dtype(numerators, bound) / denominator, float)


def compute_offsets(values: Array) -> Array:
    """Return the prefix sums of `values`, starting with 0."""
    return np.concatenate([np.zeros(1, values.dtype), values.cumsum()])


def expand_runs(counts: Array) -> tuple[Array, Array]:
    """Return each item's run and its index in that run, for consecutive runs of length `counts`."""
    runs = np.repeat(np.arange(len(counts)), counts)
    return runs, np.arange(len(runs)) - compute_offsets(counts)[runs]


def ceil_to_power_of_two(size: int) -> int:
    """Return the smallest power of two >= `size`. Division by it is exact in floating point."""
    return 1 << max(size - 1, 0).bit_length()


def factorize_integers(integers: Array) -> tuple[Array, Array]:
    """Return the distinct values in ascending order, and the rank of each entry among them."""
    if integers.dtype == object:
        items = integers.tolist()
        distinct = sorted(set(items))
        rank = dict(zip(distinct, range(len(distinct)), strict=True))
        return np.array(distinct, object), np.fromiter(map(rank.__getitem__, items), np.int64)
    if integers.size:
        low, high = int(integers.min()), int(integers.max())
        # A narrow range is ranked with a lookup table, in linear time.
        if high - low <= 4 * integers.size + 1024:
            shifted = integers - low if low else integers
            is_present = np.zeros(high - low + 1, bool)
            is_present[shifted] = True
            return np.flatnonzero(is_present) + low, (np.cumsum(is_present) - 1)[shifted]
    return np.unique(integers, return_inverse=True)


def group_rows(columns: Sequence[Array]) -> tuple[Array, Array]:
    """Return the distinct rows in lexicographic order, and the index of each row among them."""
    distinct, groups = factorize_integers(columns[0])
    rows = distinct[:, None]
    for column in columns[1:]:
        distinct, ranks = factorize_integers(column)
        width = max(len(distinct), 1)
        keys, groups = factorize_integers(groups * width + ranks)
        rows = np.column_stack([rows[keys // width], distinct[keys % width]])
    return rows, groups


def find_column_indices(known: Array, queries: Array) -> Array:
    """Return the index of each column of `queries` among the distinct columns of `known`, or -1."""
    groups = group_rows(list(np.hstack([known, queries]).astype(np.int64)))[1]
    indices = np.full(len(groups), -1)
    indices[groups[: known.shape[1]]] = np.arange(known.shape[1])
    return indices[groups[known.shape[1] :]]


def sort_unique(keys: Array) -> Array:
    """Return `np.unique(keys)` by sorting, which for large integer keys is faster than hashing."""
    return drop_sorted_duplicates(np.sort(keys))


def drop_sorted_duplicates(ordered: Array) -> Array:
    """Return a sorted array without its duplicates. One that has none is not copied."""
    is_first = np.empty(len(ordered), bool)
    is_first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return ordered if is_first.all() else ordered[is_first]


def set_read_only(values: Array) -> Array:
    """Make `values` read-only in place, and return it."""
    values.flags.writeable = False
    return values
