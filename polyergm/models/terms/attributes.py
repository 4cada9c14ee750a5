"""Dyad-independent terms that count ties by the levels of a categorical attribute."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from polyergm.errors import InputError
from polyergm.models.binding.bound_model import MUTUAL_INDICATOR, DesignEntry
from polyergm.models.terms import accessors
from polyergm.models.terms.base import (
    AttributeTerm,
    DyadBlock,
    IndependentTerm,
    TermContext,
    build_arc_entries,
    list_attribute_names,
    validate_coefficient_count,
)
from polyergm.models.terms.levels import UNSET, resolve_base_levels, resolve_kept_levels
from polyergm.models.terms.node_levels import NodeLevels, read_node_levels
from polyergm.models.terms.registry import register_term
from polyergm.utils.formatting import format_label

# The indicator, over the states of a directed dyad, of exactly one arc.
_ASYMMETRIC_INDICATOR = (0, 1, 1, 0)


@register_term
@dataclass(frozen=True, eq=False)
class Mutual(IndependentTerm):
    """The number of mutual dyads: in all, within levels (`same`), or at each level (`by`)."""

    same: Any = None
    by: Any = None
    diff: Any = False
    keep: Any = None
    levels: Any = UNSET

    name = "mutual"
    kinds = ("directed",)

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.same, self.by)

    def bind(self, context: TermContext) -> DyadBlock:
        if self.same is not None and self.by is not None:
            raise InputError("mutual takes same= or by=, not both.")
        selection = resolve_kept_levels(self.levels, self.keep)
        if self.same is not None:
            levels = read_node_levels(context, self.same, selection)
            prefix = "mutual.same" if self.diff else self.name
            return _build_match_block(prefix, MUTUAL_INDICATOR, levels, self.diff)
        if self.by is not None:
            levels = read_node_levels(context, self.by, selection)
            return _build_factor_block("mutual.by", MUTUAL_INDICATOR, levels)
        entry = DesignEntry(MUTUAL_INDICATOR, 0)
        return DyadBlock(self.name, [entry], zero_phrase="no tie is returned")


@register_term
@dataclass(frozen=True, eq=False)
class Asymmetric(AttributeTerm):
    """The number of dyads with exactly one arc: in all, or within the levels of `attr`."""

    attr: Any = None
    diff: Any = False
    keep: Any = None
    levels: Any = UNSET

    name = "asymmetric"
    kinds = ("directed",)

    def bind(self, context: TermContext) -> DyadBlock:
        if self.attr is None:
            return DyadBlock(self.name, [DesignEntry(_ASYMMETRIC_INDICATOR, 0)])
        levels = read_node_levels(context, self.attr, resolve_kept_levels(self.levels, self.keep))
        return _build_match_block(self.name, _ASYMMETRIC_INDICATOR, levels, self.diff)


@register_term
@dataclass(frozen=True, eq=False)
class NodeMatch(AttributeTerm):
    """The number of ties whose ends have the same level; with `diff`, for each level."""

    diff: Any = False
    keep: Any = None
    levels: Any = UNSET

    name = "nodematch"
    aliases = ("match",)

    def bind(self, context: TermContext) -> DyadBlock:
        levels = read_node_levels(context, self.attr, resolve_kept_levels(self.levels, self.keep))
        return _build_match_block(self.name, context.state_tie_counts, levels, self.diff)


@register_term
@dataclass(frozen=True, eq=False)
class NodeFactor(AttributeTerm):
    """The number of tie ends at each level."""

    base: Any = None
    levels: Any = UNSET

    name = "nodefactor"

    def bind(self, context: TermContext) -> DyadBlock:
        levels = read_node_levels(context, self.attr, resolve_base_levels(self.levels, self.base))
        return _build_factor_block(self.name, context.state_tie_counts, levels)


@dataclass(frozen=True, eq=False)
class EndpointFactor(NodeFactor):
    """The number of ties that have each level at one end."""

    # 0 for the tail or the first mode, and 1 for the head or the second mode.
    endpoint: ClassVar[int]

    def bind(self, context: TermContext) -> DyadBlock:
        mode = self.endpoint if context.nodes.is_two_mode else None
        selection = resolve_base_levels(self.levels, self.base)
        levels = read_node_levels(context, self.attr, selection, mode=mode)
        validate_coefficient_count(len(levels.values))
        accessor = partial(accessors.get_level_indicator, levels.codes, self.endpoint)
        entries = build_arc_entries(context, accessor, len(levels.values))
        preposition = "at" if mode is not None else ("from", "to")[self.endpoint]
        phrase = f"there is no tie {preposition} a node whose {levels.name} is"
        name = f"{self.name}.{levels.name}"
        return DyadBlock(name, entries, levels.labels, levels.codes, zero_phrase=phrase)


@register_term
@dataclass(frozen=True, eq=False)
class NodeOutFactor(EndpointFactor):
    """The number of ties that have each level at the tail."""

    name = "nodeofactor"
    kinds = ("directed",)
    endpoint = 0


@register_term
@dataclass(frozen=True, eq=False)
class NodeInFactor(EndpointFactor):
    """The number of ties that have each level at the head."""

    name = "nodeifactor"
    kinds = ("directed",)
    endpoint = 1


@register_term
@dataclass(frozen=True, eq=False)
class FirstModeFactor(EndpointFactor):
    """The number of ties that have each level in the first mode."""

    name = "b1factor"
    kinds = ("bipartite",)
    endpoint = 0


@register_term
@dataclass(frozen=True, eq=False)
class SecondModeFactor(EndpointFactor):
    """The number of ties that have each level in the second mode."""

    name = "b2factor"
    kinds = ("bipartite",)
    endpoint = 1


def _build_match_block(
    prefix: str, states: tuple[int, ...], levels: NodeLevels, diff: Any
) -> DyadBlock:
    """Build the block that counts `states` over the dyads whose ends have the same level."""
    name, codes = f"{prefix}.{levels.name}", levels.codes
    if diff not in (True, False):
        raise InputError(f"diff= must be TRUE or FALSE, got {format_label(repr(diff))}.")
    if diff:
        validate_coefficient_count(len(levels.values))
        accessor = partial(accessors.get_level_match, codes)
        entry = DesignEntry(states, 0, accessor=accessor, column_count=len(levels.values))
        phrase = f"no {_get_tie_noun(states)} joins two nodes whose shared {levels.name} is"
        return DyadBlock(name, [entry], levels.labels, codes, zero_phrase=phrase)
    entry = DesignEntry(states, 0, accessor=partial(accessors.get_uniform_match, codes))
    phrase = f"no {_get_tie_noun(states)} joins two nodes that match on {levels.name}"
    return DyadBlock(name, [entry], node_types=codes, zero_phrase=phrase)


def _build_factor_block(prefix: str, states: tuple[int, ...], levels: NodeLevels) -> DyadBlock:
    """Build the block that adds `states` to the level of each end of a dyad."""
    validate_coefficient_count(len(levels.values))
    entries = []
    for endpoint in (0, 1):
        accessor = partial(accessors.get_level_indicator, levels.codes, endpoint)
        entries.append(DesignEntry(states, 0, accessor=accessor, column_count=len(levels.values)))
    phrase = f"there is no {_get_tie_noun(states)} at a node whose {levels.name} is"
    name = f"{prefix}.{levels.name}"
    return DyadBlock(name, entries, levels.labels, levels.codes, zero_phrase=phrase)


def _get_tie_noun(states: tuple[int, ...]) -> str:
    if states == MUTUAL_INDICATOR:
        return "mutual tie"
    return "one-way tie" if states == _ASYMMETRIC_INDICATOR else "tie"
