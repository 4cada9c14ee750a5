"""Building blocks of the numba kernels."""
