"""Bit counting, and adjacency matrices with one bit for each pair. Importing this loads numba.

In an adjacency bitset, bit `v % 64` of the uint64 `bits[u, v // 64]` is set if u has a tie to v.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import numpy as np

from polyergm.kernels.jit import jit_cached, jit_inline

ONE_BIT = np.uint64(1)
_PAIR_MASK = np.uint64(0x5555555555555555)
_NIBBLE_MASK = np.uint64(0x3333333333333333)
_BYTE_MASK = np.uint64(0x0F0F0F0F0F0F0F0F)
_BYTE_SUM_MULTIPLIER = np.uint64(0x0101010101010101)


@jit_inline
def count_bits(word):
    """Return the population count of a uint64, by summing within pairs, nibbles and bytes."""
    word = word - ((word >> ONE_BIT) & _PAIR_MASK)
    word = (word & _NIBBLE_MASK) + ((word >> np.uint64(2)) & _NIBBLE_MASK)
    word = (word + (word >> np.uint64(4))) & _BYTE_MASK
    return np.int64((word * _BYTE_SUM_MULTIPLIER) >> np.uint64(56))


@jit_inline
def count_trailing_zeros(word):
    """Return the index of the lowest set bit of a nonzero uint64."""
    return count_bits(~word & (word - ONE_BIT))


@jit_inline
def create_adjacency_bits(row_count, column_count):
    return np.zeros((row_count, (column_count + 63) // 64), np.uint64)


@jit_inline
def toggle_edge(bits, u, v):
    """Add the undirected edge u-v if it is absent, and remove it if it is present."""
    bits[u, v >> 6] ^= ONE_BIT << np.uint64(v & 63)
    bits[v, u >> 6] ^= ONE_BIT << np.uint64(u & 63)


@jit_inline
def count_common_neighbors(bits, u, v):
    count = 0
    for word_index in range(bits.shape[1]):
        count += count_bits(bits[u, word_index] & bits[v, word_index])
    return count


@jit_cached
def count_bitset_triangles(node_count, edges, offsets):
    """Return the triangle count of each graph `edges[offsets[k]:offsets[k + 1]]`.

    Directions and repeated edges are ignored.
    """
    bits = create_adjacency_bits(node_count, node_count)
    counts = np.zeros(len(offsets) - 1, np.int64)
    for graph in range(len(counts)):
        bits[:] = 0
        for row in range(offsets[graph], offsets[graph + 1]):
            u, v = edges[row, 0], edges[row, 1]
            if not bits[u, v >> 6] >> np.uint64(v & 63) & ONE_BIT:
                counts[graph] += count_common_neighbors(bits, u, v)
                toggle_edge(bits, u, v)
    return counts
