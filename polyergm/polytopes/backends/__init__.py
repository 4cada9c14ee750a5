"""The implementation of a polytope for each kind of model."""
