"""Goodness of fit: comparison of the observed network with simulations from its fitted model."""
