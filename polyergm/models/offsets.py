"""The coefficients of offset terms, and the restrictions that the infinite ones impose."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from polyergm.errors import InputError
from polyergm.models.adjacency import Relation
from polyergm.models.binding.constrained_model import validate_listed_dyad_count
from polyergm.models.binding.sample_space import DegreeBounds, SampleSpace
from polyergm.models.constraints import add_degree_bounds
from polyergm.models.terms.base import DyadBlock, TermContext
from polyergm.models.terms.dependent import DegreeTerm, DependentTerm
from polyergm.models.tie_signs import compute_tie_signs
from polyergm.utils.arrays import Array, group_rows
from polyergm.utils.formatting import format_count, format_label, format_list

type BoundTerm = DyadBlock | DependentTerm


@dataclass(frozen=True, eq=False)
class BoundOffset:
    """One block of an offset term, with a coefficient for each of its entries."""

    block: BoundTerm
    coefficients: Array

    @property
    def finite_coefficients(self) -> Array:
        """The coefficients, with 0 in place of the infinite ones."""
        return np.where(np.isinf(self.coefficients), 0.0, self.coefficients)

    @property
    def infinite_signs(self) -> Array:
        """The signs of the infinite coefficients, with 0 in place of the finite ones."""
        return (np.sign(self.coefficients) * np.isinf(self.coefficients)).astype(np.int64)


def get_block_name(block: BoundTerm) -> str:
    return block.name if isinstance(block, DyadBlock) else block.block_name


def parse_offset_coefficients(offset_coef: Any) -> tuple[float, ...]:
    """Return a number or a sequence of numbers as a tuple, or raise InputError."""
    try:
        is_ordered = not isinstance(offset_coef, dict | set | str | bytes)
        values = np.array(offset_coef if is_ordered else None, object, ndmin=1).tolist()
        if all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
            coefficients = tuple(map(float, values))
            if not np.isnan(coefficients).any():
                return coefficients
    except ValueError, OverflowError:
        pass
    raise InputError(
        "offset_coef must be a list of numbers, which may be infinite, got "
        f"{format_label(repr(offset_coef))}."
    )


def assign_coefficients(
    blocks: Sequence[BoundTerm], coefficients: Sequence[float]
) -> list[BoundOffset]:
    """Give each block the next of `coefficients`, or raise InputError if their count is wrong."""
    sizes = [1 if block.labels is None else len(block.labels) for block in blocks]
    if sum(sizes) != len(coefficients):
        parts = [
            f"{size:,} for offset({get_block_name(block)})"
            for block, size in zip(blocks, sizes, strict=True)
        ]
        raise InputError(
            f"offset_coef must have {format_count(sum(sizes), 'value')} ({format_list(parts)}), "
            f"got {len(coefficients):,}."
        )
    pieces = np.split(np.array(coefficients, float), np.cumsum(sizes, dtype=int))[:-1]
    return [BoundOffset(block, piece) for block, piece in zip(blocks, pieces, strict=True)]


def apply_infinite_offsets(
    space: SampleSpace, context: TermContext, offsets: Sequence[BoundOffset]
) -> SampleSpace:
    """Return the subset of `space` with positive probability. Fixed ties keep their state."""
    original_space = space
    forced_ties = [np.empty((2, 0), np.int64)]
    sign_tables = []
    for offset in offsets:
        if not offset.infinite_signs.any():
            continue
        if isinstance(offset.block, DependentTerm):
            space = add_degree_bounds(space, context, _convert_to_degree_bounds(offset, space))
            continue
        if space.is_directed and any(entry.is_interaction for entry in offset.block.entries):
            raise _build_dependent_offset_error(offset)
        groups, is_forbidden, is_forced = compute_tie_signs(
            offset.block, offset.infinite_signs, space
        )
        space = space.restrict_mixing(groups, ~(is_forbidden | is_forced))
        sign_tables.append((groups, is_forbidden))
        if is_forced.any():
            forced_ties.append(_list_free_ties(original_space.restrict_mixing(groups, is_forced)))
    tails, heads = ties = group_rows(list(np.hstack(forced_ties)))[0].T
    for groups, is_forbidden in sign_tables:
        if (is_conflict := is_forbidden[groups[tails], groups[heads]]).any():
            pair = context.nodes.format_pair(*ties[:, is_conflict.argmax()].tolist())
            raise InputError(f"The infinite values of offset_coef force and forbid the tie {pair}.")
    return replace(space, fixed_ties=np.hstack([space.fixed_ties, ties]))


def _list_free_ties(space: SampleSpace) -> Array:
    validate_listed_dyad_count(space.free_dyad_count)
    dyads = space.list_free_dyads()
    ties = np.hstack([dyads, dyads[::-1]]) if space.is_directed else dyads
    return ties[:, space.is_free(*ties)]


def _convert_to_degree_bounds(offset: BoundOffset, space: SampleSpace) -> DegreeBounds:
    """Return the bounds that hold a degree term at 0, or raise InputError if there are none."""
    term = offset.block
    if isinstance(term, DegreeTerm) and offset.infinite_signs[0] < 0:
        signs = np.sign(np.array(term.compute_weight_table(space.node_count), object)).astype(int)
        degrees = np.flatnonzero(signs == 0)
        is_interval = len(degrees) > 0 and np.ptp(degrees) == len(degrees) - 1
        has_one_direction = not space.is_directed or term.relation in (Relation.OUT, Relation.IN)
        if is_interval and has_one_direction and signs.min() == 0:
            mask = np.ones(space.node_count, bool) if term.node_mask is None else term.node_mask
            return DegreeBounds(
                term.relation if space.is_directed else Relation.ANY,
                np.where(mask, degrees[0], 0),
                np.where(mask, degrees[-1], space.node_count),
            )
    raise _build_dependent_offset_error(offset)


def _build_dependent_offset_error(offset: BoundOffset) -> InputError:
    value = offset.coefficients[np.isinf(offset.coefficients)][0]
    return InputError(
        f"offset_coef must be finite for offset({get_block_name(offset.block)}), got {value}. An "
        "infinite value must fix single ties, or bound degrees, as -inf on degrange(from=4) does."
    )
