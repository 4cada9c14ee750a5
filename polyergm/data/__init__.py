"""The data types: networks, node sets, statistics, samples and design matrices."""
