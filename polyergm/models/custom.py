"""User-defined models with independent dyads, specified by what each tie adds to the statistic."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import partial
from math import isfinite
from typing import Any, ClassVar, Self

import numpy as np

from polyergm.data.attributes import factorize_attribute
from polyergm.data.network import Network
from polyergm.data.nodes import NetworkKind, NodeSet
from polyergm.data.rationals import to_common_denominator
from polyergm.data.sample import check_shared_attribute
from polyergm.data.statistic import Statistic
from polyergm.errors import InputError, LimitError
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.bound_model import (
    ARC_COUNTS,
    BACKWARD_INDICATOR,
    FORWARD_INDICATOR,
    MUTUAL_INDICATOR,
    TIE_INDICATOR,
    DesignEntry,
    IndependentBoundModel,
)
from polyergm.models.inequalities import ModelInequality, iter_zero_degree_inequalities
from polyergm.models.term_model import TermModel
from polyergm.models.terms import accessors
from polyergm.models.terms.base import DyadBlock, TermContext
from polyergm.models.terms.covariates import build_matrix_block, validate_node_type_count
from polyergm.utils.arrays import Array, get_max_abs

MAX_FRACTIONS = 1_500
# Floats that need a larger numerator are not treated as exact decimals.
_MAX_DECIMAL_NUMERATOR = 10**14

# Maps arrays of an attribute's values at the two endpoints of ties to a value for each tie.
type AttributeRule = Callable[[Array, Array], Any]

# By network kind and by `ties`: what each state adds to a dyad's first and second endpoint.
_DEGREE_MULTIPLIERS: dict[str, dict[str, tuple[tuple[int, ...], ...]]] = {
    "undirected": {"all": (TIE_INDICATOR, TIE_INDICATOR)},
    "directed": {
        "all": (ARC_COUNTS, ARC_COUNTS),
        "out": (FORWARD_INDICATOR, BACKWARD_INDICATOR),
        "in": (BACKWARD_INDICATOR, FORWARD_INDICATOR),
        "mutual": (MUTUAL_INDICATOR, MUTUAL_INDICATOR),
    },
}


class TermFactory:
    """The builder of terms that `PairModel.terms` receives as `make`.

    Each of `degree` and `total` returns one block of the statistic. Their *rule* is called on two
    arrays of an attribute's distinct values, which broadcast against each other. Integers and
    short decimals arrive as Python integers and Fractions, so that the result is exact. Other
    floats, and the arguments of a rule that accepts only floats, arrive as floats.

    Attributes
    ----------
    used_attributes : set of str
        The node attributes that the terms built so far read.
    """

    def __init__(self, context: TermContext) -> None:
        self._context = context
        self.used_attributes: set[str] = set()

    def degree(
        self,
        name: str,
        by: str | None = None,
        where: AttributeRule | None = None,
        *,
        ties: str = "all",
    ) -> DyadBlock:
        """Build a block that counts the ties of each node of a one-mode network.

        Parameters
        ----------
        name : str
            The name of the block.
        by : str, optional
            The node attribute that `where` reads.
        where : callable, optional
            A tie counts for a node if ``where(the node's value, its partner's value)`` is true.
            It is required with `by`. By default every tie counts.
        ties : {"all", "out", "in", "mutual"}, default "all"
            The ties to count. All but "all" require a directed network.

        Returns
        -------
        DyadBlock
            A term with one parameter for each node.

        Raises
        ------
        InputError
            If `ties` does not suit the network, `where` returns a value that is not boolean, or
            only one of `by` and `where` is given.

        Examples
        --------
        >>> import polyergm as pe
        >>> from operator import eq
        >>> from polyergm.models.custom import PairModel
        >>> class WithinTeam(PairModel):
        ...     name = "within-team"
        ...     def terms(self, make):
        ...         return [make.degree("within", "team", eq)]
        >>> teams = {"team": ["a", "a", "b"]}
        >>> pe.statistic([(0, 1), (1, 2)], WithinTeam(), attributes=teams)["within"].tolist()
        [1, 1, 0]
        """
        nodes, kind = self._context.nodes, self._context.kind
        multipliers_by_endpoint = _DEGREE_MULTIPLIERS.get(kind, {}).get(ties)
        if multipliers_by_endpoint is None:
            raise InputError(f"In {name}: no degree counts {ties!r} ties of {kind} networks.")
        table, codes = self._tabulate_rule(name, by, where)
        if not np.isin(table, (0, 1)).all():
            raise InputError(f"In {name}: the rule must return True or False for each tie.")
        is_counted = table.astype(bool)
        entries = []
        for endpoint, multipliers in enumerate(multipliers_by_endpoint):
            accessor = partial(accessors.get_degree_indicator, is_counted, codes, endpoint)
            entries.append(DesignEntry(multipliers, 0, endpoint, accessor))
        node_mask = np.ones(len(nodes), bool)
        return DyadBlock(
            name, entries, nodes.labels_by_mode[0], node_types=codes, node_mask=node_mask
        )

    def total(
        self,
        name: str,
        by: str | None = None,
        value: AttributeRule | None = None,
        *,
        mutual: bool = False,
    ) -> DyadBlock:
        """Build a block that is one number: a sum over the ties.

        Parameters
        ----------
        name : str
            The name of the block.
        by : str, optional
            The node attribute that `value` reads.
        value : callable, optional
            A tie adds ``value(the tail's value, the head's value)``. It is required with `by`, and
            must be symmetric for undirected or mutual ties. By default every tie adds 1.
        mutual : bool, default False
            If true, sum over the mutual dyads of a directed network.

        Returns
        -------
        DyadBlock
            A term with one parameter.

        Raises
        ------
        InputError
            If `mutual` is true and the network is not directed, `value` must be symmetric and is
            not, or only one of `by` and `value` is given.

        Examples
        --------
        >>> import polyergm as pe
        >>> from polyergm.models.custom import PairModel
        >>> class AgeGap(PairModel):
        ...     name = "age-gap"
        ...     def terms(self, make):
        ...         return [make.total("edges"), make.total("gap", "age", lambda a, b: abs(a - b))]
        >>> pe.statistic([(0, 1), (1, 2)], AgeGap(), attributes={"age": [30, 34, 31]}).to_dict()
        {'n': 3, 'edges': 2, 'gap': 7}
        """
        kind = self._context.kind
        table, codes = self._tabulate_rule(name, by, value)
        if mutual and kind != "directed":
            raise InputError(f"In {name}: only a directed network has mutual ties.")
        if (mutual or kind == "undirected") and not _is_symmetric(table):
            raise InputError(f"In {name}: the rule must not depend on which end comes first.")
        value_indices = np.arange(table.size).reshape(table.shape)
        block = build_matrix_block(self._context, name, table.ravel(), value_indices, codes)
        if not mutual:
            return block
        mutual_entry = replace(block.entries[0], state_multipliers=MUTUAL_INDICATOR)
        return replace(block, entries=[mutual_entry])

    def _tabulate_rule(
        self, name: str, by: str | None, rule: AttributeRule | None
    ) -> tuple[Array, Array]:
        """Return the rule's value at each pair of levels of `by`, and each node's level code."""
        if by is None and rule is None:
            return np.ones((1, 1), np.int64), np.zeros(len(self._context.nodes), np.int64)
        if by is None or rule is None:
            raise InputError(f"In {name}: an attribute and a rule must be given together.")
        self.used_attributes.add(by)
        levels, codes = factorize_attribute(self._context.nodes, by)
        validate_node_type_count(len(levels), name)
        table = _apply_rule(rule, levels, name)
        return np.broadcast_to(table, (len(levels), len(levels))), codes


def _is_symmetric(table: Array) -> bool:
    return np.array_equal(table, table.T, equal_nan=table.dtype.kind == "f")


def _apply_rule(rule: AttributeRule, levels: Sequence[Any], name: str) -> Array:
    """Evaluate `rule` on all pairs of `levels`, in exact arithmetic if possible.

    Rounding matters because a verdict depends on which of the values are equal.
    """
    values = np.array(levels)
    exact_values = _to_exact_levels(levels, name)
    if exact_values is not None:
        # A function such as np.log accepts only floats.
        with suppress(TypeError):
            table = np.asarray(rule(exact_values[:, None], exact_values))
            value_types = set(map(type, table.flat)) if table.dtype == object else set()
            has_floats = any(issubclass(value_type, float) for value_type in value_types)
            return table.astype(float) if has_floats else table
        values = values.astype(float)
    return np.asarray(rule(values[:, None], values))


def _to_exact_levels(levels: Sequence[Any], name: str) -> Array | None:
    """Convert integers and short decimals to Python integers or Fractions; else return None."""
    if all(type(level) is int for level in levels):
        return np.array(levels, object)
    if not all(type(level) in (int, float) and isfinite(level) for level in levels):
        return None
    (numerators,), denominator = to_common_denominator([np.array(levels, float)])
    if get_max_abs(numerators) > _MAX_DECIMAL_NUMERATOR:
        return None
    if denominator == 1:
        return np.array(numerators.tolist(), object)
    if len(levels) > MAX_FRACTIONS:
        raise LimitError(
            f"In {name}: a rule takes up to {MAX_FRACTIONS:,} distinct decimals, got "
            f"{len(levels):,}. Scale the attribute to integers."
        )
    return np.array([Fraction(numerator, denominator) for numerator in numerators.tolist()], object)


@dataclass(frozen=True, eq=False, repr=False)
class PairModel(TermModel):
    """The base class of user-defined models with independent dyads.

    A subclass is a frozen dataclass whose fields are its options. It sets `name` and `kind`, and
    implements `terms`. It can then be used wherever a dyad-independent `ERGM` can, except in a
    private release.

    Parameters
    ----------
    forbidden : list of pairs, graph, table, matrix or path, optional
        The pairs that cannot have a tie (structural zeros). Such a tie in the data is an error.
    missing : list of pairs, graph, table, matrix or path, optional
        The pairs that were not observed. Such a tie in the data is dropped, with a `DataNotice`.

    Attributes
    ----------
    name : str
        The model's name, which the subclass must set.
    kind : {"undirected", "directed", "bipartite"}
        The kind of network that the model is for. The default is "undirected".

    Examples
    --------
    In this β model, each node has one degree within its group and another outside it.

    >>> import polyergm as pe
    >>> from dataclasses import dataclass
    >>> from operator import eq, ne
    >>> from polyergm.models.custom import PairModel
    >>> @dataclass(frozen=True)
    ... class InsideOutside(PairModel):
    ...     group: str
    ...     name = "inside-outside"
    ...     def terms(self, make):
    ...         inside = make.degree("inside", self.group, eq)
    ...         return [inside, make.degree("outside", self.group, ne)]
    >>> ties, teams = [(0, 1), (1, 2), (2, 3)], {"team": list("aabb")}
    >>> pe.statistic(ties, InsideOutside("team"), attributes=teams)["outside"].tolist()
    [0, 1, 1, 0]
    """

    _: KW_ONLY
    forbidden: Any = None
    missing: Any = None

    kind: ClassVar[NetworkKind] = "undirected"

    @abstractmethod
    def terms(self, make: TermFactory) -> Sequence[DyadBlock]:
        """Define the blocks of the sufficient statistic.

        Parameters
        ----------
        make : TermFactory
            The builder of terms on the nodes of the data.

        Returns
        -------
        sequence of DyadBlock
            The results of ``make.degree`` and ``make.total``, with distinct names.
        """

    @property
    def title(self) -> str:
        return f"{self.name} model"

    def bind(self, nodes: NodeSet, directed: bool | None = None) -> IndependentBoundModel:
        kind = self._resolve_kind(nodes, directed)
        if kind != self.kind:
            raise InputError(f"The {self.title} is for {self.kind} networks, not {kind} ones.")
        context = TermContext(nodes, kind, covariates={})
        return self.bind_dyadic_terms(context, list(self.terms(TermFactory(context))))

    def resolve_defaults(self, data: Sequence[Network] | Statistic) -> Self:
        if not isinstance(data, Statistic) and len(data) > 1:
            # Building the terms is the only way to learn which attributes they read.
            factory = TermFactory(TermContext(data[0].node_set, self.kind, covariates={}))
            self.terms(factory)
            for name in sorted(factory.used_attributes):
                check_shared_attribute(data, name)
        return self

    def iter_inequalities(self, aggregated: AggregatedStatistic) -> Iterator[ModelInequality]:
        for name, block in aggregated.bound_model.blocks.items():
            if block.is_per_node:
                cause = f"has 0 in {name}", f"have 0 in {name}"
                yield from iter_zero_degree_inequalities(aggregated, name, cause)
