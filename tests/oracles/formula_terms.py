"""Random formula terms, with their statistics computed from a stack of adjacency matrices.

A term is its text and a list of columns, each with one value for each matrix. The decays make
every geometric weight a dyadic rational, so floats hold the statistics exactly.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations
from math import log

import numpy as np
from scipy.special import comb

RATIOS_BY_DECAY = {0: 0.0, log(2): 0.5, log(4): 0.75}


@dataclass
class Networks:
    """Matrices of shape (networks, nodes, nodes), which are symmetric unless they are directed."""

    kind: str
    matrices: np.ndarray
    modes: np.ndarray
    groups: np.ndarray
    values: np.ndarray

    @property
    def is_directed(self):
        return self.kind == "directed"

    @cached_property
    def transposes(self):
        return self.matrices.transpose(0, 2, 1)

    @cached_property
    def is_same_group(self):
        return np.equal.outer(self.groups, self.groups)

    def sum_pairs(self, values):
        """Sum over the pairs of distinct nodes, which are ordered in a directed network."""
        pair_mask = ~np.eye(len(self.modes), dtype=bool)
        return (values * (pair_mask if self.is_directed else np.triu(pair_mask))).sum(axis=(1, 2))


def choose(rng, options):
    return list(options)[rng.integers(len(options))]


def _draw_geometric_weights(rng):
    decay, ratio = choose(rng, RATIOS_BY_DECAY.items())
    return f"{decay!r}, fixed=TRUE", lambda counts: (1 - ratio**counts) / (1 - ratio)


def draw_degree_term(rng, networks):
    prefixes = {"undirected": [""], "directed": ["i", "o"], "bipartite": ["b1", "b2"]}
    prefix = choose(rng, prefixes[networks.kind])
    matrices = networks.transposes if prefix == "i" else networks.matrices
    is_counted = networks.modes == (prefix == "b2")
    degrees = matrices.sum(axis=2)
    inner_degrees = (matrices * networks.is_same_group).sum(axis=2)
    levels = [
        is_counted & (networks.groups == level) for level in np.unique(networks.groups[is_counted])
    ]
    order, width = int(rng.integers(4)), int(rng.integers(1, 3))
    arguments, weigh = _draw_geometric_weights(rng)
    star = f"{prefix or 'k'}star"
    options = [
        (f"{prefix}degree({order})", degrees == order, [is_counted]),
        (f"{prefix}degree({order}, by='g')", degrees == order, levels),
        (f"{prefix}degrange({order})", degrees >= order, [is_counted]),
        (
            f"{prefix}degrange({order}, {order + width})",
            (order <= degrees) & (degrees < order + width),
            [is_counted],
        ),
        (f"{star}({width + 1})", comb(degrees, width + 1).round(), [is_counted]),
        (f"{star}({width})", comb(degrees, width).round(), [is_counted]),
        (f"gw{prefix}degree({arguments})", weigh(degrees), [is_counted]),
        (f"gw{prefix}degree({arguments}, attr='g')", weigh(degrees), levels),
        ("isolates", (matrices + matrices.transpose(0, 2, 1)).sum(axis=2) == 0, [True]),
        ("meandeg", degrees / len(is_counted), [True]),
    ]
    if not networks.is_directed:
        options.append((f"{prefix}concurrent", degrees >= 2, [is_counted]))
    if networks.kind != "bipartite":
        options += [
            (f"{prefix}degree({order}, by='g', homophily=TRUE)", inner_degrees == order, [True]),
            (f"{star}(2, attr='g')", comb(inner_degrees, 2).round(), [True]),
        ]
    if networks.kind == "undirected":
        alternating_sum = sum((-0.5) ** (k - 2) * comb(degrees, k).round() for k in range(2, 7))
        options += [
            ("concurrentties(by='g')", (degrees - 1).clip(0), levels),
            ("altkstar(2, fixed=TRUE)", alternating_sum, [True]),
        ]
    text, weights, masks = choose(rng, options)
    return text, [(weights * mask).sum(axis=1) for mask in masks]


def draw_partner_term(rng, networks):
    matrices, transposes = networks.matrices, networks.transposes
    factors = {
        "OTP": (matrices, matrices),
        "ITP": (transposes, transposes),
        "OSP": (matrices, transposes),
        "ISP": (transposes, matrices),
        "RTP": (matrices * transposes, matrices * transposes),
    }
    path_type = choose(rng, factors)
    counts = np.matmul(*factors[path_type])
    selections = {"esp": matrices, "dsp": 1, "nsp": 1 - matrices}
    if networks.kind == "bipartite":
        selections |= {
            f"b{mode + 1}dsp": np.outer(networks.modes == mode, networks.modes == mode)
            for mode in (0, 1)
        }
    name, selection = choose(rng, selections.items())
    suffix = f", type='{path_type}'" if networks.is_directed else ""
    if rng.random() < 0.5:
        order = int(rng.integers(3))
        return f"{name}({order}{suffix})", [networks.sum_pairs(selection * (counts == order))]
    arguments, weigh = _draw_geometric_weights(rng)
    return f"gw{name}({arguments}{suffix})", [networks.sum_pairs(selection * weigh(counts))]


def _count_triads(networks, mutual_count, asymmetric_count):
    """Count the triads with these numbers of mutual and of asymmetric dyads."""
    states = networks.matrices + networks.transposes
    totals = np.zeros(len(states))
    for first, second, third in combinations(range(len(networks.modes)), 3):
        dyads = states[:, [first, first, second], [second, third, third]]
        is_match = (dyads == 2).sum(axis=1) == mutual_count
        totals += is_match & ((dyads == 1).sum(axis=1) == asymmetric_count)
    return totals


def _count_four_cycles(networks):
    totals = np.zeros(len(networks.matrices))
    for nodes in permutations(range(len(networks.modes)), 4):
        if nodes[0] == min(nodes):
            totals += networks.matrices[:, nodes, np.roll(nodes, 1)].prod(axis=1)
    return totals / (1 if networks.is_directed else 2)


def draw_closure_term(rng, networks):
    is_homophilous = networks.kind != "bipartite" and rng.random() < 0.25
    matrices = networks.matrices * (networks.is_same_group if is_homophilous else 1)
    paths = matrices @ matrices
    reverse_paths = paths.transpose(0, 2, 1)
    transitive, cyclic = matrices * paths, matrices * reverse_paths
    options = {
        "triangle": lambda: networks.sum_pairs(3 * networks.is_directed * transitive + cyclic) / 3,
        "transitiveties": lambda: networks.sum_pairs(transitive > 0),
        "cyclicalties": lambda: networks.sum_pairs(cyclic > 0),
    }
    if networks.is_directed:
        options["ttriple"] = lambda: networks.sum_pairs(transitive)
        options["ctriple"] = lambda: networks.sum_pairs(cyclic) / 3
    if not is_homophilous:
        options["twopath"] = lambda: networks.sum_pairs(paths)
        options["cycle(4)"] = lambda: _count_four_cycles(networks)
    if not is_homophilous and networks.kind != "bipartite":
        # The classes that their dyad census determines, by their index in the triad census.
        directed_classes = {1: (0, 1), 2: (1, 0), 10: (2, 0), 14: (2, 1), 15: (3, 0)}
        classes = directed_classes if networks.is_directed else {k: (k, 0) for k in (1, 2, 3)}
        index, dyad_census = choose(rng, classes.items())
        options[f"triadcensus({index})"] = lambda: _count_triads(networks, *dyad_census)
    name, compute_column = choose(rng, options.items())
    return name + "('g')" * is_homophilous, [compute_column()]


def draw_independent_term(rng, networks):
    groups, values, modes = networks.groups, networks.values, networks.modes
    is_last = groups == groups.max()
    is_second_node = np.arange(len(modes)) == 1
    options = {
        "nodecov('x')": [np.add.outer(values, values)],
        "absdiff('x')": [np.abs(np.subtract.outer(values, values))],
        "nodematch('g')": [networks.is_same_group],
        "nodefactor('g')": [np.add.outer(is_last * 1, is_last * 1)],
    }
    if networks.kind == "bipartite":
        options["b1cov('x')"] = [values[:, None]]
        options["b2cov('x')"] = [values[None]]
    else:
        options["nodematch('g', diff=TRUE)"] = [
            np.outer(groups == level, groups == level) for level in np.unique(groups)
        ]
    if networks.kind == "undirected":
        options["sociality(nodes=2)"] = [np.logical_or.outer(is_second_node, is_second_node)]
    if networks.is_directed:
        options |= {
            "mutual": [networks.transposes / 2],
            "asymmetric": [1 - networks.transposes],
            "nodeicov('x')": [values[None]],
            "nodeofactor('g')": [is_last[:, None]],
            "diff('x')": [np.subtract.outer(values, values)],
            "receiver(nodes=2)": [is_second_node[None]],
        }
    text, weights = choose(rng, options.items())
    return text, [networks.sum_pairs(networks.matrices * weight) for weight in weights]


def draw_formula(rng, networks):
    """Return a formula with a dependent term, and a row of statistics for each network."""
    dependent_draws = [draw_degree_term, draw_partner_term, draw_closure_term]
    draws = [choose(rng, dependent_draws) for _ in range(rng.integers(1, 4))]
    draws += [draw_independent_term] * int(rng.integers(3))
    terms = [draw(rng, networks) for draw in draws]
    if rng.random() < 0.8:
        terms.append(("edges", [networks.sum_pairs(networks.matrices)]))
    # Two terms of one name could have the same coefficient, which is refused.
    distinct_terms = list({term[0].partition("(")[0]: term for term in terms}.values())
    terms = [distinct_terms[index] for index in rng.permutation(len(distinct_terms))]
    columns = [column for _, term_columns in terms for column in term_columns]
    return " + ".join(text for text, _ in terms), np.column_stack(columns).astype(float)
