"""Compiled double-edge swaps, which preserve every degree. Importing this module loads numba.

A swap replaces a-b and c-d with a-d and c-b. Proposals are symmetric, and a rejected one counts as
a step. The helpers are closures, because passing arrays to a function would dominate the run time.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, arg-type, assignment"

import numpy as np

from polyergm.kernels.jit import jit_cached
from polyergm.kernels.random import (
    HALF_WORD_BITS,
    SPLITMIX64_INCREMENT,
    draw_bounded_integer,
    mix_splitmix64,
)

MUTUAL_UNCONSTRAINED, MUTUAL_TOTAL_FIXED, MUTUAL_DEGREES_FIXED = range(3)
# A table with more buckets exceeds the CPU cache. Prefetching lets the cache misses overlap.
MAX_CACHED_BUCKETS = 1 << 18
_PREFETCH_STEPS = 32
# The column of `ties` that links each row to the next one in its bucket.
_NEXT_ROW = 2
# The columns of `groups`.
_ENDPOINT, _GROUP_START, _GROUP_SIZE = range(3)
_BYTE_SHIFT, _BIT_MASK = np.uint64(3), np.uint64(7)


@jit_cached
def run_edge_swaps(ties, tie_count, buckets, is_ordered, groups, mutual_rule, step_count, seed):
    """Run swaps on `ties` in place, and return the number of accepted steps.

    Parameters
    ----------
    ties : (row count, 3) array
        `tie_count` ties and then the forbidden pairs, with a spare column. Endpoint e of row k has
        the index 2k + e.
    buckets : 1-D array
        Workspace whose length is a power of two.
    is_ordered : bool
        Whether a tie's endpoints have different roles, as in a digraph or a bipartite graph.
    groups : (2 * tie_count, 3) or (0, 3) array
        Endpoint indices sorted by group, each with its group's start and size. Only endpoints of
        one group are exchanged. Without groups, directed triangles are also reversed.
    mutual_rule : int
        Unless it is MUTUAL_UNCONSTRAINED, the mutual dyads' total or degrees are preserved, and
        two mutual dyads are swapped in both directions at once.
    """
    has_groups = len(groups) > 0
    hash_shift = np.uint64(64 - round(np.log2(len(buckets))))

    # This chained table is separate from `kernels.hash_table`, which cannot return a tie's row and
    # takes about twice as long per swap in the same memory (10,000 nodes, 50,000 edges).
    def compute_bucket(u, v):
        first, second = (u, v) if is_ordered else (min(u, v), max(u, v))
        key = np.uint64(first) << HALF_WORD_BITS | np.uint64(second)
        return key * SPLITMIX64_INCREMENT >> hash_shift

    def find_row(u, v):
        """Return the row of the tie or forbidden pair u-v, or -1."""
        row = buckets[compute_bucket(u, v)]
        while row >= 0:
            tail, head = ties[row, 0], ties[row, 1]
            if ((tail == u) & (head == v)) | ((tail == v) & (head == u) & (not is_ordered)):
                break
            row = ties[row, _NEXT_ROW]
        return row

    def has_tie(u, v):
        # As an unsigned integer, -1 is past the ties, as the forbidden pairs are.
        return np.int64(np.uint32(find_row(u, v)) < tie_count)

    def link_row(row):
        bucket = compute_bucket(ties[row, 0], ties[row, 1])
        ties[row, _NEXT_ROW], buckets[bucket] = buckets[bucket], row

    def unlink_row(row):
        bucket = compute_bucket(ties[row, 0], ties[row, 1])
        if buckets[bucket] == row:
            buckets[bucket] = ties[row, _NEXT_ROW]
        else:
            previous_row = buckets[bucket]
            while ties[previous_row, _NEXT_ROW] != row:
                previous_row = ties[previous_row, _NEXT_ROW]
            ties[previous_row, _NEXT_ROW] = ties[row, _NEXT_ROW]

    def exchange_endpoints(first, second):
        first_row, second_row = np.uint32(first >> 1), np.uint32(second >> 1)
        unlink_row(first_row)
        unlink_row(second_row)
        first_node = ties[first_row, first & 1]
        ties[first_row, first & 1] = ties[second_row, second & 1]
        ties[second_row, second & 1] = first_node
        link_row(first_row)
        link_row(second_row)

    def draw_endpoints(step):
        """Return the two endpoint indices of a step, which depend only on `seed` and `step`."""
        word = mix_splitmix64(np.uint64(seed) + np.uint64(step) * SPLITMIX64_INCREMENT)
        first = draw_bounded_integer(word, 2 * tie_count)
        if has_groups:
            rank = draw_bounded_integer(word << HALF_WORD_BITS, groups[first, _GROUP_SIZE])
            return groups[first, _ENDPOINT], groups[groups[first, _GROUP_START] + rank, _ENDPOINT]
        second = draw_bounded_integer(word << HALF_WORD_BITS, 2 * tie_count)
        # In ordered ties, a tail is exchanged with a tail and a head with a head.
        return first, ((second & -2) | (first & 1)) if is_ordered else second

    def get_nodes(first, second):
        """Return a, b, c and d, such that exchanging the two endpoints gives a-d and c-b."""
        first_row, second_row = np.uint32(first >> 1), np.uint32(second >> 1)
        c_column = (first ^ second) & 1
        a, b = ties[first_row, 0], ties[first_row, 1]
        return a, b, ties[second_row, c_column], ties[second_row, 1 - c_column]

    buckets[:] = -1
    for tie_row in range(len(ties)):
        link_row(tie_row)
    accepted_count = prefetch_sum = 0
    for step in range(step_count if tie_count else 0):
        if len(buckets) > MAX_CACHED_BUCKETS and step % _PREFETCH_STEPS == 0:
            for future_step in range(step + _PREFETCH_STEPS, step + 2 * _PREFETCH_STEPS):
                first, second = draw_endpoints(future_step)
                prefetch_sum += ties[first >> 1, 0] + ties[second >> 1, 0]
            for future_step in range(step, step + _PREFETCH_STEPS):
                first, second = draw_endpoints(future_step)
                a, b, c, d = get_nodes(first, second)
                prefetch_sum += buckets[compute_bucket(a, b)] + buckets[compute_bucket(c, d)]
                prefetch_sum += buckets[compute_bucket(a, d)] + buckets[compute_bucket(c, b)]
        first, second = draw_endpoints(step)
        a, b, c, d = get_nodes(first, second)
        if a == d or find_row(a, d) >= 0:
            continue
        if c == b:
            # The arcs form the path a → b → d. If d → a closes it, the triangle is reversed.
            is_triangle = is_ordered and not has_groups and has_tie(d, a) > 0
            if is_triangle and max(find_row(b, a), find_row(d, b)) < 0:
                third = 2 * find_row(d, a)
                exchange_endpoints(first | 1, second | 1)
                exchange_endpoints(second | 1, third | 1)
                accepted_count += 1
            continue
        if find_row(c, b) >= 0:
            continue
        if mutual_rule != MUTUAL_UNCONSTRAINED:
            lost_count = has_tie(b, a) + has_tie(d, c)
            gained_count = has_tie(d, a) + has_tie(b, c)
            if lost_count == 2 and max(find_row(d, a), find_row(b, c)) < 0:
                column = 1 - (first & 1)
                exchange_endpoints(2 * find_row(b, a) + column, 2 * find_row(d, c) + column)
            elif lost_count != gained_count or (lost_count and mutual_rule == MUTUAL_DEGREES_FIXED):
                continue
        exchange_endpoints(first, second)
        accepted_count += 1
    # Without this store, the compiler would eliminate the prefetching loads.
    buckets[0] = prefetch_sum
    return accepted_count


@jit_cached
def run_bitset_swaps(ties, node_count, is_ordered, step_count, seed):
    """Run unconstrained swaps as `run_edge_swaps` does, with one bit for each pair of nodes."""
    bits = np.zeros(node_count * node_count // 8 + 1, np.uint8)
    tie_count = len(ties)

    def compute_index(u, v):
        return np.uint64(u * node_count + v if is_ordered else min(u, v) * node_count + max(u, v))

    def has_tie(u, v):
        index = compute_index(u, v)
        return bits[index >> _BYTE_SHIFT] >> (index & _BIT_MASK) & 1

    def toggle_tie(u, v):
        index = compute_index(u, v)
        bits[index >> _BYTE_SHIFT] ^= np.uint8(1 << (index & _BIT_MASK))

    for row in range(tie_count):
        toggle_tie(ties[row, 0], ties[row, 1])
    accepted_count = 0
    for step in range(step_count if tie_count else 0):
        word = mix_splitmix64(np.uint64(seed) + np.uint64(step) * SPLITMIX64_INCREMENT)
        first_row = np.uint32(draw_bounded_integer(word, tie_count))
        endpoint = draw_bounded_integer(word << HALF_WORD_BITS, 2 * tie_count)
        second_row = np.uint32(endpoint >> 1)
        c_column = np.uint32(0 if is_ordered else endpoint & 1)
        d_column = c_column ^ np.uint32(1)
        a, b = ties[first_row, 0], ties[first_row, 1]
        c, d = ties[second_row, c_column], ties[second_row, d_column]
        if (
            is_ordered
            and c == b
            and has_tie(d, a)
            and not (has_tie(b, a) | has_tie(d, b) | has_tie(a, d))
        ):
            # The directed triangle a → b → d → a is reversed.
            third_row = 0
            while ties[third_row, 0] != d or ties[third_row, 1] != a:
                third_row += 1
            for row in (np.int64(first_row), np.int64(second_row), third_row):
                toggle_tie(ties[row, 0], ties[row, 1])
                ties[row, 0], ties[row, 1] = ties[row, 1], ties[row, 0]
                toggle_tie(ties[row, 0], ties[row, 1])
            accepted_count += 1
        elif not ((a == d) | (c == b) | has_tie(a, d) | has_tie(c, b)):
            toggle_tie(a, b)
            toggle_tie(c, d)
            toggle_tie(a, d)
            toggle_tie(c, b)
            ties[first_row, 1], ties[second_row, d_column] = d, b
            accepted_count += 1
    return accepted_count
