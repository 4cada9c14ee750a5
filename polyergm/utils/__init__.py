"""Helpers that know nothing about networks: arrays, formatting, executors and validation."""
