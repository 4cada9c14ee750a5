"""Algorithms that build a network with a given statistic, or near one."""
