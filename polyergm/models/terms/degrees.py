"""Dependent terms that are functions of the degrees."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar

from polyergm.data.nodes import NetworkKind
from polyergm.errors import InputError
from polyergm.models.adjacency import Relation
from polyergm.models.expressions import format_argument
from polyergm.models.terms.arguments import (
    list_values,
    parse_decay,
    validate_fixed_parameter,
    validate_flag,
    validate_level_count,
    validate_orders,
)
from polyergm.models.terms.base import TermContext, list_attribute_names
from polyergm.models.terms.count_weights import (
    BinomialWeights,
    CountWeights,
    ExcessWeights,
    RangeIndicator,
)
from polyergm.models.terms.density import DegreeSum
from polyergm.models.terms.dependent import ALL_KINDS, DependentTerm, TermFamily
from polyergm.models.terms.geometric_weights import AlternatingStarWeights
from polyergm.models.terms.homophily import restrict_to_levels
from polyergm.models.terms.node_levels import read_node_levels
from polyergm.models.terms.registry import register_term
from polyergm.models.terms.weighted import WeightedDegrees, build_mode_mask
from polyergm.utils.formatting import format_label

# Above this value, rounding the geometric weights would cost altkstar more than six digits.
MAX_STAR_RATIO = 10_000

type NamedWeights = Sequence[tuple[str, CountWeights]]


@dataclass(frozen=True, eq=False)
class DegreeFamily(TermFamily):
    """A term over the degrees in `degree_relation` of the nodes in `mode`.

    R's names of the term and of its coefficients include `prefix`.
    """

    kinds: ClassVar[tuple[NetworkKind, ...]] = ("undirected", "bipartite")
    prefix: ClassVar[str] = ""
    degree_relation: ClassVar[Relation] = Relation.ANY
    mode: ClassVar[int | None] = None

    def _build_term(self, context: TermContext, title: str, weights: CountWeights) -> DependentTerm:
        mask = build_mode_mask(context, self.mode)
        return WeightedDegrees(title, weights, self.degree_relation, mask=mask)

    def _split_by_level(
        self,
        context: TermContext,
        named_weights: NamedWeights,
        attribute: Any,
        levels: Any,
        separator: str,
    ) -> list[DependentTerm]:
        """Return a term for each selected level of `attribute` and each of `named_weights`."""
        if attribute is None:
            return [self._build_term(context, title, weights) for title, weights in named_weights]
        node_levels = read_node_levels(context, attribute, levels, mode=self.mode)
        validate_level_count(self.name, len(node_levels.labels))
        terms: list[DependentTerm] = []
        for code, label in enumerate(node_levels.labels):
            suffix, mask = f".{node_levels.name}{separator}{label}", node_levels.codes == code
            terms += [
                WeightedDegrees(title + suffix, weights, self.degree_relation, mask=mask)
                for title, weights in named_weights
            ]
        return terms

    def _restrict_to_levels(
        self, context: TermContext, named_weights: NamedWeights, attribute: Any, levels: Any
    ) -> list[DependentTerm]:
        """Return a term for each of `named_weights`, over the ties within a level."""
        terms: list[DependentTerm] = []
        for title, weights in named_weights:
            term = self._build_term(context, title, weights)
            terms += restrict_to_levels(context, term, title, attribute, levels)
        return terms

    def _bind_ranges(
        self,
        context: TermContext,
        named_weights: NamedWeights,
        by: Any,
        homophily: Any,
        levels: Any,
        separator: str,
    ) -> list[DependentTerm]:
        """Return the terms of a degree range: for each level of `by`, or within its levels."""
        if validate_flag(self.name, "homophily", homophily) and by is not None:
            named_weights = [(f"{title}.homophily", weights) for title, weights in named_weights]
            return self._restrict_to_levels(context, named_weights, by, levels)
        return self._split_by_level(context, named_weights, by, levels, separator)


@register_term
@dataclass(frozen=True, eq=False)
class Isolates(DegreeFamily):
    """The number of nodes with no tie in either direction."""

    name = "isolates"
    kinds = ALL_KINDS

    def bind(self, context: TermContext) -> list[DependentTerm]:
        return [self._build_term(context, self.name, RangeIndicator(0, 1))]


@dataclass(frozen=True, eq=False)
class _DegreeCounts(DegreeFamily):
    """The number of nodes of each degree in `d`."""

    d: Any
    by: Any = None

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.by)

    def _list_indicators(self) -> NamedWeights:
        stem = self.prefix + ("degree" if self.by is None else "deg")
        degrees = validate_orders(self.name, self.d, minimum=0)
        return [(f"{stem}{degree}", RangeIndicator(degree, degree + 1)) for degree in degrees]


@register_term
@dataclass(frozen=True, eq=False)
class Degree(_DegreeCounts):
    """The number of nodes of each degree in `d`. With `homophily`, only ties within `by` count."""

    homophily: Any = False
    levels: Any = None

    name = "degree"

    def bind(self, context: TermContext) -> list[DependentTerm]:
        indicators = self._list_indicators()
        return self._bind_ranges(context, indicators, self.by, self.homophily, self.levels, ".")


@dataclass(frozen=True, eq=False)
class ModeDegree(_DegreeCounts):
    """The number of nodes in one mode with each degree in `d`."""

    levels: Any = None

    def bind(self, context: TermContext) -> list[DependentTerm]:
        return self._split_by_level(context, self._list_indicators(), self.by, self.levels, ".")


@register_term
@dataclass(frozen=True, eq=False)
class DegreeRange(DegreeFamily):
    """The number of nodes whose degree is at least `from` and less than `to`."""

    from_: Any
    to: Any = inf
    by: Any = None
    homophily: Any = False
    levels: Any = None

    name = "degrange"

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.by)

    def bind(self, context: TermContext) -> list[DependentTerm]:
        indicators = [
            (f"{self.prefix}deg{start}+", RangeIndicator(start))
            if stop > len(context.nodes)
            else (f"{self.prefix}deg{start}to{stop}", RangeIndicator(start, stop))
            for start, stop in self._list_ranges()
        ]
        return self._bind_ranges(context, indicators, self.by, self.homophily, self.levels, "")

    def _list_ranges(self) -> list[tuple[int, float]]:
        starts, stops = validate_orders(self.name, self.from_, minimum=0), list_values(self.to)
        if len(starts) == 1:
            starts = starts * max(len(stops), 1)
        elif len(stops) == 1:
            stops = stops * len(starts)
        ranges = list(zip(starts, stops, strict=False))
        if len(starts) != len(stops) or not all(
            (type(stop) is int or stop == inf) and start < stop for start, stop in ranges
        ):
            raise InputError(
                f"In {self.name}, to= must be one whole number or Inf, or one for each value of "
                f"from=, and greater than from={format_label(self.from_)}, got "
                f"{format_label(self.to)}."
            )
        return ranges


@register_term
@dataclass(frozen=True, eq=False)
class Concurrent(DegreeFamily):
    """The number of nodes of degree 2 or more."""

    by: Any = None
    levels: Any = None

    name = "concurrent"
    weights: ClassVar[CountWeights] = RangeIndicator(2)

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.by)

    def bind(self, context: TermContext) -> list[DependentTerm]:
        return self._split_by_level(context, [(self.name, self.weights)], self.by, self.levels, "")


@register_term
@dataclass(frozen=True, eq=False)
class ConcurrentTies(Concurrent):
    """The sum over nodes of their number of ties beyond the first."""

    name = "concurrentties"
    weights = ExcessWeights()


@register_term
@dataclass(frozen=True, eq=False)
class KStar(DegreeFamily):
    """The number of ways to choose a node and `k` of its neighbours, all in one level of `attr`."""

    k: Any
    attr: Any = None
    levels: Any = None

    name = "kstar"

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.attr)

    def bind(self, context: TermContext) -> list[DependentTerm]:
        sizes = validate_orders(self.name, self.k, minimum=1)
        stars = [(f"{self.name}{size}", BinomialWeights(size)) for size in sizes]
        if self.attr is not None:
            return self._restrict_to_levels(context, stars, self.attr, self.levels)
        # A tie is a 1-star at both endpoints in kstar, and at one endpoint in the other forms.
        divisor = 2 if self.prefix else 1
        return [
            DegreeSum(title, divisor, context.kind == "directed")
            if weights.size == 1
            else self._build_term(context, title, weights)
            for title, weights in stars
        ]


@register_term
@dataclass(frozen=True, eq=False)
class GWDegree(DegreeFamily):
    """The geometrically weighted degree, with a fixed `decay`, for each level of `attr`."""

    decay: Any = None
    fixed: Any = False
    attr: Any = None
    cutoff: Any = 30
    levels: Any = None

    name = "gwdegree"
    kinds: ClassVar[tuple[NetworkKind, ...]] = ("undirected",)

    @property
    def attribute_names(self) -> tuple[str, ...]:
        return list_attribute_names(self.attr)

    def bind(self, context: TermContext) -> list[DependentTerm]:
        weights = parse_decay(self.name, self.decay, self.fixed)
        infix = ".fixed." if self.attr is None else ""
        title = f"gw{self.prefix}deg{infix}{format_argument(weights.decay)}"
        return self._split_by_level(context, [(title, weights)], self.attr, self.levels, ".")


@register_term
@dataclass(frozen=True, eq=False)
class AlternatingKStar(DegreeFamily):
    """The alternating sum of the star counts, in which each is divided by a power of `lambda`."""

    lambda_: Any = None
    fixed: Any = False

    name = "altkstar"

    def bind(self, context: TermContext) -> list[DependentTerm]:
        bounds = 1, MAX_STAR_RATIO
        ratio = validate_fixed_parameter(self.name, "lambda", self.lambda_, self.fixed, bounds)
        title = f"{self.name}.{format_argument(ratio)}"
        return [self._build_term(context, title, AlternatingStarWeights(ratio))]
