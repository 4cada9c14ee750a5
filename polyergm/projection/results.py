"""The results of `project` and `realize`."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from polyergm.data.network import Network
from polyergm.data.statistic import Statistic
from polyergm.errors import InputError
from polyergm.mle.tables import build_long_table, to_dataframe
from polyergm.mle.verdict import AmbiguousTruthValueError
from polyergm.models.base import Model
from polyergm.models.binding.bound_model import BoundModel
from polyergm.utils.formatting import format_count, format_list, to_json_numbers
from polyergm.utils.html import HTMLReprMixin

_MAX_SUMMARY_VALUES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Projection(HTMLReprMixin):
    """The statistic that `project` found nearest to a target, with a bound on the optimum.

    Attributes
    ----------
    statistic : Statistic
        The projected statistic.
    target : Statistic
        The statistic that was projected.
    norm : {"l1", "l2"}
        The norm of the distance.
    distance : float
        The distance from `target` to `statistic`. It is never squared.
    lower_bound : float
        A proven lower bound on the distance to any point of the requested type.
    optimal : bool
        Whether `distance` equals `lower_bound`; for a continuous projection, to a relative 1e-6.
    interior : bool
        Whether the MLE of `statistic` was required to exist.

    References
    ----------
    .. [1] V. Karwa and A. Slavković, "Inference using noisy degrees: differentially private
       β-model and synthetic graphs", Annals of Statistics, 2016.

    Examples
    --------
    >>> import polyergm as pe
    >>> projection = pe.project([3, -1, 7, 2, 2], pe.Beta())
    >>> projection.distance, projection.lower_bound, projection.optimal
    (5.0, 5.0, True)
    """

    statistic: Statistic
    target: Statistic
    norm: str
    distance: float
    lower_bound: float
    optimal: bool
    interior: bool
    _bound_model: BoundModel
    _network_factory: Callable[[], Network] | None

    @property
    def model(self) -> Model:
        """The model whose statistic was projected."""
        return self._bound_model.model

    @property
    def nodes(self) -> tuple[Hashable, ...]:
        """The node labels, in the order of the values."""
        return self.statistic.nodes

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on how the target was read."""
        return self.target.notes

    @cached_property
    def _network(self) -> Network:
        if self._network_factory is None:
            raise InputError("A continuous projection need not be any network's statistic.")
        return self._network_factory()

    def network(self) -> Network:
        """Return a simple network that has exactly the projected statistic.

        Returns
        -------
        Network
            The same network at every call. It is not a random draw.

        Raises
        ------
        InputError
            If the projection is continuous.
        LimitError
            If the degrees sum to more than 200,000,000.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.project([3.2, -1, 7, 2, 2], pe.Beta()).network()
        <Network: undirected, 5 nodes, 6 ties>
        """
        return self._network

    def to_frame(self) -> Any:
        """Return the target and the projected statistic as a table. This needs pandas.

        Returns
        -------
        pandas.DataFrame
            One row for each entry, with its values in the columns "target" and "projected".

        Examples
        --------
        >>> import polyergm as pe
        >>> len(pe.project([3.2, -1, 7, 2, 2], pe.Beta()).to_frame())
        5
        """
        columns = {"target": self.target, "projected": self.statistic}
        block_names = list(self.statistic.numerators)
        return to_dataframe(build_long_table(self.statistic, block_names, columns))

    def summary(self) -> str:
        """Describe the projection.

        Returns
        -------
        str
            The distance, its lower bound, and the first values of the statistic.

        Examples
        --------
        >>> import polyergm as pe
        >>> print(pe.project([3.2, -1, 7, 2, 2], pe.Beta()).summary())
        A realizable statistic, for the beta model on 5 nodes.
          Its L1 distance is 5.2. None is nearer.
          degree: 3, 1, 4, 2, 2
        """
        is_continuous = self._network_factory is None
        subject = "point of the polytope" if is_continuous else "realizable statistic"
        if self.interior:
            subject += " whose MLE exists"
        bound = (
            "None is nearer." if self.optimal else f"None is nearer than {self.lower_bound:.6g}."
        )
        lines = [
            f"A {subject}, for the {self.model.title} on {format_count(len(self.nodes), 'node')}.",
            f"Its {self.norm.upper()} distance is {self.distance:.6g}. {bound}",
        ]
        return "\n  ".join([*lines, *format_statistic_blocks(self.statistic), *self.notes])

    def to_dict(self) -> dict[str, Any]:
        """Return the projection as JSON values.

        Returns
        -------
        dict
            The model, the nodes, the notes, and every attribute except `target`.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.project([3.2, -1, 7, 2, 2], pe.Beta()).to_dict()["statistic"]
        {'degree': [3, 1, 4, 2, 2]}
        """
        return {
            "model": self._bound_model.to_dict(),
            "nodes": self.statistic.node_set.to_json(),
            "statistic": self.statistic.to_exact_blocks(),
            "norm": self.norm,
            "distance": to_json_numbers(self.distance),
            "lower_bound": to_json_numbers(self.lower_bound),
            "optimal": self.optimal,
            "interior": self.interior,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        status = ", optimal" if self.optimal else ""
        return f"<Projection: {self.norm} distance {self.distance:.6g}{status}>"


def format_statistic_blocks(statistic: Statistic) -> list[str]:
    """Return one line of a summary for each block, with its first values."""
    lines = []
    for name, numerators in statistic.numerators.items():
        first_numerators = numerators[:_MAX_SUMMARY_VALUES].tolist()
        values = [f"{numerator / statistic.denominator:.10g}" for numerator in first_numerators]
        is_complete = len(numerators) <= _MAX_SUMMARY_VALUES
        text = ", ".join(values) if is_complete else format_list(values, len(numerators))
        lines.append(f"{name}: {text}")
    return lines


@dataclass(frozen=True, eq=False, repr=False)
class Realization(HTMLReprMixin):
    """The answer of `realize`: whether some network has a statistic.

    It has no truth value, because the answer can be undecided.

    Attributes
    ----------
    realizable : bool or None
        Whether a simple network has exactly the statistic, or None if that is undecided.
    reason : str
        The evidence for the answer.

    References
    ----------
    .. [1] S. L. Hakimi, "On realizability of a set of integers as degrees of the vertices of a
       linear graph. I", Journal of SIAM 10(3), 496-506, 1962.

    Examples
    --------
    >>> import polyergm as pe
    >>> realization = pe.realize([1, 1, 1])
    >>> realization.realizable, realization.reason
    (False, 'The degrees have an odd sum.')
    """

    realizable: bool | None
    reason: str
    _network_factory: Callable[[], Network] | None = None

    @cached_property
    def _network(self) -> Network:
        if self._network_factory is None:
            raise InputError(f"There is no network to return. {self.summary()}")
        return self._network_factory()

    def network(self) -> Network:
        """Return a simple network that has the statistic.

        Returns
        -------
        Network
            The same network at every call. It is not a random draw.

        Raises
        ------
        InputError
            Unless `realizable` is True.
        LimitError
            If the degrees sum to more than 200,000,000.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.realize([0, 1, 1]).network().edges
        ((1, 2),)
        """
        return self._network

    @property
    def answer(self) -> str:
        """`realizable` as a word: "yes", "no" or "undecided"."""
        return {True: "yes", False: "no", None: "undecided"}[self.realizable]

    def summary(self) -> str:
        """Describe the answer.

        Returns
        -------
        str
            The answer and its reason.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.realize([1, 1, 1]).summary()
        'Not realizable. The degrees have an odd sum.'
        """
        headlines = {True: "Realizable", False: "Not realizable", None: "Undecided"}
        return f"{headlines[self.realizable]}. {self.reason}"

    def to_dict(self) -> dict[str, Any]:
        """Return the answer as JSON values.

        Returns
        -------
        dict
            The keys are "realizable", "reason" and "network", which is None if there is none.

        Examples
        --------
        >>> import polyergm as pe
        >>> pe.realize([1, 1, 1]).to_dict()
        {'realizable': False, 'reason': 'The degrees have an odd sum.', 'network': None}
        """
        network = self.network().to_dict() if self.realizable else None
        return {"realizable": self.realizable, "reason": self.reason, "network": network}

    def __bool__(self) -> bool:
        raise AmbiguousTruthValueError(
            "The answer can be undecided, so it is not true or false. Use .realizable."
        )

    def __repr__(self) -> str:
        return f"<Realization: {self.answer}>"
