"""Readers of Python objects: graphs, arrays, data frames and lists."""
