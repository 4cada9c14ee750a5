"""Readers of the file formats other than delimited text."""
