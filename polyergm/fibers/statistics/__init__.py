"""Test statistics for exact tests."""
