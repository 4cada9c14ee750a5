"""The forms of the degree terms for in-degrees, for out-degrees, and for one of two modes."""

from typing import ClassVar

from polyergm.data.nodes import NetworkKind
from polyergm.models.adjacency import Relation
from polyergm.models.terms.degrees import (
    Concurrent,
    Degree,
    DegreeFamily,
    DegreeRange,
    GWDegree,
    KStar,
    ModeDegree,
)
from polyergm.models.terms.registry import register_term


class _InDegrees(DegreeFamily):
    kinds: ClassVar[tuple[NetworkKind, ...]] = ("directed",)
    prefix = "i"
    degree_relation = Relation.IN


class _OutDegrees(DegreeFamily):
    kinds: ClassVar[tuple[NetworkKind, ...]] = ("directed",)
    prefix = "o"
    degree_relation = Relation.OUT


class _FirstMode(DegreeFamily):
    kinds: ClassVar[tuple[NetworkKind, ...]] = ("bipartite",)
    prefix = "b1"
    mode = 0


class _SecondMode(DegreeFamily):
    kinds: ClassVar[tuple[NetworkKind, ...]] = ("bipartite",)
    prefix = "b2"
    mode = 1


@register_term
class InDegree(_InDegrees, Degree):
    name = "idegree"


@register_term
class InDegreeRange(_InDegrees, DegreeRange):
    name = "idegrange"


@register_term
class InStar(_InDegrees, KStar):
    name = "istar"


@register_term
class InGWDegree(_InDegrees, GWDegree):
    name = "gwidegree"


@register_term
class OutDegree(_OutDegrees, Degree):
    name = "odegree"


@register_term
class OutDegreeRange(_OutDegrees, DegreeRange):
    name = "odegrange"


@register_term
class OutStar(_OutDegrees, KStar):
    name = "ostar"


@register_term
class OutGWDegree(_OutDegrees, GWDegree):
    name = "gwodegree"


@register_term
class B1Degree(_FirstMode, ModeDegree):
    name = "b1degree"


@register_term
class B1DegreeRange(_FirstMode, DegreeRange):
    name = "b1degrange"


@register_term
class B1Star(_FirstMode, KStar):
    name = "b1star"


@register_term
class B1GWDegree(_FirstMode, GWDegree):
    name = "gwb1degree"


@register_term
class B1Concurrent(_FirstMode, Concurrent):
    name = "b1concurrent"


@register_term
class B2Degree(_SecondMode, ModeDegree):
    name = "b2degree"


@register_term
class B2DegreeRange(_SecondMode, DegreeRange):
    name = "b2degrange"


@register_term
class B2Star(_SecondMode, KStar):
    name = "b2star"


@register_term
class B2GWDegree(_SecondMode, GWDegree):
    name = "gwb2degree"


@register_term
class B2Concurrent(_SecondMode, Concurrent):
    name = "b2concurrent"
