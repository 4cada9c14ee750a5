"""The projection method of each kind of model."""
