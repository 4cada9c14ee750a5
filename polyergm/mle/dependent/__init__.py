"""Verdicts and fits for models with dependent ties: enumeration, witness graphs and MCMC."""
