"""The compiled Curveball algorithm [1]_, for dense networks. Importing this module loads numba.

References
----------
.. [1] G. Strona, D. Nappo, F. Boccacci, S. Fattorini and J. San-Miguel-Ayanz, "A fast and unbiased
   procedure to randomize ecological binary matrices with fixed row and column totals", Nature
   Communications 5, 4114, 2014.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, assignment"

import numpy as np

from polyergm.kernels.bitset import ONE_BIT, count_trailing_zeros, create_adjacency_bits
from polyergm.kernels.jit import jit_cached, jit_inline
from polyergm.kernels.random import (
    HALF_WORD_BITS,
    SPLITMIX64_INCREMENT,
    draw_bounded_integer,
    mix_splitmix64,
)

UNDIRECTED, DIRECTED, BIPARTITE = range(3)
# In a digraph, one step in eight tries to reverse a triangle.
_TRIANGLE_STEP_MASK = np.uint64(7)


@jit_inline
def _write_ties(bits, kind, ties):
    """Overwrite `ties` with the set bits, listing each undirected edge once."""
    tie_count = 0
    for node in range(len(bits)):
        for word_index in range(node >> 6 if kind == UNDIRECTED else 0, bits.shape[1]):
            word = bits[node, word_index]
            if kind == UNDIRECTED and word_index == node >> 6:
                word &= ~np.uint64(0) << np.uint64(node & 63)
            while word:
                ties[tie_count, 0] = node
                ties[tie_count, 1] = 64 * word_index + count_trailing_zeros(word)
                tie_count += 1
                word &= word - ONE_BIT


@jit_cached
def run_curveball_trades(ties, degree_order, column_count, kind, step_count, seed):
    """Run trades on `ties` in place, and return the number of steps that changed the network.

    In a trade, two nodes randomly redistribute the partners that exactly one of them has. The two
    are often close in `degree_order`, because near a threshold graph no others can trade.
    """
    row_count = len(degree_order)
    bits = create_adjacency_bits(row_count, column_count)
    partners = np.empty(column_count, np.int64)
    scale_count = 2 * int(np.log2(max(row_count, 2)))

    def get_bit(row, column):
        return bits[row, column >> 6] >> np.uint64(column & 63) & ONE_BIT

    def xor_bit(row, column, bit):
        bits[row, column >> 6] ^= bit << np.uint64(column & 63)

    def draw_nearby_rank(rank, word):
        """Return any other rank half of the time, and else one of the next 1, 2, 4, ... ranks."""
        halving_count = max(draw_bounded_integer(word, scale_count) + 1 - scale_count // 2, 0)
        window = max((row_count - 1) >> halving_count, 1)
        other_rank = rank + 1 + draw_bounded_integer(word << HALF_WORD_BITS, window)
        return other_rank - row_count * (other_rank >= row_count)

    for index in range(len(ties)):
        xor_bit(ties[index, 0], ties[index, 1], ONE_BIT)
        if kind == UNDIRECTED:
            xor_bit(ties[index, 1], ties[index, 0], ONE_BIT)
    rng_state = np.uint64(seed)
    accepted_count = 0
    for _ in range(step_count if row_count > 1 else 0):
        rng_state += SPLITMIX64_INCREMENT
        step_word = mix_splitmix64(rng_state)
        rank = draw_bounded_integer(step_word, row_count)
        u = degree_order[rank]
        rng_state += SPLITMIX64_INCREMENT
        v = degree_order[draw_nearby_rank(rank, mix_splitmix64(rng_state))]
        rng_state += SPLITMIX64_INCREMENT
        if kind == DIRECTED and step_word & _TRIANGLE_STEP_MASK == 0:
            w = degree_order[draw_nearby_rank(rank, mix_splitmix64(rng_state))]
            forward_count = get_bit(u, v) + get_bit(v, w) + get_bit(w, u)
            backward_count = get_bit(v, u) + get_bit(w, v) + get_bit(u, w)
            if max(forward_count, backward_count) == 3 and min(forward_count, backward_count) == 0:
                for tail, head in ((u, v), (v, w), (w, u), (v, u), (w, v), (u, w)):
                    xor_bit(tail, head, ONE_BIT)
                accepted_count += 1
            continue

        partner_count = u_quota = 0
        for word_index in range(bits.shape[1]):
            word = bits[u, word_index] ^ bits[v, word_index]
            while word:
                # A branchless append: the entry is retained only if it can be traded.
                partners[partner_count] = partner = 64 * word_index + count_trailing_zeros(word)
                is_tradable = (kind == BIPARTITE) | ((partner != u) & (partner != v))
                partner_count += is_tradable
                u_quota += np.int64(get_bit(u, partner)) * is_tradable
                word &= word - ONE_BIT
        # Selection sampling gives u a uniform subset of `u_quota` partners.
        has_changed = np.uint64(0)
        for index in range(partner_count if 0 < u_quota < partner_count else 0):
            rng_state += SPLITMIX64_INCREMENT
            remaining_count = partner_count - index
            goes_to_u = draw_bounded_integer(mix_splitmix64(rng_state), remaining_count) < u_quota
            u_quota -= goes_to_u
            partner = partners[index]
            is_traded = np.uint64(goes_to_u) ^ get_bit(u, partner)
            has_changed |= is_traded
            xor_bit(u, partner, is_traded)
            xor_bit(v, partner, is_traded)
            if kind == UNDIRECTED:
                xor_bit(partner, u, is_traded)
                xor_bit(partner, v, is_traded)
        accepted_count += has_changed > 0
    _write_ties(bits, kind, ties)
    return accepted_count
