"""Projection of a noisy statistic onto the realizable ones, and construction of networks."""
