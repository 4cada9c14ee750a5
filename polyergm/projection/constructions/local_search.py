"""The compiled local search that repairs a configuration model. Importing this loads numba.

A tie is a row of stubs, and stub s belongs to node `s % node_count`. A stub is deficient if it is
in fewer ties than its target degree. The search minimizes the L1 norm of the residuals.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from typing import NamedTuple

import numpy as np

from polyergm.kernels.hash_table import EMPTY_KEY, contains_key, find_slot, hash_tie, remove_key
from polyergm.kernels.jit import jit_inline, jit_without_refcount
from polyergm.kernels.random import SPLITMIX64_INCREMENT, draw_bounded_integer, mix_splitmix64
from polyergm.utils.arrays import Array

# Probabilities in units of 1/256, which are compared with a random byte: that a move adds a tie,
# that a relaxed move removes one, and that a relaxed move draws from all stubs, deficient or not.
_ADDITION_RATE = 100
_REMOVAL_RATE = 40
_UNIFORM_PROPOSAL_RATE = 77
_BYTE_MASK = np.uint64(255)


class SearchState(NamedTuple):
    """The current ties, the residual degrees, and the indexes that the search maintains."""

    ties: Array
    tie_kinds: Array
    # Each stub's degree minus its target.
    residuals: Array
    node_count: int
    # Two ties are duplicates if their stubs are equal modulo this.
    key_modulus: int
    # For each kind of tie: its size, the pool of each endpoint, and how many more are allowed.
    tie_sizes: Array
    endpoint_pools: Array
    remaining_quotas: Array
    # Pool k has the stubs from `pool_offsets[k]`. From the same offset, `deficient_stubs` queues
    # `deficient_counts[k]` of them, which include all that are deficient.
    pool_offsets: Array
    deficient_stubs: Array
    deficient_counts: Array
    is_queued: Array
    # Hash sets of ties.
    present_ties: Array
    forbidden_ties: Array
    # The last proposal that contained each node.
    visit_stamps: Array


@jit_inline
def _try_insert_key(state, tie, size, stamp):
    """Insert the tie's key and return True, unless it is present, forbidden or repeats a node."""
    is_valid = True
    for endpoint in range(size):
        node = tie[endpoint] % state.node_count
        is_valid &= state.visit_stamps[node] != stamp
        state.visit_stamps[node] = stamp
    if is_valid and len(state.forbidden_ties) > 1:
        is_valid = not contains_key(state.forbidden_ties, hash_tie(tie, size, len(state.residuals)))
    if is_valid:
        key = hash_tie(tie, size, state.key_modulus)
        slot = find_slot(state.present_ties, key)
        is_valid = state.present_ties[slot] == EMPTY_KEY
        state.present_ties[slot] = key
    return is_valid


@jit_inline
def update_residuals(residuals, indices, size, sign):
    """Add `sign`, 1 or -1, at `indices[:size]`, and return the change in the residuals' L1 norm."""
    cost_change = 0
    for position in range(size):
        cost_change += 1 if residuals[indices[position]] * sign >= 0 else -1
        residuals[indices[position]] += sign
    return cost_change


@jit_inline
def _store_tie(state, row, tie, kind):
    for endpoint in range(state.tie_sizes[kind]):
        state.ties[row, endpoint] = tie[endpoint]
    state.tie_kinds[row] = kind


@jit_inline
def _enqueue_if_deficient(state, stub, pool):
    if state.residuals[stub] < 0 and not state.is_queued[stub]:
        state.deficient_stubs[state.pool_offsets[pool] + state.deficient_counts[pool]] = stub
        state.is_queued[stub] = True
        state.deficient_counts[pool] += 1


@jit_inline
def _draw_deficient_stub(state, pool, word):
    """Return a random deficient stub of `pool`, or -1. Stale entries are dequeued when drawn."""
    start = state.pool_offsets[pool]
    result = -1
    while result < 0 and state.deficient_counts[pool]:
        index = start + draw_bounded_integer(word, state.deficient_counts[pool])
        stub = state.deficient_stubs[index]
        if state.residuals[stub] < 0:
            result = stub
        else:
            state.deficient_counts[pool] -= 1
            last_index = start + state.deficient_counts[pool]
            state.deficient_stubs[index] = state.deficient_stubs[last_index]
            state.is_queued[stub] = False
    return result


@jit_inline
def _draw_endpoints(state, tie, kind, start, stop, is_relaxed, word):
    """Draw `tie[start:stop]`, and return False if a strict search finds no deficient stub."""
    is_success = True
    for endpoint in range(start, stop):
        pool = state.endpoint_pools[kind, endpoint]
        word = mix_splitmix64(word + SPLITMIX64_INCREMENT)
        is_uniform = is_relaxed and np.int64(word & _BYTE_MASK) < _UNIFORM_PROPOSAL_RATE
        stub = -1 if is_uniform else _draw_deficient_stub(state, pool, word)
        if stub < 0:
            is_success &= is_relaxed
            pool_size = state.pool_offsets[pool + 1] - state.pool_offsets[pool]
            stub = state.pool_offsets[pool] + draw_bounded_integer(word, pool_size)
        tie[endpoint] = stub
    return is_success


@jit_inline
def _remove_tie(state, row, tie_count):
    """Replace the tie in `row` with the last one. The residuals must already be updated."""
    tie, kind = state.ties[row], state.tie_kinds[row]
    remove_key(state.present_ties, hash_tie(tie, state.tie_sizes[kind], state.key_modulus))
    for endpoint in range(state.tie_sizes[kind]):
        _enqueue_if_deficient(state, tie[endpoint], state.endpoint_pools[kind, endpoint])
    state.remaining_quotas[kind] += 1
    _store_tie(state, row, state.ties[tie_count - 1], state.tie_kinds[tie_count - 1])


@jit_without_refcount
def insert_valid_ties(state, candidate_count):
    """Compact the valid ties among the first `candidate_count` rows, and return their number."""
    tie_count = 0
    for row in range(candidate_count):
        tie, kind = state.ties[row], state.tie_kinds[row]
        # Negative stamps cannot equal those of the search's steps.
        if _try_insert_key(state, tie, state.tie_sizes[kind], -1 - row):
            update_residuals(state.residuals, tie, state.tie_sizes[kind], 1)
            _store_tie(state, tie_count, tie, kind)
            tie_count += 1
        else:
            state.remaining_quotas[kind] += 1
    for pool in range(len(state.deficient_counts)):
        for stub in range(state.pool_offsets[pool], state.pool_offsets[pool + 1]):
            _enqueue_if_deficient(state, stub, pool)
    return tie_count


@jit_without_refcount
def run_local_search(
    state, tie_count, cost, proposal, is_relaxed, max_steps, max_stalled_steps, rng_state
):
    """Add ties and move endpoints whenever `cost` does not increase, and return the tie count.

    `cost` is the residuals' L1 norm, and `proposal` is a buffer for one tie. A relaxed search also
    removes ties, draws stubs that are not deficient, and ignores the quotas. The search ends when
    the cost is 0, or has not decreased for `max_stalled_steps`.
    """
    step = last_improvement_step = 0
    while cost and step < min(max_steps, last_improvement_step + max_stalled_steps):
        step += 1
        rng_state += SPLITMIX64_INCREMENT
        word = mix_splitmix64(rng_state)
        move_byte = np.int64(word & _BYTE_MASK)
        if move_byte < _ADDITION_RATE or tie_count == 0:
            row = -1
            kind = draw_bounded_integer(word, len(state.tie_sizes))
            old_size, new_size = 0, state.tie_sizes[kind]
            start, stop = 0, new_size
            if tie_count == len(state.ties) or not (is_relaxed or state.remaining_quotas[kind] > 0):
                continue
        else:
            row = draw_bounded_integer(word, tie_count)
            kind = np.int64(state.tie_kinds[row])
            old_size = state.tie_sizes[kind]
            new_size = 0 if is_relaxed and move_byte >= 256 - _REMOVAL_RATE else old_size
            # Bits 8 to 31 of the word are still unused, and choose the endpoint to move.
            start = (np.int64(word >> np.uint64(8)) & 0xFFFFFF) % old_size
            stop = min(start + 1, new_size)
            for endpoint in range(new_size):
                proposal[endpoint] = state.ties[row, endpoint]
        if not _draw_endpoints(state, proposal, kind, start, stop, is_relaxed, word):
            continue
        cost_change = update_residuals(state.residuals, state.ties[row], old_size, -1)
        cost_change += update_residuals(state.residuals, proposal, new_size, 1)
        if cost_change > 0 or (new_size and not _try_insert_key(state, proposal, new_size, step)):
            update_residuals(state.residuals, proposal, new_size, -1)
            update_residuals(state.residuals, state.ties[row], old_size, 1)
            continue
        if old_size:
            _remove_tie(state, row, tie_count)
            tie_count -= 1
        if new_size:
            _store_tie(state, tie_count, proposal, kind)
            tie_count += 1
            state.remaining_quotas[kind] -= 1
        if cost_change:
            cost += cost_change
            last_improvement_step = step
    return tie_count
