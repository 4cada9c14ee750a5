"""The hash table of ties, with linear probing. Importing this module loads numba.

A table is a 1-D int64 array of keys whose length is a power of two, and 0 marks an empty slot. A
caller that needs values stores them in arrays that are indexed by slot. Only a tie's hash is
stored, so a collision, which is very unlikely, makes an absent tie appear present.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

import numpy as np

from polyergm.kernels.jit import jit_inline, jit_without_refcount
from polyergm.kernels.random import SPLITMIX64_INCREMENT, mix_splitmix64
from polyergm.utils.arrays import Array

EMPTY_KEY = 0


def create_hash_set(capacity: int) -> Array:
    """Return an empty table that `capacity` keys fill to at most two thirds."""
    return np.zeros(1 << (3 * int(capacity) // 2).bit_length(), np.int64)


@jit_inline
def hash_tie(tie, size, modulus):
    """Return a positive key for the unordered set `tie[:size] % modulus`."""
    total = np.uint64(0)
    for endpoint in range(size):
        total += mix_splitmix64(np.uint64(tie[endpoint] % modulus + 1) * SPLITMIX64_INCREMENT)
    return np.int64(total >> np.uint64(2)) + 1


@jit_inline
def find_slot(table, key):
    """Return the slot that holds `key`, or else the empty slot where it belongs."""
    mask = len(table) - 1
    slot = key & mask
    while table[slot] != EMPTY_KEY and table[slot] != key:
        slot = (slot + 1) & mask
    return slot


@jit_inline
def contains_key(table, key):
    return table[find_slot(table, key)] != EMPTY_KEY


@jit_inline
def insert_key(table, key):
    table[find_slot(table, key)] = key


@jit_inline
def remove_key(table, key):
    """Remove `key` by backward-shift deletion, which leaves no gap in any probe sequence."""
    mask = len(table) - 1
    vacant_slot = find_slot(table, key)
    slot = (vacant_slot + 1) & mask
    while table[slot] != EMPTY_KEY:
        probe_distance = (slot - table[slot]) & mask
        if probe_distance >= (slot - vacant_slot) & mask:
            table[vacant_slot] = table[slot]
            vacant_slot = slot
        slot = (slot + 1) & mask
    table[vacant_slot] = EMPTY_KEY


@jit_without_refcount
def insert_ties(table, ties, modulus):
    """Insert the key of each row of `ties`."""
    for tie in ties:
        insert_key(table, hash_tie(tie, len(tie), modulus))
