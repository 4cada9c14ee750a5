"""The `GoodnessOfFit` result."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from polyergm.errors import InputError
from polyergm.mle.gof import boxplots
from polyergm.mle.gof.comparison import GofComparison
from polyergm.mle.gof.statistics import GOF_STATISTICS
from polyergm.mle.tables import blocks_to_json
from polyergm.models.base import Model
from polyergm.utils.formatting import format_count, format_label, format_list
from polyergm.utils.html import HTMLReprMixin, TablePreview


@dataclass(frozen=True, eq=False, repr=False)
class GoodnessOfFit(HTMLReprMixin, Mapping[str, GofComparison]):
    """A comparison of the data with simulations from a fit [1]_, as returned by `Fit.gof`.

    It maps the name of each statistic to its `GofComparison`. The names depend on the network:

    - undirected: ``degree``, ``esp`` (edgewise shared partners) and ``distance``;
    - directed: ``out_degree``, ``in_degree``, ``esp`` and ``distance``;
    - bipartite: ``row_degree``, ``column_degree``, ``dsp`` (dyadwise shared partners) and
      ``distance``;
    - hypergraph: ``degree``, ``size``, ``codegree`` and ``distance``.

    Attributes
    ----------
    model : Model
        The model that was fitted.
    samples : int
        The number of simulations.
    notes : tuple of str
        Caveats on subsampling and on the p-values.

    References
    ----------
    .. [1] D. R. Hunter, S. M. Goodreau and M. S. Handcock, "Goodness of fit of social network
       models", Journal of the American Statistical Association 103(481), 248-258, 2008.

    Examples
    --------
    >>> import polyergm as pe
    >>> fit = pe.fit([(0, 1), (1, 2), (2, 0), (2, 3), (3, 4)], pe.ERGM("edges"))
    >>> gof = fit.gof(samples=20, rng=0)
    >>> list(gof), gof["esp"].pvalue > 0.05
    (['degree', 'esp', 'distance'], True)
    """

    model: Model
    samples: int
    _comparisons: Mapping[str, GofComparison]
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> GofComparison:
        return self._comparisons[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._comparisons)

    def __len__(self) -> int:
        return len(self._comparisons)

    def plot(self, statistic: str | None = None, *, ax: Any = None) -> Any:
        """Draw box plots of the simulated counts, with the observed counts as a line.

        Parameters
        ----------
        statistic : str, optional
            The statistic to draw. By default, all.
        ax : matplotlib.axes.Axes or array of Axes, optional
            One Axes for each statistic that is drawn. By default, a new figure is created.

        Returns
        -------
        matplotlib.axes.Axes or ndarray of Axes
            The Axes, or an array of them if `statistic` is None.

        Raises
        ------
        InputError
            If `statistic` is unknown, or `ax` has the wrong size.

        Examples
        --------
        >>> import polyergm as pe
        >>> from matplotlib.figure import Figure
        >>> gof = pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)
        >>> ax = gof.plot("degree", ax=Figure().add_subplot())
        """
        if statistic is None:
            panels = boxplots.prepare_panels(len(self), ax)
            return np.array(
                [self.plot(name, ax=panel) for name, panel in zip(self, panels, strict=True)]
            )
        if not isinstance(statistic, str) or statistic not in self:
            raise InputError(
                f"statistic must be one of {format_list(self)}, "
                f"got {format_label(repr(statistic))}."
            )
        return boxplots.plot_comparison(GOF_STATISTICS[statistic], self[statistic], ax)

    def summary(self) -> str:
        """Format the result as text.

        Returns
        -------
        str
            One line for each statistic, followed by the `notes`.

        Examples
        --------
        >>> import polyergm as pe
        >>> gof = pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)
        >>> print(gof.summary())
        Goodness of fit of the beta model: 20 simulations.
          Degree: outside the middle 95% at 0 of 5 values.
          ...
        """
        lines = [
            f"{GOF_STATISTICS[name].title.capitalize()}: {comparison.summary()}"
            for name, comparison in self.items()
        ]
        return "\n  ".join([self._format_headline(), *lines, *self.notes])

    def to_frame(self) -> Any:
        """Return a table with one row for each value of each statistic.

        Returns
        -------
        pandas.DataFrame
            The observed count, and the mean and 95% envelope of the simulated counts.

        Examples
        --------
        >>> import polyergm as pe
        >>> gof = pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)
        >>> list(gof.to_frame())
        ['statistic', 'value', 'observed', 'mean', 'lower', 'upper', 'pvalue']
        """
        import pandas as pd

        frames = [
            pd.DataFrame({"statistic": name, **comparison.to_columns()})
            for name, comparison in self.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as a JSON-compatible dict.

        Returns
        -------
        dict
            ``"statistics"`` holds the columns of `to_frame` for each statistic, and ``"pvalues"``
            holds each statistic's overall p-value or None.

        Examples
        --------
        >>> import polyergm as pe
        >>> gof = pe.fit([(0, 1), (1, 2), (2, 0), (3, 4)]).gof(samples=20, rng=0)
        >>> list(gof.to_dict())
        ['model', 'samples', 'pvalues', 'statistics', 'notes']
        """
        return {
            "model": self.model.to_dict(),
            "samples": self.samples,
            "pvalues": {name: comparison.pvalue for name, comparison in self.items()},
            "statistics": {
                name: blocks_to_json(comparison.to_columns()) for name, comparison in self.items()
            },
            "notes": list(self.notes),
        }

    def _format_headline(self) -> str:
        simulation_count = format_count(self.samples, "simulation")
        return f"Goodness of fit of the {self.model.title}: {simulation_count}."

    def _format_short_summary(self) -> str:
        return "\n  ".join([self._format_headline(), *self.notes])

    def _get_preview_rows(self) -> TablePreview:
        comparisons = self.values()
        columns: dict[str, list[Any]] = {
            "statistic": list(self),
            "values": [len(comparison.values) for comparison in comparisons],
            "outside 95%": [
                int(comparison.is_outside_envelope.sum()) for comparison in comparisons
            ],
        }
        pvalues = [comparison.pvalue for comparison in comparisons]
        if None not in pvalues:
            columns["p"] = pvalues
        return columns, len(self)

    def __repr__(self) -> str:
        return f"<GoodnessOfFit: {format_list(self)}, {format_count(self.samples, 'simulation')}>"
