"""Readers for edge tables that are large or are split across several files."""
