"""Exact samplers for models whose units are independent."""
