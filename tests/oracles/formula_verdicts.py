"""Verdicts of random formulas with dependent ties, checked against every network."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from math import inf, lcm
from unittest.mock import patch

import numpy as np

import polyergm as pe
from oracles.assertions import Undecided, concatenate_blocks
from oracles.formula_terms import Networks, choose, draw_formula
from oracles.simplex import compute_exact_rank, is_feasible, to_exact_array
from polyergm.mle.dependent import (
    count_options,
    count_relaxation,
    count_system,
    point_location,
    refinement,
)
from polyergm.models.sufficient_statistic import load_statistic

MAX_FREE_TIES = 15
# Every statistic of the oracle is a multiple of the reciprocal of this number.
SCALE = 4**5 * 3 * 5 * 7


@dataclass
class FormulaCase:
    """A model, its networks, and their statistics times SCALE."""

    model: pe.ERGM
    networks: Networks
    is_free: np.ndarray
    statistics: np.ndarray

    def build_network(self, index):
        networks = self.networks
        matrix = networks.matrices[index]
        nodes = np.arange(len(matrix))
        rows, columns = (nodes[networks.modes == mode].tolist() for mode in (0, 1))
        return pe.read(
            list(
                map(
                    tuple, np.argwhere(matrix if networks.is_directed else np.triu(matrix)).tolist()
                )
            ),
            nodes={"rows": rows, "columns": columns} if columns else rows,
            directed=networks.is_directed,
            layout="edge_list",
            attributes={"g": networks.groups.tolist(), "x": networks.values.tolist()}
            | LABELS[len(nodes)],
        )


# The attributes that the constraints read, by the number of nodes.
LABELS = {
    count: {"block": [k % 3 // 2 for k in range(count)], "side": [k % 2 for k in range(count)]}
    for count in range(2, 8)
}


def _draw_tie_constraints(rng, modes, is_directed, is_constrained):
    """Return the model's options, a formula suffix, and masks of the free and the present ties."""
    labels = LABELS[len(modes)]
    is_dyad = np.not_equal.outer(modes, modes) if modes.any() else ~np.eye(len(modes), dtype=bool)
    is_same_block, is_same_side = (np.equal.outer(row, row) for row in labels.values())
    is_free, is_present = is_dyad.copy(), np.zeros_like(is_dyad)
    options, constraints, suffix = {}, [], ""
    rule = choose(rng, ["none", "blocks", "forced", "excluded"]) if is_constrained else "none"
    if rule == "blocks" and modes.any() and min(modes.sum(), (~modes).sum()) < 2:
        rule = "none"
    if is_constrained and rng.random() < 0.3:
        constraints.append("blockdiag('block')")
        is_free &= is_same_block
    if rule == "blocks":
        # The second cell of the mixing matrix has the ties from side 1 to side 0.
        is_fixed = np.greater.outer(labels["side"], labels["side"])
        if modes.any():
            is_fixed &= np.less.outer(modes, modes)
        is_present = is_free & is_fixed & (rng.random(is_dyad.shape) < 0.5)
        if not is_directed:
            is_fixed, is_present = is_fixed | is_fixed.T, is_present | is_present.T
        constraints.append("blocks('side', levels2=2)")
        is_free &= ~is_fixed
    elif rule != "none":
        suffix, options["offset_coef"] = (
            " + offset(nodematch('side'))",
            inf if rule == "forced" else -inf,
        )
        is_present = is_free & is_same_side & (rule == "forced")
        is_free &= ~is_same_side
    forbidden_count = int(rng.choice([0, 0, 1, 2])) * is_constrained
    while is_free.any() and (
        forbidden_count > 0 or is_free.sum() > MAX_FREE_TIES * (1 if is_directed else 2)
    ):
        tail, head = choose(rng, np.argwhere(is_free if is_directed else np.triu(is_free)).tolist())
        options.setdefault("forbidden", []).append((tail, head))
        is_free[tail, head] = False
        is_free[head, tail] &= is_directed
        forbidden_count -= 1
    return options, constraints, suffix, is_free, is_present


def _list_matrices(is_free, is_present, is_directed):
    tails, heads = np.nonzero(is_free if is_directed else np.triu(is_free))
    matrices = np.tile(is_present.astype(np.int16), (2 ** len(tails), 1, 1))
    matrices[:, tails, heads] = np.arange(len(matrices))[:, None] >> np.arange(len(tails)) & 1
    return matrices if is_directed else matrices | matrices.transpose(0, 2, 1)


def _draw_degree_bound(rng, matrices, is_directed):
    """Return a bound that some of `matrices` satisfy, and those that do."""
    side = choose(rng, ["out", "in"]) if is_directed else "out"
    degrees = matrices.sum(axis=2 if side == "out" else 1)
    reference = choose(rng, degrees)
    if rng.random() < 0.7:
        return f"bd(max{side}={reference.max()})", matrices[
            (degrees <= reference.max()).all(axis=1)
        ]
    minima = np.minimum(reference, rng.integers(3, size=len(reference)))
    text = f"bd(min{side}=c({', '.join(map(str, minima))}))"
    return text, matrices[(degrees >= minima).all(axis=1)]


def draw_formula_case(rng, kind):
    is_directed, is_constrained = kind == "directed", rng.random() < 0.5
    sizes = {
        "undirected": [2, 3, 4, 5, 5, 6, 6],
        "directed": [2, 3, 4, 4, 4],
        "bipartite": [3, 4, 5, 6, 7, 7],
    }
    node_count = choose(rng, sizes[kind])
    node_count += bool(is_constrained and kind != "bipartite" and rng.random() < 0.3)
    nodes = np.arange(node_count)
    modes = nodes >= (rng.integers(1, node_count) if kind == "bipartite" else node_count)
    options, constraints, suffix, is_free, is_present = _draw_tie_constraints(
        rng, modes, is_directed, is_constrained
    )
    matrices = _list_matrices(is_free, is_present, is_directed)
    if is_constrained and rng.random() < 0.4:
        bound, matrices = _draw_degree_bound(rng, matrices, is_directed)
        constraints.append(bound)
    groups = rng.permutation(nodes < rng.integers(1, node_count)).astype(int)
    networks = Networks(kind, matrices, modes, groups, rng.integers(-1, 3, node_count))
    formula, statistics = draw_formula(rng, networks)
    model = pe.ERGM(formula + suffix, constraints=" + ".join(constraints) or None, **options)
    return FormulaCase(model, networks, is_free, (statistics * SCALE).round().astype(np.int64))


def _draw_indices(rng, case, count):
    """Draw networks, often from those that maximize a direction, so that faces are common."""
    candidates = np.arange(len(case.statistics))
    if rng.random() < 0.4:
        length = case.statistics.shape[1]
        scores = case.statistics @ (rng.integers(-2, 3, length) * (rng.random(length) < 0.6))
        candidates = candidates[scores == scores.max()]
    return rng.choice(candidates, count)


def _draw_data(rng, case):
    """Return a network, a sample or a fractional statistic, and its mean statistic times SCALE."""
    form = choose(rng, ["network", "network", "sample", "statistic", "statistic"])
    indices = _draw_indices(rng, case, 1 if form == "network" else rng.integers(2, 6))
    target = to_exact_array(case.statistics[indices].sum(axis=0)) * Fraction(1, len(indices))
    if form != "statistic":
        networks = list(map(case.build_network, indices))
        return networks if form == "sample" else networks[0], target
    if rng.random() < 0.5:
        step = Fraction(SCALE, choose(rng, [1, 3, 10**30]))
        target[rng.integers(len(target))] += step * choose(rng, [-1, 1])
    # The constraint `blocks` takes its fixed ties from a network.
    bound_model, statistic = load_statistic(case.build_network(indices[0]), case.model)
    case.model = bound_model.model
    denominator = lcm(*(value.denominator for value in target / SCALE))
    offsets = np.cumsum([len(block) for block in statistic.numerators.values()])
    blocks = np.split(target / SCALE * denominator // 1, offsets[:-1])
    numerators = dict(zip(statistic.numerators, blocks, strict=True))
    return replace(statistic, numerators=numerators, denominator=denominator), target


def _count_fixed_dyads(case, is_on_face):
    matrices = case.networks.matrices[is_on_face]
    varies = (matrices != matrices[0]).any(axis=0)
    return np.triu((case.is_free | case.is_free.T) & ~(varies | varies.T)).sum()


def check_formula_verdict(case, verdict, target):
    """Check every claim of `verdict`, whose mean statistic times SCALE must be `target`."""
    network_count = verdict.statistic.network_count
    assert (to_exact_array(verdict.statistic.flat_values) * SCALE == target * network_count).all()
    points, point_indices = np.unique(case.statistics, axis=0, return_inverse=True)
    points = to_exact_array(points)
    equations = verdict._hyperplanes
    assert len(verdict.equations) == len(equations)
    assert all(
        (points @ to_exact_array(normal) == bound * SCALE).all() for normal, bound in equations
    )
    assert len(verdict.summary()) < 3000
    certificate = verdict.certificate
    assert certificate.verify() == (verdict.location != "undecided")
    if verdict.location == "undecided":
        raise Undecided

    direction = concatenate_blocks(certificate.direction, verdict.statistic, object)
    bound = Fraction(certificate.bound) * SCALE / network_count
    scores = points @ direction
    assert (scores <= bound).all()
    if verdict.location == "outside":
        assert direction @ target > bound
        return
    is_on_face = np.asarray(scores == bound, bool)
    assert direction @ target == bound
    assert verdict.location == ("interior" if is_on_face.all() else "boundary")
    denominator = lcm(*(value.denominator for value in target))
    rays = points[is_on_face] * denominator - target * denominator // 1
    if verdict.face is None:
        assert is_feasible(np.vstack([rays.T, np.ones(len(rays), int)]), [0] * len(target) + [1])
    else:
        # The face is the smallest if the rays sum to 0 with weights that are all at least 1.
        assert is_feasible(rays.T, -rays.sum(axis=0))
        assert verdict.face.dimension == compute_exact_rank(rays.T)
    if verdict.location == "interior":
        assert (verdict.fixed, len(equations)) == (0, len(target) - verdict.face.dimension)
    elif verdict.fixed is not None:
        assert verdict.fixed == _count_fixed_dyads(case, is_on_face[point_indices.ravel()])


def disable_enumeration():
    """Return a context in which verdicts rely on witnesses, however few the networks are."""
    error = pe.LimitError("Enumeration is disabled.")
    return patch.object(point_location, "enumerate_graphs", side_effect=error)


def _check_random_formula(kind, uses_witnesses, rng):
    case = draw_formula_case(rng, kind)
    data, target = _draw_data(rng, case)
    with ExitStack() as stack:
        if uses_witnesses:
            stack.enter_context(disable_enumeration())
        if rng.random() < 0.3:
            # Lower the thresholds, so that the code paths of large networks run.
            stack.enter_context(patch.multiple(count_options, _CONSECUTIVE_COUNT=1, _GRID_COUNT=2))
            stack.enter_context(patch.object(count_relaxation, "_MAX_GROUP_COUNT", 1))
            stack.enter_context(patch.object(count_system, "_TARGET_CLASS_PAIRS", 4))
            stack.enter_context(patch.object(refinement, "_MIN_SLOW_CLASS_COUNT", 2))
        check_formula_verdict(case, pe.diagnose(data, case.model), target)


FORMULA_FAMILIES = {
    f"formula-{method}/{kind}": partial(_check_random_formula, kind, method == "witnesses")
    for method in ("enumeration", "witnesses")
    for kind in ("undirected", "directed", "bipartite")
}
