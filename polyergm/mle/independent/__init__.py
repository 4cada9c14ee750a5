"""Verdicts and fits for models whose units (dyads, hyperedges or table cells) are independent.

`facial_reduction` finds the smallest face of the model polytope that contains the statistic, and
`interior_certificate` proves that the statistic is in its relative interior. `newton` maximizes
the `likelihood` on that face, and `estimates` and `covariance` derive the reported parameters.
"""
