"""Private releases of a statistic, and inference from them."""
