"""Verdict plus fit, warm, side by side with the best peers. Prints a Markdown table.

Each ratio is the median over three networks. Each time is the fastest of a few runs.
"""

import os
import subprocess
import sys
import tempfile
from functools import cache
from itertools import chain, combinations, product
from pathlib import Path

import networkx as nx
import numpy as np
from networks import count_degrees, draw_heavy_tailed_ties
from timing import SEEDS, print_comparison, time_fastest_run

import polyergm as pe

NEMTROPY_SCRIPT = """
import sys
from NEMtropy import UndirectedGraph
edges = [tuple(map(int, line.split(","))) for line in open(sys.argv[1]).readlines()[1:]]
UndirectedGraph(edgelist=edges).solve_tool(model="cm_exp", method="newton", initial_guess="random")
"""

MILLION_SCRIPT = """
import re, sys, timeit, numpy as np, polyergm as pe
blocks, model, fits = dict(np.load(sys.argv[1])), pe.P1(sys.argv[2]), []
steps = (
    lambda: fits.append(pe.fit(blocks, model, extended=True)) or dict(fits[0].params),
    lambda: fits[0].stderr["mutual"],
    lambda: dict(fits[0].stderr),
)
times = " | ".join(f"{timeit.timeit(step, number=1):.2f} s" for step in steps)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(f"| p1 {sys.argv[2]} | {times} | {peak / 1024:.0f} MB |")
"""


def time_polyergm(data, model):
    def fit_model():
        fit = pe.fit(data, model, extended=True)
        return fit.verdict.location, dict(fit.params)

    return time_fastest_run(fit_model)


def time_nemtropy(graph_type, sequence, model, method):
    """The bare solver: the public call ends in a quadratic check."""

    def build_solver(values):
        graph = graph_type(degree_sequence=values)
        return lambda: graph._solve_problem(model=model, method=method, initial_guess="random")

    time_fastest_run(build_solver(np.array([1, 2, 2, 3, 2, 2] * 2)), budget=1e-9)
    return time_fastest_run(build_solver(sequence))


@cache
def prepare_undirected_case(seed, n=10**6):
    degree = sum(count_degrees(draw_heavy_tailed_ties(n, "undirected", seed), n))
    return degree, time_polyergm(degree, pe.Beta())


def time_beta(seed):
    from NEMtropy import UndirectedGraph

    degree, polyergm_seconds = prepare_undirected_case(seed)
    return time_nemtropy(UndirectedGraph, degree, "cm_exp", "newton"), polyergm_seconds


def time_beta_fastest(seed):
    """Whichever solver stops first, converged or not. It is spared the isolates, which make one
    divide by zero."""
    from NEMtropy import UndirectedGraph

    degree, polyergm_seconds = prepare_undirected_case(seed)
    solvers = product(["cm", "cm_exp"], ["newton", "quasinewton", "fixed-point"])
    times = {
        solver: time_nemtropy(UndirectedGraph, degree[degree > 0], *solver) for solver in solvers
    }
    print("NEMtropy:", {k: round(time, 3) for k, time in times.items()}, file=sys.stderr)
    return min(times.values()), polyergm_seconds


def time_small_verdict(seed, form, n=20, repeats=100):
    """The program has the least that gives a verdict: how far the degrees can be stretched from
    the polytope's centre, with a bounded variable for each pair and an equation for each node."""
    from scipy.optimize import linprog

    graph = nx.gnp_random_graph(n, 0.3, seed)
    degree = np.array([d for _, d in graph.degree])
    design = nx.incidence_matrix(nx.complete_graph(n)).toarray()
    rows, pairs = np.column_stack([design, (n - 1) / 2 - degree]), design.shape[1]
    costs, bounds = np.append(np.zeros(pairs), -1), [(-0.5, 0.5)] * pairs + [(0, None)]
    data = {"list": degree.tolist(), "array": degree, "graph": graph}[form]

    def solve_program():
        return -linprog(costs, A_eq=rows, b_eq=np.zeros(n), bounds=bounds).fun > 1 + 1e-9

    def compute_verdicts():
        return [pe.diagnose(data, pe.Beta()).exists for _ in range(repeats)]

    assert solve_program() == compute_verdicts()[0]
    return time_fastest_run(solve_program), time_fastest_run(compute_verdicts) / repeats


def time_small_list(seed):
    return time_small_verdict(seed, "list")


def time_small_array(seed):
    return time_small_verdict(seed, "array")


def time_small_graph(seed):
    return time_small_verdict(seed, "graph")


@cache
def prepare_directed_case(seed, n=10**5):
    from NEMtropy import DirectedGraph

    pairs = draw_heavy_tailed_ties(n, "directed", seed)
    peer = time_nemtropy(
        DirectedGraph, np.concatenate(count_degrees(pairs, n)), "dcm_exp", "quasinewton"
    )
    return pe.read(pairs, nodes=range(n), directed=True), peer


def time_p1_zero(seed):
    network, peer = prepare_directed_case(seed)
    return peer, time_polyergm(dict(pe.statistic(network, pe.P1("zero"))), pe.P1("zero"))


def time_p1_constant_large(seed):
    network, peer = prepare_directed_case(seed)
    return peer, time_polyergm(dict(pe.statistic(network, pe.P1())), pe.P1())


def print_million_node_times(seed=SEEDS[0], n=10**6):
    """Each in a process of its own, from the statistic, so that the peak memory is the fit's."""
    network = pe.read(draw_heavy_tailed_ties(n, "directed", seed), nodes=range(n), directed=True)
    print("\n| 1e6 nodes | verdict and fit | stderr of reciprocity | all others | peak memory |")
    print("| --- | --- | --- | --- | --- |", flush=True)
    for reciprocity in ("constant", "dyadic"):
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, **pe.statistic(network, pe.P1(reciprocity)))
            subprocess.run(
                [sys.executable, "-c", MILLION_SCRIPT, file.name, reciprocity], check=True
            )


def time_p1_constant_small(seed, n=300):
    from pyERGM.ergm import ERGM
    from pyERGM.metrics import InDegree, OutDegree, TotalReciprocity

    matrix = np.zeros((n, n))
    matrix[tuple(draw_heavy_tailed_ties(n, "directed", seed).T)] = 1

    def run_peer():
        terms = [OutDegree(), InDegree(), TotalReciprocity()]
        ERGM(n, terms, is_directed=True, verbose=False).fit(matrix)

    return min(time_fastest_run(run_peer), time_fastest_run(run_peer)), time_polyergm(
        matrix, pe.P1()
    )


def time_bipartite(seed, n=10**4):
    from bicm import BipartiteGraph

    rows, columns = count_degrees(draw_heavy_tailed_ties(n, "bipartite", seed), n)

    def run_peer():
        BipartiteGraph(degree_sequences=(rows, columns)).solve_tool()

    time_fastest_run(run_peer, budget=1e-9)
    return time_fastest_run(run_peer), time_polyergm(
        {"rows": rows, "columns": columns}, pe.Bipartite()
    )


def time_triples(seed):
    """The public contact-high-school hypergraph, at the path in $CONTACT_HIGH_SCHOOL."""
    hypergraph = pe.read(os.environ["CONTACT_HIGH_SCHOOL"], sizes=[3])
    degree = pe.statistic(hypergraph)["degree"]
    members = np.fromiter(chain.from_iterable(combinations(range(len(degree)), 3)), np.intp)
    members = members.reshape(-1, 3).T.copy()

    def iterate_fixed_point():
        """Undamped, it diverges. The listing of the triples is not timed."""
        odds = degree / degree.sum() * (2 * degree.sum()) ** (1 / 3)
        while True:
            product = odds[members[0]] * odds[members[1]] * odds[members[2]]
            probabilities = product / (1 + product)
            expected = sum(np.bincount(nodes, probabilities, len(degree)) for nodes in members)
            if np.abs(expected - degree).max() < 1e-8:
                return odds
            odds *= (degree / np.maximum(expected, 1e-300)) ** (1 / 3)

    return time_fastest_run(iterate_fixed_point), time_polyergm(hypergraph, pe.HypergraphBeta([3]))


def time_against_ergmx(n, formula, seed):
    import ergmx

    graph = nx.empty_graph(n)
    graph.add_edges_from(draw_heavy_tailed_ties(n, "undirected", seed).tolist())
    groups = np.random.default_rng(seed).choice(list("abcd"), n).tolist()
    nx.set_node_attributes(graph, dict(enumerate(groups)), "group")
    return time_fastest_run(lambda: ergmx.ergm(graph, formula)), time_polyergm(
        graph, pe.ERGM(formula)
    )


def time_sociality(seed):
    return time_against_ergmx(500, "edges + sociality", seed)


def time_homophily(seed):
    return time_against_ergmx(300, "sociality + nodematch('group')", seed)


def time_continuous(seed, n=2000):
    from statsmodels.api import Logit

    rng, (i, j) = np.random.default_rng(seed), np.triu_indices(n, 1)
    x = rng.normal(size=n)
    design = np.column_stack([np.ones(len(i)), x[i] + x[j], np.abs(x[i] - x[j])])
    tied = rng.logistic(size=len(i)) < design @ [-4.5, 0.3, -0.7]
    network = pe.read(np.column_stack([i, j])[tied], nodes=range(n), attributes={"x": x})
    peer = time_fastest_run(lambda: Logit(tied, design).fit(disp=False).params, budget=4)
    return peer, time_polyergm(network, pe.ERGM("edges + nodecov('x') + absdiff('x')"))


def time_whole_process(seed):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "small.csv")
        pairs = draw_heavy_tailed_ties(50, "undirected", seed)
        np.savetxt(path, pairs, "%d", ",", header="source,target", comments="")
        commands = (
            [sys.executable, "-c", NEMTROPY_SCRIPT, path],
            [Path(sys.executable).with_name("polyergm"), "check", path],
        )
        return [
            time_fastest_run(
                lambda c=c: subprocess.run(c, check=True, capture_output=True), budget=4
            )
            for c in commands
        ]


CASES = [
    (time_beta, "β from degrees, 1e6 nodes", "NEMtropy, newton", 25),
    (time_beta_fastest, "the same", "the fastest of NEMtropy's six solvers", 5),
    (time_small_list, "β verdict, 20 nodes, from a list of degrees", "one HiGHS program", 30),
    (time_small_array, "the same, from an array", "one HiGHS program", 30),
    (time_small_graph, "the same, from a networkx graph", "one HiGHS program", 30),
    (time_p1_zero, "p1 zero, 1e5 nodes", "NEMtropy, quasinewton", 200),
    (time_p1_constant_small, "p1 constant, 300 nodes", "pyERGM", 1000),
    (time_p1_constant_large, "p1 constant, 1e5 nodes", "NEMtropy on p1 zero", 2),
    (time_bipartite, "bipartite, 1e4 × 1e4", "bicm", 5),
    (time_triples, "3-uniform, contact-high-school", "fixed point on all triples", 1000),
    (time_sociality, "`edges + sociality`, 500 nodes", "ergmx", 1000),
    (time_homophily, "`sociality + nodematch`, 300 nodes", "ergmx", 200),
    (time_continuous, "`edges + nodecov + absdiff`, 2,000 nodes", "statsmodels Logit", 2),
    (time_whole_process, "`polyergm check`, whole process", "a NEMtropy script", 5),
]


if __name__ == "__main__":
    if "CONTACT_HIGH_SCHOOL" not in os.environ:
        print("Skipping the triples: $CONTACT_HIGH_SCHOOL is not set.", file=sys.stderr)
        CASES = [case for case in CASES if case[0] is not time_triples]
    print_comparison(CASES)
    if "million" in (sys.argv[1:] or ["million"]):
        print_million_node_times()
