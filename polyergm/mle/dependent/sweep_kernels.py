"""Change statistics, and the stratified sampler's Markov chain. Importing this loads numba.

A stratum is the set of graphs with one edge count. Between the strata e and e + 1, the chain
alternately proposes to add a random absent edge and to remove a random present one. The mean
acceptance probabilities of the two moves give the ratio of the strata's total weights, for any
offset that balances them [1]_.

References
----------
.. [1] C. H. Bennett, "Efficient estimation of free energy differences from Monte Carlo data",
   Journal of Computational Physics 22(2), 245-268, 1976.
"""

# mypy: disable-error-code="no-untyped-def, no-untyped-call, untyped-decorator, misc"

import numpy as np

from polyergm.kernels.bitset import (
    ONE_BIT,
    count_common_neighbors,
    count_trailing_zeros,
    create_adjacency_bits,
    toggle_edge,
)
from polyergm.kernels.jit import jit_cached, jit_inline
from polyergm.kernels.random import SPLITMIX64_INCREMENT, draw_bounded_integer, mix_splitmix64
from polyergm.models.terms.dependent import ChangeKind

DEGREE_TERM = ChangeKind.DEGREE.value
TRIANGLE_TERM = ChangeKind.TRIANGLES.value
DYAD_TERM = ChangeKind.DYAD.value

_UPWARD, _DOWNWARD = 0, 1
_LOW_HALF_MASK = np.uint64(0xFFFFFFFF)
_LOW_HALF_RANGE = 2.0**32
# After twice a stratum's steps plus this margin, every permitted move is accepted.
_FORCED_MOVE_MARGIN = 50
# After this many further steps per dyad, the next stratum is considered unreachable.
_MAX_FORCED_STEPS_PER_DYAD = 8
# A ratio from at least this many steps replaces the offset. One from fewer is blended with it.
_RELIABLE_STEP_COUNT = 200


@jit_inline
def compute_change_statistics(bits, degrees, kinds, tables, dyad, i, j, is_present, change):
    """Set `change` to each term's value with the edge i-j minus its value without that edge.

    `kinds` holds each term's ChangeKind. A row of `tables` holds the term's weights, indexed by
    degree, by shared-partner count or by `dyad`. `is_present` is 1 if `bits` has the edge, else 0.
    """
    shared_count = count_common_neighbors(bits, i, j)
    for term in range(len(kinds)):
        if kinds[term] == DEGREE_TERM:
            count_i = degrees[i] - is_present
            count_j = degrees[j] - is_present
            total = tables[term, count_i + 1] - tables[term, count_i]
            total = total + tables[term, count_j + 1] - tables[term, count_j]
        elif kinds[term] == TRIANGLE_TERM:
            total = float(shared_count)
        elif kinds[term] == DYAD_TERM:
            total = tables[term, dyad]
        else:
            total = tables[term, shared_count]
            # In a dense graph, the adjacent edges have so many partners that their weights have
            # saturated, and the loop over the common neighbors can be skipped.
            min_partners = 0
            if 4 * shared_count > len(degrees):
                min_degree_sum = min(degrees[i], degrees[j]) + degrees.min()
                min_partners = max(min_degree_sum - len(degrees) - 1, 0)
            # An indicator's weights are constant at 0 and can still change at a higher count.
            is_saturated = 0 < tables[term, min_partners] == tables[term, min_partners + 1]
            for word_index in range(0 if is_saturated or not shared_count else bits.shape[1]):
                word = bits[i, word_index] & bits[j, word_index]
                while word:
                    partner = 64 * word_index + count_trailing_zeros(word)
                    word &= word - ONE_BIT
                    count_i = count_common_neighbors(bits, i, partner) - is_present
                    count_j = count_common_neighbors(bits, j, partner) - is_present
                    total += tables[term, count_i + 1] - tables[term, count_i]
                    total += tables[term, count_j + 1] - tables[term, count_j]
        change[term] = total


@jit_cached
def run_sweep_pair(
    node_count,
    endpoints,
    kinds,
    tables,
    theta,
    zero_terms,
    empty_statistic,
    step_counts,
    record_counts,
    graph_counts,
    seed,
):
    """Sweep up from the empty graph as far as `zero_terms` can stay 0, and then back down.

    In each sweep, stratum e gets `step_counts[e]` steps, during which `record_counts[e]` statistics
    and `graph_counts[e]` graphs are recorded at even intervals.

    Returns
    -------
    log_ratios, records, last_statistics, graphs : arrays with the sweep on the first axis
        The log of each stratum's weight over the previous one's, the recorded statistics, the last
        statistic in each stratum, and the recorded graphs as masks of the dyads.
    """
    dyad_count = endpoints.shape[1]
    term_count = len(kinds)
    log_ratios = np.full((2, dyad_count), -np.inf)
    records = np.zeros((2, record_counts.sum(), term_count))
    record_offsets = np.cumsum(record_counts) - record_counts
    records[:, : record_counts[0]] = empty_statistic
    last_statistics = np.zeros((2, dyad_count + 1, term_count))
    last_statistics[:, 0] = empty_statistic
    graphs = np.zeros((2, graph_counts.sum(), dyad_count), np.bool_)
    graph_offsets = np.cumsum(graph_counts) - graph_counts

    bits = create_adjacency_bits(node_count, node_count)
    degrees = np.zeros(node_count, np.int64)
    dyads = np.arange(dyad_count)  # The first `edge_count` of them are the edges.
    edge_count = 0
    statistic = empty_statistic.copy()
    change = np.zeros(term_count)
    rng_state = np.uint64(seed)
    offset = 0.0
    sweep = _UPWARD
    lower = 0
    while lower >= 0 and dyad_count:
        # The chain moves between the strata `lower` and `upper`, and records in `upper`.
        upper = lower + 1
        exit_stratum = upper if sweep == _UPWARD else lower
        step_count = step_counts[upper]
        tuning_steps = step_count // 4
        forcing_step = 2 * step_count + _FORCED_MOVE_MARGIN
        addition_sum = removal_sum = 0.0
        addition_count = removal_count = 0
        record_count = graph_count = visit_count = step = 0
        while (
            step < step_count
            or edge_count != exit_stratum
            or record_count < record_counts[upper]
            or graph_count < graph_counts[upper]
        ):
            rng_state += SPLITMIX64_INCREMENT
            word = mix_splitmix64(rng_state)
            is_removal = edge_count - lower
            candidate_count = edge_count if is_removal else dyad_count - edge_count
            index = draw_bounded_integer(word, candidate_count) + (0 if is_removal else edge_count)
            dyad = dyads[index]
            i, j = endpoints[0, dyad], endpoints[1, dyad]
            compute_change_statistics(bits, degrees, kinds, tables, dyad, i, j, is_removal, change)
            log_odds = -offset
            for term in range(term_count):
                is_forbidden = zero_terms[term] and change[term] > 0
                log_odds += -np.inf if is_forbidden else theta[term] * change[term]
            log_odds = -log_odds if is_removal else log_odds
            acceptance = 1.0 if log_odds >= 0 else np.exp(log_odds)

            if step < tuning_steps:
                # Stochastic approximation moves the offset toward equal acceptance rates.
                direction = 1 if is_removal else -1
                offset += direction * min(1 - acceptance, 1.0) / np.sqrt(4.0 + step)
            elif step < step_count:
                addition_sum += acceptance * (1 - is_removal)
                addition_count += 1 - is_removal
                removal_sum += acceptance * is_removal
                removal_count += is_removal
            if is_removal and step >= tuning_steps:
                # Intervals count the visits to `upper`. Counting all steps would favor the graphs
                # that have just been entered.
                visit_count += 1
                progress = 2 * visit_count / (step_count - tuning_steps)
                is_record_due = record_count + 1 <= progress * record_counts[upper]
                if is_record_due and record_count < record_counts[upper]:
                    records[sweep, record_offsets[upper] + record_count] = statistic
                    record_count += 1
                is_graph_due = graph_count + 1 <= progress * graph_counts[upper]
                if is_graph_due and graph_count < graph_counts[upper]:
                    graphs[sweep, graph_offsets[upper] + graph_count, dyads[:edge_count]] = True
                    graph_count += 1
            if is_removal:
                last_statistics[sweep, upper] = statistic

            step += 1
            if step > forcing_step:
                if log_odds > -np.inf:
                    acceptance = 1.0
                elif step > forcing_step + _MAX_FORCED_STEPS_PER_DYAD * dyad_count:
                    break
            if (word & _LOW_HALF_MASK) < acceptance * _LOW_HALF_RANGE:
                sign = 1 - 2 * is_removal
                boundary = edge_count - is_removal
                dyads[index], dyads[boundary] = dyads[boundary], dyad
                toggle_edge(bits, i, j)
                degrees[i] += sign
                degrees[j] += sign
                edge_count += sign
                for term in range(term_count):
                    statistic[term] += sign * change[term]

        is_blocked = sweep == _UPWARD and edge_count != exit_stratum
        if not is_blocked:
            log_ratios[sweep, lower] = offset
            if addition_sum > 0 and removal_sum > 0:
                # The quotient of the sums can overflow, so their logs are subtracted.
                log_sum_ratio = np.log(addition_sum) - np.log(removal_sum)
                log_ratios[sweep, lower] += log_sum_ratio + np.log(removal_count / addition_count)
            blend_weight = min(step_count / _RELIABLE_STEP_COUNT, 1.0)
            offset += (log_ratios[sweep, lower] - offset) * blend_weight
        if is_blocked or (sweep == _UPWARD and upper == dyad_count):
            sweep = _DOWNWARD
            lower = edge_count - 1
        else:
            lower += 1 if sweep == _UPWARD else -1
    return log_ratios, records, last_statistics, graphs
