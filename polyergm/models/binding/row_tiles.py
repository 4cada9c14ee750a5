"""The design rows of dyads that are too many to store, as tiles that are rebuilt on each pass."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import comb
from typing import Any

import numpy as np

from polyergm.errors import LimitError
from polyergm.models.binding.bound_model import UnitSet
from polyergm.models.binding.design_rows import DesignRows
from polyergm.models.binding.partition import NodePartition
from polyergm.models.binding.row_builders import (
    MAX_ENDPOINT_COUNT,
    build_all_rows,
    build_default_rows,
    build_override_rows,
)
from polyergm.utils.arrays import Array, compute_offsets
from polyergm.utils.progress import ProgressBar

MAX_STREAMED_PARTS = 20_000
# Rows are streamed if they have more nonempty states than this in total.
MAX_STORED_STATES = 3_200_000
# The number of rows in a tile, whose working arrays fit in the processor's cache.
TILE_SIZE = 1 << 14


@dataclass(frozen=True, eq=False)
class TileSequence[T](Sequence[T]):
    """A sequence that calls `build_item` with an index on every access, and stores no item."""

    item_count: int
    build_item: Callable[[int], T]

    def __len__(self) -> int:
        return self.item_count

    def __getitem__(self, index: Any) -> Any:
        return self.build_item(range(self.item_count)[index])

    def __iter__(self) -> Iterator[T]:
        progress_bar = ProgressBar(sys.stderr is not None and sys.stderr.isatty())
        indices = progress_bar("Pairs of nodes", range(self.item_count), unit="tile")
        return map(self.build_item, indices)


def map_tiles[T, U](function: Callable[[T], U], items: Sequence[T]) -> Sequence[U]:
    """Apply `function` to each item: on access if `items` is streamed, and otherwise at once."""
    if isinstance(items, TileSequence):
        return TileSequence(len(items), partial(_apply_to_item, function, items))
    return list(map(function, items))


def _apply_to_item[T, U](function: Callable[[T], U], items: Sequence[T], index: int) -> U:
    return function(items[index])


def can_tile_pairs(partition: NodePartition) -> bool:
    """Return whether the model is a formula with node types, and a row for each pair of parts."""
    bound_model = partition.bound_model
    return (
        bound_model.kind in ("undirected", "directed", "bipartite")
        and bound_model.node_types is not None
        and [unit_set.is_default_active for unit_set in bound_model.unit_sets] == [True]
    )


def has_streamed_pairs(partition: NodePartition) -> bool:
    """Return whether the pairs of parts can be tiled, and are too many to store their rows."""
    max_row_count = MAX_STORED_STATES // (len(partition.bound_model.states) - 1)
    return can_tile_pairs(partition) and count_part_pairs(partition) > max_row_count


def is_design_streamed(partition: NodePartition) -> bool:
    """Return whether `tile_all_rows` streams. Per-node terms need too many passes for that."""
    return not partition.node_column_count and has_streamed_pairs(partition)


def tile_default_rows(partition: NodePartition, unit_set: UnitSet) -> Sequence[DesignRows]:
    """Return the rows of `build_default_rows` in chunks, which are streamed if they are many."""
    if not has_streamed_pairs(partition):
        return build_default_rows(partition, unit_set).split_chunks()
    tiling = _PairTiling(partition, unit_set)
    return TileSequence(tiling.tile_count, tiling.build_default_tile)


def tile_all_rows(
    partition: NodePartition, limit: int = MAX_ENDPOINT_COUNT
) -> Sequence[DesignRows]:
    """Return the rows of `build_all_rows`, or their tiles, to which `limit` does not apply."""
    if not is_design_streamed(partition):
        return build_all_rows(partition, limit)
    if "tiles" not in partition.cache:
        tiling = _EffectivePairTiling(partition, partition.bound_model.unit_sets[0])
        tile_count = tiling.tile_count + len(tiling.override_tiles)
        partition.cache["tiles"] = TileSequence(tile_count, tiling.build_effective_tile)
    return partition.cache["tiles"]


def sample_tiled_rows(tiles: Sequence[DesignRows], size: int) -> DesignRows:
    """Return a systematic sample of about `size` rows, whose counts estimate those of `tiles`."""
    stride = max(count_part_pairs(tiles[0].partition) // size, 1)
    rng = np.random.default_rng(0)
    samples = [tile.take_rows(np.arange(rng.integers(stride), len(tile), stride)) for tile in tiles]
    return concatenate_rows(samples, count_factor=stride)


def concatenate_rows(row_sets: Sequence[DesignRows], count_factor: int = 1) -> DesignRows:
    """Join rows of one unit set, and multiply their unit counts by `count_factor`."""

    def concatenate_optional(arrays: list[Array | None], default: int) -> Array | None:
        if all(array is None for array in arrays):
            return None
        pairs = zip(row_sets, arrays, strict=True)
        return np.concatenate(
            [np.full(len(rows), default) if array is None else array for rows, array in pairs]
        )

    first = row_sets[0]
    return DesignRows(
        first.partition,
        first.unit_set,
        np.hstack([rows.endpoints for rows in row_sets]),
        np.concatenate([rows.unit_counts for rows in row_sets]) * count_factor,
        concatenate_optional([rows.trials for rows in row_sets], 1),
        concatenate_optional([rows.allowed_states for rows in row_sets], 2**first.state_count - 1),
    )


def count_part_pairs(partition: NodePartition) -> int:
    """Return the number of pairs of parts that contain a dyad."""
    if partition.bound_model.kind == "bipartite":
        second_mode_count = int(np.count_nonzero(partition.modes))
        return (len(partition) - second_mode_count) * second_mode_count
    return comb(len(partition), 2) + int(np.count_nonzero(partition.node_counts > 1))


class _PairTiling:
    """The pairs of parts in lexicographic order, cut into tiles of `TILE_SIZE` rows.

    The pairs whose first part is k form run k, and have consecutive second parts.
    """

    def __init__(self, partition: NodePartition, unit_set: UnitSet) -> None:
        max_pair_count = comb(MAX_STREAMED_PARTS + 1, 2)
        if count_part_pairs(partition) > max_pair_count:
            raise LimitError(
                f"The model distinguishes {len(partition):,} kinds of node, and the limit is "
                f"{MAX_STREAMED_PARTS:,}, or {max_pair_count:,} pairs of kinds in a two-mode "
                "network. Round any covariates."
            )
        self._partition = partition
        self._unit_set = unit_set
        self._tile_size = TILE_SIZE
        self._has_only_singletons = bool((partition.node_counts == 1).all())
        if partition.bound_model.kind == "bipartite":
            # The parts of the first mode precede those of the second.
            first_mode_count = len(partition) - np.count_nonzero(partition.modes)
            assert not partition.modes[:first_mode_count].any()
            run_starts = np.full(first_mode_count, first_mode_count)
        else:
            run_starts = np.arange(len(partition)) + (partition.node_counts == 1)
        self._run_offsets = compute_offsets(len(partition) - run_starts)
        # The index of the pair (k, m) is m plus entry k of this.
        self._index_shifts = self._run_offsets[:-1] - run_starts
        self.tile_count = -(-int(self._run_offsets[-1]) // self._tile_size)

    def build_default_tile(self, tile_index: int) -> DesignRows:
        """Return the rows of one tile, ignoring the overrides."""
        start = tile_index * self._tile_size
        stop = min(start + self._tile_size, int(self._run_offsets[-1]))
        first_run, run_stop = np.searchsorted(self._run_offsets, [start, stop - 1], "right")
        runs = np.arange(first_run - 1, run_stop)
        lengths = np.diff(self._run_offsets[first_run - 1 : run_stop + 1].clip(start, stop))
        endpoints = np.empty((2, stop - start), np.intp)
        endpoints[0] = np.repeat(runs, lengths)
        endpoints[1] = np.arange(start, stop) - np.repeat(self._index_shifts[runs], lengths)
        if self._has_only_singletons:
            unit_counts = np.broadcast_to(np.int64(1), stop - start)
        else:
            first_counts, second_counts = self._partition.node_counts[endpoints]
            unit_counts = first_counts * second_counts
            diagonal = np.flatnonzero(endpoints[0] == endpoints[1])
            unit_counts[diagonal] = (unit_counts[diagonal] - first_counts[diagonal]) // 2
        return DesignRows(self._partition, self._unit_set, endpoints, unit_counts)


class _EffectivePairTiling(_PairTiling):
    """The default tiles without their overridden units, followed by `override_tiles`."""

    def __init__(self, partition: NodePartition, unit_set: UnitSet) -> None:
        super().__init__(partition, unit_set)
        self.override_tiles: list[DesignRows] = []
        self._cancelled_indices = np.empty(0, np.int64)
        if (rows := build_override_rows(partition, unit_set)) is not None:
            first_parts, second_parts = np.sort(rows.endpoints[:, rows.unit_counts < 0], axis=0)
            self._cancelled_indices = np.sort(self._index_shifts[first_parts] + second_parts)
            if len(added_rows := rows.take_rows(rows.unit_counts > 0)):
                self.override_tiles = added_rows.split_chunks(self._tile_size)

    def build_effective_tile(self, tile_index: int) -> DesignRows:
        """Return the rows of one tile, all of which have a positive count."""
        if tile_index >= self.tile_count:
            return self.override_tiles[tile_index - self.tile_count]
        rows = self.build_default_tile(tile_index)
        start = tile_index * self._tile_size
        lower, upper = np.searchsorted(self._cancelled_indices, [start, start + len(rows)])
        if lower == upper:
            return rows
        row_indices = self._cancelled_indices[lower:upper] - start
        unit_counts = rows.unit_counts - np.bincount(row_indices, minlength=len(rows))
        rows = DesignRows(self._partition, self._unit_set, rows.endpoints, unit_counts)
        return rows.take_rows(unit_counts > 0)
