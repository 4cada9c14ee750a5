"""Small models with every option, each written out unit by unit from its definition.

A case with `extreme` set has huge numbers of trials, or covariates of very different scales.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from itertools import combinations, product

import numpy as np

import polyergm as pe
from oracles.dense import MODELS, build_dense_design, split_into_blocks
from oracles.simplex import to_exact_array

TIES, ARCS = ("absent", "present"), ("null", "forward", "backward", "mutual")


@dataclass
class Case:
    """`vectors` is [unit, state, coordinate]. A unit has `allowed` states and `trials`."""

    model: object
    labels: list
    vectors: np.ndarray
    to_blocks: object
    n: object = None
    allowed: np.ndarray = None
    trials: np.ndarray = None
    options: dict = field(default_factory=dict)
    # Units that are left out of the likelihood, but have a probability all the same.
    is_missing: np.ndarray = None
    networks: int = 1

    def __post_init__(self):
        units, states, _ = self.vectors.shape
        self.names = TIES if states == 2 else ARCS
        if self.allowed is None:
            self.allowed = np.ones((units, states), bool)
        if self.trials is None:
            self.trials = np.ones(units, int)
        if self.is_missing is None:
            self.is_missing = np.zeros(units, bool)
        self.is_active = (self.trials > 0) & (self.allowed.sum(axis=1) > 1)

    def expand_trials(self):
        """Return one row for each trial. A state that is not allowed repeats the empty one."""
        rows = np.repeat(np.arange(len(self.labels)), self.trials * self.is_active)
        return rows, (self.vectors * self.allowed[:, :, None])[rows]

    def get_summands(self):
        """Return one exact row for each unit, summed over its trials and the networks."""
        rows = np.flatnonzero(self.is_active)
        copies = self.trials[rows].astype(object)[:, None, None] * self.networks
        return rows, to_exact_array((self.vectors * self.allowed[:, :, None])[rows]) * copies

    def to_input(self, t):
        return self.to_blocks(t) | ({"networks": self.networks} if self.networks > 1 else {})

    def _get_ties(self, unit, state):
        label = self.labels[unit]
        return [[], [label], [label[::-1]], [label, label[::-1]]][state]

    def build_network(self, states):
        """Return the network with each unit in the given state."""
        ties = [tie for unit, state in enumerate(states) for tie in self._get_ties(unit, state)]
        if isinstance(self.model, pe.HypergraphBeta):
            return pe.Network.from_hyperedges(ties, nodes=range(self.n))
        if isinstance(self.n, tuple):
            nodes = {"rows": range(self.n[0]), "columns": range(self.n[1])}
            return pe.Network.from_edges(ties, nodes=nodes, bipartite=True)
        return pe.Network.from_edges(ties, nodes=range(self.n), directed=self.names == ARCS)

    def compute_statistic(self, network):
        """Return the statistic of a simple network that has no forbidden tie."""
        ordered = self.names == ARCS or isinstance(self.n, tuple)
        ties = {tie if ordered else tuple(sorted(tie)) for tie in network.edges}
        states = [
            (label in ties) + 2 * (self.names == ARCS and label[::-1] in ties)
            for label in self.labels
        ]
        assert sum(state.bit_count() for state in states) == len(network.edges)
        assert self.allowed[np.arange(len(states)), states].all()
        return to_exact_array(self.vectors[np.arange(len(states)), states]).sum(axis=0)


def draw_sparse_mask(rng, count):
    return rng.random(count) < rng.choice([0, 0.05, 0.2, 0.5])


def draw_pair_options(rng, labels, directed=False, joint=False):
    """The options, the states that they allow, and the unseen units.

    Where a pair's arcs are `joint`, it is left out whole if one of them is missing.
    """
    options, unseen = {"forbidden": [], "missing": []}, np.zeros(len(labels), bool)
    allowed = np.ones((len(labels), 4 if directed else 2), bool)
    for option, arc in product(options, [1, 2] if directed else [1]):
        for d in np.flatnonzero(draw_sparse_mask(rng, len(labels)) & allowed[:, arc]):
            options[option].append(labels[d] if arc == 1 else labels[d][::-1])
            allowed[d, [arc, -1]] = False
            unseen[d] |= option == "missing"
    allowed[unseen & joint, 1:] = False
    return options, allowed, unseen


def draw_magnitudes(rng, digits, count=None):
    return rng.integers(0, 4, count) * 10 ** rng.integers(0, digits, count)


def draw_mode_sizes(rng, model, n):
    return (n, int(rng.integers(1, n + 1))) if isinstance(model, pe.Bipartite) else n


def build_homogeneous_case(model, n):
    dyads, _, vectors = build_dense_design(model, n)
    labels = [(i, j - n[0]) for i, j in dyads] if isinstance(n, tuple) else dyads
    return Case(model, labels, vectors, partial(split_into_blocks, model, n), n)


def draw_degree_case(base_model, rng, n, extreme=False, counts=True):
    base_case = build_homogeneous_case(base_model, n := draw_mode_sizes(rng, base_model, n))
    labels, trials = base_case.labels, base_case.trials
    directed = isinstance(base_model, pe.P1)
    joint = directed and base_model.reciprocity != "zero"
    options, allowed, unseen = draw_pair_options(rng, labels, directed, joint)
    if counts and not directed:
        form = rng.choice(["none", "number", "mapping", "matrix"])
        if form == "number":
            options["trials"] = trials[:] = 10**9 if extreme else 3
        elif form != "none":
            is_overridden = draw_sparse_mask(rng, len(labels)) | (form == "matrix")
            trials[is_overridden] = draw_magnitudes(rng, 9 if extreme else 1, is_overridden.sum())
            options["trials"] = {labels[d]: trials[d] for d in np.flatnonzero(is_overridden)}
        if form == "matrix":
            matrix = np.zeros(n if isinstance(n, tuple) else (n, n), int)
            matrix[tuple(np.array(labels).T)] = trials
            options["trials"] = matrix
    model = replace(base_model, **options)
    return replace(base_case, model=model, allowed=allowed, trials=trials, is_missing=unseen)


def draw_hypergraph_case(rng, n, sizes=None, layered=None, exceptions=True):
    if sizes is None:
        sizes = sorted(
            rng.choice(np.arange(1, 6), rng.integers(1, 4), False, [0.1, 0.2, 0.4, 0.2, 0.1])
        )
        layered = bool(rng.random() < 0.4)
    labels = [e for k in sizes for e in combinations(range(n), k)]
    vectors = np.zeros((len(labels), 2, n * (len(sizes) if layered else 1)))
    for d, e in enumerate(labels):
        vectors[d, 1, np.array(e) + n * sizes.index(len(e)) * layered] = 1
    options, allowed, unseen = {}, None, None
    if exceptions and rng.random() < 0.5:
        options, allowed, unseen = draw_pair_options(rng, labels)
    model = pe.HypergraphBeta(sizes, layered, **options)
    names = [f"degree_{k}" for k in sizes] if layered else ["degree"]

    def to_blocks(t):
        return {name: list(t[k * n : k * n + n]) for k, name in enumerate(names)}

    return Case(model, labels, vectors, to_blocks, n, allowed, is_missing=unseen)


def get_term_definition(term, a, x, w, directed):
    """A term's block, and what the tie from i to j adds to it. `a` has the levels 0, 1 and 2."""
    n, levels = len(a), sorted(set(a))
    cells = [(p, q) for q in levels for p in levels if directed or p <= q][1:]
    return {
        "edges": ("edges", lambda i, j: 1),
        "sociality": ("sociality", lambda i, j: [k in (i, j) for k in range(1, n)]),
        "sender": ("sender", lambda i, j: [k == i for k in range(1, n)]),
        "receiver": ("receiver", lambda i, j: [k == j for k in range(1, n)]),
        "nodematch('a')": ("nodematch.a", lambda i, j: a[i] == a[j]),
        "nodematch('b', diff=TRUE)": (
            "nodematch.b",
            lambda i, j: [a[i] == a[j] == k for k in levels],
        ),
        "nodefactor('a')": (
            "nodefactor.a",
            lambda i, j: [[a[i], a[j]].count(k) for k in levels[1:]],
        ),
        "nodemix('a')": (
            "mix.a",
            lambda i, j: [
                c == ((a[i], a[j]) if directed else tuple(sorted([a[i], a[j]]))) for c in cells
            ],
        ),
        "nodecov('x')": ("nodecov.x", lambda i, j: x[i] + x[j]),
        "absdiff('x')": ("absdiff.x", lambda i, j: abs(x[i] - x[j])),
        "absdiff('x', pow=2)": ("absdiff2.x", lambda i, j: (x[i] - x[j]) ** 2),
        "edgecov('w')": ("edgecov.w", lambda i, j: w[i, j]),
        "mutual": ("mutual", lambda i, j: 0),
    }[term]


def draw_formula_case(rng, n, extreme=False):
    directed = bool(rng.random() < 0.4)
    terms = ["nodematch('a')", "nodematch('b', diff=TRUE)", "nodefactor('a')", "nodemix('a')"]
    terms += ["nodecov('x')", "absdiff('x')", "absdiff('x', pow=2)", "edgecov('w')"]
    terms += ["sender", "receiver", "mutual"] if directed else ["sociality"] * 2
    terms = ["edges"] * int(rng.random() < 0.8) + list(rng.choice(terms, rng.integers(1, 4)))
    terms = list(dict.fromkeys(terms))
    a, x = rng.integers(0, 3, n).tolist(), rng.integers(-6, 12, n) / rng.choice([1, 4])
    w = rng.integers(-2, 4, (n, n)) / 2
    w = w if directed else w + w.T
    if extreme:
        x = (to_exact_array(x) + int(draw_magnitudes(rng, 7))) * Fraction(
            1, 10 ** int(rng.integers(3))
        )
        w = to_exact_array(w) * Fraction(10) ** int(rng.integers(-6, 12))
    term_functions, labels = (
        [get_term_definition(term, a, x, w, directed) for term in terms],
        list(combinations(range(n), 2)),
    )

    def compute_arc_vector(i, j):
        return np.hstack([np.array(value(i, j), object) * 1 for _, value in term_functions])

    lengths = [np.size(value(0, 1)) for _, value in term_functions]
    is_mutual = np.repeat([term == "mutual" for term in terms], lengths)
    states = [
        [
            0 * compute_arc_vector(i, j),
            compute_arc_vector(i, j),
            compute_arc_vector(j, i),
            compute_arc_vector(i, j) + compute_arc_vector(j, i) + is_mutual,
        ][: 4 if directed else 2]
        for i, j in labels
    ]

    def to_blocks(t):
        parts = zip(term_functions, np.split(np.array(t), np.cumsum(lengths)[:-1]), strict=True)
        return {"n": n} | {name: v.tolist() if np.ndim(f(0, 1)) else v[0] for (name, f), v in parts}

    options = {"attributes": {"a": a, "b": a, "x": x.astype(float)}, "directed": directed}
    pair_options, allowed, unseen = {}, None, None
    if rng.random() < 0.3:
        pair_options, allowed, unseen = draw_pair_options(rng, labels, directed, "mutual" in terms)
    model = pe.ERGM(" + ".join(terms), covariates={"w": w.astype(float)}, **pair_options)
    vectors = np.array(states, object if extreme else float)
    return Case(model, labels, vectors, to_blocks, n, allowed, options=options, is_missing=unseen)


def draw_table_case(rng, n, extreme=False):
    matrix = rng.integers(
        -1 * int(rng.random() < 0.4), rng.integers(2, 4), (rng.integers(1, n + 1), 2 * n)
    )
    matrix = matrix / rng.choice([1, 1, 2])
    if extreme:
        matrix *= 10 ** rng.integers(0, 7, [(len(matrix), 1), 2 * n, matrix.shape][rng.integers(3)])
    trials = draw_magnitudes(rng, 9 if extreme else 1, 2 * n) if rng.random() < 0.5 else None
    model = pe.LogLinear(matrix, "bernoulli" if trials is None else "binomial", trials=trials)
    vectors = np.stack([0 * matrix.T, matrix.T], axis=1).astype(float)
    labels = [(cell,) for cell in range(2 * n)]
    return Case(model, labels, vectors, lambda t: {"margins": list(t)}, trials=trials)


def draw_optional_overrides_case(base_model, rng, n, extreme=False, counts=True):
    """Draw a case with or without options, since the models without have separate methods."""
    if rng.random() < 0.5:
        return build_homogeneous_case(base_model, draw_mode_sizes(rng, base_model, n))
    return draw_degree_case(base_model, rng, n, extreme, counts)


DEGREE_MODELS = dict(
    zip(["beta", "bipartite", "p1-zero", "p1-constant", "p1-dyadic"], MODELS, strict=True)
)
CASE_FACTORIES = {
    **{name: partial(draw_optional_overrides_case, model) for name, model in DEGREE_MODELS.items()},
    "hypergraph": lambda rng, n, extreme=False: draw_hypergraph_case(
        rng, min(n, 7 if extreme else 8)
    ),
    "ergm": draw_formula_case,
    "cells": draw_table_case,
}
