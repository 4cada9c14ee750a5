"""Exact sampling of hypergraphs, in time linear in the number of hyperedges.

A subset with log-odds s is a hyperedge iff a Poisson count of rate softplus(s) is positive. For any
exponent 0 < c ≤ 1, that rate is at most exp(c s) / c, which is a product over the subset's nodes.
Subsets are proposed at the larger rate, node by node, and the proposals are then thinned.
"""

from dataclasses import dataclass
from math import comb, log, prod

import numpy as np

from polyergm.data.network import Hypergraph
from polyergm.errors import LimitError
from polyergm.geometry.face import iter_combinations
from polyergm.geometry.support_function import enumerate_compositions
from polyergm.mle.independent.log_partition.logistic import expit
from polyergm.mle.independent.sampling.dyad_sampler import check_proposal_count
from polyergm.models.binding.bound_model import UnitSet
from polyergm.models.binding.partition import NodePartition
from polyergm.models.families import softplus
from polyergm.utils.arrays import Array, factorize_integers, group_rows

_MAX_TABLE_ENTRIES = 60_000_000
# With more levels than this, there are so many strata that it is faster to enumerate all subsets,
_MAX_STRATIFIED_LEVEL_COUNT = 24
# provided that there are at most this many.
_MAX_ENUMERATED_SUBSETS = 10_000_000
_PROPOSAL_EXPONENTS = (1, 0.5, 0.2, 0.05)
# These caps keep counts and rates within the range of floating point.
_MAX_SUBSET_COUNT = 1e300
_MAX_EXP_ARGUMENT = 700

# The nodes of each level, and how many of them a subset takes.
type LevelSelections = list[tuple[Array, int]]


class WeightedSubsetSampler:
    """A sampler of `size` distinct nodes, with probability proportional to exp(Σ `log_weights`)."""

    def __init__(self, nodes: Array, log_weights: Array, size: int) -> None:
        self._nodes = nodes
        # Entry i of table j is the log total weight of the subsets of j + 1 of the nodes 0 to i.
        self._tables = [np.logaddexp.accumulate(log_weights)]
        for _ in range(size - 1):
            log_prefix_weights = np.append(-np.inf, self._tables[-1][:-1])
            self._tables.append(np.logaddexp.accumulate(log_weights + log_prefix_weights))
        self.log_total_weight = self._tables[-1][-1]

    def draw_subsets(self, count: int, rng: np.random.Generator) -> list[Array]:
        """Return `count` subsets as one array for each member, from the last to the first."""
        indices = np.full(count, len(self._nodes))
        members = []
        for table in reversed(self._tables):
            indices = np.searchsorted(table, table[indices - 1] - rng.exponential(size=count))
            members.append(self._nodes[indices])
        return members


@dataclass(frozen=True)
class HyperedgeStratum:
    """The subsets that take a given number of nodes from each level of the face's direction.

    They are proposed with `exponent` by one sampler for each level, or enumerated if there is none.
    """

    selections: LevelSelections
    expected_proposal_count: float
    exponent: float = 0
    samplers: tuple[WeightedSubsetSampler, ...] = ()


class HyperedgeSampler:
    """A sampler of hypergraphs at `theta`, on the face that `direction` exposes."""

    def __init__(self, partition: NodePartition, theta: Array, direction: Array) -> None:
        self._bound_model = bound_model = partition.bound_model
        total_size = sum(len(unit_set.endpoint_modes) for unit_set in bound_model.unit_sets)
        if (entry_count := len(bound_model.nodes) * total_size) > _MAX_TABLE_ENTRIES:
            raise LimitError(
                "To draw hyperedges, the number of nodes times the sum of the hyperedge sizes must "
                f"be at most {_MAX_TABLE_ENTRIES:,}, got {entry_count:,}."
            )
        node_to_class = partition.get_part_indices(np.arange(bound_model.mode_offsets[-1]))
        self._theta = theta[node_to_class]
        self._direction = direction[node_to_class]
        self._strata = {
            unit_set: self._build_strata(unit_set) for unit_set in bound_model.unit_sets
        }
        check_proposal_count(
            sum(
                stratum.expected_proposal_count * len(unit_set.endpoint_modes)
                for unit_set, strata in self._strata.items()
                for stratum in strata
            )
        )

    def _build_strata(self, unit_set: UnitSet) -> list[HyperedgeStratum]:
        """Return strata that cover the subsets that can be hyperedges on the face."""
        size, mode = len(unit_set.endpoint_modes), unit_set.endpoint_modes[0]
        mode_offsets = self._bound_model.mode_offsets
        nodes = np.arange(mode_offsets[mode], mode_offsets[mode + 1])
        levels, node_levels = factorize_integers(self._direction[nodes])
        if len(levels) > _MAX_STRATIFIED_LEVEL_COUNT:
            subset_count = comb(len(nodes), size)
            if subset_count <= _MAX_ENUMERATED_SUBSETS:
                return [HyperedgeStratum([(nodes, size)], subset_count)]
        level_nodes = [nodes[node_levels == level] for level in range(len(levels))]
        level_sizes = np.array([len(members) for members in level_nodes], np.int64)
        size_table, scores = enumerate_compositions(levels.astype(object), level_sizes, size)
        strata = []
        for subset_sizes, score in zip(size_table.tolist(), scores, strict=True):
            selections = [
                (members, subset_size)
                for members, subset_size in zip(level_nodes, subset_sizes, strict=True)
                if subset_size
            ]
            strata.append(self._choose_proposal(selections, is_free=score == 0))
        return strata

    def _choose_proposal(self, selections: LevelSelections, is_free: bool) -> HyperedgeStratum:
        """Return the stratum with the method that needs the fewest proposals."""
        subset_count = prod(comb(len(nodes), size) for nodes, size in selections)
        best = HyperedgeStratum(selections, min(subset_count, _MAX_SUBSET_COUNT))
        if not is_free:
            return best
        for exponent in _PROPOSAL_EXPONENTS:
            samplers = tuple(
                WeightedSubsetSampler(nodes, exponent * self._theta[nodes], size)
                for nodes, size in selections
            )
            log_rate = sum(sampler.log_total_weight for sampler in samplers) - log(exponent)
            proposal_count = np.exp(min(log_rate, _MAX_EXP_ARGUMENT))
            if proposal_count < best.expected_proposal_count:
                best = HyperedgeStratum(selections, proposal_count, exponent, samplers)
            elif best.samplers:
                # The rate is log-convex in the exponent, so it does not decrease again.
                break
        return best

    def draw_network(self, rng: np.random.Generator) -> Hypergraph:
        """Return one hypergraph."""
        layers = {}
        for unit_set, strata in self._strata.items():
            size = len(unit_set.endpoint_modes)
            accepted = [self._draw_stratum(stratum, rng) for stratum in strata]
            endpoints = np.hstack([np.empty((size, 0), np.int64), *accepted])
            hyperedges, _ = group_rows(list(np.sort(endpoints, axis=0)))
            if (overrides := unit_set.overrides) is not None:
                indices = overrides.find_indices(hyperedges.T)
                is_allowed = overrides.possible_states[indices] == overrides.all_states
                hyperedges = hyperedges[(indices < 0) | is_allowed]
            layers[size] = hyperedges - self._bound_model.mode_offsets[unit_set.endpoint_modes[0]]
        return Hypergraph.from_layers(self._bound_model.nodes, layers)

    def _draw_stratum(self, stratum: HyperedgeStratum, rng: np.random.Generator) -> Array:
        """Return the accepted subsets as columns, possibly with repetitions."""
        if stratum.samplers:
            count = rng.poisson(stratum.expected_proposal_count)
            subsets = np.array(
                [
                    nodes
                    for sampler in stratum.samplers
                    for nodes in sampler.draw_subsets(count, rng)
                ]
            )
            logits = np.maximum(self._theta[subsets].sum(axis=0), -_MAX_EXP_ARGUMENT)
            acceptance = softplus(logits) * stratum.exponent * np.exp(-stratum.exponent * logits)
        else:
            selections = [(nodes.tolist(), size) for nodes, size in stratum.selections]
            subsets = np.array(list(iter_combinations(selections))).T
            scores = self._direction[subsets].sum(axis=0)
            acceptance = np.where(scores == 0, expit(self._theta[subsets].sum(axis=0)), scores > 0)
        return subsets[:, rng.random(subsets.shape[1]) < acceptance]
