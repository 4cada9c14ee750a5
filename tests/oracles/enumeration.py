"""Statistics of every small network, counted without polyergm."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np

import polyergm as pe
from oracles.simplex import to_exact_array


def iter_subsets(items):
    return (subset for size in range(len(items) + 1) for subset in combinations(items, size))


def iter_all_graphs(n):
    for edges in iter_subsets(list(combinations(range(n), 2))):
        graph = nx.empty_graph(n)
        graph.add_edges_from(edges)
        yield graph


def count_incidences(ties, n):
    return tuple(sum(node in tie for tie in ties) for node in range(n))


def compute_p1_statistic(arcs, n, reciprocity):
    mutual = [(u, v) for u, v in arcs if u < v and (v, u) in arcs]
    extra = {"zero": (), "constant": (len(mutual),), "dyadic": count_incidences(mutual, n)}
    ends = [count_incidences([arc[k : k + 1] for arc in arcs], n) for k in (0, 1)]
    return ends[0] + ends[1] + extra[reciprocity]


def count_degree_statistics(model, n):
    """How many networks have each statistic, under a degree model with any forbidden ties."""
    forbidden = [tuple(tie) for tie in model.forbidden or ()]
    if isinstance(model, pe.P1):
        arcs = [arc for arc in permutations(range(n), 2) if arc not in forbidden]
        return Counter(
            compute_p1_statistic(subset, n, model.reciprocity) for subset in iter_subsets(arcs)
        )
    if isinstance(model, pe.Bipartite):
        ties = [(i, n[0] + j) for i, j in product(*map(range, n)) if (i, j) not in forbidden]
        n = sum(n)
    else:
        sizes = getattr(model, "sizes", [2])
        ties = [tie for k in sizes for tie in combinations(range(n), k) if tie not in forbidden]
    if getattr(model, "layered", False):
        return Counter(
            sum((count_incidences([tie for tie in subset if len(tie) == k], n) for k in sizes), ())
            for subset in iter_subsets(ties)
        )
    design = np.array([count_incidences([tie], n) for tie in ties], int).reshape(len(ties), n)
    counts = product(range((getattr(model, "trials", None) or 1) + 1), repeat=len(ties))
    rows = np.array(list(counts), int) @ design
    if isinstance(model, pe.DegreePartition):
        rows = -np.sort(-rows)
    return Counter(map(tuple, rows.tolist()))


def _count_cliques(graph, k):
    return sum(len(clique) == k for clique in nx.enumerate_all_cliques(graph))


def _count_stars(graph, k):
    return sum(len(list(combinations(graph[node], k))) for node in graph)


def _compute_gwesp(graph, decay):
    partners = [len(set(graph[u]) & set(graph[v])) for u, v in graph.edges]
    return sum(np.exp(decay) * (1 - (1 - np.exp(-decay)) ** k) for k in partners)


def _count_joint_degrees(graph, max_value):
    seen = Counter(tuple(sorted(graph.degree[end] for end in edge)) for edge in graph.edges)
    return [seen[a, b] for b in range(1, max_value + 1) for a in range(1, b + 1)]


def _count_shells(graph, max_value):
    return [list(nx.core_number(graph).values()).count(k) for k in range(max_value + 1)]


def get_group(node):
    return node % 2


def get_height(node):
    return Fraction(node * node, 4)


TERMS = {
    "edges": lambda g: [g.number_of_edges()],
    "triangle": lambda g: [_count_cliques(g, 3)],
    "kstar(1)": lambda g: [_count_stars(g, 1)],
    "kstar(2)": lambda g: [_count_stars(g, 2)],
    "kstar(3)": lambda g: [_count_stars(g, 3)],
    "cliques(4)": lambda g: [_count_cliques(g, 4)],
    "degree(2)": lambda g: [sum(d == 2 for _, d in g.degree)],
    "isolates": lambda g: [nx.number_of_isolates(g)],
    "meandeg": lambda g: [Fraction(2 * g.number_of_edges(), len(g))],
    "gwesp(0.5, fixed=TRUE)": lambda g: [_compute_gwesp(g, 0.5)],
    "jdm(max=2)": lambda g: _count_joint_degrees(g, 2),
    "shell(max=2)": lambda g: _count_shells(g, 2),
    "sociality(nodes=1:2)": lambda g: [g.degree[0], g.degree[1]],
    "nodematch('group')": lambda g: [sum(get_group(u) == get_group(v) for u, v in g.edges)],
    "nodecov('height')": lambda g: [sum(get_height(u) + get_height(v) for u, v in g.edges)],
}
_LABELLED = list(TERMS)[-3:]
_BLOCKS = {
    "triangle": "triangles",
    "kstar(1)": "kstar1",
    "kstar(2)": "kstar2",
    "kstar(3)": "kstar3",
    "cliques(4)": "cliques4",
    "degree(2)": "degree2",
    "jdm(max=2)": "jdm",
    "shell(max=2)": "shell",
    "sociality(nodes=1:2)": "sociality",
    "nodematch('group')": "nodematch.group",
    "nodecov('height')": "nodecov.height",
}


def build_attributes(n):
    return {
        "group": list(map(get_group, range(n))),
        "height": [float(get_height(k)) for k in range(n)],
    }


def compute_formula_statistic(formula, graph):
    return tuple(x for term in formula.split(" + ") for x in TERMS[term](graph))


def count_formula_statistics(formula, n):
    return Counter(compute_formula_statistic(formula, graph) for graph in iter_all_graphs(n))


@cache
def _tabulate_term(term, n, labelled):
    graphs = iter_all_graphs(n) if labelled else (g for g in nx.graph_atlas_g() if len(g) == n)
    return to_exact_array(np.array([TERMS[term](graph) for graph in graphs], object))


@dataclass
class GraphCase:
    """A model with dependent ties, as one unit whose states are the `points`."""

    formula: str
    n: int
    points: np.ndarray
    networks: int = 1

    def __post_init__(self):
        self.model = pe.ERGM(self.formula)
        self.options = {"attributes": build_attributes(self.n)} if self.n < 8 else {}

    def get_summands(self):
        return [0], self.points[None] * self.networks

    def to_input(self, t):
        blocks, values = {"n": self.n, "networks": self.networks}, iter(t)
        for term in self.formula.split(" + "):
            entries = [next(values) for _ in TERMS[term](nx.path_graph(3))]
            blocks[_BLOCKS.get(term, term)] = entries if len(entries) > 1 else entries[0]
        return blocks

    def compute_statistic(self, network):
        return np.array(compute_formula_statistic(self.formula, network.to_networkx()), object)


def draw_dependent_case(rng, largest=7):
    """Any terms that have exact values, and at least one that makes the ties dependent."""
    dependent = [term for term in TERMS if term not in (*_LABELLED, "edges", "meandeg")]
    dependent.remove("gwesp(0.5, fixed=TRUE)")
    terms = [*rng.choice(dependent, rng.integers(1, 3)), *["edges"] * int(rng.random() < 0.8)]
    terms += [*rng.choice([*_LABELLED, "meandeg", "triangle"], rng.integers(3))]
    terms = rng.permutation(sorted(set(terms))).tolist()
    labelled = bool(set(terms) & set(_LABELLED))
    n = int(rng.integers(3, (5 if labelled else largest) + 1))
    rows = np.hstack([_tabulate_term(term, n, labelled) for term in terms])
    return GraphCase(" + ".join(terms), n, np.array(sorted(set(map(tuple, rows))), object))


def build_turan_case(n):
    """The edges and triangles of the Turán graphs, whose hull holds those of all graphs."""
    points = []
    for parts in range(1, n + 1):
        nodes = edges = triangles = 0
        for size in map(len, np.array_split(range(n), parts)):
            nodes, edges, triangles = nodes + size, edges + size * nodes, triangles + size * edges
        points.append([edges, triangles])
    return GraphCase("edges + triangle", n, np.array(points, object))
