"""Readers that turn files and Python objects into a Network or a Statistic."""
