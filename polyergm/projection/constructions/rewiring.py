"""Degree-preserving arc swaps toward target counts of mutual dyads. Importing this loads numba."""

# mypy: disable-error-code="no-untyped-def, no-untyped-call"

from typing import NamedTuple

import numpy as np

from polyergm.kernels.hash_table import (
    contains_key,
    create_hash_set,
    hash_tie,
    insert_key,
    insert_ties,
    remove_key,
)
from polyergm.kernels.jit import jit_inline, jit_without_refcount
from polyergm.kernels.random import SPLITMIX64_INCREMENT, draw_bounded_integer, mix_splitmix64
from polyergm.projection.constructions.configuration_model import build_search_settings
from polyergm.projection.constructions.local_search import update_residuals
from polyergm.utils.arrays import Array, compute_offsets


class _Digraph(NamedTuple):
    """Arcs sorted by tail, with the indexes that the search maintains."""

    node_count: int
    tails: Array
    heads: Array
    out_offsets: Array
    # The arcs into v are `incoming_arcs[in_offsets[v]:in_offsets[v + 1]]`, and
    # `incoming_positions` is the inverse permutation.
    in_offsets: Array
    incoming_arcs: Array
    incoming_positions: Array
    # Hash sets of arcs.
    present_arcs: Array
    forbidden_arcs: Array


def rewire_to_mutual_counts(
    node_count: int, arcs: Array, forbidden: Array, residuals: Array, rng: np.random.Generator
) -> Array:
    """Return arcs with the same degrees, whose mutual counts are no farther from their targets.

    `arcs` and `forbidden` have a column for each arc. `residuals` holds each node's mutual dyads
    minus its target, or one entry with the sum of those differences.
    """
    tails, heads = np.ascontiguousarray(arcs[:, np.argsort(arcs[0], kind="stable")])
    incoming_arcs = np.argsort(heads, kind="stable")
    incoming_positions = np.empty_like(heads)
    incoming_positions[incoming_arcs] = np.arange(len(heads))
    digraph = _Digraph(
        node_count=node_count,
        tails=tails,
        heads=heads,
        out_offsets=compute_offsets(np.bincount(tails, minlength=node_count)),
        in_offsets=compute_offsets(np.bincount(heads, minlength=node_count)),
        incoming_arcs=incoming_arcs,
        incoming_positions=incoming_positions,
        present_arcs=_build_arc_set(node_count, arcs),
        forbidden_arcs=_build_arc_set(node_count, forbidden),
    )
    settings = build_search_settings(2 * len(tails), rng)
    _run_swaps(digraph, residuals.copy(), np.abs(residuals).sum(), *settings)
    return np.array([tails, heads])


def _build_arc_set(node_count: int, arcs: Array) -> Array:
    """Return a hash set of the columns of `arcs`, with the keys of `_hash_arc`."""
    table = create_hash_set(arcs.shape[1])
    insert_ties(table, np.column_stack([arcs[0], arcs[1] + node_count]), 2 * node_count)
    return table


@jit_inline
def _hash_arc(node_count, tail, head):
    # The shift of the head distinguishes an arc from its reverse.
    return hash_tie((tail, head + node_count), 2, 2 * node_count)


@jit_inline
def _contains_arc(table, node_count, tail, head):
    return contains_key(table, _hash_arc(node_count, tail, head))


@jit_inline
def _count_arc(digraph, residuals, tail, head, sign):
    """Update `residuals` for adding (1) or removing (-1) an arc, and return the change in cost."""
    cost_change = 0
    if _contains_arc(digraph.present_arcs, digraph.node_count, head, tail):
        indices = (tail % len(residuals), head % len(residuals))
        cost_change = update_residuals(residuals, indices, 2, sign)
    return cost_change


@jit_inline
def _count_swap(digraph, residuals, a, b, c, d, sign):
    """Update `residuals` for making (1) or undoing (-1) a swap, and return the change in cost."""
    cost_change = _count_arc(digraph, residuals, a, b, -sign)
    cost_change += _count_arc(digraph, residuals, c, d, -sign)
    cost_change += _count_arc(digraph, residuals, a, d, sign)
    return cost_change + _count_arc(digraph, residuals, c, b, sign)


@jit_inline
def _propose_swap(digraph, word):
    """Return two arcs: uniform ones or, half of the time, two whose swap reciprocates a third."""
    second_word = mix_splitmix64(word + SPLITMIX64_INCREMENT)
    first = draw_bounded_integer(word, len(digraph.tails))
    second = draw_bounded_integer(second_word, len(digraph.tails))
    new_tail, new_head = digraph.heads[first], digraph.tails[first]
    out_degree = digraph.out_offsets[new_tail + 1] - digraph.out_offsets[new_tail]
    in_degree = digraph.in_offsets[new_head + 1] - digraph.in_offsets[new_head]
    if np.int64(word & np.uint64(1)) and out_degree and in_degree:
        first = digraph.out_offsets[new_tail] + draw_bounded_integer(second_word, out_degree)
        rank = draw_bounded_integer(mix_splitmix64(second_word), in_degree)
        second = digraph.incoming_arcs[digraph.in_offsets[new_head] + rank]
    return first, second


@jit_without_refcount
def _run_swaps(digraph, residuals, cost, max_steps, max_stalled_steps, rng_state):
    """Replace a → b and c → d with a → d and c → b whenever `cost` does not increase.

    `cost` is the L1 norm of `residuals`.
    """
    node_count, tails, heads = digraph.node_count, digraph.tails, digraph.heads
    present, forbidden = digraph.present_arcs, digraph.forbidden_arcs
    positions = digraph.incoming_positions
    step = last_improvement_step = 0
    while cost and len(tails) and step < min(max_steps, last_improvement_step + max_stalled_steps):
        step += 1
        rng_state += SPLITMIX64_INCREMENT
        first, second = _propose_swap(digraph, mix_splitmix64(rng_state))
        a, b, c, d = tails[first], heads[first], tails[second], heads[second]
        if a == d or b == c:
            continue
        if _contains_arc(present, node_count, a, d) or _contains_arc(present, node_count, c, b):
            continue
        if _contains_arc(forbidden, node_count, a, d) or _contains_arc(forbidden, node_count, c, b):
            continue
        cost_change = _count_swap(digraph, residuals, a, b, c, d, 1)
        if cost_change > 0:
            _count_swap(digraph, residuals, a, b, c, d, -1)
            continue
        for arc, new_head in ((first, d), (second, b)):
            remove_key(present, _hash_arc(node_count, tails[arc], heads[arc]))
            insert_key(present, _hash_arc(node_count, tails[arc], new_head))
            heads[arc] = new_head
        positions[first], positions[second] = positions[second], positions[first]
        digraph.incoming_arcs[positions[first]] = first
        digraph.incoming_arcs[positions[second]] = second
        if cost_change:
            cost += cost_change
            last_improvement_step = step
