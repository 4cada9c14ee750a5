"""Sentences that say, in the network's terms, why a statistic is on the boundary."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from polyergm.data.attributes import factorize_attribute
from polyergm.errors import InputError
from polyergm.geometry.constraints import build_coordinates
from polyergm.mle.dependent.count_relaxation import RelaxedFace
from polyergm.mle.dependent.count_system import CountRange
from polyergm.mle.dependent.witness_proof import LocationResult
from polyergm.models.adjacency import PathType, Relation
from polyergm.models.binding.dependent_bound_model import DependentBoundModel
from polyergm.models.graph_batch import PairSelection
from polyergm.models.terms.dependent import DegreeTerm, DependentTerm, SharedPartnerTerm
from polyergm.utils.arrays import group_rows
from polyergm.utils.formatting import format_count, format_label, format_list

_MAX_DESCRIBED_COUNT = 1_000
_PAIR_NOUNS = {
    PairSelection.EDGES: "tie",
    PairSelection.DYADS: "pair",
    PairSelection.NON_EDGES: "untied pair",
}
_DEGREE_NOUNS = {
    Relation.ANY: "degree",
    Relation.OUT: "out-degree",
    Relation.IN: "in-degree",
    Relation.MUTUAL: "mutual degree",
}


def describe_zero_counts(
    bound_model: DependentBoundModel, target: Sequence[Fraction], result: LocationResult
) -> Iterator[str]:
    """Explain the counts that are 0, and that the face's direction lowers."""
    coordinates = build_coordinates(bound_model)
    for name in bound_model.blocks:
        columns = bound_model.get_block_columns(name).tolist()
        zeros = [coordinates[k] for k in columns if result.direction[k] < 0 and not target[k]]
        term = bound_model.terms.get(name)
        phrase = (
            _describe_zero_term(term, bound_model) if term else bound_model.zero_phrases.get(name)
        )
        if zeros and phrase:
            labels = [format_label(zero.label) for zero in zeros if zero.label is not None]
            ending = f" {' or '.join(labels)}" if labels else ""
            verb = "are" if len(zeros) > 1 else "is"
            yield f"{format_list(map(str, zeros))} {verb} 0: {phrase}{ending}."


def _describe_zero_term(term: DependentTerm, bound_model: DependentBoundModel) -> str | None:
    """Name the degrees or the numbers of shared partners that have weight in `term`."""
    length = min(bound_model.node_count, _MAX_DESCRIBED_COUNT)
    counts = np.flatnonzero(term.compute_weight_table(length)).tolist()
    if not counts or len(counts) <= counts[-1] - counts[0]:
        return None
    if counts[-1] == length - 1:
        values = f"{counts[0]} or more"
    else:
        values = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
    scope = "" if term.node_mask is None else " that it counts"
    if isinstance(term, DegreeTerm):
        noun = _DEGREE_NOUNS[term.relation]
        return f"no node{scope} has {noun} {values}"
    if isinstance(term, SharedPartnerTerm):
        kind = "" if term.path_type is PathType.UTP else f" of type {term.path_type.name}"
        return f"no {_PAIR_NOUNS[term.pair_selection]}{scope} has {values} shared partners{kind}"
    return None


def describe_empty_cells(face: RelaxedFace) -> Iterator[str]:
    """Name the pairs of levels that have no tie on the face, if one attribute determines them."""
    system = face.options.system
    bound_model, classes = system.bound_model, system.dyad_classes
    is_free = classes.is_allowed.sum(axis=0) > 1
    is_empty = ~face.find_dyad_states(classes.representatives)[1:].any(axis=0)[is_free]
    if is_empty.all() or not is_empty.any() or bound_model.sample_space.fixed_ties.size:
        return
    for name in dict.fromkeys(getattr(bound_model.model, "attribute_names", ())):
        try:
            levels, codes = factorize_attribute(bound_model.nodes, name)
        except InputError:  # A one-mode term's attribute can be missing in the other mode.
            continue
        if len(group_rows([classes.node_classes, codes])[0]) > classes.node_classes.max() + 1:
            continue
        cells = np.sort(codes[classes.representatives[:, is_free]], axis=0).T
        empty_cells = set(map(tuple, cells[is_empty].tolist()))
        if empty_cells.isdisjoint(map(tuple, cells[~is_empty].tolist())):
            pairs = [f"{levels[first]}-{levels[second]}" for first, second in sorted(empty_cells)]
            yield f"By {format_label(name)}, there is no tie in {format_list(pairs)}."
            return


def describe_restricted_counts(face: RelaxedFace) -> Iterator[str]:
    """State the degrees and the shared partners that the face limits to one or two values."""
    system = face.options.system
    node_counts: Counter[tuple[str, str]] = Counter()
    for count_range in system.ranges:
        values = _format_restriction(face, count_range)
        if values == "0" and count_range.counts_ties:
            continue  # The sentence on the zero counts says this.
        if values and count_range.relation is not None:
            noun = _DEGREE_NOUNS[count_range.relation]
            node_counts[noun, values] += system.class_sizes[count_range.class_index]
        elif values and count_range.counts_ties:
            yield f"In every network with this statistic, each tie has {values} shared partners."
    for (noun, values), count in node_counts.items():
        subject = (
            "every node" if count == system.bound_model.node_count else format_count(count, "node")
        )
        yield f"In every network with this statistic, {subject} must have {noun} {values}."


def _format_restriction(face: RelaxedFace, count_range: CountRange) -> str | None:
    breakpoints = face.options.tables.find_breakpoints(count_range)
    values = breakpoints[face.contains_counts(count_range, breakpoints)]
    if not 0 < len(values) < len(breakpoints) or np.ptp(values) > 1:
        return None
    return " or ".join(map(str, values))
