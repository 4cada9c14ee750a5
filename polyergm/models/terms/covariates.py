"""Dyad-independent terms that sum a numeric covariate over the ties."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import comb, prod
from typing import Any, ClassVar

import numpy as np

from polyergm.data.attributes import get_numeric_attribute
from polyergm.data.nodes import NodeSet
from polyergm.errors import InputError, LimitError
from polyergm.io.pair_values import read_covariate
from polyergm.models.binding.bound_model import DesignEntry
from polyergm.models.expressions import Name
from polyergm.models.terms import accessors
from polyergm.models.terms.attribute_functions import is_text, to_numbers
from polyergm.models.terms.attribute_specs import AttributeSpec, evaluate_column
from polyergm.models.terms.base import (
    AttributeTerm,
    DyadBlock,
    IndependentTerm,
    TermContext,
    build_arc_entries,
)
from polyergm.models.terms.covariate_values import Covariate
from polyergm.models.terms.registry import register_term
from polyergm.utils.arrays import (
    Array,
    factorize_integers,
    get_max_abs,
)
from polyergm.utils.formatting import format_label

MAX_NODE_TYPES = 7_000


@register_term
@dataclass(frozen=True, eq=False)
class Density(IndependentTerm):
    """The number of ties, divided by the number of possible ties."""

    name = "density"

    def bind(self, context: TermContext) -> DyadBlock:
        nodes, states = context.nodes, context.state_tie_counts
        dyad_count = (
            prod(map(len, nodes.labels_by_mode)) if nodes.is_two_mode else comb(len(nodes), 2)
        )
        scales = Covariate.from_scales(max(dyad_count * max(states), 1))
        return DyadBlock(self.name, [DesignEntry(states, 0)], covariate=scales)


@register_term
@dataclass(frozen=True, eq=False)
class NodeCov(AttributeTerm):
    """The sum over ties of the attribute's values at both ends, with a block for each attribute."""

    name = "nodecov"
    aliases: ClassVar[tuple[str, ...]] = ("nodemain",)

    @property
    def signed_block_names(self) -> tuple[str, ...]:
        columns = AttributeSpec.from_argument(self.attr).columns
        return tuple(f"{self.name}.{name}" for name, _ in columns)

    def bind(self, context: TermContext) -> list[DyadBlock]:
        spec, blocks = AttributeSpec.from_argument(self.attr), []
        for index, name in enumerate(self.signed_block_names):
            covariate, entries = self.bind_column(context, spec, index)
            node_types = factorize_integers(covariate.numerators)[1]
            blocks.append(DyadBlock(name, entries, node_types=node_types, covariate=covariate))
        return blocks

    def bind_column(
        self, context: TermContext, spec: AttributeSpec, index: int
    ) -> tuple[Covariate, list[DesignEntry]]:
        """Return the values of the column of `spec` at `index`, and the entries that sum them."""
        covariate = read_node_covariate(
            context, spec, index, lambda values: 2 * get_max_abs(values)
        )
        accessor = partial(accessors.combine_node_covariate, covariate, np.add)
        return covariate, [DesignEntry(context.state_tie_counts, 0, accessor=accessor)]


@dataclass(frozen=True, eq=False)
class EndpointCov(NodeCov):
    """The sum over ties of the attribute's value at one end."""

    aliases = ()
    # 0 for the tail or the first mode, and 1 for the head or the second mode.
    endpoint: ClassVar[int]

    def bind_column(
        self, context: TermContext, spec: AttributeSpec, index: int
    ) -> tuple[Covariate, list[DesignEntry]]:
        mode = self.endpoint if context.nodes.is_two_mode else None
        covariate = read_node_covariate(context, spec, index, get_max_abs, mode)
        accessor = partial(accessors.get_node_covariate, covariate, self.endpoint)
        return covariate, build_arc_entries(context, accessor)


@register_term
@dataclass(frozen=True, eq=False)
class NodeOutCov(EndpointCov):
    """The sum over ties of the attribute's value at the tail."""

    name = "nodeocov"
    kinds = ("directed",)
    endpoint = 0


@register_term
@dataclass(frozen=True, eq=False)
class NodeInCov(EndpointCov):
    """The sum over ties of the attribute's value at the head."""

    name = "nodeicov"
    kinds = ("directed",)
    endpoint = 1


@register_term
@dataclass(frozen=True, eq=False)
class FirstModeCov(EndpointCov):
    """The sum over ties of the attribute's value in the first mode."""

    name = "b1cov"
    kinds = ("bipartite",)
    endpoint = 0


@register_term
@dataclass(frozen=True, eq=False)
class SecondModeCov(EndpointCov):
    """The sum over ties of the attribute's value in the second mode."""

    name = "b2cov"
    kinds = ("bipartite",)
    endpoint = 1


@register_term
@dataclass(frozen=True, eq=False)
class EdgeCov(IndependentTerm):
    """The sum over ties of the covariate `x`, which has a value for each pair."""

    x: Any

    name = "edgecov"

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return (self.x,) if isinstance(self.x, str) else ()

    @property
    def signed_block_names(self) -> tuple[str, ...]:
        return (f"edgecov.{self.x}",)

    def bind(self, context: TermContext) -> DyadBlock:
        name, node_count = self.x, len(context.nodes)
        if not isinstance(name, str):
            raise InputError(
                f"edgecov needs a name in quotes, as in edgecov('w'), got {format_label(name)}."
            )
        validate_node_type_count(node_count, self.name)
        (tails, heads, values), unknown_pairs = read_pair_covariate(context, name)
        if unknown_pairs.size:
            context.unknown_covariate_pairs.append((name, unknown_pairs))
        # Index 0 holds the value 0, for the pairs that the covariate does not list.
        value_indices = np.zeros((node_count, node_count), np.int32)
        value_indices[tails, heads] = np.arange(1, len(values) + 1)
        if context.kind != "directed":
            value_indices += value_indices.T
        values = np.concatenate([np.zeros(1, values.dtype), values])
        node_types = np.arange(node_count)
        return build_matrix_block(context, f"edgecov.{name}", values, value_indices, node_types)


def read_node_covariate(
    context: TermContext,
    spec: AttributeSpec,
    index: int,
    compute_bound: Callable[[Array], int],
    mode: int | None = None,
) -> Covariate:
    """Return the column of `spec` at `index` as a covariate, which is 0 outside `mode`."""
    name, expression = spec.columns[index]
    nodes, selection = spec.select_nodes(context.nodes, mode)
    if isinstance(expression, Name):
        values = get_numeric_attribute(nodes, expression.name)[selection]
        covariate = Covariate.from_values(values, name, compute_bound)
    else:
        vector = evaluate_column(nodes, expression)
        if is_text(vector):
            raise InputError(
                f"~{format_label(name)} must be numeric, got text. For categories, use nodefactor "
                "or nodematch."
            )
        numbers = to_numbers(vector)
        numerators = numbers.numerators[selection]
        covariate = Covariate.from_numerators(numerators, numbers.denominator, name, compute_bound)
    if mode is None:
        return covariate
    numerators = np.zeros(len(context.nodes), covariate.numerators.dtype)
    numerators[context.nodes.get_mode_slice(mode)] = covariate.numerators
    is_float = covariate.float_values is not None
    return Covariate.from_numerators(
        numerators, covariate.denominator, name, compute_bound, is_float
    )


def read_pair_covariate(
    context: TermContext, name: str
) -> tuple[tuple[Array, Array, Array], Array]:
    """Return a covariate's tails, heads and values, and the pairs at which it is unknown."""
    nodes, kind, get_excluded_pairs = context.nodes, context.kind, context.get_excluded_pairs
    if name in context.covariates:
        return read_covariate(context.covariates[name], nodes, kind, name, get_excluded_pairs)
    if name not in nodes.pair_attributes:
        raise InputError(
            f"edgecov needs the values of {format_label(repr(name))} on pairs. Give them as "
            "covariates={name: matrix}, or as an attribute of the graph."
        )
    # The graph's covariate is in the graph's node order, which nodes= may have changed.
    labels, source = nodes.pair_attributes[name]
    source_nodes = nodes if nodes.is_two_mode else NodeSet((labels,))
    return read_covariate(source, nodes, kind, name, get_excluded_pairs, source_nodes)


def validate_node_type_count(count: int, term_name: str) -> None:
    """Raise LimitError if a term distinguishes too many nodes for a table over their pairs."""
    if count > MAX_NODE_TYPES:
        raise LimitError(
            f"{term_name} distinguishes {count:,} kinds of node, and the limit is "
            f"{MAX_NODE_TYPES:,}."
        )


def build_matrix_block(
    context: TermContext, name: str, values: Array, value_indices: Array, node_types: Array
) -> DyadBlock:
    """Build the block to which i → j adds `values[value_indices[node_types[i], node_types[j]]]`."""
    covariate = Covariate.from_values(values, name)
    accessor = partial(accessors.get_dyad_covariate, covariate, value_indices, node_types)
    entries = build_arc_entries(context, accessor)
    return DyadBlock(name, entries, node_types=node_types, covariate=covariate)
