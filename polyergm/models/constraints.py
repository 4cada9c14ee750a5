"""The constraints bd, blocks and blockdiag, with the arguments and the meaning of R's ergm."""

import inspect
import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from polyergm.data.attributes import get_numeric_attribute
from polyergm.errors import InputError
from polyergm.models.adjacency import Relation
from polyergm.models.binding.sample_space import DegreeBounds, SampleSpace
from polyergm.models.formula import parse_formula
from polyergm.models.terms.base import IndependentTerm, TermContext, list_attribute_names
from polyergm.models.terms.node_levels import read_node_levels
from polyergm.models.terms.registry import load_term_classes
from polyergm.models.tie_signs import compute_tie_signs
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_label
from polyergm.utils.validation import validate_choice

# These tune R's proposals, and do not change the sample space.
_SAMPLER_HINTS = ("sparse", "strat", "triadic")
# In R, a leading dot stands for the default constraints, of which there are none.
_DEFAULT_PATTERN = re.compile(r"\s*~?\s*(\.\s*(\+|$))?")


@dataclass(frozen=True, eq=False)
class Constraint(ABC):
    """A restriction of the sample space. A subclass's fields are its arguments, in R's order."""

    @property
    @abstractmethod
    def attribute_names(self) -> tuple[str, ...]:
        """The node attributes that the constraint reads."""

    @abstractmethod
    def restrict_space(self, space: SampleSpace, context: TermContext) -> SampleSpace:
        """Return the subset of `space` that satisfies the constraint."""


@dataclass(frozen=True, eq=False)
class BoundedDegree(Constraint):
    """Bounds on the degrees. Each is a number, a vector over the nodes, or a node attribute."""

    attribs: Any = None
    maxout: Any = None
    maxin: Any = None
    minout: Any = None
    minin: Any = None

    def __post_init__(self) -> None:
        if self.attribs is not None:
            raise InputError(
                "In bd, attribs= (the first argument) is not supported, got "
                f"{format_label(self.attribs)}. Bound the whole degree, as in bd(maxout=5)."
            )

    @property
    def attribute_names(self) -> tuple[str, ...]:
        bounds = (self.maxout, self.maxin, self.minout, self.minin)
        return tuple(bound for bound in bounds if _is_attribute_name(bound))

    def restrict_space(self, space: SampleSpace, context: TermContext) -> SampleSpace:
        if space.is_directed:
            relations = {"out": Relation.OUT, "in": Relation.IN}
        else:
            relations = {"out": Relation.ANY}
            if self.maxin not in (None, self.maxout) or self.minin not in (None, self.minout):
                raise InputError(
                    f"In bd, maxin= and minin= need a directed network, and this one is "
                    f"{space.kind}. Use maxout= and minout=, as in R."
                )
        for suffix, relation in relations.items():
            minima = self._read_bound(f"min{suffix}", context, default=0)
            maxima = self._read_bound(f"max{suffix}", context, default=space.node_count)
            space = add_degree_bounds(space, context, DegreeBounds(relation, minima, maxima))
        return space

    def _read_bound(self, name: str, context: TermContext, default: int) -> Array:
        """Return the named argument's value at each node, with `default` where it is NA."""
        argument, node_count = getattr(self, name), len(context.nodes)
        if _is_attribute_name(argument):
            argument = get_numeric_attribute(context.nodes, argument)
        items = argument if isinstance(argument, list) else [argument]
        if len(items) not in (1, node_count):
            raise InputError(
                f"In bd, {name}= must have 1 value or one for each of the {node_count:,} nodes, "
                f"got {len(items):,}."
            )
        values = []
        for item in items:
            if item is None or item == "NA" or (isinstance(item, float) and math.isnan(item)):
                values.append(default)
            elif type(item) in (int, float) and item >= 0 and (item == math.inf or item % 1 == 0):
                values.append(int(min(item, node_count)))
            else:
                raise InputError(
                    f"In bd, {name}= must be whole numbers >= 0 or NA, got {format_label(item)}."
                )
        return np.broadcast_to(np.array(values, np.int64), node_count)


@dataclass(frozen=True, eq=False)
class Blocks(Constraint):
    """Fixes the ties that nodemix counts with the same arguments, at their observed state."""

    attr: Any
    levels: Any = None
    levels2: Any = False
    b1levels: Any = None
    b2levels: Any = None

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.attr)

    def restrict_space(self, space: SampleSpace, context: TermContext) -> SampleSpace:
        if self.levels2 is False:
            context.notes.append(
                "blocks fixes no pair without levels2=. Select the cells, as in levels2=c(1, 3)."
            )
            return space
        arguments = {field.name: getattr(self, field.name) for field in fields(self)}
        term = load_term_classes()["nodemix"](**arguments)
        assert isinstance(term, IndependentTerm)
        for block in term.bind_blocks(context):
            signs = np.ones(1 if block.labels is None else len(block.labels), np.int64)
            groups, _, is_fixed = compute_tie_signs(block, signs, space)
            space = space.restrict_mixing(groups, ~is_fixed)
        return space


@dataclass(frozen=True, eq=False)
class BlockDiagonal(Constraint):
    """Forbids the ties between nodes with different levels of an attribute."""

    attr: Any
    noncontig: Any = "merge"

    def __post_init__(self) -> None:
        validate_choice("noncontig", self.noncontig, ("merge", "split"))

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.attr)

    def restrict_space(self, space: SampleSpace, context: TermContext) -> SampleSpace:
        codes = read_node_levels(context, self.attr).codes
        if self.noncontig == "split":
            if space.kind == "bipartite":
                raise InputError(
                    "In blockdiag, noncontig must be 'merge' on a two-mode network, got 'split'. "
                    "Give each block its own level."
                )
            codes = np.cumsum(np.diff(codes, prepend=codes[:1]) != 0)
        return space.restrict_blocks(codes)


_CONSTRAINT_CLASSES: dict[str, type[Constraint]] = {
    "bd": BoundedDegree,
    "blocks": Blocks,
    "blockdiag": BlockDiagonal,
}


def parse_constraints(text: Any) -> list[Constraint]:
    """Return the constraints in a formula such as "~bd(maxout=5) + blockdiag('school')"."""
    if not isinstance(text, str):
        raise InputError(
            'constraints= must be a string, such as "bd(maxout=5)", got '
            f"{format_label(repr(text))}."
        )
    text = _DEFAULT_PATTERN.sub("", text, count=1)
    constraints = []
    for call in parse_formula(text) if text else []:
        if call.name in _SAMPLER_HINTS:
            continue
        if call.name not in _CONSTRAINT_CLASSES:
            raise InputError(
                f"constraints= must be bd, blocks or blockdiag, joined by +, got "
                f"{format_label(call.name)}. To exclude any pairs, use forbidden=. To condition on "
                "the edges or the degrees, use exact_test or Fiber."
            )
        constraint_class = _CONSTRAINT_CLASSES[call.name]
        signature = inspect.signature(constraint_class)
        try:
            signature.bind(*call.arguments, **call.keywords)
        except TypeError as error:
            names = ", ".join(signature.parameters)
            raise InputError(f"In {call.name}: {error}. Its arguments are: {names}.") from None
        constraints.append(constraint_class(*call.arguments, **call.keywords))
    return constraints


def add_degree_bounds(space: SampleSpace, context: TermContext, new: DegreeBounds) -> SampleSpace:
    """Return `space` with the intersection of its bounds on `new.relation` and `new`."""
    max_degrees = np.full(space.node_count, space.node_count - 1)
    if space.kind == "bipartite":
        max_degrees = np.repeat(space.mode_sizes[::-1], space.mode_sizes)
    minima, maxima = np.array(new.minima), np.minimum(new.maxima, max_degrees)
    if not minima.any() and (maxima == max_degrees).all():
        return space
    other_bounds = []
    for bounds in space.degree_bounds:
        if bounds.relation is new.relation:
            minima, maxima = np.maximum(minima, bounds.minima), np.minimum(maxima, bounds.maxima)
        else:
            other_bounds.append(bounds)
    if (minima > maxima).any():
        index = int((minima > maxima).argmax())
        raise InputError(
            f"No network satisfies the constraints: the degree of node "
            f"{format_label(context.nodes.format_node(index))} must be at least {minima[index]:,} "
            f"and at most {maxima[index]:,}."
        )
    return replace(space, degree_bounds=(*other_bounds, DegreeBounds(new.relation, minima, maxima)))


def _is_attribute_name(argument: Any) -> bool:
    return isinstance(argument, str) and argument != "NA"
