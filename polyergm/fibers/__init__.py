"""Fibers, the sets of networks that share a statistic: counting, sampling and exact tests."""
