"""The shared bit counts, random generator and hash table match reference implementations."""

import numpy as np

from polyergm.kernels.bitset import count_bits, count_trailing_zeros
from polyergm.kernels.hash_table import contains_key, create_hash_set, insert_key, remove_key
from polyergm.kernels.random import SPLITMIX64_INCREMENT, draw_bounded_integer, mix_splitmix64


def test_bit_counts_match_python_integers():
    random_words = np.random.default_rng(0).integers(1, 2**64, 100, np.uint64).tolist()
    for word in [2**64 - 1, *(1 << shift for shift in range(64)), *random_words]:
        assert count_bits(np.uint64(word)) == word.bit_count()
        assert count_trailing_zeros(np.uint64(word)) == (word & -word).bit_length() - 1


def test_splitmix64_gives_the_reference_output_for_seed_zero():
    assert mix_splitmix64(SPLITMIX64_INCREMENT) == 0xE220A8397B1DCDAF


def test_bounded_integers_span_their_range():
    words = np.array([0, 2**63, 2**64 - 1], np.uint64)
    assert [draw_bounded_integer(word, 10) for word in words] == [0, 5, 9]


def test_hash_table_matches_a_set_under_collisions():
    rng = np.random.default_rng(0)
    table = create_hash_set(10)
    # All probe sequences start in the last three slots, so they collide and wrap around.
    keys = [len(table) * (index + 1) - 1 - index % 3 for index in range(10)]
    expected = set()
    for key in rng.choice(keys, 300).tolist():
        (remove_key if key in expected else insert_key)(table, key)
        expected ^= {key}
        assert {candidate for candidate in keys if contains_key(table, candidate)} == expected
