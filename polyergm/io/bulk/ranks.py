"""Conversion of integer labels to node indices, with little additional memory."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from polyergm.utils.arrays import Array, factorize_integers

# A lookup table is used if it has at most this many entries per row of the columns.
_MAX_TABLE_ENTRIES_PER_ROW = 4
# NumPy converts an index array to intp. A chunk of this length stays in the cache.
_CHUNK_LENGTH = 1 << 16


def replace_with_ranks(columns: dict[Any, Array], keys: Sequence[Any]) -> Array:
    """Return the sorted distinct integers of the columns `keys`, and overwrite each by its rank."""
    arrays = [columns[key] for key in keys]
    minimum = min(array.min(initial=0) for array in arrays)
    maximum = max(array.max(initial=0) for array in arrays)
    if minimum < 0 or maximum > _MAX_TABLE_ENTRIES_PER_ROW * len(arrays[0]):
        distinct, ranks = factorize_integers(np.concatenate(arrays, dtype=np.int64))
        columns.update(zip(keys, np.split(ranks, len(keys)), strict=True))
        return distinct
    is_present = np.zeros(int(maximum) + 1, bool)
    for array in arrays:
        for chunk in _split_chunks(array):
            is_present[chunk.astype(np.intp)] = True
    if not is_present.all():
        ranks = np.cumsum(is_present, dtype=np.int32) - 1
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(partial(_apply_lookup_table, ranks), arrays))
    return np.flatnonzero(is_present)


def _split_chunks(array: Array) -> list[Array]:
    return np.array_split(array, len(array) // _CHUNK_LENGTH + 1)


def _apply_lookup_table(table: Array, array: Array) -> None:
    for chunk in _split_chunks(array):
        chunk[:] = table.take(chunk)
