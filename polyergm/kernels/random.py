"""Random integers for kernels. Importing this module loads numba.

The SplitMix64 generator's state is one uint64. A kernel adds SPLITMIX64_INCREMENT to the state, and
passes the sum to `mix_splitmix64` to get the next random word.
"""

# mypy: disable-error-code="no-untyped-def"

import numpy as np

from polyergm.kernels.jit import jit_inline

SPLITMIX64_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
# `word << HALF_WORD_BITS` gives a second, independent argument for `draw_bounded_integer`.
HALF_WORD_BITS = np.uint64(32)


@jit_inline
def mix_splitmix64(state):
    """Return SplitMix64's output word for `state`."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@jit_inline
def draw_bounded_integer(word, bound):
    """Return an integer in [0, `bound`) from the upper 32 bits of the random `word`."""
    return np.int64(((word >> HALF_WORD_BITS) * np.uint64(bound)) >> HALF_WORD_BITS)
