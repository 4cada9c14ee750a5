"""The report's section that compares the data with networks simulated from the fit."""

from functools import partial
from typing import Any

from polyergm.errors import PolyergmError
from polyergm.mle.gof.results import GoodnessOfFit
from polyergm.mle.gof.statistics import GOF_STATISTICS
from polyergm.mle.results import Fit
from polyergm.reports import budget
from polyergm.reports.page import ReportSection
from polyergm.reports.result_sections import split_summary_lines
from polyergm.utils.formatting import format_list

_SIMULATION_COUNTS = (100, 39)


def build_gof_section(
    fit: Fit | None, samples: int | None, rng: Any
) -> tuple[ReportSection, GoodnessOfFit | None]:
    """Return the section, and the comparison if one was made."""
    section = ReportSection("gof", "Where do simulations differ?")
    if fit is None:
        section.answer = "Not checked: there is no fit to simulate from."
        return section, None
    if not fit.verdict.networks:
        if fit.verdict.bound_model.kind is None:
            section.answer = "Not checked: a table has no degrees or distances."
        else:
            section.answer = "Not checked: that needs the ties, and this is only their statistic."
        return section, None
    size = sum(len(network.node_set) // 2 + network.tie_count for network in fit.verdict.networks)
    count = budget.choose_draw_count(_SIMULATION_COUNTS, size, budget.SIMULATION_TIE_BUDGET)
    if count is None:
        section.answer = "Not checked: at this size it is slow. Fit.gof() does it."
        return section, None
    try:
        gof = fit.gof(samples=min(count, samples or count), rng=rng)
    except PolyergmError as error:
        section.answer = f"Not checked. {error}"
        return section, None
    section.answer = _describe_differences(gof)
    section.lines = split_summary_lines(gof.summary())[1:]
    for name in gof:
        section.add_figure(f"The plot of {GOF_STATISTICS[name].title}", partial(gof.plot, name), "")
    return section, gof


def _describe_differences(gof: GoodnessOfFit) -> str:
    """Return one sentence that names the statistics in which the simulations differ."""
    pvalues = {
        GOF_STATISTICS[name].title: comparison.pvalue
        for name, comparison in gof.items()
        if comparison.pvalue is not None
    }
    if not pvalues:
        return (
            "See the plots. With a parameter for each node, even a true model's simulations "
            "differ from its data, so rely on the exact test."
        )
    level = budget.SIGNIFICANCE_LEVEL
    if titles := [title for title, pvalue in pvalues.items() if pvalue <= level]:
        return f"Networks drawn from the fit differ from the data in {format_list(titles)}."
    if (gof.samples + 1) * level < 1:
        return "Too few networks were drawn to detect a difference."
    return "In none of the statistics that were compared."
