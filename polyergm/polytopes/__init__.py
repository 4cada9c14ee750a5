"""Polytopes as objects: their vertices, facets, faces and lattice points."""
