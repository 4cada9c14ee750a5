"""The configuration model: stubs are matched at random, and a local search repairs the ties."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from polyergm.projection.constructions.networks import check_stub_count
from polyergm.utils.arrays import Array, compute_offsets

if TYPE_CHECKING:
    from polyergm.projection.constructions.local_search import SearchState

# For each kind of tie, an array with a column of node indices for each tie.
type TiesByKind = Sequence[Array]

_BASE_STEPS = 200_000
_STEPS_PER_STUB = 20
_MAX_EXTRA_STEPS = 30_000_000
_STALLED_STEPS_PER_STUB = 4
_MIN_SPARE_ROWS = 9


@dataclass(frozen=True, eq=False)
class ConfigurationModel:
    """The layout of a degree vector, and the kinds of tie that contribute to it.

    The vector is divided into pools, such as out-degrees and in-degrees, at `pool_offsets`. Stub s
    is an index of the vector, and belongs to node s mod `node_count`. A tie of kind k takes one
    stub from each pool in `endpoint_pools[k]`. If `is_ordered`, ties on the same nodes are distinct
    when their stubs differ.
    """

    node_count: int
    pool_offsets: Array
    endpoint_pools: Sequence[tuple[int, ...]]
    forbidden_ties: TiesByKind
    is_ordered: bool = False

    def __len__(self) -> int:
        return int(self.pool_offsets[-1])

    def _iter_stub_indices(self, ties: TiesByKind) -> Iterator[Array]:
        """Yield the ties of each kind, with stubs instead of node indices."""
        for pools, endpoints in zip(self.endpoint_pools, ties, strict=True):
            offsets = self.pool_offsets[list(pools), None]
            yield endpoints + (offsets - offsets % max(self.node_count, 1))

    def compute_degrees(self, ties: TiesByKind) -> Array:
        """Return the degree vector of `ties`."""
        degrees_by_kind = [
            np.bincount(stubs.ravel(), minlength=len(self))
            for stubs in self._iter_stub_indices(ties)
        ]
        return np.sum(degrees_by_kind, axis=0)

    def compute_max_degrees(self, complete_degrees: Array | int) -> Array:
        """Return the degrees of the complete network, without the forbidden ties."""
        return complete_degrees - self.compute_degrees(self.forbidden_ties)

    def match_stubs(
        self, degrees: Array, quotas: Sequence[int], rng: np.random.Generator
    ) -> TiesByKind:
        """Draw up to `quotas[k]` random ties of each kind k, including loops and duplicates."""
        check_stub_count(degrees.sum())
        stub_nodes = np.arange(len(self), dtype=np.int32) % max(self.node_count, 1)
        pool_ends = compute_offsets(degrees)[self.pool_offsets[1:-1]]
        unmatched = np.split(np.repeat(stub_nodes, degrees), pool_ends)
        for nodes in unmatched:
            rng.shuffle(nodes)
        ties = []
        for pools, quota in zip(self.endpoint_pools, quotas, strict=True):
            tie_count = min(quota, *(len(unmatched[pool]) // pools.count(pool) for pool in pools))
            endpoints = []
            for pool in pools:
                nodes, unmatched[pool] = np.split(unmatched[pool], [tie_count])
                endpoints.append(nodes)
            ties.append(np.array(endpoints))
        return ties

    def iter_repairs(
        self, degrees: Array, ties: TiesByKind, rng: np.random.Generator
    ) -> Iterator[TiesByKind]:
        """Yield the strict repair of `ties`, and then the relaxed repair of that."""
        repaired_ties = self.repair_ties(degrees, ties, rng)
        yield repaired_ties
        yield self.repair_ties(degrees, repaired_ties, rng, is_relaxed=True)

    def repair_ties(
        self, degrees: Array, ties: TiesByKind, rng: np.random.Generator, is_relaxed: bool = False
    ) -> TiesByKind:
        """Return simple, allowed ties whose degrees are near `degrees`, by local search.

        Unless `is_relaxed`, they exceed no degree, and no kind has more ties than in `ties`.
        """
        from polyergm.projection.constructions.local_search import (
            insert_valid_ties,
            run_local_search,
        )

        if not len(self) or not np.diff(self.pool_offsets).all():
            return [endpoints[:, :0] for endpoints in ties]
        spare_row_count = 0
        if is_relaxed:
            # The cost never increases, which bounds the number of ties that the search can add.
            initial_cost = int(np.abs(self.compute_degrees(ties) - degrees).sum())
            spare_row_count = 2 * initial_cost + _MIN_SPARE_ROWS
        state = self._build_search_state(degrees, ties, spare_row_count)
        tie_count = insert_valid_ties(state, len(state.ties) - spare_row_count)
        cost = np.abs(state.residuals).sum()
        proposal_buffer = np.zeros(state.ties.shape[1], np.int32)
        settings = build_search_settings(int(degrees.sum()), rng)
        tie_count = run_local_search(state, tie_count, cost, proposal_buffer, is_relaxed, *settings)
        nodes = state.ties[:tie_count] % self.node_count
        kinds = state.tie_kinds[:tie_count]
        return [nodes[kinds == kind, :size].T for kind, size in enumerate(state.tie_sizes)]

    def _build_search_state(
        self, degrees: Array, ties: TiesByKind, spare_row_count: int
    ) -> SearchState:
        """Return the state with `ties` in its first rows, before any has been inserted."""
        from polyergm.kernels.hash_table import create_hash_set, insert_ties
        from polyergm.projection.constructions.local_search import SearchState

        tie_sizes = np.array(list(map(len, self.endpoint_pools)))
        kind_offsets = compute_offsets(np.array([endpoints.shape[1] for endpoints in ties]))
        rows = np.zeros((kind_offsets[-1] + spare_row_count, tie_sizes.max()), np.int32)
        tie_kinds = np.zeros(len(rows), np.uint8)
        endpoint_pools = np.zeros((len(tie_sizes), tie_sizes.max()), np.int64)
        for kind, stubs in enumerate(self._iter_stub_indices(ties)):
            kind_rows = slice(kind_offsets[kind], kind_offsets[kind + 1])
            rows[kind_rows, : len(stubs)] = stubs.T
            tie_kinds[kind_rows] = kind
            endpoint_pools[kind, : len(stubs)] = self.endpoint_pools[kind]
        forbidden_set = create_hash_set(
            sum(endpoints.shape[1] for endpoints in self.forbidden_ties)
        )
        for stubs in self._iter_stub_indices(self.forbidden_ties):
            insert_ties(forbidden_set, np.ascontiguousarray(stubs.T), len(self))
        return SearchState(
            ties=rows,
            tie_kinds=tie_kinds,
            residuals=-degrees.astype(np.int32),
            node_count=self.node_count,
            key_modulus=len(self) if self.is_ordered else self.node_count,
            tie_sizes=tie_sizes,
            endpoint_pools=endpoint_pools,
            remaining_quotas=np.zeros(len(tie_sizes), np.int64),
            pool_offsets=self.pool_offsets,
            deficient_stubs=np.empty(len(self), np.int32),
            deficient_counts=np.zeros(len(self.pool_offsets) - 1, np.int64),
            is_queued=np.zeros(len(self), bool),
            present_ties=create_hash_set(len(rows) + 1),
            forbidden_ties=forbidden_set,
            visit_stamps=np.zeros(self.node_count, np.int32),
        )


def build_search_settings(stub_count: int, rng: np.random.Generator) -> tuple[int, int, np.uint64]:
    """Return a local search's maximum steps, maximum steps without improvement, and seed."""
    max_steps = _BASE_STEPS + min(_STEPS_PER_STUB * stub_count, _MAX_EXTRA_STEPS)
    max_stalled_steps = _BASE_STEPS + _STALLED_STEPS_PER_STUB * stub_count
    return max_steps, max_stalled_steps, np.uint64(rng.integers(2**63))
