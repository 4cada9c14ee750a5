"""The log-partition function and its derivatives, with one implementation for each structure."""
