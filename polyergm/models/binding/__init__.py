"""A model bound to a node set, and the partitions and design rows built on it."""
