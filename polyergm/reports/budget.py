"""The significance level of a report, and the numbers of draws that bound its running time."""

SIGNIFICANCE_LEVEL = 0.05
# Each budget is in ties, summed over all draws.
SIMULATION_TIE_BUDGET = 10_000_000
SWAP_CHAIN_TIE_BUDGET = 10_000_000
OTHER_CHAIN_TIE_BUDGET = 100_000
# The smallest number of draws is still used if it costs up to this many budgets.
_MAX_BUDGET_FACTOR = 5


def choose_draw_count(choices: tuple[int, ...], ties_per_draw: int, budget: int) -> int | None:
    """Return the first of the descending `choices` within `budget`, or None if all are far past."""
    for count in choices:
        if count * ties_per_draw <= budget:
            return count
    return choices[-1] if choices[-1] * ties_per_draw <= _MAX_BUDGET_FACTOR * budget else None
