"""Dyad-independent terms of the difference in a numeric attribute between the ends of a tie."""

from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from polyergm.data.nodes import NetworkKind
from polyergm.errors import InputError
from polyergm.models.binding.bound_model import CovariateAccessor, DesignEntry
from polyergm.models.expressions import format_argument, format_level
from polyergm.models.terms import accessors
from polyergm.models.terms.attribute_specs import AttributeSpec
from polyergm.models.terms.base import (
    AttributeTerm,
    DyadBlock,
    TermContext,
    build_arc_entries,
    validate_coefficient_count,
)
from polyergm.models.terms.covariate_values import Covariate, check_covariate_scale, compute_range
from polyergm.models.terms.covariates import read_node_covariate, validate_node_type_count
from polyergm.models.terms.levels import UNSET, resolve_base_levels, select_levels
from polyergm.models.terms.registry import register_term
from polyergm.utils.arrays import (
    Array,
    divide_to_float,
    factorize_integers,
    get_max_abs,
    promote_dtype,
)
from polyergm.utils.formatting import format_label, format_list

MAX_POWER = 10

_FORWARD_DIRECTIONS = ("t-h", "tail-head", "b1-b2")
_BACKWARD_DIRECTIONS = ("h-t", "head-tail", "b2-b1")
_SIGN_ACTIONS = ("identity", "abs", "posonly", "negonly")


@dataclass(frozen=True, eq=False)
class DifferenceTerm(AttributeTerm):
    """A term of the differences in one numeric attribute."""

    def read_covariate(self, context: TermContext) -> tuple[str, Covariate]:
        """Return the attribute's name and values, scaled for their differences."""
        spec = AttributeSpec.from_argument(self.attr)
        if len(spec.columns) > 1:
            raise InputError(f"{self.name} takes one attribute, got {format_label(self.attr)}.")
        return spec.name, read_node_covariate(context, spec, 0, compute_range)


@register_term
@dataclass(frozen=True, eq=False)
class AbsDiff(DifferenceTerm):
    """The sum over ties of the absolute difference between the ends, to the power `pow`."""

    pow: Any = 1

    name = "absdiff"

    def bind(self, context: TermContext) -> DyadBlock:
        attribute_name, covariate = self.read_covariate(context)
        if not (isinstance(self.pow, Real) and 0 < float(self.pow) <= MAX_POWER):
            raise InputError(
                f"In absdiff, pow= must be a number above 0 and at most {MAX_POWER}, got "
                f"{format_label(self.pow)}."
            )
        name = f"absdiff{_format_power(float(self.pow))}.{attribute_name}"
        accessor, scales, node_types = _bind_difference(name, covariate, "abs", float(self.pow))
        entry = DesignEntry(context.state_tie_counts, 0, accessor=accessor)
        return DyadBlock(name, [entry], node_types=node_types, covariate=scales)


@register_term
@dataclass(frozen=True, eq=False)
class Diff(DifferenceTerm):
    """The sum over ties of `sign_action` of the tail's value minus the head's, to a power.

    The power 0 gives the sign. An undirected tie goes from the earlier node to the later one.
    """

    pow: Any = 1
    dir: Any = "t-h"
    sign_action: Any = "identity"

    name = "diff"

    @property
    def signed_block_names(self) -> tuple[str, ...]:
        is_even_power = self.pow != 0 and self.pow % 2 == 0
        is_signed = self.sign_action in ("identity", "negonly") and not is_even_power
        return (self._block_name,) if is_signed else ()

    @property
    def _block_name(self) -> str:
        parts = [f"diff{_format_power(float(self.pow))}"]
        parts += [] if self.sign_action == "identity" else [self.sign_action]
        parts += [] if self.sign_action == "abs" else [self.dir]
        return ".".join([*parts, AttributeSpec.from_argument(self.attr).name])

    def __post_init__(self) -> None:
        for parameter, value, choices in [
            ("dir", self.dir, _FORWARD_DIRECTIONS + _BACKWARD_DIRECTIONS),
            ("sign.action", self.sign_action, _SIGN_ACTIONS),
        ]:
            if value not in choices:
                raise InputError(
                    f"In diff, {parameter}= must be one of {', '.join(map(repr, choices))}, got "
                    f"{format_label(repr(value))}."
                )
        is_signed = self.sign_action in ("identity", "negonly")
        is_in_range = isinstance(self.pow, Real) and 0 <= float(self.pow) <= MAX_POWER
        if not is_in_range or (is_signed and self.pow % 1):
            raise InputError(
                f"In diff, pow= must be from 0 to {MAX_POWER}, and an integer unless sign.action "
                f"is 'abs' or 'posonly', got {format_label(self.pow)}."
            )

    def is_order_dependent(self, kind: NetworkKind) -> bool:
        is_even = self.sign_action == "identity" and not self.signed_block_names
        return kind == "undirected" and self.sign_action != "abs" and not is_even

    def bind(self, context: TermContext) -> DyadBlock:
        name, covariate = self._block_name, self.read_covariate(context)[1]
        accessor, scales, node_types = _bind_difference(
            name, covariate, self.sign_action, float(self.pow)
        )
        if self.dir in _BACKWARD_DIRECTIONS:
            accessor = partial(accessors.swap_endpoints, accessor)
        if self.is_order_dependent(context.kind):
            context.notes.append(
                f"{name} depends on the order of the nodes: as in R, an undirected tie goes from "
                "the earlier node to the later one."
            )
            accessor = partial(accessors.sort_endpoints, accessor)
            # Only consecutive nodes with one value are interchangeable.
            node_types = np.cumsum(np.diff(node_types, prepend=node_types[:1]) != 0)
        entries = build_arc_entries(context, accessor)
        return DyadBlock(name, entries, node_types=node_types, covariate=scales)


@register_term
@dataclass(frozen=True, eq=False)
class AbsDiffCategories(DifferenceTerm):
    """The number of ties at each nonzero absolute difference that two nodes have."""

    base: Any = None
    levels: Any = UNSET

    name = "absdiffcat"

    def bind(self, context: TermContext) -> DyadBlock:
        attribute_name, covariate = self.read_covariate(context)
        distinct_values, node_types = factorize_integers(covariate.numerators)
        differences = _list_differences(distinct_values)
        values = divide_to_float(differences[1:], covariate.denominator).tolist()
        selection = resolve_base_levels(self.levels, self.base or 0)
        indices = select_levels(values, selection, "levels")
        labels = [format_level(values[index]) for index in indices]
        if len(set(labels)) < len(labels):
            raise InputError(
                f"In absdiffcat, the differences of {format_label(attribute_name)} must be "
                f"distinct to 15 digits, got {format_list(labels)}. Round the attribute."
            )
        columns = np.full(len(differences), -1)
        columns[np.array(indices, np.int64) + 1] = np.arange(len(indices))
        accessor = partial(
            accessors.get_difference_indicator, covariate.numerators, differences, columns
        )
        entry = DesignEntry(
            context.state_tie_counts, 0, accessor=accessor, column_count=len(labels)
        )
        return DyadBlock(f"absdiff.{attribute_name}", [entry], labels, node_types)


def _format_power(power: float) -> str:
    return "" if power == 1 else format_argument(power)


def _list_differences(sorted_values: Array) -> Array:
    """Return 0 and the positive differences between two of `sorted_values`, in ascending order."""
    differences = {0}
    for index, value in enumerate(sorted_values):
        differences.update((sorted_values[index:] - value).tolist())
        validate_coefficient_count(len(differences) - 1)
    return np.array(sorted(differences), sorted_values.dtype)


def _bind_difference(
    name: str, covariate: Covariate, sign_action: str, power: float
) -> tuple[CovariateAccessor, Covariate, Array]:
    """Return the accessor of a transformed difference, its scales, and the node types."""
    distinct_values, node_types = factorize_integers(covariate.numerators)
    if not power.is_integer():
        # The powers are irrational, so they are rounded once, into a table.
        validate_node_type_count(len(distinct_values), name)
        differences = accessors.transform_difference(
            sign_action, 1, distinct_values[:, None], distinct_values
        ).ravel()
        values = divide_to_float(differences, covariate.denominator) ** power
        table = Covariate.from_values(values, name)
        indices = np.arange(len(values)).reshape(len(distinct_values), len(distinct_values))
        return partial(accessors.get_dyad_covariate, table, indices, node_types), table, node_types
    exponent = int(power)
    if exponent != 1:
        # The numerators stay the attribute's. The scales become those of the powers.
        float_scale = covariate.float_scale**exponent
        magnitude_bound = 4 * (get_max_abs(covariate.numerators) + float_scale)
        covariate = replace(
            covariate,
            numerators=promote_dtype(covariate.numerators, magnitude_bound),
            denominator=covariate.denominator**exponent,
            float_scale=float_scale,
        )
        check_covariate_scale(name, covariate.denominator, float_scale)
    combine = partial(accessors.transform_difference, sign_action, exponent)
    return partial(accessors.combine_node_covariate, covariate, combine), covariate, node_types
