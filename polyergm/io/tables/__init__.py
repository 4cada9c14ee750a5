"""Interpretation of the columns and cells of a table, shared by files and data frames."""
