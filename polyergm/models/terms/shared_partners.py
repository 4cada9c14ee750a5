"""Dependent terms that are functions of the numbers of shared partners."""

from dataclasses import dataclass
from typing import Any, ClassVar

from polyergm.data.nodes import NetworkKind
from polyergm.models.adjacency import PathType
from polyergm.models.expressions import format_argument
from polyergm.models.graph_batch import PairSelection
from polyergm.models.terms.arguments import parse_decay, parse_path_type, validate_orders
from polyergm.models.terms.base import TermContext
from polyergm.models.terms.count_weights import CountWeights, RangeIndicator
from polyergm.models.terms.dependent import ALL_KINDS, DependentTerm, TermFamily
from polyergm.models.terms.registry import register_term
from polyergm.models.terms.weighted import WeightedPartners, build_mode_mask


@dataclass(frozen=True, eq=False)
class _PartnerFamily(TermFamily):
    """A term over the shared partners of the selected `pairs` of nodes in `mode`."""

    kinds: ClassVar[tuple[NetworkKind, ...]] = ALL_KINDS
    pairs: ClassVar[PairSelection] = PairSelection.DYADS
    mode: ClassVar[int | None] = None

    def _build_term(
        self, context: TermContext, type_name: Any, suffix: str, weights: CountWeights
    ) -> DependentTerm:
        paths = parse_path_type(self.name, type_name, context.kind == "directed")
        title = self.name + ("" if paths is PathType.UTP else f".{paths.name}") + suffix
        mask = build_mode_mask(context, self.mode)
        return WeightedPartners(title, weights, self.pairs, paths, mask=mask)


@dataclass(frozen=True, eq=False)
class _PartnerCounts(_PartnerFamily):
    """The number of pairs with each number of shared partners in `d`."""

    d: Any

    def bind(self, context: TermContext) -> list[DependentTerm]:
        return self._bind_type(context, PathType.UTP.name)

    def _bind_type(self, context: TermContext, type_name: Any) -> list[DependentTerm]:
        return [
            self._build_term(context, type_name, str(count), RangeIndicator(count, count + 1))
            for count in validate_orders(self.name, self.d, minimum=0)
        ]


@dataclass(frozen=True, eq=False)
class _GeometricPartners(_PartnerFamily):
    """The geometrically weighted shared partners, with a fixed `decay`.

    A pair with s shared partners adds 1 + r + ... + r^(s-1), where r = 1 - exp(-decay). As in R,
    `cutoff` has no effect on a fixed term.
    """

    decay: Any = None
    fixed: Any = False
    cutoff: Any = 30

    def bind(self, context: TermContext) -> list[DependentTerm]:
        return self._bind_type(context, PathType.UTP.name)

    def _bind_type(self, context: TermContext, type_name: Any) -> list[DependentTerm]:
        weights = parse_decay(self.name, self.decay, self.fixed)
        suffix = f".fixed.{format_argument(weights.decay)}"
        return [self._build_term(context, type_name, suffix, weights)]


@register_term
@dataclass(frozen=True, eq=False)
class DSP(_PartnerCounts):
    """The dyadwise shared partners, of the given `type` if the network is directed."""

    type: Any = "OTP"

    name = "dsp"
    aliases = ("ddsp",)

    def bind(self, context: TermContext) -> list[DependentTerm]:
        return self._bind_type(context, self.type)


@register_term
class ESP(DSP):
    """The edgewise shared partners."""

    name = "esp"
    aliases = ("desp",)
    pairs = PairSelection.EDGES


@register_term
class NSP(DSP):
    """The non-edgewise shared partners."""

    name = "nsp"
    aliases = ("dnsp",)
    pairs = PairSelection.NON_EDGES


@register_term
class B1DSP(_PartnerCounts):
    """The dyadwise shared partners within the first mode."""

    name = "b1dsp"
    kinds = ("bipartite",)
    mode = 0


@register_term
class B2DSP(B1DSP):
    """The dyadwise shared partners within the second mode."""

    name = "b2dsp"
    mode = 1


@register_term
@dataclass(frozen=True, eq=False)
class GWDSP(_GeometricPartners):
    """The geometrically weighted dyadwise shared partners, of the given `type` if directed."""

    type: Any = "OTP"

    name = "gwdsp"
    aliases = ("dgwdsp",)

    def bind(self, context: TermContext) -> list[DependentTerm]:
        return self._bind_type(context, self.type)


@register_term
class GWESP(GWDSP):
    """The geometrically weighted edgewise shared partners."""

    name = "gwesp"
    aliases = ("dgwesp",)
    pairs = PairSelection.EDGES


@register_term
class GWNSP(GWDSP):
    """The geometrically weighted non-edgewise shared partners."""

    name = "gwnsp"
    aliases = ("dgwnsp",)
    pairs = PairSelection.NON_EDGES


@register_term
class GWB1DSP(_GeometricPartners):
    """The geometrically weighted dyadwise shared partners within the first mode."""

    name = "gwb1dsp"
    kinds = ("bipartite",)
    mode = 0


@register_term
class GWB2DSP(GWB1DSP):
    """The geometrically weighted dyadwise shared partners within the second mode."""

    name = "gwb2dsp"
    mode = 1
