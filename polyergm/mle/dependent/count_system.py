"""A model's statistic as a linear function of counts that obey linear equations.

An *item* is a dyad, a node's degree, a pair's shared partners, or a triad. Each item takes one of
its class's *options*, and an option adds a vector to the statistic and to the *couplings*. A
coupling is the difference of two counts of one quantity, such as the endpoints of the ties and the
sum of the degrees, so it is 0 on every graph.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from math import comb
from typing import Any

import numpy as np

from polyergm.errors import LimitError
from polyergm.mle.dependent.dyad_classes import DyadClasses, count_class_pairs
from polyergm.models.adjacency import Relation
from polyergm.models.binding.bound_model import (
    ARC_COUNTS,
    BACKWARD_INDICATOR,
    FORWARD_INDICATOR,
    MUTUAL_INDICATOR,
    REVERSED_STATES,
)
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.graph_batch import GraphBatch, PairSelection
from polyergm.models.terms.dependent import DegreeTerm, DependentTerm, SharedPartnerTerm, TriadTerm
from polyergm.models.triads import TRIAD_NAMES, UNDIRECTED_TRIAD_CLASSES, get_triad_edges
from polyergm.utils.arrays import Array, get_max_abs, group_rows, promote_dtype

# Dyad-independent blocks are left out, finest first, until the pairs of node classes are this few.
_TARGET_CLASS_PAIRS = 12_000
_MAX_CLASS_PAIRS = 100_000
# What each state of a dyad adds to the degree of its first node.
_STATE_DEGREES = {
    Relation.OUT: np.array(FORWARD_INDICATOR),
    Relation.IN: np.array(BACKWARD_INDICATOR),
    Relation.MUTUAL: np.array(MUTUAL_INDICATOR),
    Relation.ANY: np.array([0, 1, 1, 1]),
}

# A column of the statistic, or the name of a coupling.
type RowKey = Hashable
# A term, whose weights are meant; or k >= 0 for the weight -C(count, k), and -k for its negative.
type WeightSource = DependentTerm | int


@dataclass(eq=False)
class CountRange:
    """Options of one class, with one option for each count from `minimum` to `maximum`.

    `observe_counts` gives the distinct counts in a graph. A range of degrees has its `nodes`.
    """

    class_index: int
    minimum: int
    maximum: int
    weights: dict[RowKey, WeightSource]
    observe_counts: Callable[[GraphBatch], Array]
    relation: Relation | None = None
    nodes: Array | None = None
    counts_ties: bool = False


@dataclass(eq=False)
class CountSystem:
    """The item classes of a model. The first are the dyad classes, and the last any triads."""

    bound_model: DependentBoundModel
    max_group_count: int
    # For the construction of witnesses: all degrees, and no shared partners or triads.
    is_degree_only: bool = False
    class_sizes: list[int] = field(init=False)
    ranges: list[CountRange] = field(init=False, default_factory=list)
    triad_classes: Sequence[int] = field(init=False, default=())
    _dyad_rows: dict[RowKey, Array] = field(init=False, default_factory=dict)
    _triad_rows: dict[RowKey, Any] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        block_names, self.dyad_classes, self.node_groups = self._choose_classes()
        self.class_sizes = self.dyad_classes.sizes.tolist()
        self._add_dyad_terms(block_names)
        terms = [term for name, term in self.bound_model.terms.items() if name not in block_names]
        degree_terms = [term for term in terms if isinstance(term, DegreeTerm)]
        closure_terms = [
            term
            for term in terms
            if isinstance(term, SharedPartnerTerm | TriadTerm)
            and not (self.is_degree_only or isinstance(term, DegreeTerm))
        ]
        for relation in self._list_relations(degree_terms, closure_terms):
            self._add_degrees(relation, degree_terms)
        if closure_terms:
            self._add_closure(closure_terms)

    @cached_property
    def row_keys(self) -> list[RowKey]:
        """The columns of the statistic that the system has, in order, and then the couplings."""
        range_keys = (key for count_range in self.ranges for key in count_range.weights)
        keys = dict.fromkeys([*self._dyad_rows, *self._triad_rows, *range_keys])
        couplings = [key for key in keys if not isinstance(key, int)]
        return [*sorted(key for key in keys if isinstance(key, int)), *couplings]

    @cached_property
    def statistic_columns(self) -> list[int]:
        return [key for key in self.row_keys if isinstance(key, int)]

    @cached_property
    def dyad_options(self) -> Array:
        """The vectors of the allowed states, in the order of `dyad_classes.is_allowed`."""
        is_allowed = self.dyad_classes.is_allowed
        rows = {key: values[is_allowed] for key, values in self._dyad_rows.items()}
        return self.stack_rows(rows, int(is_allowed.sum()))

    @cached_property
    def triad_options(self) -> Array:
        classes = list(self.triad_classes)
        rows = {key: np.array(values, object)[classes] for key, values in self._triad_rows.items()}
        return self.stack_rows(rows, len(classes))

    def stack_rows(self, rows: dict[RowKey, Array], option_count: int) -> Array:
        """Return a vector for each option, given the entries that are not 0 by their row key."""
        bound = 4 * max(map(get_max_abs, rows.values()), default=0)
        options = promote_dtype(np.zeros((option_count, len(self.row_keys)), np.int64), bound)
        for index, key in enumerate(self.row_keys):
            if key in rows:
                options[:, index] = rows[key]
        return options

    def _choose_classes(self) -> tuple[list[str], DyadClasses, Array]:
        """Return the dyad-independent blocks to include, their dyad classes, and coarser groups."""
        bound_model = self.bound_model
        space = bound_model.sample_space
        node_classes = bound_model.compute_node_classes([])
        if count_class_pairs(space, node_classes) > _MAX_CLASS_PAIRS:
            space = replace(space, block_indices=None)
        max_pair_count = max(count_class_pairs(space, node_classes), _TARGET_CLASS_PAIRS)
        if max_pair_count > _MAX_CLASS_PAIRS:
            raise LimitError(f"The constraints have over {_MAX_CLASS_PAIRS:,} classes of dyads.")
        node_groups = node_classes
        max_group_count = max(self.max_group_count, node_groups.max(initial=0) + 1)
        block_names = []
        node_types = bound_model.node_types_by_block
        for name in sorted(node_types, key=lambda name: node_types[name].max(initial=0)):
            finer_classes = group_rows([node_classes, node_types[name]])[1]
            has_few_groups = finer_classes.max(initial=0) < max_group_count
            if self.is_degree_only and not has_few_groups:
                continue
            if count_class_pairs(space, finer_classes) <= max_pair_count:
                block_names.append(name)
                node_classes = finer_classes
                node_groups = finer_classes if has_few_groups else node_groups
        dyad_classes = DyadClasses.from_node_classes(space, node_classes)
        return (
            block_names,
            dyad_classes,
            dyad_classes.node_classes if self.is_degree_only else node_groups,
        )

    def _add_dyad_terms(self, block_names: list[str]) -> None:
        bound_model = self.bound_model
        first, second = dyads = self.dyad_classes.representatives
        statistics = bound_model.compute_state_statistics(dyads)
        if bound_model.is_directed:
            statistics = np.where(
                (first > second)[:, None], statistics[REVERSED_STATES], statistics
            )
        for name in block_names:
            for column in bound_model.get_block_columns(name).tolist():
                # `edges` is stored as a sum of degrees.
                self._dyad_rows[column] = (
                    self._count_ties() * bound_model.denominators[column]
                    if name in bound_model.terms
                    else statistics[..., column]
                )

    def _count_ties(self, node_mask: Array | None = None) -> Array:
        """Return the number of ties in each state of each dyad class, among the masked nodes."""
        is_counted = np.ones(len(self.dyad_classes), bool)
        if node_mask is not None:
            is_counted = node_mask[self.dyad_classes.representatives].all(axis=0)
        return np.outer(ARC_COUNTS[: len(self.bound_model.states)], is_counted)

    def _list_relations(
        self, degree_terms: Sequence[DegreeTerm], closure_terms: Sequence[DependentTerm]
    ) -> list[Relation]:
        bound_model = self.bound_model
        relations = [
            *(term.relation for term in degree_terms),
            *(bounds.relation for bounds in bound_model.sample_space.degree_bounds),
        ]
        if bound_model.is_directed:
            return list(
                dict.fromkeys(relations + [Relation.OUT, Relation.IN] * self.is_degree_only)
            )
        has_masked_pairs = any(term.node_mask is not None for term in closure_terms)
        return [Relation.ANY] if relations or has_masked_pairs or self.is_degree_only else []

    def _add_degrees(self, relation: Relation, terms: Sequence[DegreeTerm]) -> None:
        bound_model = self.bound_model
        state_degrees = _STATE_DEGREES[relation]
        state_count = len(bound_model.states)
        first_groups, second_groups = self.node_groups[self.dyad_classes.representatives]
        for group in range(self.node_groups.max(initial=-1) + 1):
            reversed_degrees = state_degrees[REVERSED_STATES]
            self._dyad_rows["degree", relation, group] = np.outer(
                state_degrees[:state_count], first_groups == group
            ) + np.outer(reversed_degrees[:state_count], second_groups == group)

        minima, maxima = np.zeros(bound_model.node_count, np.int64), self._count_possible_partners()
        for bounds in bound_model.sample_space.degree_bounds:
            if bounds.relation is relation or not bound_model.is_directed:
                minima, maxima = (
                    np.maximum(minima, bounds.minima),
                    np.minimum(maxima, bounds.maxima),
                )
        rows, classes = group_rows([self.node_groups, minima, maxima])
        for index, (group, minimum, maximum) in enumerate(rows.tolist()):
            nodes = np.flatnonzero(classes == index)
            weights: dict[RowKey, WeightSource] = {("degree", relation, group): 1}
            for term in terms:
                is_counted = term.node_mask is None or term.node_mask[nodes[0]]
                if term.relation is relation or not bound_model.is_directed:
                    column = bound_model.blocks[term.block_name].column
                    self._dyad_rows.setdefault(column, np.zeros_like(self._count_ties()))
                    weights |= {column: term} if is_counted else {}
            observe_degrees = partial(_observe_degrees, relation, nodes)
            class_index = self._add_class(len(nodes))
            self.ranges.append(
                CountRange(class_index, minimum, maximum, weights, observe_degrees, relation, nodes)
            )

    def _count_possible_partners(self) -> Array:
        space = self.bound_model.sample_space
        counts = np.full(space.node_count, space.node_count - 1)
        if space.kind == "bipartite":
            counts = np.repeat(space.mode_sizes[::-1], space.mode_sizes)
        if space.block_indices is not None:
            counts = np.minimum(counts, np.bincount(space.block_indices)[space.block_indices] - 1)
        return counts

    def _add_closure(self, terms: Sequence[DependentTerm]) -> None:
        """Add the shared partners and the triads, which couple them to the ties and the degrees."""
        bound_model = self.bound_model
        is_directed = bound_model.is_directed
        triads = _build_triad_batch(is_directed)
        pair_count = max(bound_model.node_count - 2, 0)
        self._dyad_rows["ties"] = -pair_count * self._count_ties()
        self._triad_rows["ties"] = np.bincount(triads.edge_to_graph, minlength=triads.graph_count)
        if is_directed:
            is_mutual = np.outer(
                _STATE_DEGREES[Relation.MUTUAL], np.ones(len(self.dyad_classes), int)
            )
            self._dyad_rows["mutual"] = -pair_count * is_mutual
            self._triad_rows["mutual"] = [int(name[0]) for name in TRIAD_NAMES]
        for count_range in self.ranges:
            assert count_range.relation is not None
            key = "two-stars", count_range.relation
            count_range.weights[key] = 2
            degrees = triads.compute_degrees(count_range.relation).reshape(-1, 3)
            self._triad_rows[key] = (degrees == 2).sum(axis=1)

        terms_by_census = defaultdict(list)
        for term in terms:
            if isinstance(term, TriadTerm):
                self._triad_rows[bound_model.blocks[term.block_name].column] = term.triad_weights
            elif isinstance(term, SharedPartnerTerm):
                mask_key = None if term.node_mask is None else term.node_mask.tobytes()
                terms_by_census[term.path_type, mask_key].append(term)
        for census_index, census_terms in enumerate(terms_by_census.values()):
            self._add_partner_counts(census_index, census_terms)
        self.triad_classes = range(len(TRIAD_NAMES)) if is_directed else UNDIRECTED_TRIAD_CLASSES
        if bound_model.kind == "bipartite":
            self.triad_classes = self.triad_classes[:-1]
        self._add_class(comb(bound_model.node_count, 3))

    def _add_partner_counts(self, census_index: int, terms: Sequence[SharedPartnerTerm]) -> None:
        """Add the pairs of one path type and node mask, with ranges for ties and non-ties."""
        bound_model = self.bound_model
        node_mask = terms[0].node_mask
        node_count = bound_model.node_count if node_mask is None else int(node_mask.sum())
        class_index = self._add_class(comb(node_count, 2) * (2 if bound_model.is_directed else 1))
        max_degree = int(self._count_possible_partners().max(initial=0))
        max_count = max(min(max_degree, bound_model.node_count - 2), 0)
        self._dyad_rows["tied pairs", census_index] = self._count_ties(node_mask)
        for selection in (PairSelection.EDGES, PairSelection.NON_EDGES):
            counts_ties = selection is PairSelection.EDGES
            weights: dict[RowKey, WeightSource] = {
                bound_model.blocks[term.block_name].column: term
                for term in terms
                if term.pair_selection in (selection, PairSelection.DYADS)
            }
            # If no term needs the partners of these pairs, they all take the option 0.
            maximum = max_count if weights else 0
            if maximum:
                key = "partners", census_index, selection
                weights |= {key: 1} if self._couple_partners(key, terms[0], selection) else {}
            if counts_ties:
                weights["tied pairs", census_index] = 0
            observe_partners = partial(
                _observe_partners, terms[0], selection, maximum, self.class_sizes[class_index]
            )
            self.ranges.append(
                CountRange(
                    class_index, 0, maximum, weights, observe_partners, counts_ties=counts_ties
                )
            )

    def _couple_partners(
        self, key: RowKey, term: SharedPartnerTerm, selection: PairSelection
    ) -> bool:
        """Count the selected pairs' two-paths through other items, and return whether any can."""
        bound_model = self.bound_model
        if term.node_mask is None:
            triads = _build_triad_batch(bound_model.is_directed)
            histograms = triads.compute_partner_histograms(term.path_type, selection, None)
            self._triad_rows[key] = histograms @ np.arange(histograms.shape[1])
            return True
        is_row = np.arange(bound_model.node_count) < bound_model.mode_sizes[0]
        is_one_mode = (term.node_mask == is_row).all() or (term.node_mask != is_row).all()
        if not (
            bound_model.kind == "bipartite" and is_one_mode and selection is PairSelection.NON_EDGES
        ):
            return False
        # The two-paths within one mode are the two-stars of the other.
        for count_range in self.ranges:
            if count_range.nodes is not None and not term.node_mask[count_range.nodes[0]]:
                count_range.weights[key] = -2
        return True

    def _add_class(self, size: int) -> int:
        self.class_sizes.append(size)
        return len(self.class_sizes) - 1


def _observe_degrees(relation: Relation, nodes: Array, graphs: GraphBatch) -> Array:
    """Return the distinct degrees of `nodes`."""
    return np.flatnonzero(np.bincount(graphs.compute_degrees(relation)[nodes]))


def _observe_partners(
    term: SharedPartnerTerm,
    selection: PairSelection,
    maximum: int,
    pair_count: int,
    graphs: GraphBatch,
) -> Array:
    """Return the distinct shared-partner counts of the selected pairs, clipped to `maximum`."""
    if maximum or selection is PairSelection.EDGES:
        histogram = graphs.compute_partner_histograms(term.path_type, selection, term.node_mask)[0]
        return np.minimum(np.flatnonzero(histogram), maximum)
    ties = graphs.compute_partner_histograms(term.path_type, PairSelection.EDGES, term.node_mask)
    return np.flatnonzero([int(ties.sum()) < pair_count])


@cache
def _build_triad_batch(is_directed: bool) -> GraphBatch:
    """Return one triad of each class. Without direction, only the symmetric ones are meaningful."""
    arcs = list(map(get_triad_edges, TRIAD_NAMES))
    edges = arcs if is_directed else [ties[:, ties[0] < ties[1]] for ties in arcs]
    return GraphBatch.from_edges(3, edges, is_directed)
