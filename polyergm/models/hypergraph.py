"""The β models of hypergraphs: uniform, layered and general."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from math import lgamma
from numbers import Integral
from typing import Any, Self

import numpy as np

from polyergm.data.network import Hypergraph, Network
from polyergm.data.nodes import NodeSet, check_mode_count
from polyergm.data.statistic import Statistic
from polyergm.errors import InputError, LimitError
from polyergm.models.base import Model
from polyergm.models.binding.aggregated_statistic import AggregatedStatistic
from polyergm.models.binding.bound_model import (
    TIE_INDICATOR,
    DesignEntry,
    IndependentBoundModel,
    StatisticBlock,
    UnitSet,
)
from polyergm.models.binding.override_options import parse_hyperedge_options
from polyergm.models.inequalities import ModelInequality, iter_zero_degree_inequalities
from polyergm.utils.arrays import Array
from polyergm.utils.formatting import format_count, format_label, format_list, format_number

MAX_HYPEREDGE_SIZE = 200
# The start, stop and step of the grid of log λ on which `get_start_params` interpolates.
_LOG_SCALE_GRID = (-60, 30, 0.02)


@dataclass(frozen=True, eq=False, repr=False)
class HypergraphBeta(Model):
    """The β model of a hypergraph, whose sufficient statistic is the degree sequence [1]_.

    Each set of nodes of one of the model's sizes is a hyperedge, independently of the others.
    Its log-odds are the sum of its nodes' parameters. The model is *uniform* if it has one size.

    Parameters
    ----------
    sizes : int or iterable of int, optional
        The numbers of nodes that a hyperedge can have, each from 1 to 200. The default is the
        sizes that occur in the data. A hyperedge of any other size in the data is an error.
    layered : bool, default False
        If true, each size k has separate degrees and parameters, in the block ``degree_k``.
        Otherwise all sizes share the block ``degree``.
    forbidden : list of hyperedges, hypergraph, table or path, optional
        The sets of nodes that cannot be hyperedges. Such a hyperedge in the data is an error.
    missing : list of hyperedges, hypergraph, table or path, optional
        The sets of nodes that were not observed. Such a hyperedge in the data is dropped, with a
        `DataNotice`.

    Attributes
    ----------
    sizes : tuple of int or None
        The distinct sizes, in increasing order.
    layered, forbidden, missing
        The options, as they were passed.

    Raises
    ------
    InputError
        If `sizes` is empty or has a value that is not a positive integer.
    LimitError
        If a size exceeds 200.

    References
    ----------
    .. [1] D. Stasi, K. Sadeghi, A. Rinaldo, S. Petrović and S. E. Fienberg, "β models for random
       hypergraphs with a given degree sequence", arXiv:1407.1004, 2014.

    Examples
    --------
    >>> import polyergm as pe
    >>> teams = [("Al", "Bo", "Cy"), ("Al", "Di", "Ed"), ("Al", "Bo", "Di")]
    >>> pe.diagnose(teams, pe.HypergraphBeta([3])).explanation()[0]
    'Al is in every hyperedge.'
    """

    sizes: Any = None
    layered: bool = False
    _: KW_ONLY
    forbidden: Any = None
    missing: Any = None

    name = "hypergraph"
    kind = "hypergraph"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layered not in (True, False):
            raise InputError(
                f"layered= must be True or False, got {format_label(repr(self.layered))}."
            )
        if self.sizes is not None:
            object.__setattr__(self, "sizes", _validate_sizes(self.sizes))

    @property
    def title(self) -> str:
        if self.sizes is not None and len(self.sizes) == 1 and not self.layered:
            return f"{self.sizes[0]}-uniform hypergraph beta model"
        return f"{'layered' if self.layered else 'general'} hypergraph beta model"

    @property
    def block_names(self) -> tuple[str, ...]:
        """The names of the statistic's blocks, one for each layer."""
        return tuple(f"degree_{size}" for size in self.sizes) if self.layered else ("degree",)

    def resolve_defaults(self, data: Sequence[Network] | Statistic) -> Self:
        if self.sizes is not None:
            return self
        if isinstance(data, Statistic):
            sizes = parse_layer_sizes(data.numerators) if self.layered else []
        else:
            hypergraphs = (network for network in data if isinstance(network, Hypergraph))
            sizes = [size for hypergraph in hypergraphs for size in hypergraph.layers]
        if not sizes:
            raise InputError("The data does not show the hyperedges' sizes. Give them with sizes=.")
        return replace(self, sizes=sizes)

    def bind(self, nodes: NodeSet, directed: bool | None = None) -> IndependentBoundModel:
        check_mode_count(nodes, is_two_mode=False)
        if self.sizes is None:
            raise InputError("Without data, the model needs its sizes. Give them with sizes=.")
        node_count = len(nodes)
        offsets = {size: self._get_layer_index(size) * node_count for size in self.sizes}
        all_overrides = parse_hyperedge_options(nodes, offsets, self.forbidden, self.missing)
        unit_sets = []
        for size, overrides in zip(self.sizes, all_overrides, strict=True):
            entries = tuple(DesignEntry(TIE_INDICATOR, 0, endpoint) for endpoint in range(size))
            unit_sets.append(UnitSet((self._get_layer_index(size),) * size, entries, overrides))
        blocks = {
            name: StatisticBlock(
                0, nodes.labels_by_mode[0], slice(layer * node_count, (layer + 1) * node_count)
            )
            for layer, name in enumerate(self.block_names)
        }
        mode_sizes = (node_count,) * len(blocks)
        return IndependentBoundModel(self, nodes, self.kind, mode_sizes, blocks, tuple(unit_sets))

    def count_statistic(
        self, bound_model: IndependentBoundModel, network: Network
    ) -> dict[str, Array]:
        assert isinstance(network, Hypergraph)
        if unknown_sizes := sorted(set(network.layers) - set(self.sizes)):
            count = sum(len(network.layers[size]) for size in unknown_sizes)
            raise InputError(
                f"The data has {format_count(count, 'hyperedge')} of size "
                f"{format_list(unknown_sizes)}, and the model's sizes are "
                f"{format_list(self.sizes)}. Add those sizes to the model, or leave their "
                "hyperedges out with read(..., sizes=...)."
            )
        node_count = len(bound_model.nodes)
        degrees = np.zeros((len(bound_model.mode_sizes), node_count), np.int64)
        for size, hyperedges in network.layers.items():
            layer = self._get_layer_index(size)
            degrees[layer] += np.bincount(hyperedges.ravel(), minlength=node_count)
        return dict(zip(self.block_names, degrees, strict=True))

    def find_unit(
        self, bound_model: IndependentBoundModel, labels: Sequence[Hashable]
    ) -> tuple[UnitSet, Array]:
        if len(labels) == 1 and isinstance(labels[0], set | frozenset | list | tuple):
            labels = list(labels[0])
        members = bound_model.nodes.resolve_members(labels)
        if len(labels) not in self.sizes:
            raise InputError(
                f"The model's hyperedges have {format_list(self.sizes)} nodes, not {len(labels)}."
            )
        unit_set = bound_model.unit_sets[self.sizes.index(len(labels))]
        return unit_set, np.sort(members) + bound_model.mode_offsets[unit_set.endpoint_modes[0]]

    def iter_inequalities(self, aggregated: AggregatedStatistic) -> Iterator[ModelInequality]:
        for block_name, sizes in self._iter_layers():
            min_size = sizes[0]
            noun = f"hyperedge of size {min_size}" if self.layered else "hyperedge"
            yield from iter_zero_degree_inequalities(
                aggregated, block_name, (f"is in no {noun}", f"are in no {noun}")
            )
            # A degree is at most the number of hyperedges, which is at most the total / min_size.
            coordinates = aggregated.get_block_coordinates(block_name)
            degrees = aggregated.numerators[coordinates]
            total_degree = aggregated.total_numerators[coordinates].sum()
            is_hub = np.zeros(len(aggregated), bool)
            is_hub[coordinates] = (degrees > 0) & (degrees * min_size >= total_degree)
            if is_hub.any():
                direction = is_hub * min_size
                direction[coordinates] -= aggregated.node_counts[is_hub].sum()
                cause = f"is in every {noun}", f"are in every {noun}"
                yield ModelInequality(cause, direction, class_mask=is_hub)

    def get_start_params(self, aggregated: AggregatedStatistic) -> Array:
        """Return the MLE's limit for sparse hypergraphs.

        In that limit exp(θ) is proportional to the degree. It sums to the λ at which the sum of
        λ^k / (k - 1)! over the sizes k is the total degree.
        """
        params = np.zeros(aggregated.coordinate_count)
        log_scales = np.arange(*_LOG_SCALE_GRID)
        for block_name, sizes in self._iter_layers():
            coordinates = aggregated.get_block_coordinates(block_name)
            degrees = aggregated.float_values[coordinates]
            total = aggregated.node_counts[coordinates] @ np.maximum(degrees, 0)
            if total > 0:
                log_totals = np.logaddexp.reduce([k * log_scales - lgamma(k) for k in sizes])
                log_fractions = np.log(np.where(degrees > 0, degrees, total) / total)
                log_scale = np.interp(np.log(total), log_totals, log_scales)
                params[coordinates] = log_fractions + log_scale
        return params

    def _get_layer_index(self, size: int) -> int:
        return self.sizes.index(size) if self.layered else 0

    def _iter_layers(self) -> Iterator[tuple[str, Sequence[int]]]:
        """Yield each block's name, with the hyperedge sizes that it counts."""
        sizes_by_layer = [[size] for size in self.sizes] if self.layered else [self.sizes]
        return zip(self.block_names, sizes_by_layer, strict=True)


def parse_layer_sizes(block_names: Iterable[str]) -> list[int]:
    """Return the size k of each block name of the form degree_k."""
    matches = (re.fullmatch(r"degree_(\d{1,9})", name) for name in block_names)
    return [int(match[1]) for match in matches if match]


def _validate_sizes(sizes: Any) -> tuple[int, ...]:
    """Return one size or an iterable of sizes as a sorted tuple without duplicates."""
    distinct_sizes = set()
    for size in sizes if isinstance(sizes, Iterable) else [sizes]:
        if isinstance(size, bool) or not isinstance(size, Integral) or int(size) < 1:
            raise InputError(f"sizes= must be integers >= 1, got {format_label(repr(size))}.")
        if int(size) > MAX_HYPEREDGE_SIZE:
            raise LimitError(
                f"sizes= must be at most the limit of {MAX_HYPEREDGE_SIZE}, got "
                f"{format_number(Fraction(int(size)))}."
            )
        distinct_sizes.add(int(size))
    if not distinct_sizes:
        raise InputError("sizes= must have at least one size, as in sizes=[3].")
    return tuple(sorted(distinct_sizes))
