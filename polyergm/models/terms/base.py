"""The base class of all terms, the context that they are bound to, and the resulting blocks."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar

from polyergm.data.nodes import NetworkKind, NodeSet
from polyergm.data.raw_edges import ExcludedPairsGetter
from polyergm.errors import LimitError
from polyergm.models.binding.bound_model import (
    ARC_COUNTS,
    BACKWARD_INDICATOR,
    FORWARD_INDICATOR,
    TIE_INDICATOR,
    CovariateAccessor,
    DesignEntry,
)
from polyergm.models.expressions import FormulaArgument, list_variable_names
from polyergm.models.terms.accessors import swap_endpoints
from polyergm.models.terms.covariate_values import Covariate
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label

MAX_COEFFICIENTS = 5_000
# For a term with a block for each coefficient, whose cost for each dyad grows with their number.
MAX_BLOCKS = 500


@dataclass(frozen=True)
class TermContext:
    """The nodes and covariates that terms are bound to, and the notes that the terms append."""

    nodes: NodeSet
    kind: NetworkKind
    covariates: Mapping[str, Any]
    get_excluded_pairs: ExcludedPairsGetter | None = None
    notes: list[str] = field(default_factory=list)
    unknown_covariate_pairs: list[tuple[str, Array]] = field(default_factory=list)

    @property
    def state_tie_counts(self) -> tuple[int, ...]:
        """The number of ties in each state of a dyad."""
        return ARC_COUNTS if self.kind == "directed" else TIE_INDICATOR


@dataclass(frozen=True, eq=False)
class DyadBlock:
    """One block of the statistic that is a sum over dyads.

    The columns of `entries` count from 0. `node_mask` is set for a block with an entry for each
    node, and marks the nodes that have one. The entries do not distinguish nodes with equal
    `node_types`. `covariate` gives the scale of the entries' values, which is 1 without it.
    Only a block that is never negative has a `zero_phrase`. It says what a count of 0 means, and in
    a block with labels it ends before them.
    """

    name: str
    entries: Sequence[DesignEntry]
    labels: Sequence[Hashable] | None = None
    node_types: Array | None = None
    node_mask: Array | None = None
    covariate: Covariate | None = None
    zero_phrase: str | None = None


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """A term of a formula. The fields of a subclass are the term's arguments, in R's order.

    A subclass sets its `name` in formulas, any `aliases`, and the `kinds` of network that it
    supports. The decorator `register_term` makes it available to `ERGM`.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    kinds: ClassVar[tuple[NetworkKind, ...]]
    is_dyad_independent: ClassVar[bool]

    @property
    def display_name(self) -> str:
        """The term's name in messages."""
        return self.name

    @property
    def attribute_names(self) -> tuple[str, ...]:
        """The node attributes that the term reads."""
        return ()

    @property
    def covariate_names(self) -> tuple[str, ...]:
        """The pair covariates that the term reads."""
        return ()


@dataclass(frozen=True, eq=False)
class IndependentTerm(Term):
    """A term whose statistic is a sum over dyads, so that the dyads stay independent."""

    kinds: ClassVar[tuple[NetworkKind, ...]] = ("undirected", "directed", "bipartite")
    is_dyad_independent = True
    has_node_coefficients: ClassVar[bool] = False

    @property
    def signed_block_names(self) -> tuple[str, ...]:
        """The names of the term's blocks to which a tie can add a negative value."""
        return ()

    @abstractmethod
    def bind(self, context: TermContext) -> DyadBlock | list[DyadBlock]:
        """Return the term's block, or its several blocks, on the nodes of `context`."""

    def bind_blocks(self, context: TermContext) -> list[DyadBlock]:
        """Return the result of `bind` as a list."""
        blocks = self.bind(context)
        return blocks if isinstance(blocks, list) else [blocks]

    def is_signed_block(self, block_name: str) -> bool:
        """Return whether the block is this term's, and a tie can add a negative value to it."""
        return block_name in self.signed_block_names

    def is_order_dependent(self, kind: NetworkKind) -> bool:
        """Return whether the name or value of a scalar can change if the nodes are reordered."""
        return False


@dataclass(frozen=True, eq=False)
class AttributeTerm(IndependentTerm):
    """A dyad-independent term whose first argument specifies node attributes."""

    attr: Any

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.attr)


def list_attribute_names(*specifications: Any) -> tuple[str, ...]:
    """Return the node attributes that the specifications read. Binding reports an invalid one."""
    names: list[str] = []
    for specification in specifications:
        if isinstance(specification, FormulaArgument):
            names += list_variable_names(specification.right)
        else:
            items = specification if isinstance(specification, list) else [specification]
            names += [item for item in items if isinstance(item, str)]
    return tuple(dict.fromkeys(names))


def build_arc_entries(
    context: TermContext, accessor: CovariateAccessor, column_count: int = 1
) -> list[DesignEntry]:
    """Return the entries that add `accessor` of (tail, head) for each tie."""
    arcs = [(context.state_tie_counts, accessor)]
    if context.kind == "directed":
        arcs = [
            (FORWARD_INDICATOR, accessor),
            (BACKWARD_INDICATOR, partial(swap_endpoints, accessor)),
        ]
    return [
        DesignEntry(states, 0, accessor=arc_accessor, column_count=column_count)
        for states, arc_accessor in arcs
    ]


def validate_coefficient_count(count: int) -> None:
    """Raise LimitError if a block would have too many coefficients."""
    if count > MAX_COEFFICIENTS:
        raise LimitError(
            f"A term would have {count:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}. "
            "For a numeric attribute, use nodecov or absdiff."
        )


def validate_block_count(count: int, term_name: str) -> None:
    """Raise LimitError if a term with a block for each coefficient would have too many."""
    if count > MAX_BLOCKS:
        raise LimitError(
            f"{format_label(term_name)} would have {count:,} coefficients, and its limit is "
            f"{MAX_BLOCKS}. Select fewer levels, or use nodemix."
        )
