"""Markov kernels on a fiber."""
