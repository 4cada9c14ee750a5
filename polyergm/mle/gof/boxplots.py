"""Goodness-of-fit plots: box plots of the simulated counts, and a line for the observed counts."""

from typing import TYPE_CHECKING, Any

import numpy as np

from polyergm.errors import InputError
from polyergm.mle.gof.comparison import GofComparison
from polyergm.mle.gof.statistics import GofStatistic
from polyergm.utils import plot_style
from polyergm.utils.arrays import Array, compute_offsets
from polyergm.utils.formatting import format_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BOXES = 30
_MAX_X_TICKS = 8
_BOX_WIDTH = 0.7
_PANEL_WIDTH_INCHES = 4.6
_PANEL_HEIGHT_INCHES = 3.7
_INFINITY_LABEL = "∞"


def prepare_panels(count: int, ax: Any) -> list[Axes]:
    """Return `ax` as a list of `count` axes, or create a figure with that many if it is None."""
    if ax is None:
        row_count, column_count = (2, 2) if count == 4 else (1, count)
        size = _PANEL_WIDTH_INCHES * column_count, _PANEL_HEIGHT_INCHES * row_count
        ax = plot_style.create_figure(size).subplots(row_count, column_count)
    if np.size(ax) != count:
        raise InputError(
            f"ax must hold {count} axes, one for each statistic, got {np.size(ax)}. "
            "To draw one statistic, name it."
        )
    return list(np.ravel(ax))


def plot_comparison(statistic: GofStatistic, comparison: GofComparison, ax: Axes | None) -> Axes:
    """Draw one statistic's comparison on `ax`, or on a new figure if it is None."""
    ax = plot_style.prepare_axes(ax)
    binned, positions, labels = _bin_comparison(comparison)
    _draw_simulated_boxes(ax, binned, positions)
    _draw_observed_line(ax, binned, positions, labels)
    _set_sqrt_scale(ax, max(binned.observed.max(initial=1), binned.envelope.max(initial=1)))
    _set_value_ticks(ax, labels)

    subtitle = format_count(len(comparison.simulated), "simulation")
    if comparison.pvalue is not None:
        subtitle += f", p = {comparison.pvalue:.2g}"
    x_label = statistic.title
    finite_values = comparison.values[np.isfinite(comparison.values)]
    if len(finite_values) and finite_values[-1] - finite_values[0] >= _MAX_BOXES:
        x_label += ", in widening bins"
    y_label = f"{statistic.counted_noun} (√ scale)"
    plot_style.set_axes_text(ax, statistic.title.capitalize(), subtitle, x_label, y_label)
    plot_style.add_legend(ax)
    return ax


def _bin_comparison(comparison: GofComparison) -> tuple[GofComparison, Array, list[str]]:
    """Return the binned comparison, the x position of each of its bins, and every x label.

    A wide range of values gets bins of geometrically increasing width. Infinity is placed after
    a gap, whose positions have empty labels.
    """
    finite_values = comparison.values[np.isfinite(comparison.values)]
    minimum, maximum = (finite_values[0], finite_values[-1]) if len(finite_values) else (1, 0)
    bin_edges = np.arange(minimum, maximum + 1)
    if len(bin_edges) > _MAX_BOXES:
        # The sequence starts at 4 so that few of its first steps round to a width of 0.
        widths = np.diff(np.unique(np.geomspace(4, maximum - minimum + 5, _MAX_BOXES + 1).round()))
        bin_edges = minimum + compute_offsets(np.sort(widths))[:-1]
    labels = [f"{edge:,.0f}" for edge in bin_edges]
    positions = np.searchsorted(bin_edges, comparison.values, "right") - 1
    if len(finite_values) < len(comparison.values):
        gap_width = 1 + len(bin_edges) // 15
        labels += [""] * gap_width + [_INFINITY_LABEL]
        positions[-1] = len(labels) - 1
    positions, starts = np.unique(positions, return_index=True)
    return comparison.merge_bins(starts), positions, labels


def _draw_simulated_boxes(ax: Axes, binned: GofComparison, positions: Array) -> None:
    """Draw the quartiles of the simulated counts, with whiskers to the 95% envelope."""
    first_quartile, median, third_quartile = np.quantile(
        binned.simulated, [0.25, 0.5, 0.75], axis=0
    )
    lower, upper = binned.envelope
    ax.vlines(positions, lower, upper, color=plot_style.BLUE, linewidth=0.9, zorder=1)
    ax.bar(
        positions,
        height=third_quartile - first_quartile,
        width=_BOX_WIDTH,
        bottom=first_quartile,
        facecolor=plot_style.PALE_BLUE,
        edgecolor=plot_style.BLUE,
        linewidth=0.8,
        label="simulated: middle 50% and 95%",
    )
    left, right = positions - _BOX_WIDTH / 2, positions + _BOX_WIDTH / 2
    ax.hlines(median, left, right, color=plot_style.BLUE, linewidth=1.4)


def _draw_observed_line(
    ax: Axes, binned: GofComparison, positions: Array, labels: list[str]
) -> None:
    """Draw the observed counts, and mark those outside the envelope."""
    # NaN breaks the line at the gap before infinity.
    counts = np.array([0.0 if label else np.nan for label in labels])
    counts[positions] = binned.observed
    ax.plot(counts, ".-", color=plot_style.NEAR_BLACK, linewidth=1.3, label="observed")
    is_outside = binned.is_outside_envelope
    if is_outside.any():
        ax.plot(
            positions[is_outside],
            binned.observed[is_outside],
            "o",
            color=plot_style.RED,
            markersize=5,
            label="observed, outside the 95%",
        )


def _set_sqrt_scale(ax: Axes, max_count: float) -> None:
    """Give the y axis a square-root scale, which stabilizes the variance of counts."""
    ax.set_yscale(
        "function", functions=(lambda y: np.sign(y) * np.abs(y) ** 0.5, lambda y: y * abs(y))
    )
    # Each tick is an integer with one significant digit.
    ticks = [float(f"{max_count * fraction:.1g}") // 1 for fraction in (0, 0.05, 0.2, 0.5, 1)]
    ax.set_yticks(np.unique(ticks))
    # The upper margin is for the legend.
    ax.set_ylim(-max_count * 0.001, max_count * 1.7)
    plot_style.set_integer_ticks(ax.yaxis)


def _set_value_ticks(ax: Axes, labels: list[str]) -> None:
    """Label evenly spaced x positions, and infinity if it occurs."""
    step = len(labels) // _MAX_X_TICKS + 1
    if labels[-1:] == [_INFINITY_LABEL]:
        positions = [*range(0, len(labels) - 2, step), len(labels) - 1]
    else:
        positions = list(range(0, len(labels), step))
    plot_style.set_tick_labels(ax.xaxis, positions, [labels[index] for index in positions])
